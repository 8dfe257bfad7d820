/*
 * `auto`. Balancing layers over unlike cores is NP-hard, but networks are nearly chains. So for
 * each sequence of up to three kinds the best cuts in file order are found exhaustively, and the
 * winner is then improved by moves: of each stretch that TI's library can run between layers that
 * it cannot, and of single layers, which finds interleaved groups.
 */
#include <math.h>
#include <string.h>

#include "engine/place/cost.h"
#include "engine/place/groups.h"
#include "engine/place/layout.h"
#include "engine/place/place.h"

/* What a choice must gain to be worth making. */
static const double PRICE_OF_GROUP = 0.02;     /* each takes memory, and is more to understand */
static const double PRICE_OF_CPU = 0.25;       /* the host also has frames to decode and serve */
static const double PRICE_OF_RELOADING = 1000; /* a core that swaps groups on every frame */
static const double WEIGHT_OF_LATENCY = 0.002; /* settles ties */

enum {
    SEGMENTS = 3,
    /* Trying a move takes time for each layer and group. This bounds the time of a load. */
    MOST_STEPS = 8 << 20,
};

struct search {
    const struct layer_costs *costs;
    /* load[wanted][n][kind]: the time on `kind` of the layers before n, all wanted on `wanted` */
    double load[CORE_KIND_COUNT][NET_MAX_LAYERS + 1][CORE_KIND_COUNT];
    double handover[NET_MAX_LAYERS + 1]; /* of a cut before layer n */
    struct layout trial;
    struct assignment best;
    double best_score;
    int steps;
};

/* Lower is better. */
static double score_of(struct search *search, const struct assignment *assignment)
{
    const struct layer_costs *costs = search->costs;
    struct layout *layout = &search->trial;
    layout_arrange(costs, assignment, layout);
    search->steps += (layout->group_count + 2) * costs->net->layer_count;
    double price = 1 + PRICE_OF_GROUP * layout->group_count;
    price += layout_groups_on(layout, CORE_CPU) ? PRICE_OF_CPU : 0;
    /* Splitting an oversized group is slow, so it is left to the winner and guessed at here. */
    bool oversized = layout_oversized_group(costs, layout) != NO_GROUP;
    price += oversized ? PRICE_OF_GROUP : 0;
    for (enum core_kind kind = 0; kind < CORE_KIND_COUNT; kind++) {
        int excess = layout_excess_groups(costs, layout, kind);
        price +=
            PRICE_OF_RELOADING * (excess + (oversized && costs->target->one_group_per_core[kind]));
    }
    return price * ((double)layout_period_ns(costs, layout) +
                    WEIGHT_OF_LATENCY * (double)layout_latency_ns(layout));
}

/* Keeps the assignment if it is the best so far. */
static bool consider(struct search *search, const struct assignment *assignment)
{
    double score = score_of(search, assignment);
    if (score >= search->best_score)
        return false;
    search->best = *assignment;
    search->best_score = score;
    return true;
}

static void tabulate(struct search *search)
{
    const struct layer_costs *costs = search->costs;
    const struct net *net = costs->net;
    int last_use[NET_MAX_TENSORS] = {0};
    for (int index = 0; index < net->layer_count; index++) {
        bool computes = layer_set_has(&costs->layers, index);
        for (enum core_kind wanted = 0; wanted < CORE_KIND_COUNT; wanted++) {
            double *after = search->load[wanted][index + 1];
            memcpy(after, search->load[wanted][index], sizeof search->load[0][0]);
            enum core_kind kind = layout_kind_for(costs, index, wanted);
            after[kind] += (double)costs->cost_ns[index][kind];
        }
        for (int i = 0; computes && i < net->layers[index].input_count; i++)
            last_use[net->layers[index].inputs[i]] = index;
    }
    for (int index = 0; index < net->tensor_count; index++) {
        const struct tensor *tensor = &net->tensors[index];
        if (!layer_set_has(&costs->layers, tensor->producer))
            continue;
        for (int cut = tensor->producer + 1; cut <= last_use[index]; cut++)
            search->handover[cut] += (double)cost_of_handover(tensor);
    }
}

/* Segment i runs from bounds[i] up to bounds[i + 1], and is wanted on kinds[i]. */
struct chain {
    enum core_kind kinds[SEGMENTS];
    int bounds[SEGMENTS + 1];
};

static double chain_period(const struct search *search, const struct chain *chain)
{
    double load[CORE_KIND_COUNT] = {0};
    for (int i = 0; i < SEGMENTS; i++) {
        enum core_kind wanted = chain->kinds[i];
        int from = chain->bounds[i], to = chain->bounds[i + 1];
        for (enum core_kind kind = 0; kind < CORE_KIND_COUNT; kind++)
            load[kind] += search->load[wanted][to][kind] - search->load[wanted][from][kind];
        load[wanted] += from < to ? search->handover[from] : 0;
    }
    double period = 0;
    for (enum core_kind kind = 0; kind < CORE_KIND_COUNT; kind++) {
        double own = load[kind] / MAX(search->costs->target->classes[kind].count, 1);
        period = MAX(period, own);
    }
    return period;
}

/* Finds the best bounds for the chain's kinds. A kind that repeats the one before adds no cut. */
static void try_chain(struct search *search, struct chain chain)
{
    const struct layer_costs *costs = search->costs;
    int end = costs->net->layer_count;
    bool one_cut = chain.kinds[0] != chain.kinds[1], two_cuts = chain.kinds[1] != chain.kinds[2];
    struct chain best = chain;
    double best_period = INFINITY;
    chain.bounds[SEGMENTS] = end;
    for (chain.bounds[1] = one_cut ? 0 : end; chain.bounds[1] <= end; chain.bounds[1]++) {
        chain.bounds[2] = two_cuts ? chain.bounds[1] : end;
        for (; chain.bounds[2] <= end; chain.bounds[2]++) {
            double period = chain_period(search, &chain);
            if (period < best_period) {
                best_period = period;
                best = chain;
            }
        }
    }
    struct assignment assignment = {0};
    for (int i = 0; i < SEGMENTS; i++) {
        for (int layer = best.bounds[i]; layer < best.bounds[i + 1]; layer++)
            layout_set_kind(&assignment, layer, layout_kind_for(costs, layer, best.kinds[i]));
    }
    consider(search, &assignment);
}

static void try_chains(struct search *search)
{
    const struct core_class *classes = search->costs->target->classes;
    for (enum core_kind a = 0; a < CORE_KIND_COUNT; a++) {
        for (enum core_kind b = 0; b < CORE_KIND_COUNT; b++) {
            for (enum core_kind c = 0; c < CORE_KIND_COUNT; c++) {
                bool tried_as_acc = a == b && b != c;
                if (classes[a].count && classes[b].count && classes[c].count && !tried_as_acc)
                    try_chain(search, (struct chain){{a, b, c}});
            }
        }
    }
}

/* Whoever wrote the file may have known a good interleaving. */
static void try_file(struct search *search)
{
    const struct layer_costs *costs = search->costs;
    struct assignment assignment = {0};
    FOR_EACH_LAYER (layer, &costs->layers) {
        enum core_kind wanted = groups_file_kind(costs->net->layers[layer].group);
        layout_set_kind(&assignment, layer, layout_kind_for(costs, layer, wanted));
    }
    consider(search, &assignment);
}

static void move_group(struct search *search, const struct layout *layout, int group,
                       enum core_kind kind)
{
    struct assignment assignment = search->best;
    FOR_EACH_LAYER (layer, &search->costs->layers)
        if (layout->group_of[layer] == group && search->costs->allowed[layer] & KIND_BIT(kind))
            layout_set_kind(&assignment, layer, kind);
    consider(search, &assignment);
}

/*
 * Layers that a kind of core cannot run cut the network into stretches that it can. There may be
 * too many to use them all, so they are offered to each kind in turn, the slowest first.
 */
static void move_stretches(struct search *search, enum core_kind wanted)
{
    const struct layer_costs *costs = search->costs;
    struct assignment assignment = {0};
    struct layout finest;
    FOR_EACH_LAYER (layer, &costs->layers)
        layout_set_kind(&assignment, layer, layout_kind_for(costs, layer, wanted));
    layout_arrange(costs, &assignment, &finest);
    while (search->steps < MOST_STEPS / 2) {
        int slowest = 0;
        for (int group = 1; group < finest.group_count; group++)
            if (finest.groups[group].stage_ns > finest.groups[slowest].stage_ns)
                slowest = group;
        if (finest.group_count == 0 || finest.groups[slowest].stage_ns == 0)
            return;
        finest.groups[slowest].stage_ns = 0;
        for (enum core_kind kind = 0; kind < CORE_KIND_COUNT; kind++)
            if (finest.groups[slowest].kind == wanted && costs->target->classes[kind].count)
                move_group(search, &finest, slowest, kind);
    }
}

/* One round of moves. False if none helped. */
static bool move_single_layers(struct search *search)
{
    const struct layer_costs *costs = search->costs;
    bool improved = false;
    FOR_EACH_LAYER (layer, &costs->layers) {
        for (enum core_kind kind = 0; kind < CORE_KIND_COUNT; kind++) {
            if (kind == search->best.kinds[layer] || !(costs->allowed[layer] & KIND_BIT(kind)))
                continue;
            if (search->steps > MOST_STEPS)
                return false;
            struct assignment assignment = search->best;
            layout_set_kind(&assignment, layer, kind);
            improved |= consider(search, &assignment);
        }
    }
    return improved;
}

void layout_search(const struct layer_costs *costs, struct layout *best)
{
    struct search search = {.costs = costs, .best_score = INFINITY};
    tabulate(&search);
    try_chains(&search);
    try_file(&search);
    move_stretches(&search, costs->target->classes[CORE_EVE].count ? CORE_EVE : CORE_DSP);
    while (move_single_layers(&search))
        continue;
    layout_arrange(costs, &search.best, best);
    layout_split_oversized(costs, best);
}
