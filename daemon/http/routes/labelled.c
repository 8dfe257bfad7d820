/* A picture or a frame as the whole body, answered with labelled results. */
#include <string.h>

#include "base/text.h"
#include "daemon/http/routes/kserve.h"

enum query_type { QUERY_TEXT, QUERY_NUMBER, QUERY_FLAG, QUERY_REGIONS };
enum query_place { IN_CALL, IN_THEN, IN_INPUT, IN_COLOUR, PLACE_COUNT };

/* Each is a field of `infer`, which judges its value. */
static const struct query_option {
    const char *name;
    enum query_type type;
    enum query_place place;
    const char *field; /* if it has another name there */
} options[] = {
    {"top", QUERY_NUMBER},
    {"threshold", QUERY_NUMBER},
    {"draw", QUERY_FLAG},
    {"then", QUERY_TEXT, IN_THEN, "model"},
    {"regions", QUERY_REGIONS},
    {"format", QUERY_TEXT, IN_INPUT},
    {"width", QUERY_NUMBER, IN_INPUT},
    {"height", QUERY_NUMBER, IN_INPUT},
    {"stride", QUERY_NUMBER, IN_INPUT},
    {"matrix", QUERY_TEXT, IN_COLOUR},
    {"range", QUERY_TEXT, IN_COLOUR},
    {"deadline_ms", QUERY_NUMBER},
    {"camera", QUERY_TEXT},
    {"latest", QUERY_TEXT},
    {"priority", QUERY_NUMBER},
};

static bool fail_unknown(struct error *err)
{
    struct buffer known = {0};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        buffer_printf(&known, "%s%s", i ? ", " : "", options[i].name);
    error_set(err, ERR_INVALID_ARGUMENT, "it is no option; use %s", buffer_text(&known));
    buffer_free(&known);
    return false;
}

/* From X,Y,W,H for each, with commas between the regions too. */
static json_t *parse_regions(struct pool *pool, const char *text, struct error *err)
{
    char *rest = pool_copy(pool, text, strlen(text), err);
    json_t *regions = rest ? json_array() : NULL;
    while (regions && rest) {
        double edges[4];
        if (!text_next_reals(&rest, edges, COUNT_OF(edges))) {
            json_decref(regions);
            error_set(err, ERR_INVALID_ARGUMENT,
                      "give X,Y,WIDTH,HEIGHT for each region, with commas between them");
            return NULL;
        }
        json_append(&regions, json_pack("{sf sf sf sf}", "x", edges[0], "y", edges[1], "width",
                                        edges[2], "height", edges[3]));
    }
    return regions;
}

static json_t *parse_value(struct pool *pool, enum query_type type, const char *text,
                           struct error *err)
{
    double number;
    bool flag = true;
    switch (type) {
    case QUERY_NUMBER:
        return text_to_real(text, &number, err) ? json_real(number) : NULL;
    case QUERY_FLAG:
        return !*text || text_to_bool(text, &flag, err) ? json_boolean(flag) : NULL;
    case QUERY_REGIONS:
        return parse_regions(pool, text, err);
    default:
        return json_of_text(text);
    }
}

static bool add_option(struct pool *pool, json_t *maps[PLACE_COUNT], struct request_option given,
                       struct error *err)
{
    const struct query_option *option = options;
    while (strcmp(option->name, given.name) != 0)
        if (++option == options + COUNT_OF(options))
            return fail_unknown(err);
    json_t *value = parse_value(pool, option->type, given.value, err);
    if (!value)
        return false;
    if (!maps[option->place])
        maps[option->place] = json_object();
    json_put(&maps[option->place], option->field ? option->field : option->name, value);
    return true;
}

static bool identify(struct bytes body, json_t **input, struct error *err)
{
    struct picture picture;
    if (body.size > 2 && memcmp(body.data, "--", 2) == 0)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the body is a form; send the file alone, as with curl --data-binary @FILE");
    if (!picture_identify(body, &picture, err))
        return fail_within(err, "the body is not a JSON request, and has no ?format=");
    json_put(input, "format", json_string(picture_format_name(picture.format)));
    return true;
}

bool labelled_read(struct http_request *request, struct error *err)
{
    struct call *call = &request->call;
    struct infer_arguments *arguments = call->arguments;
    struct bytes body =
        request->body.size ? span_bytes(request->body) : (struct bytes){(const uint8_t *)"", 0};
    json_t *maps[PLACE_COUNT] = {[IN_CALL] = json_object(), [IN_INPUT] = json_object()};
    bool ok = true;
    for (int i = 0; ok && i < request->option_count; i++)
        ok = add_option(&call->pool, maps, request->options[i], err) ||
             fail_within(err, "?%.40s", request->options[i].name);
    if (maps[IN_THEN])
        json_put(&maps[IN_CALL], "then", maps[IN_THEN]);
    if (maps[IN_COLOUR])
        json_put(&maps[IN_INPUT], "color", maps[IN_COLOUR]);
    ok = ok && (request_option(request, "format") || identify(body, &maps[IN_INPUT], err)) &&
         call_read_arguments(call, value_of_json(maps[IN_CALL], NULL)) &&
         infer_arguments_give(&call->pool, arguments, value_of_json(maps[IN_INPUT], NULL), body,
                              err);
    json_decref(maps[IN_CALL]);
    json_decref(maps[IN_INPUT]);
    arguments->labelled = arguments->omits_tensors = true;
    return ok;
}
