#include "daemon/infer/inference.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "engine/postprocess/model_outputs.h"

enum {
    RESULT_OVERHEAD = 20 * 1024, /* a result and its pool's first block */
    /* The logits are looked at on a version's first frames, and then on one frame in so many. */
    EAGER_LOGIT_SAMPLES = 16,
    LOGIT_SAMPLE_INTERVAL = 8,
};

static struct inference *run_of(struct frame *frame)
{
    return CONTAINER_OF(frame, struct inference, frame);
}

/* Not from a pool, which would clear it first. */
static void *allocate(size_t size, struct error *err)
{
    void *memory = malloc(size);
    if (!memory)
        error_no_memory(err, size);
    return memory;
}

static bool convert(struct frame *frame, struct error *err)
{
    struct inference *run = run_of(frame);
    frame->input = run->converted = allocate(net_frame_bytes(run->instance->net), err);
    return run->converted && input_set_convert(run->inputs, run->order, run->instance, run->part,
                                               run->converted, &run->result->region, err);
}

static bool gather_outputs(struct inference *run, struct error *err)
{
    const struct instance *instance = run->instance;
    struct result *result = run->result;
    struct frame_output all[NET_MAX_PORTS];
    bool has_tail = tail_exists(&instance->meta.tail);
    if (has_tail && !(run->tail_memory = allocate(MAX(instance->meta.tail.memory_size, 1), err)))
        return false;
    uint64_t start_ns = clock_ns();
    result->outputs = model_outputs_of_frame(instance->net, &instance->meta, run->frame.tensors,
                                             run->tail_memory, all);
    if (has_tail) {
        result->timing.tail_ns = clock_ns() - start_ns;
        stats_record_step(pipeline_stats(instance->pipeline), STEP_TAIL, 0, result->timing.tail_ns);
    }
    for (int i = 0; i < result->outputs.count; i++) {
        all[i].name = instance->outputs.items[i].name;
        if (run->copies_outputs &&
            !(all[i].data = pool_copy(&result->pool, all[i].data, output_bytes(&all[i]), err)))
            return false;
    }
    result->outputs.items =
        pool_copy(&result->pool, all, (size_t)result->outputs.count * sizeof *all, err);
    return result->outputs.items;
}

static bool make_preview(const struct inference *run, struct error *err)
{
    const struct net *net = run->instance->net;
    const struct tensor *input = &net->tensors[net->inputs[0]];
    struct preprocess preprocess = meta_preprocess(&run->instance->meta, input);
    return preprocess_undo(&run->result->pool, &preprocess, input->shape, input->dtype,
                           run->frame.input, &run->result->preview, err);
}

static bool finish(struct frame *frame, struct error *err)
{
    struct inference *run = run_of(frame);
    struct result *result = run->result;
    if (!gather_outputs(run, err) || (run->previews && !make_preview(run, err)))
        return false;
    run->options.region = &result->region;
    if (run->labelled)
        result->predictions = predictions_make(&result->pool, result->outputs, &run->instance->meta,
                                               run->options, err);
    return !run->labelled || result->predictions;
}

static bool gather_trace(struct inference *run, struct error *err)
{
    const struct net *net = run->instance->net;
    struct result *result = run->result;
    int count = 0;
    FOR_EACH_LAYER (layer, &run->trace)
        count += net->layers[layer].output_count;
    result->trace = POOL_NEW(&result->pool, struct port, count, err);
    if (!result->trace)
        return false;
    FOR_EACH_LAYER (layer, &run->trace) {
        for (int i = 0; i < net->layers[layer].output_count; i++) {
            int index = net->layers[layer].outputs[i];
            const struct tensor_slot *slot = &run->frame.tensors[index];
            result->trace[result->trace_count++] = (struct port){
                instance_tensor(run->instance, index, slot->q, slot->data), net->tensors[index].id};
        }
    }
    return true;
}

/* A clipped winner may tie with the runner-up, while too few outputs clip for a layer's share to
 * show. */
static void look_at_logits(const struct inference *run)
{
    const struct net *net = run->instance->net;
    int index = net->layers[run->instance->logit_layer].outputs[0];
    const struct tensor *logits = &net->tensors[index];
    stats_record_winner(
        pipeline_stats(run->instance->pipeline),
        memchr(run->frame.tensors[index].data, dtype_highest(logits->dtype), tensor_bytes(logits)));
}

static bool complete(struct inference *run, struct error *err)
{
    const struct frame *frame = &run->frame;
    struct result_timing *timing = &run->result->timing;
    if (run->watches_logits)
        look_at_logits(run);
    timing->queue_ns = frame->queue_ns;
    timing->decode_ns = frame->decode_ns;
    timing->run_ns = frame->run_ns;
    timing->groups =
        pool_copy(&run->result->pool, frame->groups,
                  (size_t)run->instance->placement->group_count * sizeof *frame->groups, err);
    return timing->groups && (frame->finish || gather_outputs(run, err)) && gather_trace(run, err);
}

static void ended(struct job *job)
{
    struct inference *run = CONTAINER_OF(job, struct inference, job);
    if (run->frame.status == FRAME_DONE && !complete(run, &run->frame.error))
        run->frame.status = FRAME_FAILED;
    run->done(run);
}

/* On one of the scheduler's threads. */
static void frame_done(struct frame *frame)
{
    mailbox_post(run_of(frame)->inputs->service->options.mailbox, &run_of(frame)->job);
}

bool inference_submit(struct inference *run, struct error *err)
{
    struct instance *instance = run->instance;
    struct frame *frame = &run->frame;
    run->result = result_create(instance, err);
    if (!run->result)
        return false;
    run->result->is_of_picture = !run->order->is_raw[0];
    run->job = (struct job){.done = ended};
    frame->done = frame_done;
    if (run->part && run->order->whole_frame)
        return fail(
            err, ERR_INVALID_ARGUMENT,
            "regions are cut from a picture, and this has a raw frame's size; give its format");
    frame->input = run->order->whole_frame;
    frame->decode = frame->input ? NULL : convert;
    bool has_host_work = run->labelled || run->copies_outputs || tail_exists(&instance->meta.tail);
    frame->finish = has_host_work ? finish : NULL;

    FOR_EACH_LAYER (layer, &run->trace)
        if (instance->net->layers[layer].type != LAYER_DATA)
            layer_set_add(&frame->trace, layer);
    uint64_t number = instance->frames_submitted++;
    run->watches_logits = instance->logit_layer >= 0 &&
                          (number < EAGER_LOGIT_SAMPLES || number % LOGIT_SAMPLE_INTERVAL == 0);
    if (run->watches_logits)
        layer_set_add(&frame->trace, instance->logit_layer);
    instance->version->last_frame_ns = clock_ns();
    return frame_submit(instance->pipeline, frame, err);
}

void inference_release(struct inference *run)
{
    frame_release(&run->frame);
    free(run->converted);
    free(run->tail_memory);
    result_release(run->result);
}

uint64_t inference_bytes(const struct instance *instance, const struct input_order *order,
                         bool labelled)
{
    return RESULT_OVERHEAD + (uint64_t)instance->output_bytes * (labelled ? 2 : 1) +
           (order->whole_frame ? 0 : net_frame_bytes(instance->net));
}

uint64_t inference_result_bytes(const struct instance *instance)
{
    uint64_t bytes = RESULT_OVERHEAD;
    for (int i = 0; i < instance->outputs.count; i++)
        bytes += output_bytes(&instance->outputs.items[i]);
    return bytes;
}
