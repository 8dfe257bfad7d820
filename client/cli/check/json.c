/* `tidlctl --json check`. docs/placement.md lists the fields. */
#include "client/cli/output/json.h"
#include "base/clock.h"
#include "client/cli/check/check.h"
#include "engine/place/flow.h"

static json_t *json_of_ns(uint64_t ns)
{
    return json_of_number((double)ns / NS_PER_US);
}

static void put_work(json_t **object, const struct check_report *report, struct layer_work work)
{
    json_put(object, "macs", json_integer((json_int_t)work.macs));
    json_put(object, "nonzero_macs",
             report->has_weights ? json_integer((json_int_t)work.nonzero_macs) : json_null());
    json_put(object, "weights", json_integer((json_int_t)work.weights));
    json_put(object, "sparsity", json_of_number(check_sparsity(report, work)));
}

static json_t *json_of_flow(const struct layer *layer)
{
    if (!flow_applies(layer))
        return json_null();
    struct flow_choice flow = flow_of_layer(layer);
    return json_pack("{s:s, s:s, s:s?}", "asked", flow_name(flow.asked), "used",
                     flow_name(flow.used), "reason", flow.reason);
}

static json_t *json_of_layer(const struct check_report *report, int index)
{
    const struct placement *placement = report->placement;
    const struct layer *layer = &report->net->layers[index];
    const struct tensor *output = layer_output(report->net, layer, 0);
    int group = placement->group_of[index];
    json_t *row = json_pack("{s:i}", "index", index);
    json_put(&row, "name", json_of_text(report->names[index]));
    json_put(&row, "type", json_string(layer_type_name(layer->type)));
    json_put(&row, "shape", json_pack("[i,i,i]", SHAPE_ARGS(output->shape)));
    json_put(&row, "dtype", json_string(dtype_name(output->dtype)));
    put_work(&row, report, layer_work(report->net, layer));
    json_put(&row, "flow", json_of_flow(layer));
    json_put(&row, "group", json_integer(group + 1));
    json_put(&row, "core", json_string(core_kind_name(placement->groups[group].kind)));
    json_put(&row, "estimated_board_us", json_of_ns(placement->layer_estimated_ns[index]));
    return row;
}

static json_t *json_of_finding(const struct check_report *report, const struct finding *finding)
{
    bool whole = finding->layer == WHOLE_NETWORK;
    json_t *row = json_object();
    json_put(&row, "layer", whole ? json_null() : json_integer(finding->layer));
    json_put(&row, "name", json_of_text(whole ? NULL : report->names[finding->layer]));
    json_put(&row, "severity", json_string(findings_severity_name(finding->severity)));
    json_put(&row, "rule", json_string(finding->rule));
    json_put(&row, "reason", json_of_text(finding->reason));
    json_put(&row, "way_out", json_of_text(finding->way_out));
    return row;
}

static void put_placement(json_t **object, const struct check_report *report,
                          const struct placement *placement)
{
    struct check_rate rate = check_rate_of(report, placement);
    json_t *groups = json_array();
    for (int i = 0; i < placement->range_count; i++) {
        struct layer_range range = placement->ranges[i];
        json_append(&groups,
                    json_pack("{s:i, s:i, s:s, s:i}", "first", range.first, "last", range.last,
                              "core", core_kind_name(range.core), "group", range.group));
    }
    json_put(object, "groups", groups);
    json_put(object, "estimated_latency_us", json_of_ns(placement->estimated_latency_ns));
    json_put(object, "estimated_period_us", json_of_ns(placement->estimated_period_ns));
    json_put(object, "estimated_fps", json_real(rate.estimate));
    json_put(object, "estimated_fps_range", json_pack("[f,f]", rate.low, rate.high));
}

static void put_memory_and_speed(json_t **object, const struct check_report *report)
{
    const struct check_memory *memory = &report->memory;
    json_put(object, "memory",
             json_pack("{s:I, s:i, s:I, s:I}", "weight_bytes", (json_int_t)memory->weights,
                       "weight_bits", memory->wide_weights ? 16 : 8, "core_weight_bytes",
                       (json_int_t)memory->core_weights, "core_tensor_bytes",
                       (json_int_t)memory->core_tensors));
    if (report->wanted_sparsity > 0)
        json_put(object, "estimated_pruned_fps",
                 json_real(check_rate_when_pruned(report, report->wanted_sparsity)));
    if (report->wanted_fps == 0)
        return;
    json_t *advice = json_array();
    for (int i = 0; i < report->speed_advice.count; i++)
        json_append(&advice, json_of_text(report->speed_advice.items[i]));
    json_put(object, "fps_reached", json_boolean(report->speed_advice.count == 0));
    json_put(object, "fps_advice", advice);
}

bool check_print_json(const struct check_report *report, struct error *err)
{
    const struct net *net = report->net;
    const struct findings *findings = &report->placement->findings;
    json_t *inputs = json_array(), *layers = json_array(), *found = json_array();
    for (int i = 0; i < net->input_count; i++)
        json_append(&inputs, json_pack("[i,i,i]", SHAPE_ARGS(net->tensors[net->inputs[i]].shape)));
    struct layer_set all = net_all_layers(net);
    FOR_EACH_LAYER (layer, &all)
        json_append(&layers, json_of_layer(report, layer));
    for (int i = 0; i < findings->count; i++)
        json_append(&found, json_of_finding(report, &findings->items[i]));
    json_t *advice = report->advice ? json_object() : json_null();
    if (report->advice)
        put_placement(&advice, report, report->advice);

    json_t *result = json_pack("{s:b}", "ok", findings_count(findings, SEVERITY_ERROR) == 0);
    json_put(&result, "input_shapes", inputs);
    json_put(&result, "layers", layers);
    put_work(&result, report, check_total_work(net));
    put_placement(&result, report, report->placement);
    put_memory_and_speed(&result, report);
    json_put(&result, "auto", advice);
    json_put(&result, "findings", found);
    return json_print(result, err);
}
