/* tidlctl eval: a model's accuracy on labelled pictures, or its agreement with another. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "client/cli/commands.h"
#include "client/cli/eval/task.h"
#include "client/cli/input/pictures.h"
#include "client/cli/output/json.h"
#include "client/cli/output/overwrite.h"
#include "client/cli/output/progress.h"
#include "client/package/label_file.h"
#include "engine/verify/verify.h"

static struct eval_flags {
    struct model_ref_flags ref;
    struct text_list inputs;
    const char *labels, *truth, *against, *decode, *boxes;
} flags = {.ref = {.range = MODEL_REF_UNSET}};

#define FLAG(field) offsetof(struct eval_flags, field)

static const struct option_spec specs[] = {
    {"truth", OPTION_TEXT, FLAG(truth), "FILE_OR_DIR",
     "COCO's JSON, or the folder of YOLO's labels or of masks, if not beside images/"},
    {"input", OPTION_LIST, FLAG(inputs), "NAME=FILE_OR_DIR",
     "the pictures of a further input, paired in order"},
    {"against", OPTION_TEXT, FLAG(against), "MODEL",
     "count the answers that agree with this model's"},
    {"labels", OPTION_TEXT, FLAG(labels), "FILE",
     "the names of the classes, in place of the model's"},
    {"decode", OPTION_TEXT, FLAG(decode), "NAME", "what the outputs mean, as for import"},
    {"save-boxes", OPTION_TEXT, FLAG(boxes), "FILE", "write the boxes found as COCO's results"},
    MODEL_REF_OPTIONS,
    {0},
};

enum { SCORED, AGAINST, PACKAGE, MODELS };

struct eval {
    struct evaluation evaluation;
    struct model_ref refs[MODELS];
    struct eval_model models[2]; /* of SCORED and AGAINST */
    const struct eval_task *task;
    struct import_file_lists lists; /* the operand's files, and those of --input */
    struct frame_file *files;       /* of each sample */
    struct progress progress;
    struct eval_frame frames[PARALLEL_MAX_WORKERS];
};

static bool open_model(struct eval *eval, int which, const char *operand,
                       const struct model_ref *imported, struct error *err)
{
    struct cli *cli = eval->evaluation.cli;
    struct model_ref *ref = &eval->refs[which];
    struct eval_model *model = &eval->models[which];
    if (!model_ref_open(cli, operand, &flags.ref, imported, ref, err) ||
        (flags.labels && !labels_read(cli->pool, flags.labels, &ref->meta.labels, err)))
        return false;
    if (flags.decode && !decode_parse(flags.decode, &ref->meta.decode, err))
        return fail_usage_within(cli, err, "--decode");
    for (int i = 0; ref->kind == MODEL_REF_SOURCE && i < ref->input_count; i++) {
        struct input_choice choice = {.is_stated = ref->inputs[i].is_stated};
        if (!input_check_stated(&choice, ref->inputs[i].name, err))
            return fail_within(err, "%s has no --model", operand);
    }
    return eval_model_open(cli, ref, model, err) &&
           (!flags.labels || verify_labels(cli->pool, model->net, &model->meta, err) ||
            fail_within(err, "%s", flags.labels));
}

/* Chooses the first output that labels can score, and reads those. */
static bool read_labels(struct eval *eval, struct dataset_place place, struct error *err)
{
    static const struct eval_task *const tasks[PREDICTION_KIND_COUNT] = {
        [PREDICTION_CLASSES] = &eval_classes,
        [PREDICTION_BOXES] = &eval_boxes,
        [PREDICTION_MASK] = &eval_masks};
    struct evaluation *evaluation = &eval->evaluation;
    const struct eval_model *model = evaluation->model;
    struct pool *pool = evaluation->cli->pool;
    while (evaluation->output < model->output_count &&
           !tasks[model->forms[evaluation->output].kind])
        evaluation->output++;
    if (evaluation->output == model->output_count)
        return true;
    struct prediction_form form = model->forms[evaluation->output];
    eval->task = tasks[form.kind];
    if (form.kind == PREDICTION_MASK)
        return dataset_read_masks(pool, place, &evaluation->dataset, err);
    /* An ArgMax does not tell how many classes it chooses from. */
    size_t count =
        form.label_count || form.kind == PREDICTION_BOXES ? form.label_count : UINT8_MAX + 1;
    struct class_names names;
    bool ok = class_names_index(&names, &model->meta.labels, count, err) &&
              (form.kind == PREDICTION_BOXES ? dataset_read_boxes : dataset_read_classes)(
                  pool, place, &names, &evaluation->dataset, err);
    class_names_free(&names);
    return ok;
}

/* The source that a package names, if it lies beside the package. */
static const char *find_reference(struct eval *eval, struct error *err)
{
    const struct model_ref *ref = &eval->refs[SCORED];
    struct cli *cli = eval->evaluation.cli;
    if (flags.against || (ref->kind == MODEL_REF_SOURCE && flags.ref.model))
        return flags.against ? flags.against : flags.ref.model;
    const char *beside = ref->meta.source_file
                             ? pool_printf(cli->pool, err, "%s/../%s", ref->operand,
                                           file_name(ref->meta.source_file))
                             : NULL;
    if (beside && file_exists(beside))
        return beside;
    error_set(err, ERR_NOT_FOUND,
              "%s has no labels that suit the %s that %s gives; give labelled pictures, another "
              "--decode, or with --against the source model to compare with",
              cli->operands.items[1], prediction_kind_name(eval->models[SCORED].forms->kind),
              ref->operand);
    return NULL;
}

static bool prepare_agreement(struct eval *eval, const struct model_ref *package, struct error *err)
{
    struct evaluation *evaluation = &eval->evaluation;
    struct cli *cli = evaluation->cli;
    const struct model_ref *scored = &eval->refs[SCORED];
    const char *reference = find_reference(eval, err);
    struct frame_files files;
    if (!reference ||
        !open_model(eval, AGAINST, reference, scored->kind == MODEL_REF_SOURCE ? package : scored,
                    err) ||
        !model_frames_list(cli->pool, scored, &eval->lists, &files, err))
        return false;
    eval->task = &eval_agreement;
    bool swapped = scored->kind == MODEL_REF_SOURCE && !flags.against;
    evaluation->model = &eval->models[swapped ? AGAINST : SCORED];
    evaluation->reference = &eval->models[swapped ? SCORED : AGAINST];
    for (size_t i = 0; i < files.count; i++) {
        struct sample *sample =
            dataset_add(cli->pool, &evaluation->dataset, files.items[i].path, err);
        if (!sample)
            return false;
        sample->frame = files.items[i].index;
    }
    return true;
}

static int by_text(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static int by_path(const void *first, const void *second)
{
    const struct sample *const *a = first, *const *b = second;
    int order = strverscmp((*a)->path, (*b)->path);
    return order ? order : ((*a)->frame > (*b)->frame) - ((*a)->frame < (*b)->frame);
}

/* Labels may list the pictures in any order, so they are paired in that of their names. */
static bool pair_inputs(struct eval *eval, struct error *err)
{
    struct pool *pool = eval->evaluation.cli->pool;
    const struct dataset *dataset = &eval->evaluation.dataset;
    const struct sample **sorted = POOL_NEW(pool, const struct sample *, dataset->count, err);
    struct frame_files files = {POOL_NEW(pool, struct frame_file, dataset->count, err),
                                dataset->count};
    if (!sorted || !files.items ||
        !(eval->files = POOL_NEW(pool, struct frame_file, files.count, err)))
        return false;
    for (size_t i = 0; i < files.count; i++)
        sorted[i] = &dataset->samples[i];
    if (eval->task != &eval_agreement)
        qsort(sorted, files.count, sizeof(const struct sample *), by_path);
    for (int i = 1; eval->task != &eval_agreement && i < eval->lists.count; i++)
        qsort(eval->lists.items[i].paths.items, (size_t)eval->lists.items[i].paths.count,
              sizeof(const char *), by_text);
    if (!model_frames_pair(pool, &eval->refs[SCORED], &eval->lists, files, err))
        return false;
    for (size_t i = 0; i < files.count; i++)
        eval->files[sorted[i] - dataset->samples] =
            (struct frame_file){sorted[i]->path, sorted[i]->frame, files.items[i].further};
    return true;
}

/* The operand's files come first, without a name. */
static bool list_inputs(struct eval *eval, struct error *err)
{
    struct cli *cli = eval->evaluation.cli;
    struct text_list operand = {cli->operands.items + 1, 1};
    eval->lists.count = 1;
    return pictures_expand(cli->pool, operand, &eval->lists.items[0].paths, err) &&
           model_frames_read_words(cli, flags.inputs, &eval->lists, err);
}

static bool prepare(struct eval *eval, struct error *err)
{
    struct cli *cli = eval->evaluation.cli;
    struct model_ref *package = flags.ref.model ? &eval->refs[PACKAGE] : NULL;
    struct dataset_place place = {cli->operands.items[1], .truth = flags.truth};
    struct text_list operand = {cli->operands.items + 1, 1};
    eval->evaluation.model = &eval->models[SCORED];
    if ((flags.boxes &&
         !overwrite_check("--save-boxes", flags.boxes, "[{\"image_id\"", operand, err)) ||
        (package && !model_ref_open(cli, flags.ref.model, &flags.ref, NULL, package, err)) ||
        !open_model(eval, SCORED, cli->operands.items[0], package, err) || !list_inputs(eval, err))
        return false;
    if (file_is_folder(place.path))
        place.pictures = eval->lists.items[0].paths;
    if (!flags.against && !file_has_extension(place.path, ".y") && !read_labels(eval, place, err))
        return false;
    if ((eval->evaluation.dataset.count == 0 && !prepare_agreement(eval, package, err)) ||
        !pair_inputs(eval, err))
        return false;
    return !flags.boxes || eval->task == &eval_boxes ||
           fail_usage(cli, err, "--save-boxes needs a detector and labelled pictures");
}

static bool run_picture(void *context, int worker, size_t index, struct error *err)
{
    struct eval *eval = context;
    const struct evaluation *evaluation = &eval->evaluation;
    struct eval_frame *frame = &eval->frames[worker];
    pool_free(&frame->pool);
    frame->sample = &evaluation->dataset.samples[index];
    struct frame_file file = eval->files[index];
    return (frame->predictions = eval_model_predict(&frame->pool, evaluation->model, worker, file,
                                                    eval->task->options, &frame->region, err)) &&
           (!evaluation->reference ||
            (frame->references = eval_model_predict(&frame->pool, evaluation->reference, worker,
                                                    file, eval->task->options, NULL, err))) &&
           (!eval->task->measure || eval->task->measure(evaluation, frame, err));
}

static bool add_picture(void *context, int worker, size_t index, struct error *err)
{
    struct eval *eval = context;
    progress_update(&eval->progress, index + 1);
    return eval->task->add(&eval->evaluation, &eval->frames[worker], err);
}

static bool run_pictures(struct eval *eval, struct error *err)
{
    struct evaluation *evaluation = &eval->evaluation;
    int workers = (int)MIN(evaluation->dataset.count, PARALLEL_MAX_WORKERS);
    int models = evaluation->reference ? 2 : 1;
    for (int i = 0; i < models; i++)
        workers = MIN(workers, eval_model_workers(evaluation->cli, &eval->models[i]));
    for (int i = 0; i < models; i++)
        for (int worker = 1; worker < workers; worker++)
            if (!eval_model_add_worker(evaluation->cli, &eval->models[i], worker, err))
                return false;
    eval->progress = progress_start("pictures", evaluation->dataset.count);
    bool ok = parallel_run_in_order(workers, evaluation->dataset.count, run_picture, add_picture,
                                    eval, err);
    progress_clear(&eval->progress);
    return ok;
}

static bool report(struct eval *eval, struct error *err)
{
    struct evaluation *evaluation = &eval->evaluation;
    if (!evaluation->cli->json)
        return eval->task->report(evaluation, NULL, err);
    json_t *json = json_object();
    json_put(&json, "model", json_of_text(evaluation->model->ref->operand));
    json_put(&json, "kind", json_string(model_ref_kind_name(evaluation->model->ref->kind)));
    json_put(&json, "pictures", json_integer((json_int_t)evaluation->dataset.count));
    if (eval->task->report(evaluation, &json, err))
        return json_print(json, err);
    json_decref(json);
    return false;
}

static bool run_eval(struct cli *cli, struct error *err)
{
    struct eval *eval = POOL_NEW(cli->pool, struct eval, 1, err);
    if (!eval)
        return false;
    eval->evaluation = (struct evaluation){cli, .boxes_path = flags.boxes};
    bool ok = prepare(eval, err) && eval->task->start(&eval->evaluation, err) &&
              run_pictures(eval, err) && report(eval, err);
    if (eval->evaluation.totals && eval->task->free)
        eval->task->free(&eval->evaluation);
    for (int i = 0; i < PARALLEL_MAX_WORKERS; i++)
        pool_free(&eval->frames[i].pool);
    for (size_t i = 0; i < COUNT_OF(eval->models); i++)
        eval_model_close(&eval->models[i]);
    for (int i = 0; i < MODELS; i++)
        model_ref_close(&eval->refs[i]);
    return ok;
}

const struct command eval_command = {
    .name = "eval",
    .usage = "MODEL FOLDER_OR_LIST",
    .summary = "score a model on labelled pictures, or against float",
    .description =
        "Scores a source model, a package or a served name, in all and for each class: top-1 and\n"
        "top-5 from a subfolder for each class or a list of pictures and classes; mAP from YOLO's\n"
        "or COCO's labels; mIoU from masks. On pictures without labels it counts the answers\n"
        "that agree with the float model's.\n",
    .examples = "tidlctl eval net/ validation/\n"
                "tidlctl eval net.onnx validation/ --model net/\n"
                "tidlctl eval detector/ val2017/ --truth instances_val2017.json\n"
                "tidlctl eval net/ pictures/ --against net.onnx\n"
                "tidlctl --server tcp://board:5729 eval classifier val.txt\n",
    .min_operands = 2,
    .max_operands = 2,
    .options = specs,
    .values = &flags,
    .run = run_eval,
};
