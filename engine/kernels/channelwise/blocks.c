#include "engine/kernels/channelwise/blocks.h"

void blocks_run(struct layer_call *call, const struct channelwise_loops *loops, size_t worker_bytes,
                int32_t parts, part_fn *run_part)
{
    struct block_worker workers[WORKERS];
    for (size_t i = 0; i < WORKERS; i++) {
        uint8_t *scratch = (uint8_t *)call->scratch + (call->helper ? i * worker_bytes : 0);
        workers[i] = (struct block_worker){
            call, loops, scratch, .multiplies = true, .seen = EMPTY_RANGE, .staged = -1};
    }
    if (call->measure) {
        parts_run(call, parts, false, run_part, workers);
        call_set_range(call, range_joined(workers[0].seen, workers[1].seen));
    }
    for (struct block_worker *worker = workers; worker < workers + WORKERS; worker++) {
        worker->multiplies = !call->measure;
        worker->narrows = true;
        worker->narrower = narrower_for(call);
    }
    /* The accumulators kept last are the ones still in a cache. */
    parts_run(call, parts, call->measure, run_part, workers);
}

void blocks_measure(struct block_worker *worker, int32_t *accumulators, size_t pixels)
{
    size_t count = pixels * (size_t)worker->loops->lanes;
    for (; count % BLOCK; count++)
        accumulators[count] = accumulators[0];
    worker->call->kernel->micro->measure(accumulators, NULL, count / BLOCK, &worker->seen);
}

static void narrow_planes(const struct block_worker *worker, const int32_t *accumulators,
                          size_t pixels, uint8_t *planes, size_t apart)
{
    const size_t lanes = (size_t)worker->loops->lanes;
    if (worker->narrower.narrowing.factor)
        worker->loops->narrow(accumulators, pixels, &worker->narrower.narrowing, planes, apart);
    else
        for (size_t i = 0; i < pixels * lanes; i++)
            planes[i % lanes * apart + i / lanes] =
                requantise(worker->narrower.requant, accumulators[i]);
}

void blocks_emit(const struct block_worker *worker, const int32_t *accumulators, struct patch patch,
                 struct block_channels block, uint8_t *planes)
{
    enum { ALIASING = 1024 }; /* planes so far apart would evict each other's unfinished lines */
    const struct shape out = call_output(worker->call, 0)->shape;
    const size_t pixels = shape_area(patch.shape), area = shape_area(out);
    const size_t run = patch.shape.w == out.w ? pixels : (size_t)patch.shape.w;
    uint8_t *to = worker->call->out[0] + (size_t)block.first * area +
                  (size_t)patch.top * (size_t)out.w + (size_t)patch.left;
    if (block.count == worker->loops->lanes && run == pixels && pixels >= BLOCK &&
        area % ALIASING) {
        narrow_planes(worker, accumulators, pixels, to, area);
        return;
    }
    const size_t apart = odd_line_bytes(pixels);
    narrow_planes(worker, accumulators, pixels, planes, apart);
    planes += (size_t)block.skipped * apart;
    for (size_t done = 0; done < pixels; done += run, to += out.w)
        worker->loops->copy(planes + done, apart, to, area, block.count, run);
}
