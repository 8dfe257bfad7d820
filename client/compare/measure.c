#include "client/compare/measure.h"

#include <math.h>

static double square(double value)
{
    return value * value;
}

static double distance(const float *a, const float *b, size_t count, bool classes)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += classes ? a[i] != b[i] : square((double)a[i] - b[i]);
    return classes ? square(sum / (double)count) : sum;
}

static double dot(const float *a, const float *b, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

/* Sums one channel's squared errors into `evidence`, and returns their total. */
static double weigh_channel(const struct tensor *tensor, const float *expected, const float *tested,
                            struct evidence *evidence)
{
    struct shape shape = tensor->shape;
    bool fixed = tensor->dtype != DTYPE_F32;
    double low = fixed ? dtype_lowest(tensor->dtype) : -INFINITY;
    double high = fixed ? dtype_highest(tensor->dtype) : INFINITY;
    double total = 0, shift = 0, moved = 0;
    for (int y = 0; y < shape.h; y++) {
        for (int x = 0; x < shape.w; x++) {
            double want = *expected++, got = *tested++, error = got - want;
            total += square(error);
            if ((got >= high && want > high + 0.5) || (got <= low && want < low - 0.5))
                evidence->clipping += square(error);
            else if (fixed)
                evidence->rounding += MIN(square(error), square(want - rint(want)));
            if (MIN(shape.w, shape.h) >= 8 && (!x || !y || x == shape.w - 1 || y == shape.h - 1))
                evidence->border += square(error);
            shift += error;
            moved += want != 0 || got != 0; /* ReLU hides an offset where both are zero */
            evidence->farthest = fmax(evidence->farthest, fabs(error));
        }
    }
    if (moved >= 4)
        evidence->offsets += square(shift) / moved;
    return total;
}

static struct evidence gather_evidence(const struct tensor *tensor, const float *expected,
                                       const float *tested)
{
    struct evidence evidence = {.constant = true};
    size_t area = shape_area(tensor->shape), count = shape_count(tensor->shape);
    double total = 0;
    for (int c = 0; c < tensor->shape.c; c++) {
        double part = weigh_channel(tensor, expected + c * area, tested + c * area, &evidence);
        total += part;
        if (part > evidence.one_channel) {
            evidence.one_channel = part;
            evidence.channel = c;
        }
    }
    for (size_t i = 1; i < count; i++)
        evidence.constant &= tested[i] == tested[0];
    double energy = dot(expected, expected, count);
    evidence.gain_factor = energy > 0 ? dot(expected, tested, count) / energy : 1;
    evidence.gain = square(evidence.gain_factor - 1) * energy;
    evidence.reversed =
        tensor->shape.c == 3 && distance(expected, tested + 2 * area, area, false) +
                                        distance(expected + 2 * area, tested, area, false) <
                                    total / 10;
    double *shares[] = {&evidence.clipping, &evidence.rounding, &evidence.offsets,
                        &evidence.gain,     &evidence.border,   &evidence.one_channel};
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        *shares[i] = total > 0 ? *shares[i] / total : 0;
    return evidence;
}

static double saturated_share(const struct compared_layer *layer, struct versions versions)
{
    const struct tensor *tensor = &layer->traced->tensor;
    if (tensor->dtype == DTYPE_F32 || layer->is_input || layer->is_softmax || versions.classes)
        return NAN;
    size_t count = shape_count(tensor->shape), ends = 0;
    for (size_t i = 0; i < count; i++)
        ends +=
            versions.tested[i] >= (float)dtype_highest(tensor->dtype) || versions.tested[i] <= -128;
    return (double)ends / (double)count;
}

static bool keep_maps(struct pool *pool, struct compared_layer *layer, struct versions versions,
                      struct error *err)
{
    struct shape shape = layer->traced->tensor.shape;
    size_t size = shape_area(shape), from = (size_t)layer->evidence.channel * size;
    layer->map_width = shape.w;
    layer->map_height = shape.h;
    if (shape.h == 1) { /* folded into a square, less any remainder */
        layer->map_height = (int)sqrt((double)shape_count(shape));
        layer->map_width = (int)(shape_count(shape) / (size_t)layer->map_height);
        size = shape_count(shape);
        from = 0;
    }
    layer->maps[0] = pool_copy(pool, versions.reference + from, size * sizeof(float), err);
    layer->maps[1] = pool_copy(pool, versions.tested + from, size * sizeof(float), err);
    return layer->maps[0] && layer->maps[1];
}

bool measure_layer(struct pool *pool, struct compared_layer *layer, struct versions versions,
                   struct error *err)
{
    const struct tensor *tensor = &layer->traced->tensor;
    const float *reference = versions.reference, *expected = versions.expected;
    const float *tested = versions.tested;
    size_t count = shape_count(tensor->shape);
    double energy = dot(reference, reference, count), tested_energy = dot(tested, tested, count);
    double product = energy * tested_energy;
    layer->cosine =
        product > 0 ? dot(reference, tested, count) / sqrt(product) : energy == tested_energy;

    /* A reference of zeros would make any error infinite. */
    double scale = versions.classes ? 1 : energy > 0 ? energy : fmax(tested_energy, 1);
    layer->error = sqrt(distance(reference, tested, count, versions.classes) / scale);
    layer->inherited =
        expected ? sqrt(distance(reference, expected, count, versions.classes) / scale) : NAN;
    layer->added =
        expected ? sqrt(distance(expected, tested, count, versions.classes) / scale) : NAN;
    layer->saturated = saturated_share(layer, versions);
    layer->evidence = gather_evidence(tensor, expected ? expected : reference, tested);
    return keep_maps(pool, layer, versions, err);
}
