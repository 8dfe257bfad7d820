#include "engine/model/table.h"

#include "base/endian.h"

/* Few enough that the requantising factor keeps ten bits, and enough for a range 30 times smaller.
 */
enum { STEPS_IN_REACH = 8192 };

static int32_t q_for_reach(float reach)
{
    double q = 256.0 * STEPS_IN_REACH / reach;
    return q < INT32_MAX ? (int32_t)MAX(q, 1) : INT32_MAX;
}

static bool store_floats(struct pool *pool, struct params *params, const float *values,
                         size_t count, struct error *err)
{
    uint8_t *data = values ? pool_alloc(pool, count, sizeof(float), err) : NULL;
    for (size_t i = 0; data && i < count; i++)
        store_le_float(data + i * sizeof(float), values[i]);
    *params = (struct params){data, count, sizeof(float)};
    return data || !values;
}

bool table_encode(struct pool *pool, struct layer *layer, const struct table_spec *spec,
                  struct error *err)
{
    size_t count = spec->mapping_count * TABLE_MAPPING_FIELDS;
    uint8_t *data = spec->mappings ? pool_alloc(pool, count, sizeof(float), err) : NULL;
    for (size_t c = 0; data && c < spec->mapping_count; c++) {
        struct table_mapping mapping = spec->mappings[c];
        double per_unit = (spec->knot_count - 1) / ((double)spec->last - spec->first);
        const float fields[TABLE_MAPPING_FIELDS] = {
            (float)(mapping.in_scale * per_unit),
            (float)(((double)mapping.in_offset - spec->first) * per_unit), mapping.out_scale,
            mapping.out_offset};
        for (size_t i = 0; i < TABLE_MAPPING_FIELDS; i++)
            store_le_float(data + (c * TABLE_MAPPING_FIELDS + i) * sizeof(float), fields[i]);
    }
    layer->factors = (struct params){data, count, sizeof(float), q_for_reach(spec->reach)};
    layer->knot_count = spec->knot_count;
    return (data || !spec->mappings) &&
           store_floats(pool, &layer->knots, spec->knots,
                        spec->function_count * (size_t)spec->knot_count, err);
}

bool normalize_encode(struct pool *pool, struct layer *layer, const float *scales, size_t count,
                      struct error *err)
{
    if (!store_floats(pool, &layer->factors, scales, count, err))
        return false;
    float largest = 0;
    for (size_t i = 0; scales && i < count; i++)
        largest = MAX(largest, MAX(scales[i], -scales[i]));
    /* An element is seldom more than a quarter of its vector's length. */
    layer->factors.q = q_for_reach(largest / 4);
    return true;
}

bool offsets_encode(struct pool *pool, struct layer *layer, const float *offsets, size_t count,
                    struct error *err)
{
    return store_floats(pool, &layer->factors, offsets, count, err);
}

struct table_mapping table_stored_mapping(const struct layer *layer, size_t channel)
{
    const struct params *factors = &layer->factors;
    size_t at = factors->count == TABLE_MAPPING_FIELDS ? 0 : channel * TABLE_MAPPING_FIELDS;
    return (struct table_mapping){params_float(factors, at), params_float(factors, at + 1),
                                  params_float(factors, at + 2), params_float(factors, at + 3)};
}
