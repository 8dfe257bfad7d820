/* tidlctl eval: a classifier's accuracy on labelled pictures. */
#include <string.h>

#include "base/log.h"
#include "client/cli/commands.h"
#include "client/cli/infer/served_model.h"
#include "client/cli/input/model_ref.h"
#include "client/cli/output/progress.h"
#include "client/cli/output/table.h"
#include "client/compare/compare.h"
#include "client/compare/dataset.h"
#include "client/import/float/float_runner.h"
#include "engine/run/runner.h"

static struct eval_flags {
    struct model_ref_flags ref;
    const char *labels;
} flags = {.ref = {.range = MODEL_REF_UNSET}};

static const struct option_spec specs[] = {
    {"labels", OPTION_TEXT, offsetof(struct eval_flags, labels), "FILE",
     "the names of the classes, in place of the model's"},
    MODEL_REF_OPTIONS,
    {0},
};

enum { TOP = 5, IN_FLIGHT = 8, LISTED_CLASSES = 30 };

struct tally {
    uint64_t pictures, top1, top5;
};

struct eval {
    struct cli *cli;
    struct model_ref ref, model;
    struct runner *runner;
    struct float_runner *float_runner;
    size_t class_count;
    float *scores;
    struct tally *classes, total;
    uint64_t unreadable;
};

static bool prepare(struct eval *eval, struct error *err)
{
    struct pool *pool = eval->cli->pool;
    struct model_ref *ref = &eval->ref;
    struct shape output;
    if (ref->kind == MODEL_REF_SOURCE) {
        const struct graph *graph = &ref->source.graph;
        output = graph->tensors[graph->outputs[0]].shape;
        eval->float_runner = float_runner_create(graph, FLOAT_KEEP_OUTPUTS, err);
    } else if (ref->kind == MODEL_REF_PACKAGE) {
        const struct net *net = ref->package.net;
        output = net->tensors[net->outputs[0]].shape;
        eval->runner = runner_create(pool, net, (struct runner_options){ref->range}, err);
    } else if (ref->served && ref->served->output_count) {
        output = tensor_of(ref->served->outputs[0]).shape;
    } else {
        return fail_usage(eval->cli, err, "%s cannot be run; give a model", ref->operand);
    }
    if (!eval->runner && !eval->float_runner && !ref->served)
        return false;
    eval->class_count = shape_count(output);
    if (output.h != 1 || MIN(output.c, output.w) != 1 || eval->class_count < 2)
        return fail(err, ERR_UNSUPPORTED,
                    "eval scores classifiers, and the first output of %s is " SHAPE_FORMAT
                    ", not a score for each class",
                    ref->operand, SHAPE_ARGS(output));
    eval->scores = POOL_NEW(pool, float, eval->class_count, err);
    eval->classes = POOL_NEW(pool, struct tally, eval->class_count, err);
    return eval->scores && eval->classes &&
           (!flags.labels || labels_read(pool, flags.labels, &ref->meta.labels, err));
}

/* A tie goes to the lower index, as in the classes that infer shows. */
static void count(struct eval *eval, size_t truth)
{
    const float *scores = eval->scores;
    size_t ahead = 0;
    for (size_t i = 0; i < eval->class_count; i++)
        ahead +=
            i != truth && !(scores[i] < scores[truth] || (scores[i] == scores[truth] && i > truth));
    struct tally *tallies[] = {&eval->total, &eval->classes[truth]};
    for (size_t i = 0; i < COUNT_OF(tallies); i++) {
        tallies[i]->pictures++;
        tallies[i]->top1 += ahead == 0;
        tallies[i]->top5 += ahead < TOP;
    }
}

static bool take_answers(struct eval *eval, size_t leave, struct error *err)
{
    while (tidld_in_flight(eval->ref.client) > leave) {
        struct tidld_error error;
        void *sample;
        const struct tidld_result *result = tidld_next(eval->ref.client, &sample, &error);
        if (!result)
            return import_error(&error, err);
        for (size_t i = 0; i < eval->class_count; i++)
            eval->scores[i] = (float)tidld_value(result->outputs[0], i);
        tidld_free(result);
        count(eval, ((const struct sample *)sample)->class_index);
    }
    return true;
}

static bool score(struct eval *eval, struct pool *scratch, struct sample *sample,
                  const uint8_t *frame, struct error *err)
{
    const struct model_ref *ref = &eval->ref;
    if (ref->served) {
        struct tidld_error error;
        struct tidld_frame request = {ref->served->name, .data = frame, .size = ref->frame_bytes,
                                      .format = "raw", .version = ref->served->version};
        if (!tidld_submit(ref->client, &request, sample, &error))
            return import_error(&error, err);
        return take_answers(eval, IN_FLIGHT * (size_t)eval->cli->servers.count, err);
    }
    if (eval->runner) {
        int output = eval->runner->net->outputs[0];
        runner_run(eval->runner, frame);
        struct traced result = {eval->runner->net->tensors[output],
                                eval->runner->run.tensors[output].data};
        for (size_t i = 0; i < eval->class_count; i++)
            eval->scores[i] = traced_element(&result, i);
    } else {
        const struct graph *graph = &ref->source.graph;
        const float *input = model_ref_float_input(scratch, ref, ref, frame, err);
        if (!input)
            return false;
        compare_feed_float(eval->float_runner, graph, input);
        float_runner_run(eval->float_runner);
        memcpy(eval->scores, float_runner_tensor(eval->float_runner, graph->outputs[0]),
               eval->class_count * sizeof *eval->scores);
    }
    count(eval, sample->class_index);
    return true;
}

static bool score_all(struct eval *eval, const struct dataset *dataset, struct error *err)
{
    struct progress progress = progress_start("pictures", dataset->count);
    bool ok = true;
    for (size_t i = 0; ok && i < dataset->count; i++) {
        struct pool scratch = {0};
        const uint8_t *frame = model_ref_read_frame(
            &scratch, &eval->ref, (struct frame_file){dataset->samples[i].path}, NULL, err);
        if (frame) {
            ok = score(eval, &scratch, &dataset->samples[i], frame, err);
        } else {
            progress_clear(&progress);
            log_warning("%s", err->message);
            eval->unreadable++;
        }
        pool_free(&scratch);
        progress_update(&progress, i + 1);
    }
    progress_clear(&progress);
    if (ok && eval->unreadable == dataset->count)
        return fail(err, ERR_INVALID_ARGUMENT, "none of the %zu pictures could be read",
                    dataset->count);
    return ok && (!eval->ref.served || take_answers(eval, 0, err));
}

static double share(uint64_t hits, const struct tally *tally)
{
    return (double)hits / (double)tally->pictures;
}

static void put_tally(json_t **json, const struct tally *tally)
{
    json_put(json, "pictures", json_integer((json_int_t)tally->pictures));
    json_put(json, "correct", json_integer((json_int_t)tally->top1));
    json_put(json, "top1", json_real(share(tally->top1, tally)));
    json_put(json, "top5", json_real(share(tally->top5, tally)));
}

static bool print_json(const struct eval *eval, struct error *err)
{
    json_t *json = json_object(), *classes = json_array();
    json_put(&json, "model", json_of_text(eval->ref.operand));
    json_put(&json, "kind", json_string(model_ref_kind_name(eval->ref.kind)));
    put_tally(&json, &eval->total);
    json_put(&json, "unreadable", json_integer((json_int_t)eval->unreadable));
    for (size_t i = 0; i < eval->class_count; i++) {
        if (!eval->classes[i].pictures)
            continue;
        json_t *item = json_object();
        json_put(&item, "index", json_integer((json_int_t)i));
        json_put(&item, "label", json_of_text(labels_name(&eval->ref.meta.labels, i)));
        put_tally(&item, &eval->classes[i]);
        json_append(&classes, item);
    }
    json_put(&json, "classes", classes);
    return json_print(json, err);
}

static bool is_among_worst(const struct eval *eval, size_t index)
{
    const struct tally *own = &eval->classes[index];
    size_t worse = 0;
    for (const struct tally *other = eval->classes; other < eval->classes + eval->class_count;
         other++) {
        uint64_t theirs = other->top1 * own->pictures, ours = own->top1 * other->pictures;
        worse += other->pictures && (theirs < ours || (theirs == ours && other < own));
    }
    return worse < LISTED_CLASSES;
}

static bool print_table(const struct eval *eval, struct error *err)
{
    struct table table = {(const struct column[]){{"Class", ALIGN_RIGHT},
                                                  {"Label"},
                                                  {"Pictures", ALIGN_RIGHT},
                                                  {"Top-1", ALIGN_RIGHT},
                                                  {""},
                                                  {"Top-5", ALIGN_RIGHT},
                                                  {0}}};
    bool some_left_out = false;
    for (size_t i = 0; i < eval->class_count; i++) {
        const struct tally *tally = &eval->classes[i];
        const char *label = labels_name(&eval->ref.meta.labels, i);
        if (!tally->pictures || !is_among_worst(eval, i)) {
            some_left_out |= tally->pictures > 0;
            continue;
        }
        table_cell(&table, "%zu", i);
        table_cell(&table, "%.40s", label ? label : "");
        table_cell(&table, "%llu", (unsigned long long)tally->pictures);
        table_cell(&table, "%s", figure_of_share(share(tally->top1, tally)).text);
        table_bar(&table, STYLE_CYAN, share(tally->top1, tally), 20);
        table_cell(&table, "%s", figure_of_share(share(tally->top5, tally)).text);
    }
    if (!table_print(&table, err))
        return false;
    if (some_left_out)
        terminal_print(STYLE_DIM, "These are the %d worst classes; --json has all.\n",
                       LISTED_CLASSES);
    const struct tally *total = &eval->total;
    terminal_print(STYLE_BOLD, "\nTop-1 %.2f%%, top-5 %.2f%% on %llu pictures\n",
                   100 * share(total->top1, total), 100 * share(total->top5, total),
                   (unsigned long long)total->pictures);
    if (eval->unreadable)
        terminal_print(STYLE_YELLOW, "Left out as unreadable: %llu\n",
                       (unsigned long long)eval->unreadable);
    return true;
}

static bool evaluate(struct eval *eval, struct error *err)
{
    struct cli *cli = eval->cli;
    const struct model_ref_flags *given = &flags.ref;
    struct dataset dataset;
    if ((given->model && !model_ref_open(cli, given->model, given, NULL, &eval->model, err)) ||
        !model_ref_open(cli, cli->operands.items[0], given, given->model ? &eval->model : NULL,
                        &eval->ref, err) ||
        !prepare(eval, err) ||
        !dataset_read(cli->pool, cli->operands.items[1], &eval->ref.meta.labels, eval->class_count,
                      &dataset, err))
        return false;
    if (eval->float_runner && !eval->ref.is_stated)
        log_warning(
            "the source gets pixels from 0 to 255; if it needs others, give --mean and --scale");
    if (dataset.by_order)
        log_warning(
            "the model has no labels, so classes are numbered in the folders' alphabetical order");
    return score_all(eval, &dataset, err) && (cli->json ? print_json : print_table)(eval, err);
}

static bool run_eval(struct cli *cli, struct error *err)
{
    struct eval eval = {cli};
    bool ok = evaluate(&eval, err);
    if (eval.float_runner)
        float_runner_destroy(eval.float_runner);
    model_ref_close(&eval.ref);
    model_ref_close(&eval.model);
    return ok;
}

const struct command eval_command = {
    .name = "eval",
    .usage = "MODEL FOLDER_OR_LIST",
    .summary = "score a classifier on labelled pictures",
    .description = "Gives the top-1 and top-5 accuracy of a source model, a package or a served "
                   "name, in all and\n"
                   "for each class. The folder has a subfolder for each class, named by its label, "
                   "synset or index.\n"
                   "A list has a picture and its class on each line.\n",
    .examples = "tidlctl eval net/ validation/\n"
                "tidlctl eval net.onnx validation/ --model net/\n"
                "tidlctl --server tcp://board:5729 eval classifier val.txt\n",
    .min_operands = 2,
    .max_operands = 2,
    .options = specs,
    .values = &flags,
    .run = run_eval,
};
