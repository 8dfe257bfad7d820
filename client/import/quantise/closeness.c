#include "client/import/quantise/closeness.h"

#include <math.h>

#include "client/import/parallel.h"
#include "client/import/quantise/errors.h"
#include "engine/postprocess/model_outputs.h"
#include "engine/run/runner.h"

enum { MOST_RESULTS = 2 * NET_MAX_PORTS, LEAST_LOGITS = 10 };

/* A tensor whose errors are measured. */
struct result {
    int tensor, port; /* indexes into net.tensors and net.outputs */
    struct tensor_errors total;
};

/* What one thread works with, and the frame that it has just compared. */
struct comparer {
    struct float_runner *source;
    struct runner *runner;
    uint8_t *frame;
    void *tail_memory[2];
    struct tensor_errors errors[MOST_RESULTS];
    struct answer_closeness answers[NET_MAX_PORTS];
};

struct closeness_job {
    const struct import *import;
    struct frame_choices frames;
    struct import_progress progress;
    struct closeness *closeness;
    int result_count;
    struct result results[MOST_RESULTS];
    struct comparer *comparers[PARALLEL_MAX_WORKERS];
};

struct frame_outputs closeness_float_outputs(const struct net *net, const struct meta *meta,
                                             const struct graph *graph,
                                             const struct float_runner *source, void *tail_memory,
                                             struct frame_output items[NET_MAX_PORTS])
{
    struct tail_input inputs[NET_MAX_PORTS];
    for (int i = 0; i < net->output_count; i++)
        inputs[i] = (struct tail_input){float_runner_tensor(source, graph->outputs[i]), DTYPE_F32};
    return model_outputs_of_tail(net, meta, inputs, tail_memory, items);
}

/* A result's memory may be used again once its last reader has run, so it is measured at once. */
static void run_source(const struct closeness_job *c, struct comparer *own)
{
    const struct import *import = c->import;
    const struct graph *source = &import->source.graph;
    frames_feed_source(import->lowered, source, own->source, own->frame);
    for (int n = 0; n < source->node_count; n++) {
        float_runner_step(own->source, n);
        for (int i = 0; i < c->result_count; i++) {
            int tensor = c->results[i].tensor, origin = import->lowered->graph_tensors[tensor];
            if (graph_producer(source, origin) != n)
                continue;
            const struct meta_tensor *described = meta_tensor(&import->meta, import->net, tensor);
            struct tail_input got = {own->runner->run.tensors[tensor].data,
                                     import->net->tensors[tensor].dtype,
                                     (float)q_scale(import->net->tensors[tensor].q),
                                     described->channels,
                                     described->gains,
                                     described->offsets};
            tensor_errors_measure(&own->errors[i], float_runner_tensor(own->source, origin), &got);
        }
    }
}

static bool compare_answers(const struct closeness_job *c, struct comparer *own, struct pool *pool,
                            struct error *err)
{
    const struct import *import = c->import;
    const struct meta *meta = &import->meta;
    struct frame_output items[2][NET_MAX_PORTS];
    struct frame_outputs in_float = closeness_float_outputs(
        import->net, meta, &import->source.graph, own->source, own->tail_memory[0], items[0]);
    struct frame_outputs in_bytes = model_outputs_of_frame(
        import->net, meta, own->runner->run.tensors, own->tail_memory[1], items[1]);
    struct postprocess_options options = {1, PREDICTION_USUAL_THRESHOLD};
    const struct prediction *wanted = predictions_make(pool, in_float, meta, options, err);
    const struct prediction *got =
        wanted ? predictions_make(pool, in_bytes, meta, options, err) : NULL;
    for (int i = 0; got && i < in_float.count; i++) {
        struct answer_closeness *answer = &own->answers[i];
        *answer = (struct answer_closeness){got[i].output.name, got[i].kind};
        /* A tail can amplify errors, as a division does. A sigmoid or a decoder does not. */
        bool may_be_amplified = tail_exists(&meta->tail) && got[0].kind != PREDICTION_BOXES &&
                                got[i].output.meaning == OUTPUT_PLAIN;
        if (got[i].kind != PREDICTION_VALUES || may_be_amplified)
            agreement_add(&answer->agreement, &wanted[i], &got[i]);
        if (got[i].kind != PREDICTION_CLASSES)
            continue;
        answer->are_classes = got[i].output.meaning != OUTPUT_PLAIN ||
                              meta->decode.decoder == DECODE_CLASSES ||
                              output_count(&got[i].output) == meta->labels.count;
        answer->confidence = agreement_confidence(&got[i]);
        answer->float_confidence = agreement_confidence(&wanted[i]);
    }
    return got;
}

static bool compare_frame(void *context, int worker, size_t index, struct error *err)
{
    const struct closeness_job *c = context;
    struct comparer *own = c->comparers[worker];
    if (!frames_read(c->frames.items[index], own->frame, err))
        return false;
    runner_run(own->runner, own->frame);
    run_source(c, own);
    struct pool pool = {0};
    bool ok = compare_answers(c, own, &pool, err);
    pool_free(&pool);
    return ok;
}

static bool add_frame(void *context, int worker, size_t index, struct error *err)
{
    (void)err;
    struct closeness_job *c = context;
    const struct comparer *own = c->comparers[worker];
    for (int i = 0; i < c->result_count; i++)
        tensor_errors_add(&c->results[i].total, &own->errors[i]);
    for (int i = 0; i < c->closeness->answer_count; i++) {
        struct answer_closeness *total = &c->closeness->answers[i], sum = own->answers[i];
        sum.agreement.answers += total->agreement.answers;
        sum.agreement.same += total->agreement.same;
        sum.agreement.error += total->agreement.error;
        sum.agreement.variation += total->agreement.variation;
        sum.confidence = total->confidence + sum.confidence / (double)c->frames.count;
        sum.float_confidence =
            total->float_confidence + sum.float_confidence / (double)c->frames.count;
        *total = sum;
    }
    import_progress_report(c->progress, "pictures compared", index + 1, c->frames.count);
    return true;
}

/* Scores before a softmax, or what may be such. */
static bool are_scores(const struct import *import, struct shape shape, enum layer_type reader)
{
    enum decoder decoder = import->meta.decode.decoder;
    if (shape_area(shape) > 1 || shape.c < 2 || reader == LAYER_DETECTION_OUTPUT)
        return false;
    return reader != LAYER_DATA || decoder == DECODE_CLASSES ||
           (decoder == DECODE_AUTO &&
            (shape.c >= LEAST_LOGITS || (size_t)shape.c == import->meta.labels.count));
}

static bool choose_results(struct closeness_job *c, struct pool *pool, struct error *err)
{
    const struct net *net = c->import->net;
    const struct lowered *lowered = c->import->lowered;
    for (int port = 0; port < net->output_count; port++) {
        const struct layer *last = &net->layers[net->tensors[net->outputs[port]].producer];
        bool looks_past = last->type == LAYER_SOFTMAX || last->type == LAYER_ARGMAX ||
                          last->type == LAYER_DETECTION_OUTPUT;
        for (int i = 0; i < (looks_past ? last->input_count : 1); i++) {
            struct result *result = &c->results[c->result_count++];
            *result = (struct result){looks_past ? last->inputs[i] : net->outputs[port], port};
            const struct graph_tensor *tensor =
                &lowered->graph.tensors[lowered->graph_tensors[result->tensor]];
            bool scores =
                are_scores(c->import, tensor->shape, looks_past ? last->type : LAYER_DATA);
            if (!tensor_errors_start(pool, tensor, scores, &result->total, err))
                return false;
        }
    }
    return true;
}

static bool add_comparer(struct closeness_job *c, struct pool *pool, int worker, struct error *err)
{
    const struct import *import = c->import;
    struct comparer *own = c->comparers[worker] = POOL_NEW(pool, struct comparer, 1, err);
    for (int i = 0; own && i < c->result_count; i++) {
        own->errors[i] = c->results[i].total;
        if (!(own->errors[i].channels =
                  POOL_NEW(pool, struct channel_errors, own->errors[i].channel_count, err)))
            return false;
    }
    return own &&
           (own->source = float_runner_create(&import->source.graph, FLOAT_KEEP_OUTPUTS, err)) &&
           (own->runner =
                runner_create(pool, import->net, (struct runner_options){.keep_all = true}, err)) &&
           (own->frame = pool_alloc(pool, net_frame_bytes(import->net), 1, err)) &&
           (own->tail_memory[0] = pool_alloc(pool, import->meta.tail.memory_size, 1, err)) &&
           (own->tail_memory[1] = pool_alloc(pool, import->meta.tail.memory_size, 1, err));
}

static bool compare_all(struct closeness_job *c, struct pool *pool, struct error *err)
{
    if (!choose_results(c, pool, err) || !add_comparer(c, pool, 0, err))
        return false;
    int workers =
        parallel_workers((uint64_t)pool->size + float_runner_bytes(c->comparers[0]->source));
    for (int i = 1; i < workers; i++)
        if (!add_comparer(c, pool, i, err))
            return false;
    return parallel_run_in_order(workers, c->frames.count, compare_frame, add_frame, c, err);
}

bool closeness_measure(const struct import *import, struct frame_choices frames,
                       struct import_progress progress, struct closeness *closeness,
                       struct error *err)
{
    *closeness = (struct closeness){frames.count};
    if (frames.count == 0)
        return true;
    struct frame_output items[NET_MAX_PORTS];
    closeness->output_count = import->net->output_count;
    closeness->answer_count = model_outputs_describe(import->net, &import->meta, items).count;
    struct pool pool = {0};
    struct closeness_job c = {import, frames, progress, closeness};
    bool ok = compare_all(&c, &pool, err);
    for (int i = 0; ok && i < c.result_count; i++) {
        struct output_closeness own = tensor_errors_summarise(&c.results[i].total);
        struct output_closeness *output = &closeness->outputs[c.results[i].port];
        if (own.error >= output->error) /* the worse of a detector's two inputs */
            *output = own;
        const struct graph *source = &import->source.graph;
        output->is_mean_score = source->tensors[source->outputs[c.results[i].port]].is_mean_score;
    }
    for (int i = 0; i < PARALLEL_MAX_WORKERS && c.comparers[i]; i++)
        float_runner_destroy(c.comparers[i]->source);
    pool_free(&pool);
    return ok;
}
