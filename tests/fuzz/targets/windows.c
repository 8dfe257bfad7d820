/*
 * One convolution, deconvolution or pooling of any geometry that the validator allows. In a model
 * file a changed window seldom fits its output's shape; here the shape follows from the window.
 */
#include "engine/model/validate.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/rigs/networks.h"

enum { MAX_PARAMS = 20000 };

/* Mostly from `least` to `least` + 7, and at times up to the validator's limit. */
static int32_t take_size(struct bytes *input, int32_t least)
{
    int32_t byte = take_byte(input), rare = byte - 191;
    return least + (rare <= 0 ? byte % 8 : rare * rare - 1);
}

static int32_t take_q(struct bytes *input)
{
    uint32_t word = take_word(input);
    return (int32_t)(word >> 8 >> (word % 24)) + 1;
}

/* The values are what is left of the input, repeated. */
static bool take_params(struct pool *pool, struct bytes *input, struct params *params)
{
    struct error err;
    size_t size = params->count * (size_t)params->width;
    uint8_t *data = params->count <= MAX_PARAMS ? pool_alloc(pool, size, 1, &err) : NULL;
    params->q = take_q(input);
    for (size_t i = 0; data && input->size && i < size; i++)
        data[i] = input->data[i % input->size];
    params->data = data;
    return data;
}

static int32_t output_side(const struct layer *layer, int32_t in, int32_t reach, int32_t stride,
                           int32_t pad, int extra)
{
    if (layer->type == LAYER_DECONVOLUTION)
        return (in - 1) * stride + reach - 2 * pad + extra % stride;
    if (layer->window.centred && extra & 2)
        return DIVIDE_UP(in, stride);
    int32_t side = (in + 2 * pad - reach + stride) / stride + (extra & 1);
    return layer->type == LAYER_CONVOLUTION && layer->pooling ? side / 2 : side;
}

static struct layer take_layer(struct bytes *input)
{
    static const enum layer_type types[] = {LAYER_CONVOLUTION, LAYER_CONVOLUTION,
                                            LAYER_DECONVOLUTION, LAYER_POOLING};
    static const enum activation activations[] = {ACT_NONE, ACT_NONE, ACT_RELU, ACT_RELU6};
    int choices = take_byte(input);
    struct layer layer = {types[choices & 3], 1, 1, 1};
    struct window *w = &layer.window;
    int32_t *sizes[] = {&w->kw, &w->kh, &w->sw, &w->sh, &w->dw, &w->dh, &w->pw, &w->ph};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        *sizes[i] = take_size(input, i < 6);
    w->centred = choices & 4;
    if (layer.type != LAYER_CONVOLUTION)
        w->dw = w->dh = 1;
    if (layer.type == LAYER_POOLING || (layer.type == LAYER_CONVOLUTION && choices & 8))
        layer.pooling = choices & 16 ? POOLING_MAX : POOLING_AVERAGE;
    if (layer.type != LAYER_POOLING)
        layer.activation = activations[choices >> 6];
    return layer;
}

static bool take_weights(struct pool *pool, struct bytes *input, struct net *net,
                         struct layer *layer)
{
    struct error err;
    int choices = take_byte(input), zero = take_byte(input), width = 1 + (choices & 1);
    layer->weights = (struct params){.width = width, .zero = width == 1 ? zero : zero * 257};
    if (choices & 2)
        layer->biases = (struct params){NULL, (size_t)layer_output(net, layer, 0)->shape.c, 2};
    return validate_weight_count(net, layer, &layer->weights.count, &err) &&
           (!layer->biases.count || take_params(pool, input, &layer->biases)) &&
           take_params(pool, input, &layer->weights);
}

static void run(struct pool *pool, struct bytes input)
{
    struct layer layer = take_layer(&input);
    const struct window *w = &layer.window;
    int choices = take_byte(&input), extra = take_byte(&input);
    int32_t groups = take_size(&input, 1);
    struct tensor in = {.dtype = choices & 1 ? DTYPE_S8 : DTYPE_U8, .q = take_q(&input)};
    struct tensor out = {.dtype = choices & 2 && !layer.activation ? DTYPE_S8 : DTYPE_U8};
    in.shape.c = groups * take_size(&input, 1);
    out.shape.c = layer.type == LAYER_POOLING ? in.shape.c : groups * take_size(&input, 1);
    in.shape.h = take_size(&input, 1);
    in.shape.w = take_size(&input, 1);
    out.shape.h =
        output_side(&layer, in.shape.h, (w->kh - 1) * w->dh + 1, w->sh, w->ph, extra & 15);
    out.shape.w =
        output_side(&layer, in.shape.w, (w->kw - 1) * w->dw + 1, w->sw, w->pw, extra >> 4);
    layer.channel_groups = layer.type == LAYER_POOLING ? 0 : groups;

    struct error err = {0};
    if (!validate_shape("input", in.shape, &err) || !validate_shape("output", out.shape, &err))
        return;
    struct net *net = POOL_NEW(pool, struct net, 1, &err);
    REQUIRE_OK(net && net_add_layer(net, &(struct layer){LAYER_DATA, 0, 0, 1}, &in, &err), &err);
    struct layer *added = net_add_layer(net, &layer, &out, &err);
    REQUIRE_OK(added && net_add_layer(net, &(struct layer){LAYER_DATA, 0, 1, 0, {1}}, NULL, &err),
               &err);
    net->has_params = true;
    net->tensors[1].min = choices & 8 ? (int32_t)take_word(&input) : -take_q(&input);
    net->tensors[1].max = choices & 8 ? (int32_t)take_word(&input) : take_q(&input);
    if ((layer.type == LAYER_POOLING || take_weights(pool, &input, net, added)) &&
        accepted(net_validate(net, &err), &err))
        network_run(pool, net, (uint64_t)choices);
}

static void make_seeds(struct seeds *seeds)
{
    enum { GEOMETRY = 19, SEED_COUNT = 100 };
    struct rng rng = {1};
    for (int i = 0; i < SEED_COUNT; i++) {
        uint8_t body[64];
        rng_fill(&rng, body, sizeof body);
        for (int j = 0; j < GEOMETRY; j++)
            body[j] = (uint8_t)(j < GEOMETRY - 2 ? body[j] % 3 : 194 + body[j] % 4);
        seeds_add(seeds, (uint8_t)rng_next(&rng), (struct bytes){body, sizeof body});
    }
}

const struct fuzz_target windows_target = {"windows", 256, run, make_seeds};
