#include "client/import/quantise/inspect.h"

#include <math.h>

#include "client/import/parallel.h"
#include "client/import/quantise/profile.h"

enum {
    FEW_PICTURES = 12,
    MOST_INSPECTED = 16,
    LEAST_SIDE = 24, /* of a picture whose exposure is more than chance */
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

struct inspection {
    const struct frames *frames;
    size_t count;
    struct exposure exposures[MOST_INSPECTED];
};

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
    if (ok)
        inspection->exposures[index] = view_exposure(input, frame);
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
    size_t dull = 0, flat = 0, twins = 0;
    for (size_t i = 0; i < inspection.count; i++) {
        double contrast = inspection.exposures[i].deviation;
        dull += contrast < DULL_CONTRAST;
        flat += contrast < FLAT_CONTRAST;
        twins += has_twin(&inspection, i);
    }
    summary->dull = are_most(dull, &inspection);
    summary->flat = flat == inspection.count;
    if (summary->flat || summary->synthetic || MIN(input->shape.w, input->shape.h) < LEAST_SIDE)
        return true;
    summary->alike = are_most(twins, &inspection) || lack_variety(&inspection);
    return true;
}
