#include "client/cli/selftest/cases.h"

#include <stdlib.h>
#include <string.h>

#include "base/rng.h"
#include "engine/run/ranges.h"
#include "engine/run/runner.h"
#include "engine/sample/builder.h"
#include "engine/sample/sample_nets.h"

enum { SIDE = 32, SEED = 1 };

bool case_compute_expected(struct pool *pool, struct test_case *test_case, struct error *err)
{
    struct runner_options options = {.isa = &isa_reference, .keep_all = true};
    struct runner *runner = runner_create(pool, test_case->net, options, err);
    if (!runner)
        return false;
    runner_run(runner, test_case->frame);
    test_case->expected = runner->run.tensors;
    return true;
}

bool case_of_net(struct pool *pool, struct net *net, struct test_case *test_case, struct error *err)
{
    uint8_t *frame = net ? pool_alloc(pool, net_frame_bytes(net), 1, err) : NULL;
    if (frame)
        rng_fill(&(struct rng){SEED}, frame, net_frame_bytes(net));
    *test_case = (struct test_case){net, frame};
    return frame != NULL;
}

/* They branch off at the input, so that the rest stays one group on TI's cores. */
static struct net *add_extended_layers(struct pool *pool, struct net *net, struct error *err)
{
    struct net_builder builder;
    builder_start(&builder, pool, SEED, err);
    builder.net = net;
    while (net->layers[net->layer_count - 1].type == LAYER_DATA)
        net->layer_count--;
    const struct axis_map axes[AXIS_COUNT] = {{0, 1}, {1, 2}, {0, 2}};
    int x =
        build_strided_slice(&builder, net->inputs[0], (struct shape){3, SIDE / 2, SIDE / 2}, axes);
    x = build_table(&builder, build_normalize(&builder, x, true, false), true, false, DTYPE_S8);
    x = build_resize(&builder, x, SIDE, SIDE, true, RESIZE_HALF_PIXEL);
    int factors = build_resize(&builder, x, 1, 1, false, RESIZE_ASYMMETRIC);
    build_channel_product(&builder, x, factors);
    return builder_finish(&builder);
}

bool case_of_every_layer(struct pool *pool, bool extended, struct test_case *test_case,
                         struct error *err)
{
    struct net *net = sample_net(pool, SAMPLE_EVERY_LAYER, SIDE, SEED, err);
    return case_of_net(pool, net && extended ? add_extended_layers(pool, net, err) : net, test_case,
                       err) &&
           case_compute_expected(pool, test_case, err);
}

int case_last_layer(const struct test_case *test_case)
{
    int last = test_case->net->layer_count - 1;
    while (test_case->net->layers[last].type == LAYER_DATA)
        last--;
    return last;
}

uint8_t *case_dim_frame(struct pool *pool, const struct test_case *test_case, struct error *err)
{
    size_t size = net_frame_bytes(test_case->net);
    uint8_t *dim = pool_alloc(pool, size, 1, err);
    for (size_t i = 0; dim && i < size; i++)
        dim[i] = test_case->frame[i] / 8;
    return dim;
}

/* Data layers for the inputs, the layer with its ranges, and a Data layer that takes its outputs.
 */
static bool isolate(const struct test_case *whole, const struct layer *original, struct net *net,
                    struct error *err)
{
    struct layer copy = *original, closing = {LAYER_DATA, .input_count = copy.output_count};
    for (int i = 0; i < copy.input_count; i++) {
        struct tensor input = *layer_input(whole->net, original, i);
        input.q = whole->expected[original->inputs[i]].q;
        if (!net_add_layer(net, &(struct layer){LAYER_DATA, .output_count = 1}, &input, err))
            return false;
        copy.inputs[i] = i;
    }
    struct tensor outputs[LAYER_MAX_TENSORS];
    for (int i = 0; i < copy.output_count; i++)
        outputs[i] = *layer_output(whole->net, original, i);
    const struct layer *added = net_add_layer(net, &copy, outputs, err);
    for (int i = 0; added && i < copy.output_count; i++) {
        closing.inputs[i] = added->outputs[i];
        net->tensors[added->outputs[i]].min = outputs[i].min;
        net->tensors[added->outputs[i]].max = outputs[i].max;
    }
    return added && net_add_layer(net, &closing, NULL, err) && net_validate(net, err);
}

bool case_of_one_layer(struct pool *pool, const struct test_case *whole, int layer,
                       struct test_case *test_case, int *index, struct error *err)
{
    const struct layer *original = &whole->net->layers[layer];
    struct net *net = test_case->net = POOL_NEW(pool, struct net, 1, err);
    if (!net)
        return false;
    net->has_params = true;
    if (!isolate(whole, original, net, err))
        return false;
    net_derive_qs(net);
    *index = original->input_count;

    uint8_t *frame = pool_alloc(pool, net_frame_bytes(net), 1, err);
    if (!frame)
        return false;
    test_case->frame = frame;
    for (int i = 0; i < original->input_count; i++) {
        size_t size = tensor_bytes(&net->tensors[i]);
        memcpy(frame, whole->expected[original->inputs[i]].data, size);
        frame += size;
    }
    return case_compute_expected(pool, test_case, err);
}

static bool compare(const struct tensor *tensor, struct tensor_slot expected,
                    const struct tidld_tensor *found, struct error *err)
{
    size_t size = tensor_bytes(tensor), differing = 0;
    if (!found || found->size != size)
        return fail(err, ERR_INTERNAL, "its output is missing or has another size");
    const uint8_t *data = found->data;
    int most = 0;
    for (size_t i = 0; i < size; i++) {
        int difference =
            element_value(tensor->dtype, data[i]) - element_value(tensor->dtype, expected.data[i]);
        differing += difference != 0;
        most = MAX(most, abs(difference));
    }
    if (differing && tensor->dtype == DTYPE_F32)
        return fail(err, ERR_INTERNAL, "its boxes differ in %zu of %zu bytes", differing, size);
    if (differing)
        return fail(err, ERR_INTERNAL, "%zu of %zu elements differ, by up to %d", differing, size,
                    most);
    return found->q == expected.q ||
           fail(err, ERR_INTERNAL, "its Q is %d, not %d", (int)found->q, (int)expected.q);
}

/* A trace lists the outputs of each layer in order. */
const struct tidld_tensor *case_find_traced(const struct net *net, int tensor,
                                            const struct tidld_result *traced)
{
    int producer = net->tensors[tensor].producer, output = 0;
    for (size_t i = 0; i < traced->trace_count; i++) {
        if (traced->trace[i]->layer == producer &&
            net->layers[producer].outputs[output++] == tensor)
            return traced->trace[i];
        if (output == net->layers[producer].output_count)
            break;
    }
    return NULL;
}

static bool recompute(struct pool *pool, const struct test_case *test_case, int index,
                      const struct tidld_result *traced, struct tensor_slot *slots,
                      struct error *err)
{
    const struct net *net = test_case->net;
    const struct layer *layer = &net->layers[index];
    for (int i = 0; i < layer->input_count; i++) {
        const struct tidld_tensor *input = case_find_traced(net, layer->inputs[i], traced);
        bool usable = input && input->size == tensor_bytes(layer_input(net, layer, i)) &&
                      input->q >= 1 && input->q <= NET_MAX_Q;
        slots[layer->inputs[i]] = usable ? (struct tensor_slot){(uint8_t *)input->data, input->q}
                                         : test_case->expected[layer->inputs[i]];
    }
    for (int i = 0; i < layer->output_count; i++) {
        size_t size = tensor_bytes(layer_output(net, layer, i));
        if (!(slots[layer->outputs[i]].data = pool_alloc(pool, size, 1, err)))
            return false;
    }
    struct layer_set alone = {0};
    layer_set_add(&alone, index);
    struct plan *plan =
        plan_create(pool, net, (struct plan_options){&alone, .isa = &isa_reference}, err);
    uint8_t *arena =
        plan ? pool_alloc(pool, plan_arena_bytes(plan) + ARENA_ALIGNMENT, 1, err) : NULL;
    if (arena)
        plan_run(plan, &(struct run){slots, arena});
    return arena != NULL;
}

bool case_check_layer(const struct test_case *test_case, int layer,
                      const struct tidld_result *traced, struct error *err)
{
    const struct net *net = test_case->net;
    struct pool pool = {0};
    struct tensor_slot *slots = POOL_NEW(&pool, struct tensor_slot, net->tensor_count, err);
    bool same = slots && recompute(&pool, test_case, layer, traced, slots, err);
    for (int i = 0; same && i < net->layers[layer].output_count; i++) {
        int tensor = net->layers[layer].outputs[i];
        same = compare(&net->tensors[tensor], slots[tensor], case_find_traced(net, tensor, traced),
                       err);
    }
    pool_free(&pool);
    return same;
}

bool case_check_outputs(const struct test_case *test_case, const struct tidld_result *result,
                        struct error *err)
{
    const struct net *net = test_case->net;
    for (int i = 0; i < net->output_count; i++) {
        const struct tensor *tensor = &net->tensors[net->outputs[i]];
        const struct tidld_tensor *found =
            (size_t)i < result->output_count ? result->outputs[i] : NULL;
        if (!compare(tensor, test_case->expected[net->outputs[i]], found, err))
            return fail_within(err, "layer %d", tensor->producer);
    }
    return true;
}
