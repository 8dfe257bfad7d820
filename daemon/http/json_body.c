#include "daemon/http/json_body.h"

#include <ctype.h>
#include <modp_b64.h>
#include <string.h>

enum {
    TREE_BYTES_PER_VALUE = 256, /* jansson's node, and what is read from it */
    TREE_COPIES = 4,            /* of each string */
};

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r';
}

static uint8_t *skip_blanks(uint8_t *at, const uint8_t *end)
{
    while (at < end && is_blank(*at))
        at++;
    return at;
}

/* Without a byte-order mark and leading blanks. */
static struct body_span trimmed(struct body_span text)
{
    if (text.size == 0)
        return text;
    const uint8_t *end = text.data + text.size;
    bool marked = text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0;
    uint8_t *start = skip_blanks(text.data + (marked ? 3 : 0), end);
    return (struct body_span){start, (size_t)(end - start)};
}

bool json_body_is_object(struct body_span text)
{
    text = trimmed(text);
    return text.size > 0 && text.data[0] == '{';
}

bool json_body_may_be_object(struct body_span text)
{
    return text.size > 0 && (text.data[0] == '{' || text.data[0] == 0xef || is_blank(text.data[0]));
}

static bool fail_too_deep(struct error *err)
{
    return fail(err, ERR_TOO_LARGE, "the JSON nests more than %d deep", SCAN_MAX_DEPTH);
}

/* From an opening quote to just after its closing one; NULL if there is none. */
static uint8_t *string_end(uint8_t *at, const uint8_t *end)
{
    while ((at = memchr(at + 1, '"', (size_t)(end - at - 1)))) {
        size_t backslashes = 0;
        while (at[-1 - (ptrdiff_t)backslashes] == '\\')
            backslashes++;
        if (backslashes % 2 == 0)
            return at + 1;
    }
    return NULL;
}

/* The same for a string or an array. */
static uint8_t *value_end(uint8_t *at, const uint8_t *end)
{
    size_t depth = 0;
    do {
        depth += *at == '[';
        depth -= *at == ']';
        at = *at == '"' ? string_end(at, end) : at + 1;
    } while (at && at < end && depth > 0);
    return depth == 0 ? at : NULL;
}

/* A walk that only finds keys and counts. jansson judges the syntax of what it leaves. */
struct key_walk {
    const char *const *bulky;
    struct json_body *body;
    struct bytes keys[SCAN_MAX_DEPTH + 1]; /* the latest at each depth; empty in an array */
    int depth;
    uint64_t values;
};

static bool keys_match(const struct key_walk *walk, const char *pattern)
{
    for (int depth = 1; depth <= walk->depth; depth++) {
        struct bytes key = walk->keys[depth];
        if (key.size == 0)
            continue;
        size_t length = strcspn(pattern, "/*");
        bool fits = pattern[length] == '*' ? key.size >= length : key.size == length;
        if (!fits || memcmp(key.data, pattern, length) != 0)
            return false;
        pattern += length + (pattern[length] != '\0');
    }
    return *pattern == '\0';
}

static bool is_bulky(const struct key_walk *walk)
{
    for (const char *const *pattern = walk->bulky; *pattern; pattern++)
        if (keys_match(walk, *pattern))
            return true;
    return false;
}

/* Takes the value after a colon if it is bulky, and moves past it. */
static bool lift(struct key_walk *walk, uint8_t **at, const uint8_t *end, struct error *err)
{
    uint8_t *start = skip_blanks(*at, end);
    if (start == end || *start == 'n' || !is_bulky(walk))
        return true;
    struct json_body *body = walk->body;
    struct bytes key = walk->keys[walk->depth];
    uint8_t *stop = *start == '"' || *start == '[' ? value_end(start, end) : NULL;
    if (!stop)
        return fail(err, ERR_INVALID_ARGUMENT, "\"%.*s\" must be a whole array or string",
                    (int)MIN(key.size, 64), key.size ? (const char *)key.data : "");
    if (body->lifted_count == COUNT_OF(body->lifted))
        return fail(err, ERR_TOO_LARGE, "the body has more than %zu tensors or files",
                    COUNT_OF(body->lifted));
    body->lifted[body->lifted_count++] = (struct body_span){start, (size_t)(stop - start)};
    *at = stop;
    return true;
}

static bool find_bulky(struct key_walk *walk, struct body_span text, struct error *err)
{
    const uint8_t *end = text.data + text.size;
    struct bytes string = {0};
    for (uint8_t *at = text.data; at < end;) {
        uint8_t *start = at++;
        if (*start == '"') {
            at = string_end(start, end);
            if (!at)
                break;
            string = (struct bytes){start + 1, (size_t)(at - start) - 2};
        } else if (*start == '{' || *start == '[') {
            if (walk->depth == SCAN_MAX_DEPTH)
                return fail_too_deep(err);
            walk->keys[++walk->depth] = (struct bytes){0};
        } else if (*start == '}' || *start == ']') {
            walk->depth -= walk->depth > 0;
        } else if (*start == ':') {
            walk->keys[walk->depth] = string;
            if (!lift(walk, &at, end, err))
                return false;
        }
        walk->values += json_byte_precedes_value(*start);
    }
    return true;
}

/* The text with each lifted value's number in its place. */
static void write_skeleton(const struct json_body *body, struct body_span text, struct buffer *out)
{
    const uint8_t *at = text.data;
    for (size_t i = 0; i < body->lifted_count; i++) {
        buffer_append(out, at, (size_t)(body->lifted[i].data - at));
        buffer_printf(out, "%zu ", i);
        at = body->lifted[i].data + body->lifted[i].size;
    }
    buffer_append(out, at, (size_t)(text.data + text.size - at));
}

static json_t *parse_skeleton(const struct json_body *body, struct body_span text,
                              struct error *err)
{
    struct buffer skeleton = {0};
    write_skeleton(body, text, &skeleton);
    json_error_t problem;
    json_t *json = NULL;
    if (buffer_check(&skeleton, err) && !(json = json_loadb(buffer_text(&skeleton), skeleton.size,
                                                            JSON_REJECT_DUPLICATES, &problem)))
        error_set(err, ERR_INVALID_ARGUMENT, "the body is not valid JSON: %s", problem.text);
    buffer_free(&skeleton);
    return json;
}

static bool reserve_tree(struct http_request *request, uint64_t values, uint64_t text_bytes,
                         struct error *err)
{
    return request_reserve(request, values * TREE_BYTES_PER_VALUE + text_bytes * TREE_COPIES,
                           "parsing the JSON", err);
}

json_t *json_body_embedded(struct http_request *request, struct bytes text, struct error *err)
{
    uint64_t values;
    return value_count_json(text, request->call.service->limits->max_values, &values, err) &&
                   reserve_tree(request, values, text.size, err)
               ? json_parse_file(text, err)
               : NULL;
}

static bool take_lifted(struct json_body *body, const json_t *number, struct body_span *text,
                        struct error *err)
{
    uint64_t index = (uint64_t)json_integer_value(number);
    if (!number)
        return fail(err, ERR_INVALID_ARGUMENT, "it is missing");
    if (!json_is_integer(number) || index >= body->lifted_count || body->lifted[index].size == 0)
        return fail(err, ERR_INVALID_ARGUMENT, "its key must be written without escapes");
    *text = body->lifted[index];
    body->lifted[index].size = 0;
    return true;
}

/* Some encoders escape the slash, break lines or use the URL alphabet. */
static size_t make_plain_base64(struct body_span text)
{
    if (!memchr(text.data, '\\', text.size) && !memchr(text.data, '-', text.size) &&
        !memchr(text.data, '_', text.size))
        return text.size;
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (byte == '\\' && i + 1 < text.size && strchr("/nr", text.data[i + 1])) {
            byte = text.data[++i];
            if (byte == 'n' || byte == 'r')
                continue;
        }
        text.data[size++] = byte == '-' ? '+' : byte == '_' ? '/' : byte;
    }
    return size;
}

/* In place. The padding may be left out, so the last digits are padded apart. */
static bool decode_base64(struct body_span digits, struct bytes *bytes)
{
    char *text = (char *)digits.data, last[] = "====", last_bytes[sizeof last];
    while (digits.size > 0 && text[digits.size - 1] == '=')
        digits.size--;
    size_t rest = digits.size % 4, whole = digits.size - rest;
    memcpy(last, text + whole, rest);
    size_t size = modp_b64_decode(text, text, whole),
           more = modp_b64_decode(last_bytes, last, rest ? 4 : 0);
    if (size != whole / 4 * 3 || more != rest * 3 / 4 || rest == 1)
        return false;
    memcpy(text + size, last_bytes, more);
    *bytes = (struct bytes){digits.data, size + more};
    return true;
}

/* A base64 string, alone or as the one item of an array. */
static bool read_base64(struct blob_source *blobs, const json_t *number, struct bytes *bytes,
                        struct error *err)
{
    struct body_span text;
    if (!take_lifted(CONTAINER_OF(blobs, struct json_body, blobs), number, &text, err))
        return false;
    const uint8_t *end = text.data + text.size - (text.data[0] == '[');
    uint8_t *start = skip_blanks(text.data + (text.data[0] == '['), end);
    uint8_t *stop = start < end && *start == '"' ? string_end(start, end) : NULL;
    if (!stop || skip_blanks(stop, end) != end)
        return fail(err, ERR_INVALID_ARGUMENT, "it must be one base64 string");

    struct body_span digits = {start + 1, (size_t)(stop - start) - 2};
    digits.size = make_plain_base64(digits);
    return decode_base64(digits, bytes) ||
           fail(err, ERR_INVALID_ARGUMENT, "it is not valid base64");
}

static bool parse(struct http_request *request, struct body_span text, const char *const *bulky,
                  struct json_body *body, struct error *err)
{
    if (!json_body_is_object(text))
        return fail(err, ERR_INVALID_ARGUMENT, "the body must be a JSON object");
    struct key_walk walk = {bulky, body};
    if (!find_bulky(&walk, text, err))
        return false;
    int most = request->call.service->limits->max_values;
    if (walk.values > (uint64_t)most)
        return fail(err, ERR_TOO_LARGE,
                    "the JSON has more than %d values besides its tensors; raise --max-values",
                    most);
    uint64_t rest = text.size;
    for (size_t i = 0; i < body->lifted_count; i++)
        rest -= body->lifted[i].size;
    if (!reserve_tree(request, walk.values, rest, err))
        return false;
    request->tree = parse_skeleton(body, text, err);
    body->root = value_of_json(request->tree, &body->blobs);
    return request->tree;
}

struct json_body *json_body_read(struct http_request *request, struct body_span text,
                                 const char *const *bulky, struct error *err)
{
    struct json_body *body = POOL_NEW(&request->call.pool, struct json_body, 1, err);
    if (!body)
        return NULL;
    *body = (struct json_body){{{MSGPACK_OBJECT_MAP}}, {read_base64}};
    text = trimmed(text);
    return text.size == 0 || parse(request, text, bulky, body, err) ? body : NULL;
}

/* A whole number, which may be written as 12.0. The array's last ']' stops the loops. */
static bool read_element(const uint8_t **text, int *value)
{
    const uint8_t *at = *text + (**text == '-');
    if (!isdigit(*at))
        return false;
    int size = 0;
    for (; isdigit(*at); at++)
        size = MIN(size * 10 + (*at - '0'), UINT16_MAX);
    if (at[0] == '.' && at[1] == '0')
        for (at++; *at == '0';)
            at++;
    *value = **text == '-' ? -size : size;
    *text = at;
    return *at == ',' || *at == ']' || is_blank(*at);
}

bool json_body_elements(struct json_body *body, const json_t *number, enum dtype dtype,
                        struct bytes *bytes, struct error *err)
{
    struct body_span text;
    if (!take_lifted(body, number, &text, err))
        return false;
    if (text.data[0] != '[')
        return fail(err, ERR_INVALID_ARGUMENT, "it must be an array of numbers");

    size_t count = 0;
    bool after_value = false;
    for (const uint8_t *at = text.data; at < text.data + text.size;) {
        int element;
        if (is_blank(*at) || *at == (after_value ? ']' : '[')) {
            at++;
        } else if (after_value && *at == ',') {
            after_value = false;
            at++;
        } else if (!after_value && read_element(&at, &element) && element >= dtype_lowest(dtype) &&
                   element <= dtype_highest(dtype)) {
            text.data[count++] = (uint8_t)element;
            after_value = true;
        } else {
            return fail(err, ERR_INVALID_ARGUMENT,
                        "element %zu is not a whole number from %d to %d", count,
                        dtype_lowest(dtype), dtype_highest(dtype));
        }
    }
    *bytes = (struct bytes){text.data, count};
    return true;
}
