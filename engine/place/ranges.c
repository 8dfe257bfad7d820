#include "engine/place/ranges.h"

static bool check_bounds(const struct net *net, struct layer_range range, struct error *err)
{
    if (range.first > range.last)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the range %d-%d runs backwards; put the earlier layer first", range.first,
                    range.last);
    if (range.first < 0 || range.last >= net->layer_count)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the range %d-%d lies outside the network; its layers are 0 to %d", range.first,
                    range.last, net->layer_count - 1);
    return true;
}

/* The first range of the group that ranges[index] belongs to. */
static int leader_of(const struct layer_range *ranges, int index)
{
    for (int i = 0; i < index && ranges[index].group != GROUP_UNNUMBERED; i++) {
        if (ranges[i].group == ranges[index].group)
            return i;
    }
    return index;
}

static bool check_covered(const struct layer_costs *costs, const struct place_options *options,
                          const struct layer_set *covered, struct error *err)
{
    int first = -1, missing = 0, last_layer = 0;
    FOR_EACH_LAYER (layer, &costs->layers) {
        last_layer = layer;
        if (!layer_set_has(covered, layer) && missing++ == 0)
            first = layer;
    }
    if (missing == 0)
        return true;
    return fail(err, ERR_INVALID_ARGUMENT,
                "%s is in no group (%d left out in all); give every layer from %d to %d a range",
                place_label(costs->net, options->names, first).text, missing,
                layer_set_next(&costs->layers, 0), last_layer);
}

bool ranges_assign(const struct layer_costs *costs, const struct place_options *options,
                   struct assignment *assignment, struct error *err)
{
    const struct layer_range *ranges = options->request.ranges;
    if (options->request.range_count > NET_MAX_LAYERS)
        return fail(err, ERR_INVALID_ARGUMENT, "%d ranges for %d layers; name each layer once",
                    options->request.range_count, costs->net->layer_count);
    struct layer_set covered = {0};
    for (int i = 0; i < options->request.range_count; i++) {
        struct layer_range range = ranges[i];
        int leader = leader_of(ranges, i);
        if (!check_bounds(costs->net, range, err))
            return false;
        if (ranges[leader].core != range.core)
            return fail(err, ERR_INVALID_ARGUMENT,
                        "group %d is on both %s and %s; give its ranges one kind of core",
                        range.group, core_kind_name(ranges[leader].core),
                        core_kind_name(range.core));
        for (int layer = range.first; layer <= range.last; layer++) {
            if (!layer_set_has(&costs->layers, layer))
                continue;
            if (layer_set_has(&covered, layer))
                return fail(err, ERR_INVALID_ARGUMENT, "%s is in two ranges; name each layer once",
                            place_label(costs->net, options->names, layer).text);
            layer_set_add(&covered, layer);
            assignment->labels[layer] = leader;
            assignment->kinds[layer] = range.core;
        }
    }
    return check_covered(costs, options, &covered, err);
}
