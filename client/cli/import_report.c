#include "client/cli/import_report.h"

#include "base/text.h"
#include "base/wording.h"
#include "client/cli/output/json.h"
#include "client/cli/output/table.h"

static uint64_t total_macs(const struct net *net)
{
    uint64_t macs = 0;
    for (int i = 0; i < net->layer_count; i++)
        macs += layer_work(net, &net->layers[i]).macs;
    return macs;
}

static void describe_planes(struct buffer *out, const double *values, int planes)
{
    bool alike = planes < PREPROCESS_PLANES || (values[0] == values[1] && values[1] == values[2]);
    for (int p = 0; p < (alike ? 1 : PREPROCESS_PLANES); p++)
        buffer_printf(out, "%s%g", p ? "," : "", values[p]);
}

/* A wrong mean or order is the commonest mistake, and no comparison with float can show it. */
static bool print_input(const struct import *import, struct error *err)
{
    const struct tensor *input = &import->net->tensors[import->net->inputs[0]];
    struct buffer text = {0};
    preprocess_describe(&import->meta.preprocess, input->shape, &text);
    buffer_printf(&text, "; the model sees (pixel - ");
    describe_planes(&text, import->meta.source_input.mean, input->shape.c);
    buffer_printf(&text, ") * ");
    describe_planes(&text, import->meta.source_input.scale, input->shape.c);
    bool ok = buffer_check(&text, err);
    if (ok)
        terminal_print(STYLE_PLAIN, "Input " SHAPE_FORMAT " %s: %s\n", SHAPE_ARGS(input->shape),
                       dtype_name(input->dtype), buffer_text(&text));
    buffer_free(&text);
    return ok;
}

static void print_basis(const struct import *import)
{
    size_t used = import->calibrated_on, measured = import->measured_on;
    if (import->synthetic)
        terminal_print(STYLE_PLAIN,
                       "\nCalibrated on %zu frames of noise. Against float, on the same:\n", used);
    else if (import->held_out)
        terminal_print(STYLE_PLAIN,
                       "\nCalibrated on %zu picture%s. Against float, on %zu held out:\n", used,
                       plural(used), measured);
    else
        terminal_print(
            STYLE_PLAIN,
            "\nCalibrated on %zu picture%s, too few to hold any out. Against float, on the same:\n",
            used, plural(used));
}

static void add_row(struct table *table, const struct import *import, const struct closeness *row)
{
    table_cell(table, "%s", meta_tensor_name(&import->meta, import->net, row->tensor));
    table_cell(table, SHAPE_FORMAT, SHAPE_ARGS(import->net->tensors[row->tensor].shape));
    table_styled(table, row->cosine >= IMPORT_TARGET_COSINE ? STYLE_GREEN : STYLE_RED, "%.4f",
                 row->cosine);
    table_cell(table, "%.4f", row->worst_cosine);
    if (row->answer_kind)
        table_cell(table, "%llu of %llu %s", (unsigned long long)row->same_answers,
                   (unsigned long long)row->answers, row->answer_kind);
    else
        table_cell(table, "%s", "");
}

bool import_report_print(const struct import *import, const char *written, struct error *err)
{
    const struct net *net = import->net;
    terminal_print(STYLE_BOLD, "Wrote %s: %d layers, %sMAC, %s of %s%d-bit weights\n", written,
                   net->layer_count, figure_of_count((double)total_macs(net)).text,
                   text_of_size(import->files.param.size).text,
                   import->source.random_weights ? "random " : "", import->weight_bits);
    if (!print_input(import, err))
        return false;
    print_basis(import);
    struct table table = {(const struct column[]){{"Output"},
                                                  {"Shape"},
                                                  {"Cosine", ALIGN_RIGHT},
                                                  {"Worst", ALIGN_RIGHT},
                                                  {"Same answers"},
                                                  {0}},
                          .indent = 2};
    bool missed = false;
    for (int i = 0; i < net->output_count; i++) {
        add_row(&table, import, &import->closeness[i]);
        missed |= import->closeness[i].cosine < IMPORT_TARGET_COSINE;
    }
    if (!table_print(&table, err))
        return false;
    if (missed)
        terminal_print(STYLE_YELLOW,
                       "\nA cosine is below %g; `tidlctl diff` of the source and the package names "
                       "the layer that loses most.\n",
                       IMPORT_TARGET_COSINE);
    return true;
}

static json_t *json_of_output(const struct import *import, const struct closeness *row)
{
    const struct tensor *tensor = &import->net->tensors[row->tensor];
    json_t *output = json_pack("{si s[iii] ss}", "layer", tensor->producer, "shape",
                               SHAPE_ARGS(tensor->shape), "dtype", dtype_name(tensor->dtype));
    json_put(&output, "name",
             json_of_text(meta_tensor_name(&import->meta, import->net, row->tensor)));
    json_put(&output, "cosine", json_of_number(row->cosine));
    json_put(&output, "worst_cosine", json_of_number(row->worst_cosine));
    if (row->answer_kind)
        json_put(&output, "answers",
                 json_pack("{ss sI sI}", "kind", row->answer_kind, "float",
                           (json_int_t)row->answers, "same", (json_int_t)row->same_answers));
    return output;
}

bool import_report_json(const struct import *import, const char *written, struct error *err)
{
    json_t *report =
        json_pack("{si sI si sb sI sI sb sb}", "layers", import->net->layer_count, "macs",
                  (json_int_t)total_macs(import->net), "weight_bits", import->weight_bits,
                  "random_weights", import->source.random_weights, "calibrated_on",
                  (json_int_t)import->calibrated_on, "measured_on", (json_int_t)import->measured_on,
                  "held_out", import->held_out, "synthetic", import->synthetic);
    json_t *outputs = json_array(), *warnings = json_array();
    for (int i = 0; i < import->net->output_count; i++)
        json_append(&outputs, json_of_output(import, &import->closeness[i]));
    for (int i = 0; i < import->warnings.count; i++)
        json_append(&warnings, json_of_text(import->warnings.items[i]));
    json_put(&report, "package", json_of_text(written));
    json_put(&report, "outputs", outputs);
    json_put(&report, "warnings", warnings);
    return json_print(report, err);
}
