#include "client/cli/import/report.h"

#include "base/text.h"
#include "base/wording.h"
#include "client/cli/check/check.h"
#include "client/cli/output/json.h"
#include "client/cli/output/table.h"

static void describe_planes(struct buffer *out, const double *values, int planes)
{
    bool alike = planes < PREPROCESS_PLANES || (values[0] == values[1] && values[1] == values[2]);
    for (int p = 0; p < (alike ? 1 : PREPROCESS_PLANES); p++)
        buffer_printf(out, "%s%g", p ? "," : "", values[p] + 0.0); /* never -0 */
}

/* A wrong mean or order is the commonest mistake, and no comparison with float can show it. */
static bool print_input(const struct import *import, int index, struct error *err)
{
    const struct net *net = import->net;
    const struct tensor *input = &net->tensors[net->inputs[index]];
    const struct input_choice *choice = &import->inputs[index];
    struct buffer text = {0};
    if (net->input_count > 1)
        buffer_printf(&text, "%s, ", meta_tensor_name(&import->meta, net, net->inputs[index]));
    buffer_printf(&text, SHAPE_FORMAT " %s: ", SHAPE_ARGS(input->shape), dtype_name(input->dtype));
    preprocess_describe(&choice->preprocess, input->shape, &text);
    buffer_printf(&text, "; the model sees (pixel - ");
    describe_planes(&text, choice->seen.mean, input->shape.c);
    buffer_printf(&text, ") * ");
    describe_planes(&text, choice->seen.scale, input->shape.c);
    bool ok = buffer_check(&text, err);
    if (ok)
        terminal_print(STYLE_PLAIN, "Input %s\n", buffer_text(&text));
    buffer_free(&text);
    return ok;
}

static void print_basis(const struct import_pictures *pictures)
{
    size_t used = pictures->calibrated_on;
    if (pictures->synthetic) {
        terminal_print(STYLE_PLAIN,
                       "\nCalibrated on %zu frames of noise. Against float, on the same:\n", used);
        return;
    }
    if (pictures->unusual)
        terminal_print(STYLE_PLAIN,
                       "\nThese pictures alone would leave too little room for others.");
    terminal_print(STYLE_PLAIN, "\nCalibrated on %zu picture%s", used, plural(used));
    if (pictures->made_up)
        terminal_print(STYLE_PLAIN, " and %zu synthetic ones", pictures->made_up);
    if (pictures->held_out)
        terminal_print(STYLE_PLAIN, ". Against float, on %zu held out:\n", pictures->judged_on);
    else
        terminal_print(STYLE_PLAIN, ", too few to hold any out. Against float, on the same:\n");
}

static void print_answers(const struct answer_closeness *answer)
{
    unsigned long long same = answer->agreement.same, all = answer->agreement.answers;
    if (answer->kind == PREDICTION_CLASSES)
        terminal_print(STYLE_PLAIN, "  %s: the same top-1 in %llu of %llu", answer->name, same,
                       all);
    else if (answer->kind == PREDICTION_MASK)
        terminal_print(STYLE_PLAIN, "  %s: the same class in %.2f%% of pixels", answer->name,
                       100.0 * (double)same / (double)all);
    else if (answer->kind != PREDICTION_VALUES && all == 0)
        terminal_print(STYLE_PLAIN, "  %s: neither finds any %s", answer->name,
                       agreement_unit(answer->kind));
    else if (answer->kind != PREDICTION_VALUES)
        terminal_print(STYLE_PLAIN, "  %s: %llu of %llu %s the same", answer->name, same, all,
                       agreement_unit(answer->kind));
    if (answer->are_classes)
        terminal_print(STYLE_PLAIN, ", with a mean probability of %.2f (float %.2f)",
                       answer->confidence, answer->float_confidence);
    if (answer->kind != PREDICTION_VALUES)
        terminal_print(STYLE_PLAIN, "\n");
}

static bool print_closeness(const struct import *import, const struct closeness *closeness,
                            struct error *err)
{
    struct table table = {(const struct column[]){{"Output"},
                                                  {"Shape"},
                                                  {"Error", ALIGN_RIGHT},
                                                  {"Worst channel", ALIGN_RIGHT},
                                                  {"Slope", ALIGN_RIGHT},
                                                  {0}},
                          .indent = 2};
    for (int i = 0; i < closeness->output_count; i++) {
        const struct output_closeness *row = &closeness->outputs[i];
        int tensor = import->net->outputs[i];
        table_cell(&table, "%.60s", meta_tensor_name(&import->meta, import->net, tensor));
        table_cell(&table, SHAPE_FORMAT, SHAPE_ARGS(import->net->tensors[tensor].shape));
        table_cell(&table, "%.1f%%", 100 * row->error);
        if (row->worst_channel_error > 0)
            table_cell(&table, "%.1f%%", 100 * row->worst_channel_error);
        else
            table_cell(&table, "%s", "");
        table_cell(&table, "%.3f", row->slope);
    }
    if (!table_print(&table, err))
        return false;
    for (int i = 0; i < closeness->answer_count; i++)
        print_answers(&closeness->answers[i]);
    return true;
}

bool import_report_print(const struct import *import, const char *package, bool written,
                         struct error *err)
{
    const struct net *net = import->net;
    const struct verdict *verdict = &import->verdict;
    terminal_print(STYLE_BOLD, "%s %s: %d layers, %s%sMAC, %s of %s%d-bit weights\n",
                   written ? "Wrote" : "Did not write", package, net->layer_count,
                   figure_of_count((double)check_total_work(net).macs).text,
                   check_total_work(net).macs < 1000 ? " " : "",
                   text_of_size(import->files.param.size).text,
                   import->source.random_weights ? "random " : "", import->weight_bits);
    for (int i = 0; i < net->input_count; i++)
        if (!print_input(import, i, err))
            return false;
    if (import->meta.decode.decoder != DECODE_AUTO)
        terminal_print(STYLE_PLAIN, "Outputs are decoded as %s\n",
                       decoder_name(import->meta.decode.decoder));
    else if (!import->meta.labels.count && verdict->pictures.answer_count &&
             verdict->pictures.answers[0].kind == PREDICTION_CLASSES)
        terminal_print(STYLE_PLAIN, "Outputs are taken for the scores of classes; for key points "
                                    "or plain values, give --decode\n");
    else if (verdict->pictures.answer_count &&
             verdict->pictures.answers[0].kind == PREDICTION_VALUES)
        terminal_print(STYLE_PLAIN, "Outputs are plain values; for boxes, a mask or key points, "
                                    "give --decode\n");
    print_basis(&import->pictures);
    if (!print_closeness(import, &verdict->pictures, err))
        return false;
    if (verdict->views.frames == 0)
        return true;
    terminal_print(STYLE_PLAIN, "\nThe pictures are %s, so also on %zu made-up views:\n",
                   import_pictures_shortcoming(&import->pictures), verdict->views.frames);
    return print_closeness(import, &verdict->views, err);
}

static json_t *json_of_output(const struct import *import, int port,
                              const struct output_closeness *row)
{
    int index = import->net->outputs[port];
    const struct tensor *tensor = &import->net->tensors[index];
    json_t *output = json_pack("{si s[iii] ss}", "layer", tensor->producer, "shape",
                               SHAPE_ARGS(tensor->shape), "dtype", dtype_name(tensor->dtype));
    json_put(&output, "name", json_of_text(meta_tensor_name(&import->meta, import->net, index)));
    json_put(&output, "error", json_of_number(row->error));
    json_put(&output, "worst_channel_error", json_of_number(row->worst_channel_error));
    json_put(&output, "slope", json_of_number(row->slope));
    json_put(&output, "cosine", json_of_number(row->cosine));
    json_put(&output, "worst_cosine", json_of_number(row->worst_cosine));
    return output;
}

static json_t *json_of_answers(const struct answer_closeness *answer)
{
    json_t *json = json_pack("{ss sI sI}", "kind", agreement_unit(answer->kind), "float",
                             (json_int_t)answer->agreement.answers, "same",
                             (json_int_t)answer->agreement.same);
    json_put(&json, "name", json_of_text(answer->name));
    if (answer->kind == PREDICTION_CLASSES) {
        json_put(&json, "confidence", json_of_number(answer->confidence));
        json_put(&json, "float_confidence", json_of_number(answer->float_confidence));
    }
    return json;
}

static void put_closeness(json_t **json, const struct import *import,
                          const struct closeness *closeness)
{
    json_t *outputs = json_array(), *answers = json_array();
    for (int i = 0; i < closeness->output_count; i++)
        json_append(&outputs, json_of_output(import, i, &closeness->outputs[i]));
    for (int i = 0; i < closeness->answer_count; i++)
        if (closeness->answers[i].kind != PREDICTION_VALUES)
            json_append(&answers, json_of_answers(&closeness->answers[i]));
    json_put(json, "outputs", outputs);
    json_put(json, "answers", answers);
}

bool import_report_json(const struct import *import, const char *package, bool written,
                        struct error *err)
{
    const struct import_pictures *pictures = &import->pictures;
    const struct verdict *verdict = &import->verdict;
    json_t *report =
        json_pack("{si sI si sb sI sI sb sb ss}", "layers", import->net->layer_count, "macs",
                  (json_int_t)check_total_work(import->net).macs, "weight_bits",
                  import->weight_bits, "random_weights", import->source.random_weights,
                  "calibrated_on", (json_int_t)pictures->calibrated_on, "measured_on",
                  (json_int_t)pictures->judged_on, "held_out", pictures->held_out, "synthetic",
                  pictures->synthetic, "decode", decoder_name(import->meta.decode.decoder));
    json_put(&report, "made_up", json_integer((json_int_t)pictures->made_up));
    json_put(&report, "package", json_of_text(package));
    json_put(&report, "written", json_boolean(written));
    put_closeness(&report, import, &verdict->pictures);
    if (verdict->views.frames) {
        json_t *views = json_pack("{sI}", "measured_on", (json_int_t)verdict->views.frames);
        put_closeness(&views, import, &verdict->views);
        json_put(&report, "views", views);
    }
    json_put(&report, "verdict",
             json_pack("{sb so so}", "passed", verdict_passes(verdict), "severity",
                       json_of_number(verdict->severity), "reason", json_of_text(verdict->reason)));
    json_t *warnings = json_array();
    for (int i = 0; i < import->warnings.count; i++)
        json_append(&warnings, json_of_text(import->warnings.items[i]));
    json_put(&report, "warnings", warnings);
    return json_print(report, err);
}
