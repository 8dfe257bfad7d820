#include "daemon/methods/load_arguments.h"

#include "engine/meta/meta.h"
#include "engine/place/groups.h"
#include "proto/json/json.h"

/* Moves text that has been written into the pool. */
static char *keep_text(struct pool *pool, struct buffer *text, struct error *err)
{
    char *kept = buffer_check(text, err) ? pool_copy(pool, text->data, text->size, err) : NULL;
    buffer_free(text);
    return kept;
}

static bool read_meta(struct pool *pool, const msgpack_object *arguments, struct meta *meta,
                      struct error *err)
{
    *meta = (struct meta){0};
    if (!map_find(arguments, "meta"))
        return true;
    const msgpack_object *map = read_map(arguments, "meta", err);
    if (!map)
        return false;
    json_t *json = json_from_msgpack(map, JSON_BINS_REFUSED, err);
    bool ok = json && meta_from_json(pool, json, meta, err);
    json_decref(json);
    return ok || fail_within(err, "\"meta\"");
}

static bool spell_meta(struct pool *pool, const struct meta *meta, struct bytes *spelled,
                       struct error *err)
{
    struct buffer text = {0};
    if (!meta_format(meta, &text, err)) {
        buffer_free(&text);
        return false;
    }
    spelled->size = text.size;
    spelled->data = (const uint8_t *)keep_text(pool, &text, err);
    return spelled->data;
}

static bool read_range(const msgpack_object *item, struct layer_range *range, struct error *err)
{
    struct bytes core;
    range->group = GROUP_UNNUMBERED;
    return read_map(item, NULL, err) && map_check_keys(item, "first last core group", err) &&
           read_int32(item, "first", 0, NET_MAX_LAYERS - 1, &range->first, err) &&
           read_int32(item, "last", range->first, NET_MAX_LAYERS - 1, &range->last, err) &&
           read_bytes(item, "core", &core, err) &&
           core_kind_named((const char *)core.data, core.size, &range->core, err) &&
           (!map_find(item, "group") ||
            read_int32(item, "group", 0, INT32_MAX, &range->group, err));
}

static bool read_ranges(struct pool *pool, const msgpack_object_array *items,
                        struct group_request *request, struct error *err)
{
    if (items->size == 0 || items->size > NET_MAX_LAYERS)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "\"groups\" has %u ranges; give from 1 to %d, or leave it out", items->size,
                    NET_MAX_LAYERS);
    struct layer_range *ranges = POOL_NEW(pool, struct layer_range, items->size, err);
    if (!ranges)
        return false;
    for (int i = 0; i < (int)items->size; i++) {
        if (!read_range(&items->ptr[i], &ranges[i], err))
            return fail_within(err, "groups[%d]", i);
        for (int j = 0; j < i && ranges[i].group != GROUP_UNNUMBERED; j++)
            if (ranges[j].group == ranges[i].group && ranges[j].core != ranges[i].core)
                return fail(err, ERR_INVALID_ARGUMENT,
                            "group %d is on both %s and %s; give its ranges one kind of core",
                            ranges[i].group, core_kind_name(ranges[j].core),
                            core_kind_name(ranges[i].core));
    }
    *request = (struct group_request){GROUPS_RANGES, ranges, (int)items->size};
    return true;
}

static bool read_groups(struct pool *pool, const msgpack_object *arguments, const struct meta *meta,
                        struct group_request *request, struct error *err)
{
    *request = (struct group_request){GROUPS_FILE};
    const msgpack_object *groups = map_find(arguments, "groups");
    if (!groups)
        return true;
    if (groups->type == MSGPACK_OBJECT_ARRAY)
        return read_ranges(pool, &groups->via.array, request, err);
    if (groups->type != MSGPACK_OBJECT_STR && groups->type != MSGPACK_OBJECT_BIN)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "\"groups\" must be a list of {first, last, core} or \"auto\", not %s",
                    value_type_name(groups));

    const char *names[NET_MAX_LAYERS];
    for (int i = 0; i < NET_MAX_LAYERS; i++)
        names[i] = meta_layer_name(meta, i);
    const char *spec = read_text(pool, arguments, "groups", err);
    return spec && groups_parse(pool, spec, names, NET_MAX_LAYERS, request, err);
}

static const char *spell_groups(struct pool *pool, const struct group_request *request,
                                struct error *err)
{
    if (request->source != GROUPS_RANGES)
        return request->source == GROUPS_AUTO ? "auto" : "file";
    struct buffer text = {0};
    groups_format(&text, request->ranges, request->range_count);
    return keep_text(pool, &text, err);
}

static bool read_range_mode(struct pool *pool, const msgpack_object *arguments,
                            enum range_mode *mode, struct error *err)
{
    *mode = RANGE_STORED;
    if (!map_find(arguments, "range"))
        return true;
    const char *name = read_text(pool, arguments, "range", err);
    return name && range_mode_named(name, mode, err);
}

bool content_from_arguments(struct pool *pool, const msgpack_object *arguments,
                            struct content *content, struct error *err)
{
    struct meta meta;
    struct group_request request;
    if (!read_bytes(arguments, "net", &content->files.net, err) ||
        !read_bytes(arguments, "param", &content->files.param, err) ||
        !read_range_mode(pool, arguments, &content->range, err) ||
        !read_meta(pool, arguments, &meta, err) || !spell_meta(pool, &meta, &content->meta, err) ||
        !read_groups(pool, arguments, &meta, &request, err))
        return false;
    content->groups = spell_groups(pool, &request, err);
    return content->groups;
}
