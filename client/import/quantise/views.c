#include "client/import/quantise/views.h"

#include <math.h>
#include <string.h>

#include "client/import/quantise/synthetic.h"

#define VIVID_CONTRAST 60.0
#define MOST_GAIN 16.0

/* One input of a frame. */
struct input_planes {
    struct shape shape;
    enum dtype dtype;
    uint8_t *elements;
};

struct exposure view_exposure(const struct tensor *input, const uint8_t *element)
{
    double area = (double)shape_area(input->shape), mean = 0, variance = 0;
    for (int c = 0; c < input->shape.c; c++) {
        int64_t sum = 0, squares = 0;
        for (size_t i = 0; i < shape_area(input->shape); i++) {
            int value = element_value(input->dtype, *element++);
            sum += value;
            squares += (int64_t)value * value;
        }
        mean += (double)sum / area / input->shape.c;
        variance += ((double)squares / area - pow((double)sum / area, 2)) / input->shape.c;
    }
    return (struct exposure){mean, sqrt(MAX(variance, 0))};
}

static void make_vivid(struct input_planes planes, struct exposure exposure)
{
    double gain = CLAMP(VIVID_CONTRAST / MAX(exposure.deviation, 1), 1, MOST_GAIN);
    double middle = dtype_lowest(planes.dtype) + 120;
    double mean = middle + (exposure.mean - middle) / gain;
    uint8_t table[256];
    for (int byte = 0; byte < 256; byte++)
        table[byte] =
            element_near(planes.dtype, mean + gain * (element_value(planes.dtype, (uint8_t)byte) -
                                                      exposure.mean));
    for (size_t i = 0; i < shape_count(planes.shape); i++)
        planes.elements[i] = table[planes.elements[i]];
}

/* Fills the planes with a part of `from`, each from the plane `turn` places further on. */
static void enlarge(struct input_planes planes, const uint8_t *from, struct rng *rng, bool mirrored,
                    int turn)
{
    struct shape shape = planes.shape;
    double part = 0.55 + 0.2 * rng_unit(rng);
    double top = (1 - part) * shape.h * rng_unit(rng), left = (1 - part) * shape.w * rng_unit(rng);
    for (int c = 0; c < shape.c; c++) {
        const uint8_t *plane = from + (size_t)((c + turn) % shape.c) * shape_area(shape);
        for (int y = 0; y < shape.h; y++)
            for (int x = 0; x < shape.w; x++)
                *planes.elements++ =
                    plane[(size_t)(top + part * y) * (size_t)shape.w +
                          (size_t)(left + part * (mirrored ? shape.w - 1 - x : x))];
    }
}

/* Each element of a vector becomes any of them, or anything if they are all the same. */
static void resample(struct input_planes planes, const uint8_t *from, struct rng *rng)
{
    size_t count = shape_count(planes.shape);
    bool is_flat = memcmp(from, from + 1, count - 1) == 0;
    for (size_t i = 0; i < count; i++)
        planes.elements[i] = is_flat ? (uint8_t)rng_next(rng) : from[rng_next(rng) % count];
}

static bool apply_to_input(const struct tensor *input, enum view view, uint64_t seed,
                           uint8_t *elements, struct error *err)
{
    struct input_planes planes = {input->shape, input->dtype, elements};
    struct rng rng = {seed * VIEW_COUNT + view};
    bool is_vector = view_is_of_vector(input);
    if (view == VIEW_SYNTHETIC && !is_vector) {
        synthetic_draw(input, &rng, elements);
        return true;
    }
    if (!is_vector)
        make_vivid(planes, view_exposure(input, elements));
    if (view == VIEW_VIVID)
        return true;
    struct pool pool = {0};
    const uint8_t *copy = pool_copy(&pool, elements, tensor_bytes(input), err);
    if (copy && is_vector)
        resample(planes, copy, &rng);
    else if (copy)
        enlarge(planes, copy, &rng, view == VIEW_CLOSE, view == VIEW_RECOLOURED);
    pool_free(&pool);
    return copy;
}

bool view_apply(const struct net *net, enum view view, uint64_t seed, uint8_t *frame,
                struct error *err)
{
    for (int i = 0; view != VIEW_PLAIN && i < net->input_count; i++) {
        const struct tensor *input = &net->tensors[net->inputs[i]];
        if (!apply_to_input(input, view, seed, frame, err))
            return false;
        frame += tensor_bytes(input);
    }
    return true;
}
