#include "engine/place/place.h"

#include <stdio.h>

#include "base/wording.h"
#include "engine/place/layout.h"
#include "engine/place/limits.h"
#include "engine/place/ranges.h"

struct placer {
    struct pool *pool;
    struct place_options options;
    struct layer_costs costs;
    struct assignment assignment;
    struct layout layout;
    struct findings findings;
    bool moved_extended; /* such a layer, out of the file's group */
};

/* Adds a finding whose reason is a format. */
static PRINTF_LIKE(4, 5) bool add_finding(struct placer *placer, struct finding finding,
                                          struct error *err, const char *format, ...)
{
    char reason[512];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    finding.reason = reason;
    return findings_add(placer->pool, &placer->findings, finding, err);
}

static int cores_of(const struct placer *placer, enum core_kind kind)
{
    return placer->options.target->classes[kind].count;
}

/* The first error of a layer that is not allowed on a kind of core that the target has. */
static bool find_error(struct placer *placer, int layer, enum core_kind kind, struct finding *found,
                       struct error *err)
{
    struct findings all = {0};
    if (!limits_check(placer->pool, placer->options.target, kind, placer->costs.net, layer, &all,
                      err))
        return false;
    int first = 0;
    while (all.items[first].severity != SEVERITY_ERROR)
        first++;
    *found = all.items[first];
    return true;
}

/* Where a group goes if the target lacks its kind: the other TI core before the host. */
static enum core_kind fallback_kind(const struct placer *placer, enum core_kind wanted)
{
    enum core_kind kind = 0;
    while (kind < CORE_CPU && cores_of(placer, kind) == 0)
        kind++;
    return cores_of(placer, wanted) ? wanted : kind;
}

static bool move_wrong_layer(struct placer *placer, int layer, struct error *err)
{
    enum core_kind from = placer->assignment.kinds[layer];
    enum core_kind to = layout_kind_for(&placer->costs, layer, from);
    struct finding cause;
    if (to == from)
        return true;
    layout_set_kind(&placer->assignment, layer, to);
    /* A file has no way to name the cpu, so this is no fault of the file's. */
    if (layer_is_extended(&placer->costs.net->layers[layer])) {
        placer->moved_extended = true;
        return true;
    }
    if (!find_error(placer, layer, from, &cause, err))
        return false;
    struct finding finding = {layer, SEVERITY_WARNING, "moved",
                              .way_out = "load with --groups auto to balance the cores around it"};
    return add_finding(placer, finding, err, "moved from %s to %s: %s", core_kind_name(from),
                       core_kind_name(to), cause.reason);
}

static bool assign_from_file(struct placer *placer, struct error *err)
{
    const struct layer *layers = placer->costs.net->layers;
    FOR_EACH_LAYER (layer, &placer->costs.layers) {
        int leader = layer_set_next(&placer->costs.layers, 0);
        while (layers[leader].group != layers[layer].group)
            leader = layer_set_next(&placer->costs.layers, leader + 1);
        enum core_kind wanted = groups_file_kind(layers[layer].group);
        enum core_kind kind = fallback_kind(placer, wanted);
        placer->assignment.labels[layer] = leader;
        placer->assignment.kinds[layer] = kind;
        /* Our firmware has no use of the EVEs, so that is the usual case there. */
        bool is_usual = kind == CORE_DSP && !placer->options.target->classes[kind].ti_library;
        struct finding finding = {WHOLE_NETWORK, is_usual ? SEVERITY_NOTE : SEVERITY_WARNING,
                                  "missing-cores",
                                  .way_out = "choose the cores yourself with --groups"};
        if (leader == layer && kind != wanted &&
            !add_finding(placer, finding, err,
                         "the file's group %d runs on %s, as there is no %s core",
                         (int)layers[layer].group, core_kind_name(kind), core_kind_name(wanted)))
            return false;
        bool may_move = !placer->options.inspect || layer_is_extended(&layers[layer]);
        if (may_move && !move_wrong_layer(placer, layer, err))
            return false;
    }
    return true;
}

static bool check_cores_exist(struct placer *placer, struct error *err)
{
    FOR_EACH_LAYER (layer, &placer->costs.layers) {
        enum core_kind kind = placer->assignment.kinds[layer];
        if (cores_of(placer, kind) == 0)
            return fail(err, ERR_UNSUPPORTED,
                        "%s is placed on %s, but the cores are eve=%d,dsp=%d,cpu=%d; use one of "
                        "those, or --groups auto",
                        place_label(placer->costs.net, placer->options.names, layer).text,
                        core_kind_name(kind), cores_of(placer, CORE_EVE),
                        cores_of(placer, CORE_DSP), cores_of(placer, CORE_CPU));
    }
    return true;
}

/* Says so once for each assigned group that had to be split to run at all. */
static bool report_splits(struct placer *placer, struct error *err)
{
    int parts[MAX_LABELS] = {0};
    for (int group = 0; group < placer->layout.group_count; group++) {
        int layer = placer->layout.groups[group].first_layer;
        int label = placer->assignment.labels[layer];
        struct finding finding = {layer, SEVERITY_NOTE, "split-group",
                                  .way_out = "nothing is needed, as the result is the same"};
        if (label < NET_MAX_LAYERS && ++parts[label] == 2 &&
            !add_finding(placer, finding, err,
                         "its group both feeds another and waits for it, so it is split here"))
            return false;
    }
    return true;
}

/* Groups that may not be changed get an error where the file's get mended, with a warning. */
static bool check_group_sizes(struct placer *placer, bool may_change, struct error *err)
{
    int index = layout_oversized_group(&placer->costs, &placer->layout);
    if (index == NO_GROUP)
        return true;
    struct layout_group group = placer->layout.groups[index];
    if (may_change)
        layout_split_oversized(&placer->costs, &placer->layout);
    struct finding finding = {group.first_layer, may_change ? SEVERITY_WARNING : SEVERITY_ERROR,
                              "group-tensors",
                              .way_out = "cut where fewer tensors cross, as --groups auto does"};
    return add_finding(
        placer, finding, err,
        "its group takes %d tensors and gives %d, where TI's library allows %d of each%s",
        group.takes, group.gives, GROUP_MAX_TENSORS, may_change ? ", so it is split" : "");
}

/* What was said of the file's groups no longer holds. */
static void choose_instead(struct placer *placer)
{
    layout_search(&placer->costs, &placer->layout);
    placer->findings = (struct findings){0};
}

/* Layers that went to the cpu can leave more groups than TI's cores hold. */
static bool check_fragments(struct placer *placer, struct error *err)
{
    int groups = placer->layout.group_count;
    if (!placer->moved_extended ||
        (!layout_excess_groups(&placer->costs, &placer->layout, CORE_EVE) &&
         !layout_excess_groups(&placer->costs, &placer->layout, CORE_DSP)))
        return true;
    choose_instead(placer);
    struct finding finding = {WHOLE_NETWORK, SEVERITY_NOTE, "many-groups",
                              .way_out = "tidld's firmware runs every layer on the DSPs"};
    return add_finding(
        placer, finding, err,
        "the layers that TI's library lacks cut the file's groups into %d, and each of "
        "its cores holds one, so the groups are chosen as by auto",
        groups);
}

static bool check_group_count(struct placer *placer, enum core_kind kind, struct error *err)
{
    enum groups_source source = placer->options.request.source;
    if (!layout_excess_groups(&placer->costs, &placer->layout, kind))
        return true;
    int groups = layout_groups_on(&placer->layout, kind);
    const char *consequence = source == GROUPS_AUTO ? ", so they reload groups all the time" : "";
    if (source == GROUPS_FILE) {
        choose_instead(placer);
        consequence = ", so the groups are chosen as by auto";
    }
    struct finding finding = {WHOLE_NETWORK,
                              source == GROUPS_RANGES ? SEVERITY_ERROR : SEVERITY_WARNING,
                              "groups-per-core", .way_out = "use fewer groups or more cores"};
    return add_finding(placer, finding, err,
                       "%d groups need %s cores, which hold one each and number %d%s", groups,
                       core_kind_name(kind), cores_of(placer, kind), consequence);
}

static bool lay_out(struct placer *placer, struct error *err)
{
    enum groups_source source = placer->options.request.source;
    if (source == GROUPS_AUTO) {
        layout_search(&placer->costs, &placer->layout);
    } else {
        bool assigned = source == GROUPS_FILE ? assign_from_file(placer, err)
                                              : ranges_assign(&placer->costs, &placer->options,
                                                              &placer->assignment, err);
        if (!assigned || !check_cores_exist(placer, err))
            return false;
        layout_arrange(&placer->costs, &placer->assignment, &placer->layout);
        bool may_change = source == GROUPS_FILE && !placer->options.inspect;
        if (!report_splits(placer, err) || !check_group_sizes(placer, may_change, err) ||
            !check_fragments(placer, err))
            return false;
    }
    for (enum core_kind kind = 0; kind < CORE_KIND_COUNT; kind++) {
        if (!check_group_count(placer, kind, err))
            return false;
    }
    return true;
}

static enum core_kind kind_of_layer(const struct layout *layout, int layer)
{
    return layout->groups[layout->group_of[layer]].kind;
}

/* Tells why `auto` gave a layer to the host, if the TI cores were no choice. */
static bool explain_cpu_layer(struct placer *placer, int layer, struct error *err)
{
    enum core_kind ti_kind = fallback_kind(placer, CORE_EVE);
    if (placer->options.request.source != GROUPS_AUTO || ti_kind == CORE_CPU ||
        layer_is_extended(&placer->costs.net->layers[layer]) ||
        placer->costs.allowed[layer] != KIND_BIT(CORE_CPU))
        return true;
    struct finding cause;
    struct finding finding = {layer, SEVERITY_NOTE, "cpu-only",
                              .way_out = "change the layer if it must run on a TI core"};
    return find_error(placer, layer, ti_kind, &cause, err) &&
           add_finding(placer, finding, err, "only the cpu core can run it: %s", cause.reason);
}

/* A network can have hundreds of these, so they share one note. */
static bool explain_extended_layers(struct placer *placer, struct error *err)
{
    int first = 0, count = 0;
    FOR_EACH_LAYER (layer, &placer->costs.layers) {
        if (layer_is_extended(&placer->costs.net->layers[layer]) &&
            placer->costs.allowed[layer] == KIND_BIT(CORE_CPU) &&
            kind_of_layer(&placer->layout, layer) == CORE_CPU && count++ == 0)
            first = layer;
    }
    struct finding finding = {first, SEVERITY_NOTE, "cpu-only",
                              .way_out = "tidld's firmware would run such layers on the DSPs"};
    return count == 0 || fallback_kind(placer, CORE_EVE) == CORE_CPU ||
           add_finding(placer, finding, err,
                       "TI's library has no such layer, so %d layer%s can only run on the cpu core",
                       count, plural(count));
}

static bool check_layers(struct placer *placer, struct error *err)
{
    if (!explain_extended_layers(placer, err))
        return false;
    FOR_EACH_LAYER (layer, &placer->costs.layers) {
        if (!limits_check(placer->pool, placer->options.target,
                          kind_of_layer(&placer->layout, layer), placer->costs.net, layer,
                          &placer->findings, err) ||
            !explain_cpu_layer(placer, layer, err))
            return false;
    }
    return true;
}

static bool refuse_errors(struct placer *placer, struct error *err)
{
    int errors = findings_count(&placer->findings, SEVERITY_ERROR);
    if (errors == 0 || placer->options.inspect)
        return true;
    const struct finding *first = placer->findings.items;
    while (first->severity != SEVERITY_ERROR)
        first++;
    if (first->layer == WHOLE_NETWORK)
        return fail(err, ERR_UNSUPPORTED, "%s; %s", first->reason, first->way_out);
    char others[64] = "";
    if (errors > 1)
        snprintf(others, sizeof others, " (`tidlctl check` lists all %d errors)", errors);
    bool needs_cpu = !placer->costs.allowed[first->layer] && !cores_of(placer, CORE_CPU);
    return fail(err, ERR_UNSUPPORTED, "%s cannot run on %s: %s; %s%s%s",
                place_label(placer->costs.net, placer->options.names, first->layer).text,
                core_kind_name(kind_of_layer(&placer->layout, first->layer)), first->reason,
                first->way_out, needs_cpu ? ", once --cores includes cpu=1" : "", others);
}

static struct placement *publish(const struct placer *placer, struct error *err)
{
    const struct layer_costs *costs = &placer->costs;
    const struct layout *layout = &placer->layout;
    struct placement *placement = POOL_NEW(placer->pool, struct placement, 1, err);
    if (!placement)
        return NULL;
    placement->groups = POOL_NEW(placer->pool, struct placed_group, layout->group_count, err);
    placement->ranges = POOL_NEW(placer->pool, struct layer_range, costs->net->layer_count, err);
    if (!placement->groups || !placement->ranges)
        return NULL;
    int numbers[NET_MAX_LAYERS] = {0};
    enum core_kind kinds[NET_MAX_LAYERS] = {0};
    for (int layer = 0; layer < NET_MAX_LAYERS; layer++)
        placement->group_of[layer] = layout->group_of[layer];
    FOR_EACH_LAYER (layer, &costs->layers) {
        struct placed_group *group = &placement->groups[layout->group_of[layer]];
        numbers[layer] = layout->group_of[layer] + 1;
        kinds[layer] = group->kind = kind_of_layer(layout, layer);
        layer_set_add(&group->layers, layer);
        placement->layer_estimated_ns[layer] = costs->cost_ns[layer][group->kind];
        group->estimated_ns += placement->layer_estimated_ns[layer];
    }
    placement->group_count = layout->group_count;
    placement->range_count = groups_list_ranges(costs->net, numbers, kinds, placement->ranges);
    placement->estimated_latency_ns = layout_latency_ns(layout);
    placement->estimated_period_ns = layout_period_ns(costs, layout);
    placement->findings = placer->findings;
    return placement;
}

struct placement *placement_create(struct pool *pool, const struct net *net,
                                   struct place_options options, struct error *err)
{
    /* Extended layers can make a group of every other layer. A simulator would run them all, but
     * the groups and their estimate should be those of a board, where TI's library holds one on a
     * core. */
    struct place_target target = *options.target;
    for (enum core_kind kind = 0; kind < CORE_KIND_COUNT; kind++)
        target.one_group_per_core[kind] |= target.classes[kind].ti_library &&
                                           net_is_extended(net) &&
                                           options.request.source != GROUPS_RANGES;
    options.target = &target;
    struct placer placer = {.pool = pool, .options = options};
    layout_init_costs(&placer.costs, net, options.target);
    if (!lay_out(&placer, err) || !check_layers(&placer, err) || !refuse_errors(&placer, err))
        return NULL;
    return publish(&placer, err);
}

void place_in_file_groups(struct net *net)
{
    /* A file can name two groups, and TI's firmware runs each on a core of its own. */
    struct place_target target = place_target_of_board((int[CORE_KIND_COUNT]){1, 1, 0});
    target.one_group_per_core[CORE_EVE] = target.one_group_per_core[CORE_DSP] = true;
    struct layer_costs costs;
    struct layout layout;
    layout_init_costs(&costs, net, &target);
    layout_search(&costs, &layout);
    FOR_EACH_LAYER (layer, &costs.layers) {
        bool on_dsp = kind_of_layer(&layout, layer) == CORE_DSP;
        net->layers[layer].group = on_dsp ? FILE_GROUP_DSP : FILE_GROUP_EVE;
    }
}
