#include "engine/place/cost.h"

#include "engine/dsp/layers.h"
#include "engine/place/a15_cost.h"

/* Those marked as guesses are too small a part of any published timing to be fitted. */
static const struct {
    double eve, dsp;
} prices_ns[COST_TERM_COUNT] = {
    [COST_POINT_MAC] = {0.347, 0.481},
    [COST_WINDOW_MAC] = {0.107, 0.363},
    [COST_DEPTHWISE_MAC] = {4.52, 1.65},
    [COST_WEIGHT] = {71.4, 142},
    [COST_POOLED] = {1 /* a guess */, 273},
    [COST_CLASS] = {60200, 200 /* a guess */},
    [COST_SCORE] = {5000, 100},    /* guesses; an EVE has only software floats */
    [COST_ELEMENT] = {1, 1},       /* guesses */
    [COST_LAYER] = {20000, 20000}, /* guesses */
};

struct cost_terms cost_prices(enum core_kind kind)
{
    struct cost_terms prices;
    for (enum cost_term term = 0; term < COST_TERM_COUNT; term++)
        prices.of[term] = kind == CORE_EVE ? prices_ns[term].eve : prices_ns[term].dsp;
    return prices;
}

static enum cost_term mac_term(const struct net *net, const struct layer *layer)
{
    if (layer->channel_groups > 1 && layer->channel_groups == layer_input(net, layer, 0)->shape.c)
        return COST_DEPTHWISE_MAC;
    return layer->window.kw > 1 || layer->window.kh > 1 ? COST_WINDOW_MAC : COST_POINT_MAC;
}

static struct cost_terms library_terms(const struct net *net, const struct layer *layer,
                                       struct layer_work work)
{
    double inputs = (double)layer_input_elements(net, layer);
    struct cost_terms terms = {.of[COST_LAYER] = 1};
    switch (layer->type) {
    case LAYER_CONVOLUTION:
    case LAYER_DECONVOLUTION:
        terms.of[mac_term(net, layer)] = (double)work.nonzero_macs;
        terms.of[COST_WEIGHT] = (double)work.nonzero_weights;
        break;
    case LAYER_INNER_PRODUCT:
        terms.of[COST_POINT_MAC] = (double)work.nonzero_macs;
        break;
    case LAYER_POOLING:
        terms.of[COST_POOLED] = inputs;
        break;
    case LAYER_SOFTMAX:
        terms.of[COST_CLASS] = inputs;
        break;
    case LAYER_DETECTION_OUTPUT:
        terms.of[COST_SCORE] = inputs;
        break;
    default:
        terms.of[COST_ELEMENT] = inputs;
    }
    return terms;
}

struct cost_terms cost_terms_of_layer(const struct net *net, int index)
{
    return library_terms(net, &net->layers[index], layer_work(net, &net->layers[index]));
}

/* An assumption: at 1 GHz, an instruction in each cycle. The multiplier would allow nearly two. */
static const double A15_NS_PER_INSTRUCTION = 1;

/* Unless a running firmware has announced its clock. */
static const double DSP_NS_PER_CYCLE = 1e9 / 750e6;

/* A negative share stands for the layer's own. */
static double layer_ns(const struct place_target *target, enum core_kind kind,
                       const struct net *net, const struct layer *layer, double nonzero_share)
{
    const struct core_class *cores = &target->classes[kind];
    const struct tensor *output = layer_output(net, layer, 0);
    bool measures = target->range == RANGE_FRAME || (net->has_params && output->min > output->max);
    if (kind == CORE_DSP && !cores->ti_library) {
        struct dsp_weights weights = dsp_weights_of(layer);
        weights.density = nonzero_share < 0 ? weights.density : (float)nonzero_share;
        struct dsp_work work = dsp_layer_work(net, layer, &weights, measures);
        return dsp_work_cycles(&work) * (cores->ns_per_mac > 0
                                             ? cores->ns_per_mac / DSP_CYCLES_PER_PLAIN_MAC
                                             : DSP_NS_PER_CYCLE);
    }
    struct layer_work work = layer_work(net, layer);
    if (nonzero_share >= 0) {
        work.nonzero_macs = (uint64_t)((double)work.macs * nonzero_share);
        work.nonzero_weights = (uint64_t)((double)work.weights * nonzero_share);
    }
    if (!cores->ti_library)
        return a15_instructions(net, layer, work, measures) *
               (cores->ns_per_mac > 0 ? cores->ns_per_mac / A15_DENSE_INSTRUCTIONS
                                      : A15_NS_PER_INSTRUCTION);
    struct cost_terms terms = library_terms(net, layer, work), prices = cost_prices(kind);
    double ns = 0;
    for (enum cost_term term = 0; term < COST_TERM_COUNT; term++)
        ns += terms.of[term] * prices.of[term];
    return ns;
}

uint64_t cost_of_layer_at_density(const struct place_target *target, enum core_kind kind,
                                  const struct net *net, int layer, double nonzero_share)
{
    double ns = layer_ns(target, kind, net, &net->layers[layer], nonzero_share);
    /* Sums of all layers stay far inside 64 bits, whatever speed a firmware claims. */
    return (uint64_t)CLAMP(ns, 1, 1e15);
}

uint64_t cost_of_layer(const struct place_target *target, enum core_kind kind,
                       const struct net *net, int layer)
{
    return cost_of_layer_at_density(target, kind, net, layer, -1);
}

struct cost_range cost_range_of(const struct place_target *target, enum core_kind kind, uint64_t ns)
{
    /* The least and the greatest estimate, over the true time. The A15 was never timed. */
    static const double errors[][2] = {
        [CORE_EVE] = {0.70, 1.33}, [CORE_DSP] = {0.62, 2.57}, [CORE_CPU] = {0.5, 2}};
    static const double firmware[2] = {0.85, 1.15};
    bool ours = kind == CORE_DSP && !target->classes[kind].ti_library;
    const double *error = ours ? firmware : errors[kind];
    return (struct cost_range){(uint64_t)((double)ns / error[1]),
                               (uint64_t)((double)ns / error[0])};
}

/* Two copies by the host, at 2 GB/s each, and a message. */
uint64_t cost_of_handover(const struct tensor *tensor)
{
    return tensor_bytes(tensor) + UINT64_C(50000);
}
