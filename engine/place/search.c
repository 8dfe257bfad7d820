/*
 * `auto`. Balancing layers over unlike cores is NP-hard, but networks are nearly chains. So for
 * each sequence of up to three kinds the best cuts in file order are found exhaustively, and the
 * winner is then improved by moving single layers, which finds interleaved groups.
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

enum { SEGMENTS = 3, MOST_TRIALS = 4000 /* of single moves, to bound the time of a load */ };

struct search {
    const struct survey *survey;
    /* load[wanted][n][kind]: the time on `kind` of the layers before n, all wanted on `wanted` */
    double load[CORE_KIND_COUNT][NET_MAX_LAYERS + 1][CORE_KIND_COUNT];
    double handover[NET_MAX_LAYERS + 1]; /* of a cut before layer n */
    struct layout trial;
    struct wish best;
    double best_score;
    int trials;
};

/* Lower is better. */
static double score_of(struct search *search, const struct wish *wish)
{
    const struct survey *survey = search->survey;
    struct layout *layout = &search->trial;
    layout_arrange(survey, wish, layout);
    double price = 1 + PRICE_OF_GROUP * layout->group_count;
    price += layout_groups_on(layout, CORE_CPU) ? PRICE_OF_CPU : 0;
    /* Splitting a crowded group is slow, so it is left to the winner and guessed at here. */
    bool crowded = layout_crowded_group(survey, layout) != NO_GROUP;
    price += crowded ? PRICE_OF_GROUP : 0;
    for (enum core_kind kind = 0; kind < CORE_KIND_COUNT; kind++) {
        int excess = layout_excess_groups(survey, layout, kind);
        price +=
            PRICE_OF_RELOADING * (excess + (crowded && survey->target->one_group_per_core[kind]));
    }
    return price * ((double)layout_period_ns(survey, layout) +
                    WEIGHT_OF_LATENCY * (double)layout_latency_ns(layout));
}

/* Keeps the wish if it is the best so far. */
static bool consider(struct search *search, const struct wish *wish)
{
    double score = score_of(search, wish);
    if (score >= search->best_score)
        return false;
    search->best = *wish;
    search->best_score = score;
    return true;
}

static void tabulate(struct search *search)
{
    const struct survey *survey = search->survey;
    const struct net *net = survey->net;
    int last_reader[NET_MAX_TENSORS] = {0};
    for (int index = 0; index < net->layer_count; index++) {
        bool computes = layer_set_has(&survey->layers, index);
        for (enum core_kind wanted = 0; wanted < CORE_KIND_COUNT; wanted++) {
            double *after = search->load[wanted][index + 1];
            memcpy(after, search->load[wanted][index], sizeof search->load[0][0]);
            enum core_kind kind = survey_kind_for(survey, index, wanted);
            after[kind] += (double)survey->cost_ns[index][kind];
        }
        for (int i = 0; computes && i < net->layers[index].input_count; i++)
            last_reader[net->layers[index].inputs[i]] = index;
    }
    for (int index = 0; index < net->tensor_count; index++) {
        const struct tensor *tensor = &net->tensors[index];
        if (!layer_set_has(&survey->layers, tensor->producer))
            continue;
        for (int cut = tensor->producer + 1; cut <= last_reader[index]; cut++)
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
        double own = load[kind] / MAX(search->survey->target->classes[kind].count, 1);
        period = MAX(period, own);
    }
    return period;
}

/* Finds the best bounds for the chain's kinds. A kind that repeats the one before adds no cut. */
static void try_chain(struct search *search, struct chain chain)
{
    const struct survey *survey = search->survey;
    int end = survey->net->layer_count;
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
    struct wish wish = {0};
    for (int i = 0; i < SEGMENTS; i++) {
        for (int layer = best.bounds[i]; layer < best.bounds[i + 1]; layer++)
            wish_for_kind(&wish, layer, survey_kind_for(survey, layer, best.kinds[i]));
    }
    consider(search, &wish);
}

static void try_chains(struct search *search)
{
    const struct core_class *classes = search->survey->target->classes;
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
    const struct survey *survey = search->survey;
    struct wish wish = {0};
    FOR_EACH_LAYER (layer, &survey->layers) {
        enum core_kind wanted = file_group_kind(survey->net->layers[layer].group);
        wish_for_kind(&wish, layer, survey_kind_for(survey, layer, wanted));
    }
    consider(search, &wish);
}

/* One round of moves. False if none helped. */
static bool move_single_layers(struct search *search)
{
    const struct survey *survey = search->survey;
    bool improved = false;
    FOR_EACH_LAYER (layer, &survey->layers) {
        for (enum core_kind kind = 0; kind < CORE_KIND_COUNT; kind++) {
            if (kind == search->best.kinds[layer] || !(survey->allowed[layer] & KIND_BIT(kind)))
                continue;
            if (search->trials++ >= MOST_TRIALS)
                return false;
            struct wish wish = search->best;
            wish_for_kind(&wish, layer, kind);
            improved |= consider(search, &wish);
        }
    }
    return improved;
}

void layout_search(const struct survey *survey, struct layout *best)
{
    struct search search = {.survey = survey, .best_score = INFINITY};
    tabulate(&search);
    try_chains(&search);
    try_file(&search);
    while (move_single_layers(&search))
        continue;
    layout_arrange(survey, &search.best, best);
    layout_split_crowded(survey, best);
}
