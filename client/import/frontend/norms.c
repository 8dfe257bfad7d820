/* Normalisations, made of simpler layers. */
#include "client/import/frontend/operators.h"

#include <math.h>

const struct value *emit_batch_norm(struct builder *b, const struct value *x,
                                    const struct batch_norm *norm)
{
    struct dims dims = {x->dims.rank, {1, x->dims.at[1], 1, 1, 1, 1, 1, 1}};
    float *factors;
    float *offsets;
    const struct value *factor = emit_constant(b, dims, &factors);
    const struct value *offset = factor ? emit_constant(b, dims, &offsets) : NULL;
    if (!offset)
        return NULL;
    for (int64_t c = 0; c < dims.at[1]; c++) {
        double deviation = sqrt(norm->variance[c] / norm->divisor + norm->epsilon);
        double gain = (norm->gamma ? norm->gamma[c] : 1) / deviation;
        factors[c] = (float)gain;
        offsets[c] =
            (float)((norm->beta ? norm->beta[c] : 0) - gain * norm->mean[c] / norm->divisor);
    }
    return emit_affine(b, x, factor, offset, true);
}

/* A 1x1 convolution that gives each channel `share` of each of `size` neighbouring ones. */
struct channel_sum {
    int64_t size;
    bool sliding; /* the window is centred on each channel; else channels fall into groups */
    float share;
    float own; /* the weight that a channel's own input has besides */
};

static const struct value *sum_channels(struct builder *b, const struct value *x,
                                        struct channel_sum sum)
{
    int64_t count = x ? x->dims.at[1] : 0;
    float *weights;
    if (!x || !emit_constant(b, (struct dims){2, {count, count}}, &weights))
        return NULL;
    for (int64_t o = 0; o < count; o++) {
        int64_t first = sum.sliding ? o - (sum.size - 1) / 2 : o / sum.size * sum.size;
        for (int64_t c = MAX(first, 0); c < MIN(first + sum.size, count); c++)
            weights[o * count + c] = sum.share;
        weights[o * count + o] += sum.own;
    }
    return emit_convolution(
        b, x, &(struct convolution){false, (int32_t)count, 1, {1, 1, 1, 1, 1, 1}, weights});
}

/* The mean of each group of `size` channels, as Cx1x1. */
static const struct value *group_means(struct builder *b, const struct value *x, int64_t size)
{
    x = emit_pooling(b, x, &(struct pooling_spec){POOLING_AVERAGE});
    return size == 1 ? x : sum_channels(b, x, (struct channel_sum){size, false, 1 / (float)size});
}

/*
 * Variances differ between pictures by more than 8 bits hold. So the values are first scaled by
 * their mean size, however roughly, and the variance is taken of that. With the epsilon, which is
 * scaled too, it is then at least a half.
 */
static const struct value *standardise_groups(struct builder *b, const struct value *x,
                                              int64_t size, float epsilon)
{
    x = emit_binary(b, TAIL_SUB, x, group_means(b, x, size));
    const struct value *sizes = group_means(b, emit_function(b, x, "x abs", 0, 0), size);
    const struct value *rough =
        emit_function(b, sizes, "x abs $0 add reciprocal", sqrtf(MAX(epsilon, 1e-12F)), 0);
    x = emit_binary(b, TAIL_MUL, x, rough);
    const struct value *variance = group_means(b, emit_function(b, x, "x x mul", 0, 0), size);
    /* The 1 keeps a range from being chosen for a term that is nearly always tiny. */
    variance = emit_binary(b, TAIL_ADD, variance,
                           emit_function(b, rough, "x x mul $0 mul 1 add", epsilon, 0));
    return emit_binary(b, TAIL_MUL, x,
                       emit_function(b, variance, "x 1 sub $0 max sqrt reciprocal", 0.25F, 0));
}

/* With its mean off, a pixel's channels have a deviation of 1 at a length of sqrt(C). */
static const struct value *standardise_pixels(struct builder *b, const struct value *x,
                                              float epsilon)
{
    if (!x)
        return NULL;
    float count = (float)x->dims.at[1];
    x = sum_channels(b, x, (struct channel_sum){x->dims.at[1], false, -1 / count, 1});
    x = emit_normalize(b, x, NULL, epsilon * count, false);
    return emit_scaled(b, x, sqrtf(count), 0, NULL);
}

static const struct value *mean_of_rows(struct builder *b, const struct value *rows)
{
    if (!rows)
        return NULL;
    const struct value *sums =
        emit_reduction(b, TAIL_REDUCE_SUM, rows, 1U << 1, (struct dims){2, {rows->dims.at[0], 1}});
    return emit_host_pair(b, TAIL_DIV, sums, emit_scalar(b, (float)rows->dims.at[1]));
}

static const struct value *standardise_on_host(struct builder *b, const struct value *x,
                                               int64_t length, float epsilon)
{
    x = emit_reshape(b, emit_cast(b, x, NUMBERS_FLOAT), (struct dims){2, {-1, length}});
    x = emit_host_pair(b, TAIL_SUB, x, mean_of_rows(b, x));
    const struct value *variance = mean_of_rows(b, emit_host_pair(b, TAIL_MUL, x, x));
    variance = emit_host_pair(b, TAIL_ADD, variance, emit_scalar(b, epsilon));
    return emit_host_pair(b, TAIL_DIV, x, emit_host_pair(b, TAIL_SQRT, variance, NULL));
}

const struct value *emit_standardised(struct builder *b, const struct value *x, int64_t length,
                                      float epsilon)
{
    if (length < 1 || dims_count(x->dims) == 0 || dims_count(x->dims) % length)
        return invalid(b, "%s does not divide into its groups", dims_text(x->dims).text);
    struct shape planes = x->numbers ? (struct shape){0} : value_origin_shape(b, x);
    int64_t area = (int64_t)shape_area(planes);
    const struct value *made;
    if (area > 1 && !x->order && length % area == 0)
        made = standardise_groups(b, value_origin(b, x), length / area, epsilon);
    else if (area > 1 && length == planes.c && value_is_channels_last(b, x))
        made =
            emit_transpose(b, standardise_pixels(b, value_origin(b, x), epsilon), TO_CHANNELS_LAST);
    else
        made = standardise_on_host(b, x, length, epsilon);
    return emit_reshape(b, made, x->dims);
}

const struct value *emit_local_response(struct builder *b, const struct value *x,
                                        const struct local_response *norm)
{
    int32_t size = norm->size, rim = size / 2;
    if (x->dims.rank != 4 || !value_is_planes(x) || size < 1 || size > WINDOW_MAX)
        return emit_unsupported(b, ONLY(x), x->dims, "it needs planes of 1xCxHxW and a size");
    const struct value *mean = emit_function(b, x, "x x mul", 0, 0);
    if (norm->within_channel)
        mean = emit_pooling(b, mean,
                            &(struct pooling_spec){POOLING_AVERAGE,
                                                   {size, size, 1, 1, 1, 1, rim, rim, rim, rim},
                                                   .counts_padding = true});
    else
        mean = sum_channels(b, mean, (struct channel_sum){size, true, 1 / (float)size});
    mean = emit_scaled(b, emit_leaky_relu(b, mean, 0), norm->alpha, 0, "scaled");
    const struct value *factor = emit_function(b, mean, "x $0 add $1 pow", norm->bias, -norm->beta);
    return value_with_sign_of(b, emit_binary(b, TAIL_MUL, x, factor), x);
}
