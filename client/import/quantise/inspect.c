#include "client/import/quantise/inspect.h"

#include <math.h>

#include "client/import/parallel.h"
#include "client/import/quantise/profile.h"

enum {
    FEW_PICTURES = 12,
    MOST_INSPECTED = 16,
    LEAST_SIDE = 24, /* of a picture whose exposure and sharpness are more than chance */
};

/* Nearly all sets of photographs have one above the first. No view can mend the second. */
#define DULL_CONTRAST 45.0
#define FLAT_CONTRAST 1.0

/*
 * How much brightness and contrast vary between pictures, over the contrast. A dozen photographs
 * give at least 0.28, and a still camera, pans of one picture or noise under 0.03.
 */
#define LEAST_VARIETY 0.08
/* The same between two pictures of one scene. Several still cameras are varied as a whole. */
#define TWIN_DISTANCE 0.01

/*
 * Neighbouring pixels of a photograph 224 wide differ by over 0.24 of its contrast, and those of a
 * blurred one by 0.05. In a larger input, the same picture has gentler slopes.
 */
#define LEAST_SHARPNESS 0.1
#define USUAL_SIDE 224.0

struct inspection {
    const struct frames *frames;
    size_t count;
    struct exposure exposures[MOST_INSPECTED];
    double slopes[MOST_INSPECTED];
};

/* The root mean square of the differences between neighbours in a row. */
static double slope_of(const struct tensor *input, const uint8_t *row)
{
    struct shape shape = input->shape;
    int64_t squares = 0;
    for (size_t y = 0; y < (size_t)shape.c * (size_t)shape.h; y++, row += shape.w)
        for (int x = 1; x < shape.w; x++) {
            int64_t step =
                element_value(input->dtype, row[x]) - element_value(input->dtype, row[x - 1]);
            squares += step * step;
        }
    return sqrt((double)squares / (double)shape_count(shape));
}

static bool inspect(void *context, int worker, size_t index, struct error *err)
{
    (void)worker;
    struct inspection *inspection = context;
    const struct frames *frames = inspection->frames;
    const struct tensor *input = &frames->net->tensors[frames->net->inputs[0]];
    struct pool pool = {0};
    uint8_t *frame = pool_alloc(&pool, net_frame_bytes(frames->net), 1, err);
    struct frame_choice choice = {frames, index * frames->count / inspection->count};
    bool ok = frame && frames_read(choice, frame, err);
    if (ok) {
        inspection->exposures[index] = view_exposure(input, frame);
        inspection->slopes[index] = slope_of(input, frame);
    }
    pool_free(&pool);
    return ok;
}

static bool has_twin(const struct inspection *inspection, size_t index)
{
    struct exposure own = inspection->exposures[index];
    for (size_t i = 0; i < inspection->count; i++) {
        struct exposure other = inspection->exposures[i];
        if (i != index && hypot(own.mean - other.mean, own.deviation - other.deviation) <
                              TWIN_DISTANCE * own.deviation)
            return true;
    }
    return false;
}

static bool are_most(size_t count, const struct inspection *inspection)
{
    return count * 5 > inspection->count * 4;
}

static bool lack_variety(const struct inspection *inspection)
{
    struct sums means = {0}, contrasts = {0};
    for (size_t i = 0; i < inspection->count; i++) {
        struct exposure own = inspection->exposures[i];
        sums_add(&means, (struct sums){own.mean, own.mean * own.mean});
        sums_add(&contrasts, (struct sums){own.deviation, own.deviation * own.deviation});
    }
    double count = (double)inspection->count;
    return count > 1 && sqrt(sums_variance(means, count) + sums_variance(contrasts, count)) <
                            LEAST_VARIETY * contrasts.values / count;
}

bool inspect_pictures(const struct frames *frames, struct import_pictures *summary,
                      struct error *err)
{
    const struct tensor *input = &frames->net->tensors[frames->net->inputs[0]];
    summary->few = frames->count < FEW_PICTURES;
    if (view_is_of_vector(input)) /* it has no contrast */
        return true;
    struct inspection inspection = {frames, MIN(frames->count, MOST_INSPECTED)};
    if (!parallel_run(parallel_workers(net_frame_bytes(frames->net)), inspection.count, inspect,
                      &inspection, err))
        return false;
    double least_sharpness = LEAST_SHARPNESS * fmin(USUAL_SIDE / input->shape.w, 1);
    size_t dull = 0, flat = 0, blurred = 0, twins = 0;
    for (size_t i = 0; i < inspection.count; i++) {
        double contrast = inspection.exposures[i].deviation;
        dull += contrast < DULL_CONTRAST;
        flat += contrast < FLAT_CONTRAST;
        blurred += inspection.slopes[i] < least_sharpness * contrast;
        twins += has_twin(&inspection, i);
    }
    summary->dull = are_most(dull, &inspection);
    summary->flat = flat == inspection.count;
    if (summary->flat || summary->synthetic || MIN(input->shape.w, input->shape.h) < LEAST_SIDE)
        return true;
    summary->blurred = are_most(blurred, &inspection);
    summary->alike = are_most(twins, &inspection) || lack_variety(&inspection);
    return true;
}
