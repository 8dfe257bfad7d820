#include "client/cli/diff/report.h"

#include <math.h>

#include "client/cli/output/json.h"
#include "client/cli/output/table.h"

static void add_share(struct table *table, double share)
{
    if (share >= 5e-5)
        table_cell(table, "%.2f%%", 100 * share);
    else
        table_cell(table, "%s", isnan(share) ? "" : share == 0 ? "0" : "<0.01%");
}

static void add_number(struct table *table, bool is_shown, int number)
{
    if (is_shown)
        table_cell(table, "%d", number);
    else
        table_cell(table, "%s", "");
}

static void add_row(struct table *table, const struct compared_layer *layer, double most)
{
    static const enum style styles[] = {STYLE_DIM, STYLE_GREEN, STYLE_YELLOW, STYLE_RED};
    const struct traced *traced = layer->traced;
    const struct tensor *tensor = &traced->tensor;
    add_number(table, tensor->producer >= 0, tensor->producer);
    add_number(table, tensor->id != tensor->producer, (int)tensor->id);
    table_cell(table, "%.40s", layer->name ? layer->name : "");
    table_cell(table, "%s", traced->type ? traced->type : "");
    table_cell(table, SHAPE_FORMAT " %s", SHAPE_ARGS(tensor->shape), dtype_name(tensor->dtype));
    add_number(table, tensor->q, (int)tensor->q);
    add_share(table, layer->error);
    add_share(table, layer->inherited);
    add_share(table, layer->added);
    table_bar(table, styles[layer->verdict], most > 0 && layer->added > 0 ? layer->added / most : 0,
              8);
    add_share(table, layer->saturated);
    table_styled(table, styles[layer->verdict], "%s%s%s", compared_verdict_name(layer->verdict),
                 layer->cause ? ": " : "", layer->cause ? layer->cause : "");
}

bool diff_print(const struct comparison *comparison, const char *const names[2], struct error *err)
{
    struct table table = {(const struct column[]){{"Layer", ALIGN_RIGHT},
                                                  {"Dump", ALIGN_RIGHT},
                                                  {"Name"},
                                                  {"Type"},
                                                  {"Output"},
                                                  {"Q", ALIGN_RIGHT},
                                                  {"Error", ALIGN_RIGHT},
                                                  {"Inherited", ALIGN_RIGHT},
                                                  {"Added", ALIGN_RIGHT},
                                                  {""},
                                                  {"Saturated", ALIGN_RIGHT},
                                                  {"Verdict"},
                                                  {0}}};
    double most = 0.1;
    for (int i = 0; i < comparison->count; i++)
        most = fmax(most, comparison->layers[i].added);
    for (int i = 0; i < comparison->count; i++)
        add_row(&table, &comparison->layers[i], most);
    terminal_print(STYLE_BOLD, "%s against %s", names[1], names[0]);
    terminal_print(STYLE_BOLD, comparison->frames > 1 ? ", over %zu frames\n\n" : "\n\n",
                   comparison->frames);
    if (!table_print(&table, err))
        return false;

    bool fault = comparison->first_fault >= 0;
    struct buffer summary = {0};
    comparison_summarise(comparison, &summary);
    terminal_print(fault ? STYLE_RED : STYLE_GREEN, "\n%s\n", buffer_text(&summary));
    if (fault)
        terminal_print(STYLE_PLAIN, "Remedy: %s.\n",
                       comparison->layers[comparison->first_fault].remedy);
    if (comparison->unmatched)
        terminal_print(STYLE_DIM, "Tensors left out for want of a counterpart: %d.\n",
                       comparison->unmatched);
    if (fault && !comparison->wired)
        terminal_print(STYLE_DIM,
                       "Give --model PACKAGE to split each error into inherited and added.\n");
    bool ok = buffer_check(&summary, err);
    buffer_free(&summary);
    return ok;
}

static json_t *layer_json(const struct compared_layer *layer)
{
    const struct tensor *tensor = &layer->traced->tensor;
    json_t *json = json_object();
    json_put(&json, "layer",
             json_of_number(tensor->producer >= 0 ? (double)tensor->producer : NAN));
    json_put(&json, "id", json_integer(tensor->id));
    json_put(&json, "name", json_of_text(layer->name));
    json_put(&json, "type", json_of_text(layer->traced->type));
    json_put(&json, "shape", json_pack("[iii]", SHAPE_ARGS(tensor->shape)));
    json_put(&json, "dtype", json_string(dtype_name(tensor->dtype)));
    json_put(&json, "q", json_of_number(tensor->q ? (double)tensor->q : NAN));
    json_put(&json, "error", json_of_number(layer->error));
    json_put(&json, "inherited", json_of_number(layer->inherited));
    json_put(&json, "added", json_of_number(layer->added));
    json_put(&json, "cosine", json_of_number(layer->cosine));
    json_put(&json, "saturated", json_of_number(layer->saturated));
    json_put(&json, "range_used",
             json_of_number(tensor->dtype == DTYPE_F32
                                ? NAN
                                : layer->evidence.largest / dtype_highest(tensor->dtype)));
    json_put(&json, "verdict", json_string(compared_verdict_name(layer->verdict)));
    if (layer->cause) {
        json_put(&json, "cause", json_string(layer->cause));
        json_put(&json, "reason", json_of_text(layer->reason));
        json_put(&json, "remedy", json_of_text(layer->remedy));
    }
    return json;
}

bool diff_print_json(const struct comparison *comparison, const char *const names[2],
                     struct error *err)
{
    json_t *json = json_object(), *layers = json_array();
    int fault = comparison->first_fault;
    json_put(&json, "reference", json_of_text(names[0]));
    json_put(&json, "tested", json_of_text(names[1]));
    json_put(&json, "first_fault",
             fault >= 0 ? layer_json(&comparison->layers[fault]) : json_null());
    json_put(&json, "frames", json_integer((json_int_t)comparison->frames));
    json_put(&json, "unmatched", json_integer(comparison->unmatched));
    for (int i = 0; i < comparison->count; i++)
        json_append(&layers, layer_json(&comparison->layers[i]));
    json_put(&json, "layers", layers);
    return json_print(json, err);
}
