/* The arguments of model.load. */
#include "daemon/methods/models.h"
#include "engine/place/groups.h"

static bool field_range(const struct field_input *in, struct error *err)
{
    struct upload *upload = in->target;
    const char *name;
    struct field_input as_text = field_into(in, &name);
    if (!field_as_text(&as_text, err))
        return false;
    upload->has_range = true;
    upload->range = content_range_named(name);
    return upload->range <= CONTENT_HISTORY ||
           fail(err, ERR_INVALID_ARGUMENT, "\"%.40s\" is no range mode; use auto, stored or frame",
                name);
}

static bool field_shadow(const struct field_input *in, struct error *err)
{
    if (!value_is(in->value, MSGPACK_OBJECT_BOOLEAN))
        return field_as_optional_real(in, err);
    *(struct optional_real *)in->target = (struct optional_real){in->value.shallow.via.boolean, 1};
    return true;
}

#define AT(member) offsetof(struct model_arguments, member)
#define OPTION_FIELDS                                                                   \
    {"range", AT(upload), field_range}, {"groups", AT(groups), field_as_value},         \
        {"activate", AT(keeps_active), field_as_negated},                               \
        {"shadow", AT(share), field_shadow, 0, 1}, {"force", AT(force), field_as_bool}, \
    {                                                                                   \
        "change_id", AT(change_id), field_as_text                                       \
    }

const struct field load_arguments_fields[] = {
    {"name", AT(name), field_as_text, .required = true},
    {"net", AT(upload.files.net), field_as_bytes, .required = true},
    {"param", AT(upload.files.param), field_as_bytes, .required = true},
    {"meta", AT(meta), field_as_value},
    OPTION_FIELDS,
    {0},
};

const struct field load_arguments_options[] = {OPTION_FIELDS, FIELDS_IGNORE_OTHERS};

static bool is_text(struct wire_value value)
{
    return value_is(value, MSGPACK_OBJECT_STR) || value_is(value, MSGPACK_OBJECT_BIN);
}

static bool read_meta(const struct upload *upload, struct pool *pool, struct meta *meta,
                      struct error *err)
{
    const struct model_arguments *arguments = CONTAINER_OF(upload, struct model_arguments, upload);
    struct wire_value given = arguments->meta;
    struct bytes text;
    uint64_t values;
    if (value_is(given, MSGPACK_OBJECT_NIL))
        return true;
    if (is_text(given))
        return (unpack_bytes(&given.shallow, NULL, &text, err) &&
                value_count_json(text, arguments->max_values, &values, err) &&
                meta_parse(pool, text, meta, err)) ||
               fail_within(err, PACKAGE_META_FILE);
    if (!value_is(given, MSGPACK_OBJECT_MAP))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "\"meta\" must be a map, or the bytes of model.json, not %s",
                    unpack_type_name(&given.shallow));
    json_t *json = value_to_tree(given, err);
    bool ok = json && meta_from_json(pool, json, meta, err);
    json_decref(json);
    return ok || fail_within(err, "\"meta\"");
}

static bool field_core(const struct field_input *in, struct error *err)
{
    struct bytes name;
    struct field_input as_bytes = {in->field, {in->value.shallow}, in->pool, &name};
    return field_as_bytes(&as_bytes, err) &&
           core_kind_named((const char *)name.data, name.size, in->target, err);
}

static bool field_layer_range(const struct field_input *in, struct error *err)
{
    struct layer_range *range = in->target;
    range->group = GROUP_UNNUMBERED;
    return field_as_map(in, err) &&
           (range->first <= range->last ||
            fail(err, ERR_INVALID_ARGUMENT, "\"last\" must be at least \"first\", %d, not %d",
                 range->first, range->last));
}

static bool read_ranges(struct pool *pool, struct wire_value list, struct group_request *request,
                        struct error *err)
{
    static const struct field members[] = {
        {FIELD_OF(struct layer_range, first), field_as_int, 0, NET_MAX_LAYERS - 1,
         .required = true},
        {FIELD_OF(struct layer_range, last), field_as_int, 0, NET_MAX_LAYERS - 1, .required = true},
        {FIELD_OF(struct layer_range, core), field_core, .required = true},
        {FIELD_OF(struct layer_range, group), field_as_int, 0, INT32_MAX},
        {0},
    };
    static const struct field item = {.read = field_layer_range, .members = members};
    static const struct field groups = {"groups", .max = NET_MAX_LAYERS, .members = &item,
                                        sizeof(struct layer_range)};
    struct field_list items;
    if (!field_as_list(&(struct field_input){&groups, list, pool, &items}, err))
        return false;
    if (items.count == 0)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "\"groups\" has 0 ranges; give some, or leave it out");
    struct layer_range *ranges = items.items;
    for (int i = 0; i < items.count; i++)
        for (int j = 0; j < i && ranges[i].group != GROUP_UNNUMBERED; j++)
            if (ranges[j].group == ranges[i].group && ranges[j].core != ranges[i].core)
                return fail(err, ERR_INVALID_ARGUMENT,
                            "group %d is on both %s and %s; give its ranges one kind of core",
                            ranges[i].group, core_kind_name(ranges[j].core),
                            core_kind_name(ranges[i].core));
    *request = (struct group_request){GROUPS_RANGES, ranges, items.count};
    return true;
}

static bool read_request(struct pool *pool, struct wire_value given, const struct meta *meta,
                         struct group_request *request, struct error *err)
{
    if (value_is(given, MSGPACK_OBJECT_ARRAY))
        return read_ranges(pool, given, request, err);
    if (!is_text(given))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "\"groups\" must be a list of {first, last, core} or \"auto\", not %s",
                    unpack_type_name(&given.shallow));
    const char *names[NET_MAX_LAYERS];
    for (int i = 0; i < NET_MAX_LAYERS; i++)
        names[i] = meta_layer_name(meta, i);
    const char *spec = unpack_text(pool, &given.shallow, NULL, err);
    return spec && groups_parse(pool, spec, names, NET_MAX_LAYERS, request, err);
}

static bool read_groups(const struct upload *upload, struct pool *pool, const struct meta *meta,
                        const char **groups, struct error *err)
{
    struct wire_value given = CONTAINER_OF(upload, struct model_arguments, upload)->groups;
    struct group_request request;
    if (value_is(given, MSGPACK_OBJECT_NIL))
        return true;
    if (!read_request(pool, given, meta, &request, err))
        return false;
    struct buffer text = {0};
    if (request.source == GROUPS_RANGES)
        groups_format(&text, request.ranges, request.range_count);
    else
        buffer_printf(&text, request.source == GROUPS_AUTO ? "auto" : "file");
    *groups = buffer_check(&text, err) ? pool_copy(pool, text.data, text.size, err) : NULL;
    buffer_free(&text);
    return *groups;
}

void load_arguments_complete(struct model_arguments *arguments, const struct limits *limits)
{
    arguments->upload.read_meta = read_meta;
    arguments->upload.read_groups = read_groups;
    arguments->max_values = limits->max_values;
}
