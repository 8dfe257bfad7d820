/* How often a model answers as another does, which needs no labels. */
#include <math.h>

#include "client/cli/eval/task.h"
#include "client/cli/output/json.h"
#include "client/cli/output/table.h"
#include "engine/postprocess/agreement.h"

/* For each output. */
struct output_totals {
    const char *name;
    struct agreement agreement;
    double confidence, reference_confidence;
};

static bool start(struct evaluation *evaluation, struct error *err)
{
    const struct eval_model *model = evaluation->model, *reference = evaluation->reference;
    bool alike = model->output_count == reference->output_count;
    for (int i = 0; alike && i < model->output_count; i++)
        alike = model->forms[i].kind == reference->forms[i].kind;
    if (!alike)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "%s and %s give different kinds of result; compare forms of one model",
                    model->ref->operand, reference->ref->operand);
    return (evaluation->totals =
                POOL_NEW(evaluation->cli->pool, struct output_totals, NET_MAX_PORTS, err)) != NULL;
}

/* A detector's further outputs only feed its boxes. */
static int reported_outputs(const struct evaluation *evaluation)
{
    return evaluation->model->forms[0].kind == PREDICTION_BOXES ? 1
                                                                : evaluation->model->output_count;
}

static bool add(struct evaluation *evaluation, const struct eval_frame *frame, struct error *err)
{
    struct output_totals *totals = evaluation->totals;
    for (int i = 0; i < reported_outputs(evaluation); i++, totals++) {
        const struct prediction *own = &frame->predictions[i], *reference = &frame->references[i];
        totals->name = own->output.name ? own->output.name : reference->output.name;
        size_t count = output_count(&own->output), wanted = output_count(&reference->output);
        if (own->kind == PREDICTION_VALUES && count != wanted)
            return fail(err, ERR_INVALID_ARGUMENT,
                        "output %d has %zu values in one model and %zu in the other; compare forms "
                        "of one model, at one size",
                        i, count, wanted);
        agreement_add(&totals->agreement, reference, own);
        if (own->kind == PREDICTION_CLASSES) {
            totals->confidence += agreement_confidence(own) / (double)evaluation->dataset.count;
            totals->reference_confidence +=
                agreement_confidence(reference) / (double)evaluation->dataset.count;
        }
    }
    return true;
}

static double share_of(const struct output_totals *totals)
{
    return totals->agreement.answers
               ? (double)totals->agreement.same / (double)totals->agreement.answers
               : NAN;
}

static json_t *json_of_output(const struct output_totals *totals, enum prediction_kind kind)
{
    json_t *json = json_pack("{ss}", "kind", prediction_kind_name(kind));
    json_put(&json, "name", json_of_text(totals->name));
    if (kind == PREDICTION_VALUES) {
        json_put(&json, "error", json_of_number(agreement_error(totals->agreement)));
        return json;
    }
    json_put(&json, "answers", json_integer((json_int_t)totals->agreement.answers));
    json_put(&json, "same", json_integer((json_int_t)totals->agreement.same));
    json_put(&json, "agreement", json_of_number(share_of(totals)));
    if (kind == PREDICTION_CLASSES) {
        json_put(&json, "confidence", json_of_number(totals->confidence));
        json_put(&json, "reference_confidence", json_of_number(totals->reference_confidence));
    }
    return json;
}

static void print_output(const struct output_totals *totals, enum prediction_kind kind)
{
    terminal_print(STYLE_PLAIN, "  %s: ", totals->name ? totals->name : "output");
    if (kind == PREDICTION_VALUES)
        terminal_print(STYLE_PLAIN, "an error of %.1f%% of its signal",
                       100 * agreement_error(totals->agreement));
    else if (totals->agreement.answers == 0)
        terminal_print(STYLE_PLAIN, "neither finds any %s", agreement_unit(kind));
    else
        terminal_print(STYLE_PLAIN, "%.2f%% agree, %llu of %llu %s", 100 * share_of(totals),
                       (unsigned long long)totals->agreement.same,
                       (unsigned long long)totals->agreement.answers, agreement_unit(kind));
    if (kind == PREDICTION_CLASSES)
        terminal_print(STYLE_PLAIN, "; mean top probability %.3f against %.3f", totals->confidence,
                       totals->reference_confidence);
    terminal_print(STYLE_PLAIN, "\n");
}

static bool report(struct evaluation *evaluation, json_t **json, struct error *err)
{
    (void)err;
    const struct eval_model *model = evaluation->model;
    const struct output_totals *totals = evaluation->totals;
    const char *reference = evaluation->reference->ref->operand;
    if (!json) {
        terminal_print(STYLE_BOLD, "%s against %s, on %zu pictures:\n", model->ref->operand,
                       reference, evaluation->dataset.count);
        for (int i = 0; i < reported_outputs(evaluation); i++)
            print_output(&totals[i], model->forms[i].kind);
        return true;
    }
    json_t *outputs = json_array();
    for (int i = 0; i < reported_outputs(evaluation); i++)
        json_append(&outputs, json_of_output(&totals[i], model->forms[i].kind));
    json_put(json, "reference", json_of_text(reference));
    json_put(json, "outputs", outputs);
    return true;
}

const struct eval_task eval_agreement = {{1, PREDICTION_USUAL_THRESHOLD}, start, NULL, add, report};
