/* How sure the estimate of speed is, and what would raise it. */
#include <math.h>

#include "client/cli/check/check.h"
#include "engine/place/cost.h"

enum { MOST_EVES = 4, SPARSITY_STEPS = 20 };

static double rate_of(double period_ns)
{
    return (double)NS_PER_S / fmax(period_ns, 1);
}

static double layer_ns(const struct check_report *report, int layer, double sparsity)
{
    const struct placement *placement = report->placement;
    struct layer_work work = layer_work(report->net, &report->net->layers[layer]);
    double present = check_sparsity(report, work);
    if (work.weights == 0 || sparsity <= (isnan(present) ? 0 : present))
        return (double)placement->layer_estimated_ns[layer];
    enum core_kind kind = placement->groups[placement->group_of[layer]].kind;
    return (double)cost_of_layer_at_density(&report->target, kind, report->net, layer,
                                            1 - sparsity);
}

/* The time between frames on the busiest kind of core, without what groups hand over. */
static double slowest_stage(const struct check_report *report, const struct placement *placement,
                            double sparsity, enum core_kind *slowest)
{
    double stages[CORE_KIND_COUNT] = {0};
    *slowest = CORE_CPU;
    for (const struct placed_group *group = placement->groups;
         group < placement->groups + placement->group_count; group++) {
        double ns = sparsity > 0 ? 0 : (double)group->estimated_ns;
        FOR_EACH_LAYER (layer, &group->layers)
            ns += sparsity > 0 ? layer_ns(report, layer, sparsity) : 0;
        stages[group->kind] += ns / MAX(report->target.classes[group->kind].count, 1);
        if (stages[group->kind] > stages[*slowest])
            *slowest = group->kind;
    }
    return stages[*slowest];
}

struct check_rate check_rate_of(const struct check_report *report,
                                const struct placement *placement)
{
    enum core_kind kind;
    slowest_stage(report, placement, 0, &kind);
    struct cost_range range = cost_range_of(&report->target, kind, placement->estimated_period_ns);
    return (struct check_rate){rate_of((double)placement->estimated_period_ns),
                               rate_of((double)range.high_ns), rate_of((double)range.low_ns)};
}

double check_rate_when_pruned(const struct check_report *report, double sparsity)
{
    enum core_kind kind;
    double handovers = (double)report->placement->estimated_period_ns -
                       slowest_stage(report, report->placement, 0, &kind);
    return rate_of(slowest_stage(report, report->placement, sparsity, &kind) + fmax(handovers, 0));
}

struct adviser {
    struct pool *pool;
    struct check_report *report;
    double rate;
    struct error *err;
};

static bool suggest(const struct adviser *a, const char *text)
{
    return text && text_list_add(a->pool, &a->report->speed_advice, text, a->err);
}

/* Suggests nothing, and does not fail, if the network cannot be placed on that target. */
static bool try_target(const struct adviser *a, const struct net *net, struct place_target target,
                       const char *change)
{
    struct place_options how = {&target, {GROUPS_AUTO}, a->report->names};
    const struct placement *other = placement_create(a->pool, net, how, a->err);
    double rate = other ? rate_of((double)other->estimated_period_ns) : 0;
    return rate < a->rate * 1.1 ||
           suggest(a, pool_printf(a->pool, a->err, "%s gives about %.1f", change, rate));
}

static bool try_other_boards(const struct adviser *a)
{
    const struct check_report *report = a->report;
    struct place_target more = report->target;
    bool by_ti = more.classes[CORE_DSP].ti_library;
    int counts[CORE_KIND_COUNT];
    for (enum core_kind kind = 0; kind < CORE_KIND_COUNT; kind++)
        counts[kind] = more.classes[kind].count;
    more.classes[CORE_EVE].count = MOST_EVES;
    return try_target(a, report->net, report->target, "--groups auto") &&
           (!by_ti || try_target(a, report->net, place_target_of_firmware(counts),
                                 "--backend remoteproc with --groups auto")) &&
           (!by_ti || counts[CORE_EVE] >= MOST_EVES ||
            try_target(a, report->net, more, "a chip with four EVEs, with --groups auto,"));
}

static bool try_narrow_weights(const struct adviser *a)
{
    if (!a->report->memory.wide_weights)
        return true;
    struct net *net = pool_copy(a->pool, a->report->net, sizeof *net, a->err);
    for (int i = 0; net && i < net->layer_count; i++) {
        net->layers[i].weights.width = MIN(net->layers[i].weights.width, 1);
        net->layers[i].weights.data = NULL;
        net->has_params = false;
    }
    return net && try_target(a, net, a->report->target, "--weight-bits 8");
}

static bool try_pruning(const struct adviser *a)
{
    for (int step = 1; step < SPARSITY_STEPS; step++) {
        double rate = check_rate_when_pruned(a->report, (double)step / SPARSITY_STEPS);
        if (rate >= a->report->wanted_fps || (step == SPARSITY_STEPS - 2 && rate > a->rate * 1.1))
            return suggest(a, pool_printf(a->pool, a->err,
                                          "pruning %d%% of the weights gives about %.1f",
                                          100 * step / SPARSITY_STEPS, rate));
    }
    return true;
}

/* Nearly all of a network's work grows with the input's area. */
static bool try_smaller_input(const struct adviser *a)
{
    enum { UNIT = 16 };
    struct shape input = a->report->net->tensors[a->report->net->inputs[0]].shape;
    double scale = sqrt(a->rate / a->report->wanted_fps);
    int width = (int)(input.w * scale) / UNIT * UNIT, height = (int)(input.h * scale) / UNIT * UNIT;
    return MIN(width, height) < 2 * UNIT ||
           suggest(a,
                   pool_printf(a->pool, a->err,
                               "an input of about %dx%d gets there, if the model takes that; try "
                               "it with --size",
                               width, height));
}

static bool name_costliest_layer(const struct adviser *a)
{
    const struct placement *placement = a->report->placement;
    enum core_kind kind;
    double stage = slowest_stage(a->report, placement, 0, &kind), most = 0;
    int costliest = 0;
    for (int i = 0; i < a->report->net->layer_count; i++)
        if (placement->group_of[i] != NO_GROUP &&
            placement->groups[placement->group_of[i]].kind == kind &&
            (double)placement->layer_estimated_ns[i] > most) {
            most = (double)placement->layer_estimated_ns[i];
            costliest = i;
        }
    double share = most / fmax(stage * MAX(a->report->target.classes[kind].count, 1), 1);
    return suggest(a, pool_printf(a->pool, a->err,
                                  "the %s cores are the limit, and %s takes %.0f%% of their time",
                                  core_kind_name(kind),
                                  place_label(a->report->net, a->report->names, costliest).text,
                                  100 * share));
}

bool check_advise_on_speed(struct pool *pool, struct check_report *report, struct error *err)
{
    struct adviser a = {pool, report, check_rate_of(report, report->placement).estimate, err};
    return a.rate >= report->wanted_fps ||
           (try_other_boards(&a) && try_narrow_weights(&a) && try_pruning(&a) &&
            try_smaller_input(&a) && name_costliest_layer(&a));
}
