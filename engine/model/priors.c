#include "engine/model/priors.h"

#include <float.h>

#include "base/endian.h"
#include "engine/model/validate.h"

enum { MAX_HEAD_SIDE = 1 << 16 };

static float value_at(const struct params *priors, size_t i)
{
    return load_le_float(priors->data + sizeof(float) * i);
}

bool priors_next(const struct params *priors, size_t *at, struct prior_head *head)
{
    size_t i = MAX(*at, 1);
    if (i >= priors->count)
        return false;
    *head = (struct prior_head){
        .priors = (int32_t)value_at(priors, i),
        .w = (int32_t)value_at(priors, i + 1),
        .h = (int32_t)value_at(priors, i + 2),
        .image_w = value_at(priors, i + 3),
        .image_h = value_at(priors, i + 4),
        .step_w = value_at(priors, i + 5),
        .step_h = value_at(priors, i + 6),
        .offset = value_at(priors, i + 7),
        .box_sizes = priors->data + sizeof(float) * (i + PRIOR_HEAD_FIELDS),
    };
    for (size_t j = 0; j < COUNT_OF(head->variance); j++)
        head->variance[j] = value_at(priors, i + 8 + j);
    *at = i + PRIOR_HEAD_FIELDS + 2 * (size_t)head->priors;
    return true;
}

static bool is_count(float value)
{
    return value >= 1 && value <= (float)MAX_HEAD_SIDE && value == (float)(int32_t)value;
}

static bool head_is_sound(const struct params *priors, size_t at)
{
    return at + PRIOR_HEAD_FIELDS <= priors->count && is_count(value_at(priors, at)) &&
           is_count(value_at(priors, at + 1)) && is_count(value_at(priors, at + 2)) &&
           value_at(priors, at + 3) > 0 && value_at(priors, at + 4) > 0 &&
           at + PRIOR_HEAD_FIELDS + 2 * (size_t)value_at(priors, at) <= priors->count;
}

bool priors_validate(const struct params *priors, uint64_t *count, struct error *err)
{
    for (size_t i = 0; i < priors->count; i++)
        if (!(value_at(priors, i) >= -FLT_MAX && value_at(priors, i) <= FLT_MAX))
            return invalid(err, "value %zu of its prior boxes is not a number", i);
    if (priors->count == 0 || !is_count(value_at(priors, 0)))
        return invalid(err, "its prior boxes do not start with the number of heads");

    int heads = (int)value_at(priors, 0);
    size_t at = 1;
    *count = 0;
    for (int i = 0; i < heads && *count <= MAX_ELEMENTS; i++) {
        struct prior_head head;
        if (!head_is_sound(priors, at) || !priors_next(priors, &at, &head))
            return invalid(err, "head %d of %d, at value %zu of its prior boxes, makes no sense", i,
                           heads, at);
        *count += (uint64_t)head.priors * (uint64_t)head.w * (uint64_t)head.h;
    }
    return at == priors->count ||
           invalid(err, "priorSize is %zu, but its %d heads take %zu", priors->count, heads, at);
}
