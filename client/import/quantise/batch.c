#include "client/import/quantise/batch.h"

#include <string.h>

#include "client/import/parallel.h"
#include "engine/run/plan.h"

static int last_reader_of(const struct net *net, int tensor)
{
    for (int i = net->layer_count - 1; i >= 0; i--)
        for (int j = 0; j < net->layers[i].input_count; j++)
            if (net->layers[i].inputs[j] == tensor)
                return i;
    return net->layer_count;
}

uint64_t batch_frame_bytes(const struct net *net)
{
    uint64_t alive[NET_MAX_LAYERS + 1] = {0}, most = 1;
    for (int i = 0; i < net->tensor_count; i++)
        for (int at = last_reader_of(net, i); at >= net->tensors[i].producer; at--) {
            alive[at] += tensor_bytes(&net->tensors[i]);
            most = MAX(most, alive[at]);
        }
    return most;
}

static bool open_tensors(struct batch *batch, const int *tensors, int count, struct error *err)
{
    for (int i = 0; i < count; i++) {
        struct batch_tensor *tensor = &batch->tensors[tensors[i]];
        size_t bytes = tensor_bytes(&batch->net->tensors[tensors[i]]);
        tensor->last_reader = last_reader_of(batch->net, tensors[i]);
        if (!(tensor->elements = pool_alloc(&tensor->pool, batch->frames, bytes, err)))
            return false;
    }
    return true;
}

uint8_t *batch_elements(const struct batch *batch, int tensor, size_t frame)
{
    return batch->tensors[tensor].elements + frame * tensor_bytes(&batch->net->tensors[tensor]);
}

struct loading {
    const struct batch *batch;
    struct frame_choices frames;
};

static bool load_frame(void *context, int worker, size_t index, struct error *err)
{
    (void)worker;
    const struct loading *loading = context;
    const struct net *net = loading->batch->net;
    struct pool pool = {0};
    uint8_t *frame = pool_alloc(&pool, net_frame_bytes(net), 1, err);
    bool ok = frame && frames_read(loading->frames.items[index], frame, err);
    for (int i = 0; ok && i < net->input_count; i++) {
        size_t bytes = tensor_bytes(&net->tensors[net->inputs[i]]);
        memcpy(batch_elements(loading->batch, net->inputs[i], index), frame, bytes);
        frame += bytes;
    }
    pool_free(&pool);
    return ok;
}

bool batch_start(struct batch *batch, const struct net *net, struct frame_choices frames,
                 struct error *err)
{
    batch->net = net;
    batch->frames = frames.count;
    return open_tensors(batch, net->inputs, net->input_count, err) &&
           parallel_run(parallel_workers(net_frame_bytes(net)), frames.count, load_frame,
                        &(struct loading){batch, frames}, err);
}

struct layer_job {
    const struct batch *batch;
    const struct layer *layer;
    const struct plan *plan;
    struct run runs[PARALLEL_MAX_WORKERS];
};

static void bind(const struct batch *batch, struct tensor_slot *slots, const int *tensors,
                 int count, size_t frame)
{
    for (int i = 0; i < count; i++)
        slots[tensors[i]] = (struct tensor_slot){batch_elements(batch, tensors[i], frame),
                                                 batch->net->tensors[tensors[i]].q};
}

static bool run_frame(void *context, int worker, size_t frame, struct error *err)
{
    (void)err;
    const struct layer_job *job = context;
    const struct run *run = &job->runs[worker];
    bind(job->batch, run->tensors, job->layer->inputs, job->layer->input_count, frame);
    bind(job->batch, run->tensors, job->layer->outputs, job->layer->output_count, frame);
    plan_run(job->plan, run);
    return true;
}

static bool run_frames(struct batch *batch, struct pool *pool, int index, struct error *err)
{
    struct layer_set only = {0};
    layer_set_add(&only, index);
    struct plan_options options = {&only, RANGE_STORED, isa_best()};
    struct layer_job job = {batch, &batch->net->layers[index],
                            plan_create(pool, batch->net, options, err)};
    if (!job.plan)
        return false;
    size_t arena = plan_arena_bytes(job.plan) + ARENA_ALIGNMENT;
    int workers = parallel_workers(arena);
    for (struct run *run = job.runs; run < job.runs + workers; run++)
        if (!(run->arena = pool_alloc(pool, arena, 1, err)) ||
            !(run->tensors =
                  POOL_NEW(pool, struct tensor_slot, (uint64_t)batch->net->tensor_count, err)))
            return false;
    return parallel_run(workers, batch->frames, run_frame, &job, err);
}

bool batch_run_layer(struct batch *batch, int index, struct error *err)
{
    const struct layer *layer = &batch->net->layers[index];
    struct pool pool = {0};
    bool ok = open_tensors(batch, layer->outputs, layer->output_count, err) &&
              run_frames(batch, &pool, index, err);
    pool_free(&pool);
    for (int i = 0; i < layer->input_count; i++)
        if (batch->tensors[layer->inputs[i]].last_reader == index)
            pool_free(&batch->tensors[layer->inputs[i]].pool);
    return ok;
}

float *batch_mean(const struct batch *batch, struct pool *pool, int tensor, struct error *err)
{
    const struct tensor *described = &batch->net->tensors[tensor];
    size_t count = shape_count(described->shape);
    float *restrict mean = POOL_NEW(pool, float, count, err);
    if (!mean)
        return NULL;
    int flip = -dtype_lowest(described->dtype); /* makes signed bytes unsigned, in order */
    for (size_t frame = 0; frame < batch->frames; frame++) {
        const uint8_t *restrict elements = batch_elements(batch, tensor, frame);
        for (size_t i = 0; i < count; i++)
            mean[i] += (float)((elements[i] ^ flip) - flip);
    }
    float scale = (float)(q_scale(described->q) / (double)batch->frames);
    for (size_t i = 0; i < count; i++)
        mean[i] *= scale;
    return mean;
}

void batch_free(struct batch *batch)
{
    for (size_t i = 0; i < COUNT_OF(batch->tensors); i++)
        pool_free(&batch->tensors[i].pool);
}
