/* The results of info and of the model.* methods. */
#include "client/lib/include/tidld.h"
#include "client/lib/results/record.h"

#define AT(field) offsetof(struct tidld_core, field)
static const struct record_field core_fields[] = {
    {"id", FIELD_INT, AT(id), REQUIRED},
    {"kind", FIELD_TEXT, AT(kind), REQUIRED},
    {"state", FIELD_TEXT, AT(state), REQUIRED},
    {"restarts", FIELD_COUNT, AT(restarts)},
    {"runs", FIELD_COUNT, AT(runs)},
    {"failures", FIELD_COUNT, AT(failures)},
    {"busy_us", FIELD_REAL, AT(busy_us)},
    {"waiting", FIELD_INT, AT(waiting)},
    {0},
};
#undef AT

static const struct record core_record = {sizeof(struct tidld_core), core_fields};

#define AT(field) offsetof(struct tidld_info, field)
static const struct record_field capability_fields[] = {{"simulated", FIELD_BOOL, AT(simulated)},
                                                        {0}};
static const struct record_field memory_fields[] = {
    {"resident_bytes", FIELD_COUNT, AT(resident_bytes)}, {0}};

static const struct record_field info_fields[] = {
    {"version", FIELD_TEXT, AT(version), REQUIRED},
    {"protocol", FIELD_INT, AT(protocol), REQUIRED},
    {"backend", FIELD_TEXT, AT(backend), REQUIRED},
    {"isa", FIELD_TEXT, AT(isa), REQUIRED},
    {"cores", FIELD_LIST, AT(cores), REQUIRED, &core_record},
    {"capabilities", FIELD_MAP, 0, OPTIONAL, &(const struct record){.fields = capability_fields}},
    {"memory", FIELD_MAP, 0, OPTIONAL, &(const struct record){.fields = memory_fields}},
    {"uptime_us", FIELD_REAL, AT(uptime_us)},
    {"connections", FIELD_COUNT, AT(connections)},
    {"role", FIELD_TEXT, AT(role)},
    {0},
};
#undef AT

const struct record record_of_info = {sizeof(struct tidld_info), info_fields};

int64_t tidld_limit(const struct tidld_info *info, const char *name)
{
    const msgpack_object *limits = unpack_find(record_result_map(info), "limits");
    struct error ignored;
    int64_t limit;
    return limits && unpack_int(limits, name, 0, INT64_MAX, &limit, &ignored) ? limit : -1;
}

#define AT(field) offsetof(struct tidld_range, field)
static const struct record_field range_fields[] = {
    {"first", FIELD_INT, AT(first), REQUIRED},
    {"last", FIELD_INT, AT(last), REQUIRED},
    {"core", FIELD_TEXT, AT(core), REQUIRED},
    {"group", FIELD_INT, AT(group)},
    {0},
};
#undef AT

static const struct record range_record = {sizeof(struct tidld_range), range_fields};

#define AT(field) offsetof(struct tidld_layer, field)
static const struct record_field layer_fields[] = {RECORD_LAYER_FIELDS, {0}};
#undef AT

static bool finish_layer(struct pool *pool, const msgpack_object *map, void *object,
                         struct error *err)
{
    (void)pool;
    struct tidld_layer *layer = object;
    return record_read_shape(map, &layer->channels, &layer->height, &layer->width, err);
}

static const struct record layer_record = {sizeof(struct tidld_layer), layer_fields, finish_layer};

#define AT(field) offsetof(struct tidld_difference, field)
static const struct record_field difference_fields[] = {
    {"what", FIELD_TEXT, AT(what), REQUIRED},
    {"from", FIELD_NAME, AT(from)},
    {"to", FIELD_NAME, AT(to)},
    {0},
};
#undef AT

static const struct record difference_record = {sizeof(struct tidld_difference), difference_fields};

#define AT(field) offsetof(struct tidld_model, field)
static const struct record_field model_fields[] = {
    {"name", FIELD_TEXT, AT(name), REQUIRED},
    {"version", FIELD_INT, AT(version), REQUIRED},
    {"digest", FIELD_TEXT, AT(digest), REQUIRED},
    {"active", FIELD_INT, AT(active)},
    {"range", FIELD_TEXT, AT(range), REQUIRED},
    {"inputs", FIELD_LIST, AT(inputs), REQUIRED, &record_of_tensor},
    {"outputs", FIELD_LIST, AT(outputs), REQUIRED, &record_of_tensor},
    {"layers", FIELD_LIST, AT(layers), REQUIRED, &layer_record},
    {"groups", FIELD_LIST, AT(groups), REQUIRED, &range_record},
    {"warnings", FIELD_TEXTS, AT(warnings)},
    {"preprocessing", FIELD_TEXT, AT(preprocessing)},
    {"memory_bytes", FIELD_COUNT, AT(memory_bytes)},
    {"estimated_board_us", FIELD_REAL, AT(estimated_board_us)},
    {"estimated_board_period_us", FIELD_REAL, AT(estimated_board_period_us)},
    {"labels", FIELD_TEXTS, AT(labels)},
    {"identity", FIELD_NAME, AT(identity)},
    {"kind", FIELD_KIND, AT(kind)},
    {"shadow", FIELD_INT, AT(shadow)},
    {"changes", FIELD_LIST, AT(changes), OPTIONAL, &difference_record},
    {0},
};
#undef AT

static bool finish_model(struct pool *pool, const msgpack_object *map, void *object,
                         struct error *err)
{
    struct tidld_model *model = object;
    if (!model->input_count || !model->output_count)
        return fail(err, ERR_INVALID_ARGUMENT, "the model has no input or no output");
    const msgpack_object *meta = unpack_find(map, "meta");
    return !meta || (model->meta = record_json(pool, meta, err));
}

const struct record record_of_model = {sizeof(struct tidld_model), model_fields, finish_model};

const char *tidld_label(const struct tidld_model *model, size_t index)
{
    return index < model->label_count ? model->labels[index] : "";
}

#define AT(field) offsetof(struct tidld_name, field)
static const struct record_field name_fields[] = {
    {"name", FIELD_TEXT, AT(name), REQUIRED},    {"active", FIELD_INT, AT(active)},
    {"previous", FIELD_INT, AT(previous)},       {"versions", FIELD_INTS, AT(versions), REQUIRED},
    {"identities", FIELD_TEXTS, AT(identities)}, {"shadow", FIELD_INT, AT(shadow)},
    {"problem", FIELD_TEXT, AT(problem)},        {0},
};
#undef AT

static const struct record name_record = {sizeof(struct tidld_name), name_fields};

static const struct record_field list_fields[] = {
    {"models", FIELD_LIST, offsetof(struct tidld_list, models), REQUIRED, &name_record},
    {0},
};

const struct record record_of_list = {sizeof(struct tidld_list), list_fields};

#define AT(field) offsetof(struct tidld_change, field)
static const struct record_field change_fields[] = {
    {"name", FIELD_TEXT, AT(name), REQUIRED}, {"active", FIELD_INT, AT(active)},
    {"previous", FIELD_INT, AT(previous)},    {"shadow", FIELD_INT, AT(shadow)},
    {"repeated", FIELD_BOOL, AT(repeated)},   {0},
};
#undef AT

const struct record record_of_change = {sizeof(struct tidld_change), change_fields};
