#include "client/compare/measure.h"

#include <math.h>
#include <string.h>

struct channel_sums {
    double added;
    /* Of the errors where neither side is at an end of its range, which would hide an offset. */
    double free_count, free_sum, free_squares;
};

/* Squares, summed over all frames, in steps of the tensor under test. */
struct layer_sums {
    double frames, count;
    double reference, tested, product; /* about the source's zero */
    double centred;                    /* the reference about each frame's mean */
    double error, inherited, added;
    double clipping, rounding, border, reversed;
    double expected, expected_product;
    double moving, clipped, saturated; /* numbers of elements */
    double worst_frame;                /* the most added in one, whose maps are kept */
    bool varies;
    struct channel_sums channels[];
};

/* A vector's elements are its channels, but for a detector's long flattened heads. */
static struct shape shape_of(const struct traced *traced)
{
    enum { LONGEST_VECTOR = 32768 };
    struct shape shape = traced->tensor.shape;
    return shape.c == 1 && shape.h == 1 && shape.w <= LONGEST_VECTOR ? (struct shape){shape.w, 1, 1}
                                                                     : shape;
}

static double square(double value)
{
    return value * value;
}

/* One channel of one frame. */
struct plane {
    const float *reference, *expected, *tested;
    double zero; /* the step that stands for the source's 0 */
};

static void add_figures(struct layer_sums *s, struct plane plane, size_t area, bool classes)
{
    for (size_t i = 0; i < area; i++) {
        double reference = plane.reference[i] - plane.zero, tested = plane.tested[i] - plane.zero;
        double expected = plane.expected[i] - plane.zero;
        s->reference += square(reference);
        s->tested += square(tested);
        s->product += reference * tested;
        s->expected += square(expected);
        s->expected_product += expected * tested;
        s->error += classes ? reference != tested : square(reference - tested);
        s->inherited += classes ? reference != expected : square(reference - expected);
    }
}

static void add_evidence(struct compared_layer *layer, struct plane plane, bool classes,
                         struct channel_sums *channel)
{
    struct layer_sums *s = layer->sums;
    struct shape shape = shape_of(layer->traced);
    enum dtype dtype = layer->traced->tensor.dtype;
    bool fixed = dtype != DTYPE_F32, has_border = MIN(shape.w, shape.h) >= 8;
    double low = fixed ? dtype_lowest(dtype) : 0, high = fixed ? dtype_highest(dtype) : INFINITY;
    for (int y = 0; y < shape.h; y++) {
        for (int x = 0; x < shape.w; x++) {
            double want = *plane.expected++, got = *plane.tested++, error = got - want;
            double added = classes ? error != 0 : square(error);
            bool clipped =
                fixed && ((got >= high && want > high + 0.5) || (got <= low && want < low - 0.5));
            channel->added += added;
            s->clipped += clipped;
            s->saturated += got >= high || got <= INT8_MIN;
            s->moving += got != 0 || want != 0;
            if (clipped)
                s->clipping += added;
            else if (fixed)
                s->rounding += MIN(added, square(want - (double)lrint(want)));
            if (has_border && (!x || !y || x == shape.w - 1 || y == shape.h - 1))
                s->border += added;
            if (got != low && want != low && got < high) {
                channel->free_count++;
                channel->free_sum += error;
                channel->free_squares += added;
            }
            layer->evidence.farthest = MAX(layer->evidence.farthest, fabs(error));
            layer->evidence.largest = MAX(layer->evidence.largest, fabs(want));
        }
    }
}

static double distance(const float *a, const float *b, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += square((double)a[i] - b[i]);
    return sum;
}

static double variation(const float *values, size_t count)
{
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        sum += values[i];
        squares += square(values[i]);
    }
    return squares - square(sum) / (double)count;
}

/* Returns the squared error that the layer adds in this frame. */
static double add_frame(struct compared_layer *layer, struct versions versions)
{
    struct layer_sums *s = layer->sums;
    struct shape shape = shape_of(layer->traced);
    size_t area = shape_area(shape), count = shape_count(shape);
    const float *expected = versions.expected ? versions.expected : versions.reference;
    double before = s->added;
    s->added = 0;
    for (size_t c = 0, at = 0; c < (size_t)shape.c; c++, at += area) {
        struct plane plane = {versions.reference + at, expected + at, versions.tested + at,
                              traced_from_source(layer->traced, at, 0)};
        add_figures(s, plane, area, versions.classes);
        add_evidence(layer, plane, versions.classes, &s->channels[c]);
        s->added += s->channels[c].added;
    }
    for (size_t i = 1; i < count && !s->varies; i++)
        s->varies = versions.tested[i] != versions.tested[0];
    if (shape.c == 3)
        s->reversed += distance(expected, versions.tested + 2 * area, area) +
                       distance(expected + 2 * area, versions.tested, area);
    s->centred += variation(versions.reference, count);
    s->frames++;
    s->count += (double)count;
    return s->added - before;
}

static void summarise_evidence(struct compared_layer *layer)
{
    const struct layer_sums *s = layer->sums;
    struct evidence *evidence = &layer->evidence;
    double most = 0, shifts = 0, free_squares = 0, free_count = 0, total = fmax(s->added, 1e-300);
    for (int c = 0; c < shape_of(layer->traced).c; c++) {
        const struct channel_sums *channel = &s->channels[c];
        if (channel->added > most) {
            most = channel->added;
            evidence->channel = c;
        }
        if (channel->free_count >= 4) {
            shifts += square(channel->free_sum) / channel->free_count;
            free_squares += channel->free_squares;
            free_count += channel->free_count;
        }
    }
    evidence->one_channel = most / total;
    evidence->offsets = free_squares > total / 100 ? shifts / free_squares : 0;
    evidence->scatter = sqrt(fmax(free_squares - shifts, 0) / fmax(free_count, 1));
    evidence->clipping = s->clipping / total;
    evidence->rounding = s->rounding / total;
    evidence->border = s->border / total;
    evidence->gain_factor = s->expected > 0 ? s->expected_product / s->expected : 1;
    evidence->gain = square(evidence->gain_factor - 1) * s->expected / total;
    evidence->reversed = shape_of(layer->traced).c == 3 && s->reversed < s->added / 10;
    evidence->constant = !s->varies;
    evidence->samples = s->count;
    evidence->clipped = s->clipped / s->count;
    evidence->steps = sqrt(s->added / fmax(s->moving, 1));
}

static void summarise(struct compared_layer *layer, struct versions versions)
{
    const struct layer_sums *s = layer->sums;
    double norms = s->reference * s->tested;
    layer->cosine = norms > 0 ? s->product / sqrt(norms) : s->reference == s->tested;
    /* A reference of zeros would make any error infinite. */
    double scale = s->reference > 0 ? s->reference : fmax(s->tested, 1);
    double *figures[] = {&layer->error, &layer->inherited, &layer->added};
    double sums[] = {s->error, s->inherited, s->added};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        *figures[i] = i > 0 && !versions.expected ? NAN
                      : versions.classes          ? sums[i] / s->count
                                                  : sqrt(sums[i] / scale);
    layer->centred_error = s->centred > 0 ? sqrt(s->error / s->centred) : layer->error;
    bool can_clip = layer->traced->tensor.dtype != DTYPE_F32 && !layer->is_input &&
                    !layer->is_softmax && !versions.classes;
    layer->saturated = can_clip ? s->saturated / s->count : NAN;
    summarise_evidence(layer);
}

static void keep_maps(struct compared_layer *layer, struct versions versions)
{
    struct shape shape = shape_of(layer->traced);
    size_t size = (size_t)layer->map_width * (size_t)layer->map_height;
    size_t from = shape.h == 1 ? 0 : (size_t)layer->evidence.channel * size;
    memcpy(layer->maps[0], versions.reference + from, size * sizeof(float));
    memcpy(layer->maps[1], versions.tested + from, size * sizeof(float));
}

bool measure_start(struct pool *pool, struct compared_layer *layer, const struct traced *traced,
                   struct error *err)
{
    struct shape shape = shape_of(traced);
    layer->evidence.on_zeros = NAN;
    layer->map_width = shape.w;
    layer->map_height = shape.h;
    if (shape.h == 1) { /* folded into a square, less any remainder */
        layer->map_height = (int)sqrt((double)shape_count(shape));
        layer->map_width = (int)(shape_count(shape) / (size_t)layer->map_height);
    }
    uint64_t size = (uint64_t)layer->map_width * (uint64_t)layer->map_height;
    struct traced described = *traced;
    described.data = NULL;
    return (layer->traced = pool_copy(pool, &described, sizeof described, err)) &&
           (layer->sums = pool_alloc(
                pool, sizeof *layer->sums + (uint64_t)shape.c * sizeof(struct channel_sums), 1,
                err)) &&
           (layer->maps[0] = POOL_NEW(pool, float, size, err)) &&
           (layer->maps[1] = POOL_NEW(pool, float, size, err));
}

void measure_frame(struct compared_layer *layer, struct versions versions)
{
    double added = add_frame(layer, versions);
    summarise(layer, versions);
    layer->verdict = VERDICT_SAME;
    layer->cause = layer->reason = layer->remedy = NULL;
    if (added >= layer->sums->worst_frame) {
        layer->sums->worst_frame = added;
        keep_maps(layer, versions);
    }
}
