#include "daemon/http/request.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/json.h"

enum {
    ALWAYS_GRANTED = 1 << 15, /* so that an admin can act on a daemon whose memory is full */
    FIRST_INFLATED_BYTES = 1 << 16,
    GZIP_OR_ZLIB = 32,
};

static int find_option(const struct http_request *request, const char *name)
{
    int index = 0;
    while (index < request->option_count && strcmp(request->options[index].name, name) != 0)
        index++;
    return index;
}

bool request_add_option(struct http_request *request, const char *name, const char *value)
{
    int index = find_option(request, name);
    if (index == REQUEST_MAX_OPTIONS)
        return fail(&request->call.error, ERR_INVALID_ARGUMENT, "the URL has more than %d options",
                    REQUEST_MAX_OPTIONS);
    request->options[index] = (struct request_option){name, value};
    request->option_count = MAX(request->option_count, index + 1);
    return true;
}

const char *request_option(const struct http_request *request, const char *name)
{
    int index = find_option(request, name);
    return index < request->option_count ? request->options[index].value : NULL;
}

bool request_reserve(struct http_request *request, uint64_t bytes, const char *what,
                     struct error *err)
{
    struct budget *budget = &request->call.service->budget;
    if (request->reserved + bytes <= ALWAYS_GRANTED)
        budget_add(budget, (size_t)bytes);
    else if (!budget_could_fit(budget, request->reserved + bytes, what, err) ||
             !budget_take_more(budget, request->reserved, bytes, what, err))
        return false;
    request->reserved += (size_t)bytes;
    return true;
}

void request_clear(struct http_request *request)
{
    json_decref(request->tree);
    json_decref(request->config_tree);
    request->tree = request->config_tree = NULL;
    budget_give(&request->call.service->budget, request->reserved);
    request->reserved = 0;
}

/* Makes room for up to one byte past the limit, which shows that the limit is passed. */
static bool grow_inflated(struct http_request *request, struct body_span *plain, struct error *err)
{
    const struct service *service = request->call.service;
    uint64_t size = MAX((uint64_t)plain->size * 3 / 2, FIRST_INFLATED_BYTES);
    size = MIN(size, (uint64_t)service->limits->max_request + 1);
    if (!request_reserve(request, size - plain->size, "the inflated body", err))
        return false;
    uint8_t *data = realloc(plain->data, (size_t)size);
    if (!data) {
        error_no_memory(err, size);
        return false;
    }
    *plain = (struct body_span){data, (size_t)size};
    return true;
}

static bool inflate_all(struct http_request *request, z_stream *stream, struct body_span *plain,
                        struct error *err)
{
    int status = Z_OK;
    while (status == Z_OK) {
        if (stream->total_out == plain->size && !grow_inflated(request, plain, err))
            return false;
        stream->next_out = plain->data + stream->total_out;
        stream->avail_out = (uInt)MIN(plain->size - stream->total_out, UINT_MAX);
        status = inflate(stream, Z_NO_FLUSH);
        if (!service_check_request_size(request->call.service, stream->total_out, err))
            return false;
    }
    plain->size = stream->total_out;
    return (status == Z_STREAM_END && stream->avail_in == 0) ||
           fail(err, ERR_INVALID_ARGUMENT,
                "the body is not one whole gzip or deflate stream, as its Content-Encoding says");
}

bool request_inflate(struct http_request *request, struct error *err)
{
    z_stream stream = {.next_in = request->body.data, .avail_in = (uInt)request->body.size};
    if (inflateInit2(&stream, MAX_WBITS + GZIP_OR_ZLIB) != Z_OK)
        abort();
    struct body_span plain = {0};
    bool ok = inflate_all(request, &stream, &plain, err);
    inflateEnd(&stream);
    free(request->call.request);
    request->call.request = plain.data;
    request->body = plain;
    return ok;
}

void request_reply_json(struct http_request *request, json_t *value)
{
    struct encoder out = reply_encoder(request);
    encode_tree(&out, NULL, value);
    json_decref(value);
}

void request_append_error(struct buffer *json, const struct error *error, enum error_reason reason)
{
    struct encoder out = {.json = json};
    encode_map(&out, NULL);
    encode_text(&out, "error", error->message);
    encode_text(&out, "code", error_name(error->code));
    if (reason != REASON_NONE)
        encode_text(&out, "reason", error_reason_name(reason));
    encode_end(&out);
}

void request_reply_error(struct http_request *request)
{
    buffer_free(&request->reply);
    request->content_type = NULL;
    request->reply_json_size = 0;
    request_append_error(&request->reply, &request->call.error, request->call.reason);
}
