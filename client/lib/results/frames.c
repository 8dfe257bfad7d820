/* The result of a frame: its outputs, and what the daemon says that they mean. */
#include "base/text.h"
#include "client/lib/include/tidld.h"
#include "client/lib/results/record.h"

/* Reads the list `pixels` into as many places. */
static bool read_pixels(const msgpack_object *map, double *const *places, size_t count,
                        struct error *err)
{
    const msgpack_object_array *pixels = unpack_array(map, "pixels", err);
    if (!pixels)
        return false;
    if (pixels->size != count)
        return fail(err, ERR_INVALID_ARGUMENT, "pixels has %u values, not %zu", pixels->size,
                    count);
    for (size_t i = 0; i < count; i++)
        if (!unpack_real(&pixels->ptr[i], NULL, places[i], err))
            return fail_within(err, "pixels");
    return true;
}

#define AT(field) offsetof(struct tidld_class, field)
static const struct record_field class_fields[] = {
    {"index", FIELD_INT, AT(index), REQUIRED},
    {"label", FIELD_NAME, AT(label)},
    {"score", FIELD_REAL, AT(score)},
    {0},
};

static const struct record_field share_fields[] = {
    {"index", FIELD_INT, AT(index), REQUIRED},
    {"label", FIELD_NAME, AT(label)},
    {"share", FIELD_REAL, AT(score), REQUIRED},
    {0},
};
#undef AT

static const struct record class_record = {sizeof(struct tidld_class), class_fields};
static const struct record share_record = {sizeof(struct tidld_class), share_fields};

#define AT(field) offsetof(struct tidld_point, field)
static const struct record_field point_fields[] = {
    {"index", FIELD_INT, AT(index), REQUIRED},
    {"label", FIELD_NAME, AT(label)},
    {"score", FIELD_REAL, AT(score)},
    {0},
};
#undef AT

static bool finish_point(struct pool *pool, const msgpack_object *map, void *object,
                         struct error *err)
{
    (void)pool;
    struct tidld_point *point = object;
    return read_pixels(map, (double *[]){&point->x, &point->y}, 2, err);
}

static const struct record point_record = {sizeof(struct tidld_point), point_fields, finish_point};

#define AT(field) offsetof(struct tidld_detection, field)
static const struct record_field box_fields[] = {
    {"index", FIELD_INT, AT(index), REQUIRED},
    {"label", FIELD_NAME, AT(label)},
    {"score", FIELD_REAL, AT(score)},
    {"outputs", FIELD_LIST, AT(outputs), OPTIONAL, &record_of_output},
    {0},
};
#undef AT

static bool finish_box(struct pool *pool, const msgpack_object *map, void *object,
                       struct error *err)
{
    (void)pool;
    struct tidld_detection *box = object;
    return read_pixels(map, (double *[]){&box->left, &box->top, &box->right, &box->bottom}, 4, err);
}

static const struct record box_record = {sizeof(struct tidld_detection), box_fields, finish_box};

#define AT(field) offsetof(struct tidld_tensor, field)
static const struct record_field value_fields[] = {{"min", FIELD_REAL, AT(min)},
                                                   {"mean", FIELD_REAL, AT(mean)},
                                                   {"max", FIELD_REAL, AT(max)},
                                                   {0}};

static const struct record_field output_fields[] = {
    {"kind", FIELD_KIND, AT(kind)},
    {"classes", FIELD_LIST, AT(classes), OPTIONAL, &class_record},
    {"shares", FIELD_LIST, AT(classes), OPTIONAL, &share_record},
    {"boxes", FIELD_LIST, AT(boxes), OPTIONAL, &box_record},
    {"points", FIELD_LIST, AT(points), OPTIONAL, &point_record},
    {"values", FIELD_MAP, 0, OPTIONAL, &(const struct record){.fields = value_fields}},
    {"weak_boxes", FIELD_INT, AT(weak_box_count)},
    {"probabilities", FIELD_BOOL, AT(probabilities)},
    {0},
};
#undef AT

static bool read_mask(const msgpack_object *map, struct tidld_tensor *output, struct error *err)
{
    const msgpack_object_array *shape = unpack_array(map, "mask_shape", err);
    struct bytes cells;
    if (!shape || !unpack_bytes(map, "mask", &cells, err))
        return false;
    output->mask = cells.data;
    return (shape->size == 2 &&
            unpack_int32(&shape->ptr[0], NULL, 1, INT32_MAX, &output->mask_height, err) &&
            unpack_int32(&shape->ptr[1], NULL, 1, INT32_MAX, &output->mask_width, err) &&
            (uint64_t)output->mask_height * (uint64_t)output->mask_width == cells.size) ||
           fail(err, ERR_INVALID_ARGUMENT, "a mask does not fit its shape");
}

/* On the wire, a map from each class of the result to its colour. Others stay black. */
static bool read_colours(struct pool *pool, const msgpack_object *map, struct tidld_tensor *output,
                         struct error *err)
{
    const msgpack_object *colours = unpack_map(map, "colours", err);
    int64_t *indexes = colours ? POOL_NEW(pool, int64_t, colours->via.map.size, err) : NULL;
    if (!indexes)
        return false;
    const msgpack_object_kv *entries = colours->via.map.ptr;
    for (size_t i = 0; i < colours->via.map.size; i++) {
        const char *key = unpack_text(pool, &entries[i].key, NULL, err);
        if (!key || !text_to_int(key, 0, INT32_MAX - 1, &indexes[i], err))
            return false;
        output->colour_count = MAX(output->colour_count, (size_t)indexes[i] + 1);
    }
    uint8_t *table = pool_alloc(pool, output->colour_count, 3, err);
    for (size_t i = 0; table && i < colours->via.map.size; i++) {
        const msgpack_object_array *parts = unpack_array(&entries[i].val, NULL, err);
        if (!parts)
            return false;
        for (size_t part = 0; part < MIN(parts->size, 3); part++) {
            int32_t level;
            if (!unpack_int32(&parts->ptr[part], NULL, 0, UINT8_MAX, &level, err))
                return false;
            table[3 * (size_t)indexes[i] + part] = (uint8_t)level;
        }
    }
    return (output->colours = table);
}

static bool finish_output(struct pool *pool, const msgpack_object *map, void *object,
                          struct error *err)
{
    struct tidld_tensor *output = object;
    if (unpack_find(map, "colours") && !read_colours(pool, map, output, err))
        return fail_within(err, "colours");
    return (!unpack_find(map, "mask") || read_mask(map, output, err)) &&
           record_read(pool, map, &record_of_tensor, output, err);
}

const struct record record_of_output = {sizeof(struct tidld_tensor), output_fields, finish_output};

#define AT(field) offsetof(struct tidld_run, field)
static const struct record_field run_fields[] = {
    {"core", FIELD_TEXT, AT(core), REQUIRED},
    {"core_id", FIELD_INDEX, AT(core_id)},
    {"queue_us", FIELD_REAL, AT(queue_us)},
    {"run_us", FIELD_REAL, AT(run_us)},
    {0},
};
#undef AT

static const struct record run_record = {sizeof(struct tidld_run), run_fields};

#define AT(field) offsetof(struct tidld_result, field)
static const struct record_field timing_fields[] = {
    {"queue_us", FIELD_REAL, AT(queue_us)},
    {"decode_us", FIELD_REAL, AT(decode_us)},
    {"run_us", FIELD_REAL, AT(run_us)},
    {"total_us", FIELD_REAL, AT(total_us)},
    {"tail_us", FIELD_REAL, AT(tail_us)},
    {"groups", FIELD_LIST, AT(groups), OPTIONAL, &run_record},
    {0},
};

static const struct record_field region_fields[] = {
    {"x", FIELD_REAL, AT(region.x), REQUIRED},
    {"y", FIELD_REAL, AT(region.y), REQUIRED},
    {"width", FIELD_REAL, AT(region.width), REQUIRED},
    {"height", FIELD_REAL, AT(region.height), REQUIRED},
    {0},
};

static const struct record_field picture_fields[] = {
    {"width", FIELD_INT, AT(picture_width), REQUIRED},
    {"height", FIELD_INT, AT(picture_height), REQUIRED},
    {"region", FIELD_MAP, 0, REQUIRED, &(const struct record){.fields = region_fields}},
    {0},
};

static const struct record picture_record = {.fields = picture_fields};

static const struct record_field part_fields[] = {
    {"outputs", FIELD_LIST, AT(outputs), REQUIRED, &record_of_output},
    {"picture", FIELD_MAP, 0, OPTIONAL, &picture_record},
    {0},
};

static const struct record part_record = {sizeof(struct tidld_result), part_fields};

static const struct record_field result_fields[] = {
    {"model", FIELD_TEXT, AT(model), REQUIRED},
    {"version", FIELD_INT, AT(version), REQUIRED},
    {"digest", FIELD_TEXT, AT(digest), REQUIRED},
    {"outputs", FIELD_LIST, AT(outputs), REQUIRED, &record_of_output},
    {"trace", FIELD_LIST, AT(trace), OPTIONAL, &record_of_tensor},
    {"timing", FIELD_MAP, 0, OPTIONAL, &(const struct record){.fields = timing_fields}},
    {"picture", FIELD_MAP, 0, OPTIONAL, &picture_record},
    {"identity", FIELD_NAME, AT(identity)},
    {"range", FIELD_NAME, AT(range)},
    {"camera", FIELD_NAME, AT(camera)},
    {"regions", FIELD_LIST, AT(regions), OPTIONAL, &part_record},
    {0},
};
#undef AT

static bool finish_result(struct pool *pool, const msgpack_object *map, void *object,
                          struct error *err)
{
    (void)pool;
    struct tidld_result *result = object;
    if (!result->output_count && !result->region_count)
        return fail(err, ERR_INVALID_ARGUMENT, "it has no outputs");
    return !unpack_find(map, "frame_id") ||
           unpack_int(map, "frame_id", INT64_MIN, INT64_MAX, &result->frame_id, err);
}

const struct record record_of_result = {sizeof(struct tidld_result), result_fields, finish_result};
