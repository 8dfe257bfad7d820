/* tidlctl diff: two runs of a network, layer by layer. */
#include <math.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/rng.h"
#include "client/cli/commands.h"
#include "client/cli/diff/report.h"
#include "client/cli/infer/served_model.h"
#include "client/cli/models/frames.h"
#include "client/cli/output/overwrite.h"
#include "client/cli/output/progress.h"

static struct diff_flags {
    struct model_ref_flags ref;
    struct text_list inputs;
    const char *html;
    bool strict;
} flags = {.ref = {.range = MODEL_REF_UNSET}};

static const struct option_spec specs[] = {
    {"input", OPTION_LIST, offsetof(struct diff_flags, inputs), "[NAME=]FILE_OR_DIR",
     "pictures or raw frames, judged together; by default the dumps' own input"},
    {"html", OPTION_TEXT, offsetof(struct diff_flags, html), "FILE",
     "write a web page that plots the error and shows feature maps"},
    {"strict", OPTION_FLAG, offsetof(struct diff_flags, strict), NULL,
     "exit with 1 if a layer is at fault"},
    MODEL_REF_OPTIONS,
    {0},
};

enum { REFERENCE, TESTED, MODEL, OPERANDS };

struct diff {
    struct cli *cli;
    struct model_ref refs[OPERANDS]; /* MODEL has no operand without --model */
    struct trace traces[OPERANDS];
    const uint8_t *frames[OPERANDS];
    int package, with_meta; /* the best operand of each kind, or -1 */
    bool warned;

    /* The frame being compared. */
    struct pool scratch;
    struct frame_file input; /* without a path if none is given */
};

static bool open_models(struct diff *diff, struct error *err)
{
    const char *const *operands = diff->cli->operands.items;
    /* The more trusted kind is the reference, in whichever order they come. */
    bool swapped = model_ref_kind_of(operands[1]) < model_ref_kind_of(operands[0]);
    const char *names[] = {operands[swapped], operands[!swapped], flags.ref.model};
    if (names[MODEL] && model_ref_kind_of(names[MODEL]) != MODEL_REF_PACKAGE)
        return fail_usage(diff->cli, err, "--model: %s is not a package, TI config or net.bin",
                          names[MODEL]);
    diff->package = diff->with_meta = -1;
    for (int i = OPERANDS - 1; i >= 0; i--) { /* a source comes after what was imported from it */
        struct model_ref *ref = &diff->refs[i];
        const struct model_ref *imported =
            diff->with_meta >= 0 ? &diff->refs[diff->with_meta] : NULL;
        if (!names[i])
            continue;
        if (!model_ref_open(diff->cli, names[i], &flags.ref, imported, ref, err))
            return false;
        if (ref->kind == MODEL_REF_PACKAGE)
            diff->package = i;
        if (ref->kind == MODEL_REF_PACKAGE || ref->kind == MODEL_REF_SERVED)
            diff->with_meta = i;
    }
    struct model_ref *tested = &diff->refs[TESTED];
    /* Two sources get one input, whatever their formats. */
    for (int i = 0; tested->kind == MODEL_REF_SOURCE && i < tested->input_count; i++) {
        struct shape shape = tested->inputs[i].tensor.shape;
        tested->inputs[i] = diff->refs[REFERENCE].inputs[i];
        tested->inputs[i].tensor.shape = shape;
    }
    if (diff->refs[REFERENCE].kind == MODEL_REF_SOURCE && tested->kind == MODEL_REF_DUMPS &&
        diff->with_meta < 0)
        log_warning(
            "dumps are paired with the source by their values; if tidlctl imported the model, "
            "give --model PACKAGE, or its rescaled channels will look like faults");
    /* Dumps are of TI's first frame, which has the stored ranges. */
    if (diff->package >= 0 && tested->kind >= MODEL_REF_SERVED &&
        flags.ref.range == MODEL_REF_UNSET)
        diff->refs[diff->package].range = tested->range;
    return true;
}

/* Soft waves with a little noise, which is nearer to a photograph than noise alone. */
static uint8_t *make_up_frame(struct pool *pool, const struct model_ref *ref, struct error *err)
{
    uint8_t *frame = pool_alloc(pool, ref->frame_bytes, 1, err);
    struct shape shape = ref->inputs->tensor.shape;
    struct rng rng = {1};
    for (size_t i = 0; frame && i < ref->frame_bytes; i++) {
        size_t row = i / (size_t)shape.w, plane = row / (size_t)shape.h;
        double x = (double)(i % (size_t)shape.w) / shape.w,
               y = (double)(row % (size_t)shape.h) / shape.h;
        int value = (int)(70 * sin(9 * x + (double)plane) * cos(7 * y)) + rng_between(&rng, -8, 8);
        frame[i] = (uint8_t)(value + (ref->inputs->tensor.dtype == DTYPE_U8 ? 128 : 0));
    }
    return frame;
}

static const uint8_t *frame_for(struct diff *diff, const struct model_ref *ref, struct error *err)
{
    struct pool *pool = &diff->scratch;
    if (diff->input.path)
        return model_frames_read(pool, ref, diff->input, NULL, err);
    for (int i = REFERENCE; i <= TESTED; i++) {
        struct traced *first = diff->refs[i].dumps.items;
        if (first && first->tensor.id == ref->inputs->tensor.id &&
            tensor_bytes(&first->tensor) == ref->frame_bytes) {
            traced_set_type(first, ref->inputs->tensor.dtype);
            return first->data;
        }
    }
    if (diff->refs[TESTED].kind == MODEL_REF_DUMPS && ref != &diff->refs[MODEL]) {
        error_set(err, ERR_INVALID_ARGUMENT,
                  "%s has no dump of the input; name the frame that it "
                  "came from with --input",
                  diff->refs[TESTED].operand);
        return NULL;
    }
    const struct model_ref *package = diff->package >= 0 ? &diff->refs[diff->package] : NULL;
    if (package && package->package.sample_input)
        return model_frames_read(pool, ref, (struct frame_file){package->package.sample_input},
                                 NULL, err);
    if (!diff->warned && diff->refs[TESTED].kind != MODEL_REF_DUMPS)
        log_warning("using a made-up frame, which may not suit the calibration; give --input");
    diff->warned = true;
    return make_up_frame(pool, ref, err);
}

static bool describe_served(const struct model_ref *ref, const struct tidld_tensor *served,
                            int output, struct traced *traced, struct error *err)
{
    const struct meta *meta = &ref->meta;
    int index = served->layer;
    if (index < 0)
        return fail(err, ERR_INTERNAL, "the daemon traced a tensor of no layer");
    traced->tensor = served_model_tensor(served);
    traced->name = meta_layer_name(meta, index);
    traced->type = layer_type_name(LAYER_DATA);
    for (size_t i = 0; i < ref->served->layer_count; i++)
        if (ref->served->layers[i]->index == index)
            traced->type = ref->served->layers[i]->type;
    const struct meta_tensor *described =
        index < meta->layer_count && output < meta->layers[index].output_count
            ? &meta->layers[index].outputs[output]
            : NULL;
    if (described && (!described->channels || served->count % described->channels == 0))
        traced->described = *described;
    return true;
}

static bool trace_served(struct pool *pool, const struct model_ref *ref, const uint8_t *frame,
                         struct trace *trace, struct error *err)
{
    const struct tidld_result *result = model_ref_infer(ref, ref->client, frame, true, err);
    if (!result)
        return false;
    *trace = (struct trace){POOL_NEW(pool, struct traced, result->trace_count, err),
                            (int)result->trace_count};
    bool ok = trace->items != NULL;
    for (int i = 0, output = 0; ok && i < trace->count; i++) {
        const struct tidld_tensor *served = result->trace[i];
        output = i && served->layer == result->trace[i - 1]->layer ? output + 1 : 0;
        trace->items[i].data = pool_copy(pool, served->data, served->size, err);
        ok = trace->items[i].data && describe_served(ref, served, output, &trace->items[i], err);
    }
    tidld_free(result);
    return ok;
}

/* Runs all but the sources, and tells the dumps what they are. */
static bool gather_traces(struct diff *diff, struct error *err)
{
    struct pool *pool = &diff->scratch;
    for (int i = 0; i < OPERANDS; i++) {
        const struct model_ref *ref = &diff->refs[i];
        diff->traces[i] = ref->dumps;
        if (ref->kind != MODEL_REF_PACKAGE && ref->kind != MODEL_REF_SERVED)
            continue;
        const uint8_t *frame = diff->frames[i] = frame_for(diff, ref, err);
        if (!frame || !(ref->served ? trace_served(pool, ref, frame, &diff->traces[i], err)
                                    : trace_run(pool, ref->package.net, &ref->meta, ref->range,
                                                frame, &diff->traces[i], err)))
            return false;
    }
    for (int i = REFERENCE; i <= TESTED && diff->with_meta >= 0; i++)
        if (diff->refs[i].kind == MODEL_REF_DUMPS &&
            !trace_describe(&diff->traces[i], &diff->traces[diff->with_meta], err))
            return fail_within(err, "%s", diff->refs[i].operand);
    return true;
}

static const float *float_input(struct diff *diff, int source, struct error *err)
{
    const struct model_ref *owner = &diff->refs[diff->with_meta >= 0 ? diff->with_meta : source];
    const uint8_t *frame =
        diff->with_meta >= 0 ? diff->frames[diff->with_meta] : frame_for(diff, owner, err);
    return frame ? model_frames_to_float(&diff->scratch, &diff->refs[source], owner, frame, err)
                 : NULL;
}

static bool compare(struct diff *diff, struct comparison *comparison, struct error *err)
{
    struct pool *pool = diff->cli->pool;
    struct trace *traces = diff->traces,
                 *model = diff->package >= 0 ? &traces[diff->package] : NULL;
    if (diff->refs[REFERENCE].kind != MODEL_REF_SOURCE)
        return compare_runs(pool, &traces[REFERENCE], &traces[TESTED], model,
                            model ? diff->refs[diff->package].range : RANGE_STORED, comparison,
                            err);
    if (diff->refs[TESTED].kind == MODEL_REF_SOURCE) {
        const float *input = float_input(diff, TESTED, err);
        if (!input || !compare_trace_float(&diff->scratch, &diff->refs[TESTED].source.graph, input,
                                           &traces[TESTED], err))
            return false;
    }
    const float *input = float_input(diff, REFERENCE, err);
    return input && compare_with_float(pool, &diff->refs[REFERENCE].source.graph, input,
                                       &traces[TESTED], model ? model->net : NULL, comparison, err);
}

static bool report(const struct diff *diff, const struct comparison *comparison, struct error *err)
{
    const char *names[] = {diff->refs[REFERENCE].operand, diff->refs[TESTED].operand};
    struct buffer page = {0};
    bool ok = !flags.html || (comparison_format_html(comparison, names, &page, err) &&
                              file_write(flags.html, buffer_bytes(&page), err));
    buffer_free(&page);
    if (flags.strict && comparison->first_fault >= 0)
        diff->cli->status = EXIT_FAILED;
    return ok && (diff->cli->json ? diff_print_json : diff_print)(comparison, names, err);
}

static bool compare_frames(struct diff *diff, struct comparison *comparison, struct error *err)
{
    struct frame_files files = {&(struct frame_file){0}, 1};
    const struct model_ref *ref = &diff->refs[diff->with_meta >= 0 ? diff->with_meta : REFERENCE];
    struct import_file_lists lists = {0};
    if (flags.inputs.count && !(model_frames_read_words(diff->cli, flags.inputs, &lists, err) &&
                                model_frames_list(diff->cli->pool, ref, &lists, &files, err) &&
                                model_frames_pair(diff->cli->pool, ref, &lists, files, err)))
        return false;
    /* Dumps are of one frame, which for TI's tools is the first in its file. */
    if (diff->refs[TESTED].kind == MODEL_REF_DUMPS && files.count > 1) {
        if (files.items[files.count - 1].path != files.items[0].path)
            return fail_usage(diff->cli, err,
                              "%s holds dumps of one frame; give that one as --input",
                              diff->refs[TESTED].operand);
        files.count = 1;
    }
    struct progress progress = progress_start("frames", files.count);
    bool ok = true;
    for (size_t i = 0; ok && i < files.count; i++) {
        diff->input = files.items[i];
        ok = gather_traces(diff, err) && compare(diff, comparison, err);
        pool_free(&diff->scratch);
        progress_update(&progress, i + 1);
    }
    progress_clear(&progress);
    return ok;
}

static bool run_diff(struct cli *cli, struct error *err)
{
    struct diff diff = {cli};
    struct comparison comparison = {0};
    bool ok = (!flags.html ||
               overwrite_check("--html", flags.html, COMPARISON_HTML_MARK, cli->operands, err)) &&
              open_models(&diff, err) && compare_frames(&diff, &comparison, err) &&
              report(&diff, &comparison, err);
    for (int i = 0; i < OPERANDS; i++)
        model_ref_close(&diff.refs[i]);
    return ok;
}

const struct command diff_command = {
    .name = "diff",
    .usage = "A B [--input FILE_OR_DIR]",
    .summary = "find the first layer at which two runs of a network part",
    .description =
        "Compares any two of: a source model, a package, a NAME or NAME@VERSION on the\n"
        "daemon, and a folder of trace dumps. Each layer's row has the error that came in, the\n"
        "error that it added and how much it clipped. The verdict says where the fault starts,\n"
        "and probably why. A source takes its size and preprocessing from the package that it\n"
        "is compared with.\n",
    .examples = "tidlctl diff net.onnx net/ --input pictures/ --html diff.html\n"
                "tidlctl --server tcp://board:5729 diff net/ classifier --input cat.jpg\n"
                "tidlctl diff pc-dumps/ board-dumps/ --model net/\n",
    .min_operands = 2,
    .max_operands = 2,
    .options = specs,
    .values = &flags,
    .run = run_diff,
};
