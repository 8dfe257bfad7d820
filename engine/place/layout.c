#include "engine/place/layout.h"

#include <string.h>

#include "engine/place/cost.h"
#include "engine/place/limits.h"
#include "engine/place/place.h"

void layout_init_costs(struct layer_costs *costs, const struct net *net,
                       const struct place_target *target)
{
    *costs = (struct layer_costs){.net = net, .target = target, .layers = net_all_layers(net)};
    FOR_EACH_LAYER (layer, &costs->layers) {
        for (enum core_kind kind = 0; kind < CORE_KIND_COUNT; kind++) {
            if (target->classes[kind].count > 0)
                costs->cost_ns[layer][kind] = cost_of_layer(target, kind, net, layer);
            if (limits_allow(target, kind, net, layer))
                costs->allowed[layer] |= KIND_BIT(kind);
        }
    }
}

enum core_kind layout_kind_for(const struct layer_costs *costs, int layer, enum core_kind wanted)
{
    unsigned allowed = costs->allowed[layer];
    if (allowed & KIND_BIT(wanted))
        return wanted;
    enum core_kind best = wanted;
    for (enum core_kind kind = 0; kind < CORE_KIND_COUNT; kind++) {
        bool faster = best == wanted || costs->cost_ns[layer][kind] < costs->cost_ns[layer][best];
        if (allowed & KIND_BIT(kind) && faster)
            best = kind;
    }
    return best;
}

/* Counts a tensor that `consumer`, a group or NO_GROUP for the caller, gets from elsewhere. */
static void count_crossing(const struct net *net, struct layout *layout, int tensor, int consumer,
                           bool *given)
{
    int writer = layout->group_of[net->tensors[tensor].producer];
    if (consumer != NO_GROUP)
        layout->groups[consumer].takes++;
    if (writer == NO_GROUP)
        return;
    layout->groups[writer].gives += !given[tensor];
    given[tensor] = true;
    if (consumer != NO_GROUP)
        layout->groups[consumer].stage_ns += cost_of_handover(&net->tensors[tensor]);
}

/* Fills in the groups' figures from `group_of` and their kinds. */
static void measure_groups(const struct layer_costs *costs, struct layout *layout)
{
    const struct net *net = costs->net;
    bool given[NET_MAX_TENSORS] = {0};
    int16_t taken_by[NET_MAX_TENSORS] = {0}; /* the latest group to take it, from 1 */
    for (int group = 0; group < layout->group_count; group++)
        layout->groups[group] = (struct layout_group){layout->groups[group].kind, -1};
    for (int group = NO_GROUP; group < layout->group_count; group++) {
        for (int index = 0; index < net->layer_count; index++) {
            if (layout->group_of[index] != group)
                continue;
            const struct layer *layer = &net->layers[index];
            for (int i = 0; i < layer->input_count; i++) {
                int tensor = layer->inputs[i];
                bool inside = layout->group_of[net->tensors[tensor].producer] == group;
                if (!inside && (group == NO_GROUP || taken_by[tensor] != group + 1))
                    count_crossing(net, layout, tensor, group, given);
                taken_by[tensor] = (int16_t)(group + 1);
            }
            if (group == NO_GROUP)
                continue;
            struct layout_group *own = &layout->groups[group];
            own->stage_ns += costs->cost_ns[index][own->kind];
            if (own->first_layer < 0)
                own->first_layer = index;
        }
    }
}

static bool is_placed(const struct net *net, const struct layout *layout, int layer)
{
    return net->layers[layer].type == LAYER_DATA || layout->group_of[layer] != NO_GROUP;
}

/*
 * Places the next group: all that is left of a label if it waits for no other, or failing that, as
 * much as can run of the earliest label. False when every layer is placed.
 */
static bool place_next_group(const struct net *net, const struct assignment *assignment,
                             struct layout *layout)
{
    bool ready[NET_MAX_LAYERS] = {0};
    bool blocked[MAX_LABELS] = {0};
    for (int index = 0; index < net->layer_count; index++) {
        if (is_placed(net, layout, index))
            continue;
        const struct layer *layer = &net->layers[index];
        ready[index] = true;
        for (int i = 0; i < layer->input_count; i++) {
            int producer = layer_input(net, layer, i)->producer;
            bool alongside =
                ready[producer] && assignment->labels[producer] == assignment->labels[index];
            ready[index] &= alongside || is_placed(net, layout, producer);
        }
        blocked[assignment->labels[index]] |= !ready[index];
    }
    int leader = -1;
    for (int index = 0; index < net->layer_count; index++) {
        if (ready[index] && (leader < 0 || (blocked[assignment->labels[leader]] &&
                                            !blocked[assignment->labels[index]])))
            leader = index;
    }
    if (leader < 0)
        return false;
    for (int index = 0; index < net->layer_count; index++) {
        if (ready[index] && assignment->labels[index] == assignment->labels[leader])
            layout->group_of[index] = layout->group_count;
    }
    layout->groups[layout->group_count++].kind = assignment->kinds[leader];
    return true;
}

void layout_arrange(const struct layer_costs *costs, const struct assignment *assignment,
                    struct layout *layout)
{
    layout->group_count = 0;
    for (int layer = 0; layer < NET_MAX_LAYERS; layer++)
        layout->group_of[layer] = NO_GROUP;
    while (place_next_group(costs->net, assignment, layout))
        continue;
    measure_groups(costs, layout);
}

int layout_oversized_group(const struct layer_costs *costs, const struct layout *layout)
{
    for (int index = 0; index < layout->group_count; index++) {
        const struct layout_group *group = &layout->groups[index];
        if (costs->target->classes[group->kind].ti_library &&
            MAX(group->takes, group->gives) > GROUP_MAX_TENSORS)
            return index;
    }
    return NO_GROUP;
}

/* Moves the group's last layers to a new group after it, until it fits. One layer always does. */
static void split_group(const struct layer_costs *costs, struct layout *layout, int group)
{
    int layer_count = costs->net->layer_count;
    memmove(&layout->groups[group + 1], &layout->groups[group],
            (size_t)(layout->group_count++ - group) * sizeof layout->groups[0]);
    for (int layer = 0; layer < layer_count; layer++)
        layout->group_of[layer] += layout->group_of[layer] > group;
    for (int layer = layer_count - 1; layout_oversized_group(costs, layout) == group; layer--) {
        if (layout->group_of[layer] == group) {
            layout->group_of[layer]++;
            measure_groups(costs, layout);
        }
    }
}

void layout_split_oversized(const struct layer_costs *costs, struct layout *layout)
{
    for (int group; (group = layout_oversized_group(costs, layout)) != NO_GROUP;)
        split_group(costs, layout, group);
}

int layout_groups_on(const struct layout *layout, enum core_kind kind)
{
    int count = 0;
    for (int group = 0; group < layout->group_count; group++)
        count += layout->groups[group].kind == kind;
    return count;
}

int layout_excess_groups(const struct layer_costs *costs, const struct layout *layout,
                         enum core_kind kind)
{
    int excess = layout_groups_on(layout, kind) - costs->target->classes[kind].count;
    return costs->target->one_group_per_core[kind] ? MAX(excess, 0) : 0;
}

uint64_t layout_latency_ns(const struct layout *layout)
{
    uint64_t sum = 0;
    for (int group = 0; group < layout->group_count; group++)
        sum += layout->groups[group].stage_ns;
    return sum;
}

/* Where each core holds one group: every group has a core, and the rest go to the slowest. */
static uint64_t dedicated_period_ns(const struct layout *layout, enum core_kind kind, int spare)
{
    uint8_t extra[NET_MAX_LAYERS] = {0};
    for (;; spare--) {
        uint64_t period = 0;
        int slowest = 0;
        for (int group = 0; group < layout->group_count; group++) {
            uint64_t each = layout->groups[group].stage_ns / (1u + extra[group]);
            if (layout->groups[group].kind == kind && each > period) {
                period = each;
                slowest = group;
            }
        }
        if (spare == 0)
            return period;
        extra[slowest]++;
    }
}

static uint64_t kind_period_ns(const struct layer_costs *costs, const struct layout *layout,
                               enum core_kind kind)
{
    int cores = MAX(costs->target->classes[kind].count, 1);
    int groups = layout_groups_on(layout, kind);
    if (costs->target->one_group_per_core[kind] && groups <= cores)
        return dedicated_period_ns(layout, kind, cores - groups);
    uint64_t load = 0;
    for (int group = 0; group < layout->group_count; group++)
        load += layout->groups[group].kind == kind ? layout->groups[group].stage_ns : 0;
    return load / (unsigned)cores;
}

uint64_t layout_period_ns(const struct layer_costs *costs, const struct layout *layout)
{
    uint64_t period = 0;
    for (enum core_kind kind = 0; kind < CORE_KIND_COUNT; kind++) {
        uint64_t own = kind_period_ns(costs, layout, kind);
        period = MAX(period, own);
    }
    return period;
}
