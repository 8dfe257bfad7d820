/*
 * An HTTP request after its headers: the path, the query and the body, through the method to the
 * reply. An input is a byte of flags, the JSON's size in a word, "PATH?QUERY\n" and the body.
 */
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/endian.h"
#include "daemon/http/guard.h"
#include "daemon/http/routes/routes.h"
#include "tests/fuzz/rigs/service.h"

enum { GET = 1, SPLIT = 2, COMPRESSED = 4, FRAME_BYTES = 3 * RIG_SIDE * RIG_SIDE };

struct attempt {
    struct http_request request;
    bool done;
};

static void note_done(struct call *call)
{
    CONTAINER_OF(call, struct attempt, request.call)->done = true;
}

static bool read_query(struct http_request *request, char *query)
{
    for (char *value; (value = strsep(&query, "&"));) {
        const char *name = strsep(&value, "=");
        if (!request_add_option(request, name, value ? value : ""))
            return false;
    }
    return true;
}

static const struct route *start(struct http_request *request, bool get, char *url)
{
    struct error *err = &request->call.error;
    const char *other_verb, *path = strsep(&url, "?");
    const struct route *route = route_find(request, get ? "GET" : "POST", path, &other_verb, err);
    if (!route ||
        !call_authorise(&request->call,
                        bytes_of_text(route->method ? route->method : request->name),
                        (struct bytes){0}) ||
        !read_query(request, url) || !route_read(route, request, err)) {
        REQUIRE(err->code != ERR_NONE && err->message[0]);
        call_finish(&request->call, false);
        return NULL;
    }
    call_start(&request->call);
    return route;
}

static void check_reply(const struct route *route, struct http_request *request)
{
    struct error *err = &request->call.error;
    if (err->code != ERR_NONE || (route->write && !route_write(route, request, err)))
        request_reply_error(request);
    REQUIRE(err->code != ERR_INTERNAL && !request->reply.failed);
    size_t size = request->content_type ? request->reply_json_size : request->reply.size;
    json_t *json = json_loadb(buffer_text(&request->reply), size, JSON_REJECT_DUPLICATES, NULL);
    REQUIRE(json || size == 0);
    json_decref(json);
}

static void run(struct pool *pool, struct bytes input)
{
    struct error err;
    uint8_t flags = take_byte(&input);
    struct attempt attempt = {{.compressed = flags & COMPRESSED,
                               .has_json_size = flags & SPLIT,
                               .json_size = take_word(&input)}};
    const uint8_t *end = input.size ? memchr(input.data, '\n', input.size) : NULL;
    struct bytes line = take_bytes(&input, end ? (size_t)(end - input.data) : input.size);
    take_byte(&input);
    char *url = pool_copy(pool, line.data, line.size, &err);
    REQUIRE_OK(url, &err);
    accepted(guard_host(&(struct origin_headers){url}, (struct text_list){0}, &err), &err);
    accepted(guard_origin(&(struct origin_headers){url, url}, false, &err), &err);

    struct peer peer;
    peer_open(&peer, rig_service(), NULL);
    struct http_request *request = &attempt.request;
    call_init(&request->call, &peer, note_done);
    if (input.size > 0) {
        request->call.request = malloc(input.size);
        REQUIRE(request->call.request);
        request->body =
            (struct body_span){memcpy(request->call.request, input.data, input.size), input.size};
    }
    const struct route *route = start(request, flags & GET, url);
    rig_wait(&attempt.done);
    check_reply(route, request);

    bool changed = request->call.method && request->call.method->role == ROLE_ADMIN;
    request_clear(request);
    call_release(&request->call);
    buffer_free(&request->reply);
    REQUIRE(peer.held == 0);
    peer_close(&peer, "its call has ended");
    if (changed)
        rig_reset();
}

static void add(struct seeds *seeds, uint8_t flags, const char *url, const char *json,
                struct bytes rest)
{
    struct buffer seed = {0};
    uint8_t size[4];
    store_le32(size, (uint32_t)strlen(json));
    buffer_append(&seed, size, sizeof size);
    buffer_printf(&seed, "%s\n%s", url, json);
    buffer_append(&seed, rest.data, rest.size);
    seeds_add(seeds, flags, buffer_bytes(&seed));
    buffer_free(&seed);
}

static void add_tensors(struct seeds *seeds, const char *url, struct bytes frame)
{
    const struct instance *model = rig_service()->store->models->active->instance;
    const struct net *net = model->net;
    for (int binary = 0; binary <= 1; binary++) {
        struct buffer json = {0};
        buffer_printf(
            &json,
            "{\"id\":\"a\",\"parameters\":{\"timeout\":9000000,\"dequantize\":true},"
            "\"outputs\":[{\"name\":\"%s\",\"parameters\":{\"classification\":%d,"
            "\"binary_data\":false}}],\"inputs\":[{\"name\":\"%s\",\"datatype\":\"%s\","
            "\"shape\":[1,3,%d,%d],",
            model->tensor_names[net->outputs[0]], 2 * binary, model->tensor_names[net->inputs[0]],
            net->tensors[net->inputs[0]].dtype == DTYPE_S8 ? "INT8" : "UINT8", RIG_SIDE, RIG_SIDE);
        for (int i = 0; !binary && i < FRAME_BYTES; i++)
            buffer_printf(&json, i ? ",%d" : "\"data\":[[%d.0", i % 10);
        buffer_printf(&json, binary ? "\"parameters\":{\"binary_data_size\":%d}}]}" : "]]}]}",
                      FRAME_BYTES);
        add(seeds, binary ? SPLIT : 0, url, buffer_text(&json), binary ? frame : (struct bytes){0});
        buffer_free(&json);
    }
}

static void make_seeds(struct seeds *seeds)
{
    static const char infer[] = "/v2/models/m/infer";
    static const char *const gets[] = {"/",
                                       "/dashboard/main.js",
                                       "/metrics",
                                       "/v2",
                                       "/v2/health/ready",
                                       "/v2/models/stats",
                                       "/v2/models/m",
                                       "/v2/models/m/config",
                                       "/v2/models/m/versions/1/ready",
                                       "/v2/models/m/stats"};
    static const char *const posts[][2] = {
        {"/v2/models/m/infer?top=2&threshold=0.5&draw&latest=a&deadline_ms=9000", "P5 2 1 255 ab"},
        {"/v2/models/m/infer?format=gray&width=2&height=1", "ab"},
        {infer,
         "{\"inputs\":[{\"name\":\"x\",\"datatype\":\"BYTES\",\"shape\":[1],"
         "\"data\":[\"UDUgMiAxIDI1NSBhYg==\"]}],\"parameters\":{\"binary_data_output\":true}}"},
        {"/v2/repository/index", "{\"ready\":true}"},
        {"/v2/repository/models/m/unload", ""},
        {"/v2/repository/models/m/load", "{}"},
        {"/v2/repository/models/n/load",
         "{\"parameters\":{\"config\":\"{\\\"range\\\":\\\"frame\\\"}\",\"file:1/"
         "net.bin\":\"AAAA\","
         "\"file:1/param.bin\":\"A\\/A=\",\"file:1/model.json\":\"e30=\",\"groups\":\"auto\"}}"},
        {"/rpc/infer", "{\"model\":\"m\",\"trace\":true,\"input\":{\"format\":\"pnm\","
                       "\"data\":\"UDUgMiAxIDI1NSBhYg\"}}"},
        {"/rpc/model.load",
         "{\"name\":\"n\",\"net\":\"AAAA\",\"param\":\"\",\"meta\":{\"a\":[1]}}"},
    };
    for (size_t i = 0; i < COUNT_OF(gets); i++)
        add(seeds, GET, gets[i], "", (struct bytes){0});
    for (size_t i = 0; i < COUNT_OF(posts); i++)
        add(seeds, 0, posts[i][0], posts[i][1], (struct bytes){0});

    static const uint8_t frame[FRAME_BYTES];
    add_tensors(seeds, infer, (struct bytes){frame, sizeof frame});
    uint8_t packed[64];
    uLongf size = sizeof packed;
    REQUIRE(compress(packed, &size, frame, sizeof frame) == Z_OK);
    add(seeds, SPLIT | COMPRESSED, infer, "", (struct bytes){packed, size});
}

const struct fuzz_target http_target = {"http", 4096, run, make_seeds};
