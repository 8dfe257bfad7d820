#include "client/import/passes/assign.h"

#include "base/wording.h"
#include "engine/place/flow.h"
#include "engine/place/place.h"

enum { GROUP_EVE = 1, GROUP_DSP = 2 };

static const int32_t *values_if_fit(const struct import *import, const struct layer_list *list)
{
    return list->count == import->net->layer_count ? list->values : NULL;
}

static const int32_t *asked_flows(const struct import *import)
{
    const struct import_config *config = import->source.config;
    return config ? values_if_fit(import, &config->kernel_types) : NULL;
}

static bool warn_of_list(struct import *import, const char *key, const struct layer_list *list,
                         const char *way_out, struct error *err)
{
    /* The config in TI's manual has one kernel type, which its tool gives to the Data layer. */
    return list->count <= (list == &import->source.config->kernel_types) ||
           values_if_fit(import, list) ||
           import_warn(import, err,
                       "%s:%d: %s has %d entries, but the network has %d layers, Data layers "
                       "included, so the list is ignored; %s",
                       import->source.config->path, list->line, key, list->count,
                       import->net->layer_count, way_out);
}

bool assign_warn_of_lists(struct import *import, struct error *err)
{
    const struct import_config *config = import->source.config;
    return !config ||
           (warn_of_list(import, "layersGroupId", &config->groups,
                         "give groups by layer name with --groups, or let them be chosen", err) &&
            warn_of_list(import, "conv2dKernelType", &config->kernel_types,
                         "remove it, as each layer gets the kernel type that works", err));
}

static enum conv_flow flow_of_type(int32_t kernel_type)
{
    return kernel_type ? FLOW_DENSE : FLOW_SPARSE;
}

static void assign_flows(struct net *net, const int32_t *asked, bool as_asked)
{
    for (int i = 0; i < net->layer_count; i++) {
        struct layer *layer = &net->layers[i];
        if (!flow_applies(layer))
            continue;
        bool free_choice = !flow_obstacle_to_dense(layer) && !flow_is_depthwise(net, layer);
        bool obeyed = asked && (as_asked || free_choice);
        layer->flow = obeyed ? flow_of_type(asked[i]) : flow_advised(net, layer);
    }
}

static const struct placement *place_on_board(struct pool *pool, const struct import *import,
                                              struct group_request request, bool inspect,
                                              struct error *err)
{
    struct place_target target = place_target_of_board(NULL);
    struct place_options options = {&target, request, import->names, inspect};
    return placement_create(pool, import->net, options, err);
}

static bool assign_asked_groups(struct import *import, struct group_request request,
                                struct error *err)
{
    const struct placement *placement = place_on_board(&import->pool, import, request, true, err);
    if (!placement)
        return false;
    for (int i = 0; i < import->net->layer_count; i++) {
        if (placement->group_of[i] == NO_GROUP)
            continue;
        enum core_kind kind = placement->groups[placement->group_of[i]].kind;
        if (kind != CORE_EVE && kind != CORE_DSP)
            return fail(err, ERR_INVALID_ARGUMENT,
                        "net.bin can only put %s on an eve or a dsp; give the cpu its layers with "
                        "--groups when loading the model",
                        place_label(import->net, import->names, i).text);
        import->net->layers[i].group = kind == CORE_EVE ? GROUP_EVE : GROUP_DSP;
    }
    return true;
}

bool assign_flows_and_groups(struct import *import, const struct import_options *options,
                             struct error *err)
{
    struct net *net = import->net;
    assign_flows(net, asked_flows(import), options->as_asked);

    struct group_request request = {0};
    if (options->groups && !groups_parse(&import->pool, options->groups, import->names,
                                         net->layer_count, &request, err))
        return fail_within(err, "--groups");
    if (request.source == GROUPS_RANGES)
        return assign_asked_groups(import, request, err) || fail_within(err, "--groups");
    place_in_file_groups(net);
    const struct import_config *config = import->source.config;
    const int32_t *groups =
        config && request.source == GROUPS_FILE ? values_if_fit(import, &config->groups) : NULL;
    for (int i = 0; groups && i < net->layer_count; i++)
        if (net->layers[i].type != LAYER_DATA && groups[i] > 0)
            net->layers[i].group = groups[i];
    return true;
}

static bool warn_of_flows(struct import *import, struct error *err)
{
    const int32_t *asked = asked_flows(import);
    for (int i = 0; asked && i < import->net->layer_count; i++) {
        const struct layer *layer = &import->net->layers[i];
        if (!flow_applies(layer) || layer->flow == flow_of_type(asked[i]))
            continue;
        const char *obstacle = flow_obstacle_to_dense(layer);
        if (!import_warn(import, err, "%s gets kernel type %d instead of %d: %s",
                         place_label(import->net, import->names, i).text, (int)layer->flow,
                         (int)asked[i],
                         obstacle ? obstacle : "a depthwise layer of stride 1 needs it"))
            return false;
    }
    return true;
}

bool assign_warn_of_limits(struct import *import, struct error *err)
{
    const struct placement *placement =
        place_on_board(&import->pool, import, (struct group_request){GROUPS_FILE}, true, err);
    if (!placement || !warn_of_flows(import, err))
        return false;
    int errors = findings_count(&placement->findings, SEVERITY_ERROR);
    int warnings = findings_count(&placement->findings, SEVERITY_WARNING);
    enum severity worst = errors ? SEVERITY_ERROR : SEVERITY_WARNING;
    const struct finding *finding = placement->findings.items;
    if (errors + warnings == 0)
        return true;
    while (finding->severity != worst)
        finding++;
    const char *text = findings_text(&import->pool, &placement->findings, finding, import->net,
                                     import->names, err);
    return text && import_warn(import, err, "on TI's cores, %s", text) &&
           (errors + warnings == 1 ||
            import_warn(
                import, err,
                "`tidlctl check` lists all that concern TI's cores: %d error%s and %d warning%s",
                errors, plural(errors), warnings, plural(warnings)));
}
