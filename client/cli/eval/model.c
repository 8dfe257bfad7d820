#include "client/cli/eval/model.h"

#include <string.h>

#include "client/cli/infer/served_model.h"
#include "client/compare/compare.h"
#include "client/import/quantise/closeness.h"
#include "engine/postprocess/model_outputs.h"

enum { FRAMES_FOR_A_SERVER = 8 };

static bool describe_source(struct pool *pool, struct eval_model *model, struct error *err)
{
    if (!(model->lowered = POOL_NEW(pool, struct lowered, 1, err)))
        return false;
    for (int i = 0; i < NET_MAX_PORTS; i++)
        model->lowered->inputs[i] = (struct input_format){DTYPE_U8, 256, {1, 1, 1}};
    model->net = &model->lowered->net;
    return lower(model->lowered, &model->ref->source.graph, err);
}

/* A network of only the input and the outputs, with the types of the layers that give them. */
static bool describe_served(struct pool *pool, struct eval_model *model, struct error *err)
{
    const struct tidld_model *served = model->ref->served;
    struct net *net = POOL_NEW(pool, struct net, 1, err);
    if (!net)
        return false;
    model->net = net;
    model->meta.layer_count = 0;
    net->tensors[0] = model->ref->inputs->tensor;
    net->tensors[0].producer = 0;
    net->output_count = (int)MIN(served->output_count, NET_MAX_PORTS);
    for (int i = 0; i < net->output_count && !tail_exists(&model->meta.tail); i++) {
        net->outputs[i] = i + 1;
        net->tensors[i + 1] = served_model_tensor(served->outputs[i]);
        net->tensors[i + 1].producer = i + 1;
        for (size_t at = 0; at < served->layer_count; at++)
            for (enum layer_type type = 0; type < LAYER_TYPE_COUNT; type++)
                if (served->layers[at]->index == served->outputs[i]->layer &&
                    layer_type_name(type) &&
                    strcmp(served->layers[at]->type, layer_type_name(type)) == 0)
                    net->layers[i + 1].type = type;
    }
    return true;
}

static struct frame_outputs run_source(const struct eval_model *model,
                                       const struct eval_worker *own, const float *input,
                                       struct frame_output *items)
{
    const struct graph *graph = &model->ref->source.graph;
    compare_feed_float(own->float_runner, graph, input);
    float_runner_run(own->float_runner);
    return closeness_float_outputs(model->net, &model->meta, graph, own->float_runner,
                                   own->tail_memory, items);
}

/* A source that comes without a package is recognised as the importer would do it. */
static bool recognise(struct pool *pool, struct eval_model *model, struct error *err)
{
    const struct model_ref *ref = model->ref;
    uint8_t *grey = pool_alloc(pool, ref->frame_bytes, 1, err);
    if (!grey)
        return false;
    memset(grey, ref->inputs->tensor.dtype == DTYPE_U8 ? 128 : 0, ref->frame_bytes);
    const float *input = model_frames_to_float(pool, ref, ref, grey, err);
    struct frame_output items[NET_MAX_PORTS];
    if (input)
        model->meta.decode =
            prediction_recognise(run_source(model, model->workers, input, items), &model->meta);
    return input;
}

bool eval_model_open(struct cli *cli, struct model_ref *ref, struct eval_model *model,
                     struct error *err)
{
    *model = (struct eval_model){ref, ref->meta, ref->package.net};
    bool is_source = ref->kind == MODEL_REF_SOURCE;
    if (ref->kind == MODEL_REF_DUMPS)
        return fail_usage(cli, err, "%s cannot be run; give a model", ref->operand);
    if ((is_source && !describe_source(cli->pool, model, err)) ||
        (ref->served && !describe_served(cli->pool, model, err)) ||
        !eval_model_add_worker(cli, model, 0, err) ||
        (is_source && model->meta.decode.decoder == DECODE_AUTO &&
         !recognise(cli->pool, model, err)))
        return false;
    struct frame_output items[NET_MAX_PORTS];
    struct frame_outputs outputs = model_outputs_describe(model->net, &model->meta, items);
    model->output_count = outputs.count;
    return (model->forms = prediction_forms(cli->pool, outputs, &model->meta, err)) != NULL;
}

bool eval_model_add_worker(struct cli *cli, struct eval_model *model, int worker, struct error *err)
{
    const struct model_ref *ref = model->ref;
    struct eval_worker *own = &model->workers[worker];
    if (ref->served)
        return (own->client = connect_all(cli, err)) != NULL;
    if (ref->kind == MODEL_REF_SOURCE)
        own->float_runner = float_runner_create(&ref->source.graph, FLOAT_KEEP_OUTPUTS, err);
    else
        own->runner =
            runner_create(cli->pool, model->net, (struct runner_options){ref->range}, err);
    return (own->runner || own->float_runner) &&
           (own->tail_memory = pool_alloc(cli->pool, model->meta.tail.memory_size, 1, err));
}

void eval_model_close(struct eval_model *model)
{
    for (int i = 0; i < PARALLEL_MAX_WORKERS; i++) {
        float_runner_destroy(model->workers[i].float_runner);
        tidld_close(model->workers[i].client);
    }
    if (model->lowered)
        graph_free(&model->lowered->graph);
}

int eval_model_workers(const struct cli *cli, const struct eval_model *model)
{
    const struct eval_worker *first = model->workers;
    if (first->client)
        return MIN(FRAMES_FOR_A_SERVER * cli->servers.count, PARALLEL_MAX_WORKERS);
    return parallel_workers((uint64_t)model->meta.tail.memory_size +
                            (first->runner ? plan_arena_bytes(first->runner->plan)
                                           : float_runner_bytes(first->float_runner)));
}

static bool run_served(struct pool *pool, const struct eval_model *model, struct tidld *client,
                       const uint8_t *frame, struct frame_output *items, struct error *err)
{
    const struct model_ref *ref = model->ref;
    const struct tidld_result *result = model_ref_infer(ref, client, frame, false, err);
    if (!result)
        return false;
    bool ok = true;
    for (int i = 0; ok && i < model->output_count; i++) {
        const struct tidld_tensor *served =
            (size_t)i < result->output_count ? result->outputs[i] : NULL;
        size_t size = output_count(&items[i]) * (items[i].dtype == DTYPE_F32 ? sizeof(float) : 1);
        ok = served && served->size == size
                 ? (items[i].data = pool_copy(pool, served->data, size, err)) != NULL
                 : fail(err, ERR_INTERNAL, "the daemon's outputs are not those that it described");
        items[i].scale = ok && items[i].dtype != DTYPE_F32 ? served->scale : 1;
    }
    tidld_free(result);
    return ok;
}

struct prediction *eval_model_predict(struct pool *pool, const struct eval_model *model, int worker,
                                      struct frame_file file, struct postprocess_options options,
                                      struct picture_region *region, struct error *err)
{
    const struct model_ref *ref = model->ref;
    const struct eval_worker *own = &model->workers[worker];
    const uint8_t *frame = model_frames_read(pool, ref, file, region, err);
    if (!frame)
        return NULL;
    struct frame_output items[NET_MAX_PORTS];
    struct frame_outputs outputs = model_outputs_describe(model->net, &model->meta, items);
    if (own->runner) {
        runner_run(own->runner, frame);
        outputs = model_outputs_of_frame(model->net, &model->meta, own->runner->run.tensors,
                                         own->tail_memory, items);
    } else if (own->float_runner) {
        const float *input = model_frames_to_float(pool, ref, ref, frame, err);
        if (!input)
            return NULL;
        outputs = run_source(model, own, input, items);
    } else if (!run_served(pool, model, own->client, frame, items, err)) {
        return NULL;
    }
    return predictions_make(pool, outputs, &model->meta, options, err);
}
