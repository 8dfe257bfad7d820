/* tidlctl import: a trained model to a package. */
#include "base/file.h"
#include "base/log.h"
#include "client/cli/commands.h"
#include "client/cli/import_report.h"
#include "client/cli/input/pictures.h"
#include "client/cli/input/source.h"
#include "client/cli/output/progress.h"
#include "client/package/package.h"

enum { UNSET = -1 };

static struct import_flags {
    const char *output, *mean, *scale, *size, *labels, *groups;
    struct text_list calibrate, validate, outputs;
    int order, fit, weight_bits, seed;
    bool random_weights;
} flags = {.order = UNSET};

#define FLAG(field) offsetof(struct import_flags, field)

static const char *const orders[] = {[ORDER_BGR] = "bgr", [ORDER_RGB] = "rgb", NULL};
static const char *const fit_names[] = {"stretch", "cover", "letterbox", NULL};
static const enum picture_fit fits[] = {FIT_STRETCH, FIT_COVER, FIT_LETTERBOX};

static const struct option_spec specs[] = {
    {"output", OPTION_TEXT, FLAG(output), "PACKAGE", "the folder to write", .letter = 'o'},
    {"calibrate", OPTION_WORDS, FLAG(calibrate), "FILE_OR_DIR",
     "typical pictures or raw frames; 20 to 200 do well"},
    {"validate", OPTION_WORDS, FLAG(validate), "FILE_OR_DIR",
     "other pictures, to compare with float on; else one in ten is held out"},
    {"order", OPTION_CHOICE, FLAG(order), "bgr|rgb",
     "the order of the planes; bgr for Caffe and rgb for ONNX unless given", .choices = orders},
    {"mean", OPTION_TEXT, FLAG(mean), "A[,B,C]", "taken from each pixel, in that order"},
    {"scale", OPTION_TEXT, FLAG(scale), "A[,B,C]", "multiplies the rest; 1/255 may be written so"},
    {"size", OPTION_TEXT, FLAG(size), "WxH", "the input's size, in place of the source's"},
    {"fit", OPTION_CHOICE, FLAG(fit), "HOW", "stretch, cover or letterbox a picture to that size",
     .choices = fit_names},
    {"outputs", OPTION_LIST, FLAG(outputs), "TENSOR,...", "end the network at these tensors"},
    {"labels", OPTION_TEXT, FLAG(labels), "FILE", "the names of the classes"},
    {"groups", OPTION_TEXT, FLAG(groups), "SPEC",
     "layer groups, such as conv1-pool5:eve,fc-prob:dsp"},
    {"weight-bits", OPTION_INT, FLAG(weight_bits), "N",
     "8 unless only 12, at half the speed, comes close to float", IMPORT_MIN_WEIGHT_BITS,
     IMPORT_MAX_WEIGHT_BITS},
    {"random-weights", OPTION_FLAG, FLAG(random_weights), NULL,
     "make weights up, to try a network before training it"},
    {"seed", OPTION_INT, FLAG(seed), "N", "of those weights", 0, INT32_MAX},
    {0},
};

static bool read_flags(struct cli *cli, struct import_options *options, struct error *err)
{
    *options = (struct import_options){
        .source = {.path = cli->operands.items[0],
                   .weights_path = cli->operands.count > 1 ? cli->operands.items[1] : NULL,
                   .weights = flags.random_weights ? WEIGHTS_RANDOM : WEIGHTS_REQUIRED,
                   .outputs = flags.outputs,
                   .seed = (uint64_t)flags.seed},
        .has_order = flags.order != UNSET,
        .has_mean = flags.mean,
        .has_scale = flags.scale,
        .order = flags.order == ORDER_RGB ? ORDER_RGB : ORDER_BGR,
        .fit = fits[flags.fit],
        .groups = flags.groups,
        .labels_path = flags.labels,
        .weight_bits = flags.weight_bits,
    };
    if (flags.mean &&
        !normalisation_parse_mean(cli->pool, flags.mean, options->normalisation.mean, err))
        return fail_usage_within(cli, err, "--mean");
    if (flags.scale &&
        !normalisation_parse_scale(cli->pool, flags.scale, options->normalisation.scale, err))
        return fail_usage_within(cli, err, "--scale");
    if (flags.size && !source_read_size(cli, flags.size, &options->source, err))
        return false;
    return (!flags.output || package_check_destination(flags.output, err)) &&
           pictures_expand(cli->pool, flags.calibrate, &options->pictures, err) &&
           pictures_expand(cli->pool, flags.validate, &options->validation, err);
}

static void show_progress(void *context, const char *unit, size_t done, size_t total)
{
    struct progress *progress = context;
    if (progress->unit != unit) {
        progress_clear(progress);
        *progress = progress_start(unit, total);
    }
    progress_update(progress, done);
}

static bool write_with_folder(struct pool *pool, const char *path, struct bytes content,
                              struct error *err)
{
    const char *folder = file_parent(pool, path, err);
    return folder && file_make_folder(folder, err) && file_write(path, content, err);
}

/* Without -o, TI's import config says where the two files go. */
static bool write_result(struct cli *cli, const struct import *import, struct error *err)
{
    const struct import_config *config = import->source.config;
    if (flags.output)
        return package_write(flags.output, import->files, &import->meta, err);
    return write_with_folder(cli->pool, config->output_params_path, import->files.param, err) &&
           write_with_folder(cli->pool, config->output_net_path, import->files.net, err);
}

static bool make_package(struct cli *cli, struct import *import,
                         const struct import_options *options, struct error *err)
{
    if (!import_lower(import, options, err))
        return err->code == ERR_UNSUPPORTED && graph_count_unsupported(&import->source.graph) > 0 &&
               source_fail_with_all_layers(cli, &import->source.graph, "nothing was written", err);
    const struct import_config *config = import->source.config;
    if (!flags.output && !(config && config->output_net_path && config->output_params_path))
        return fail_usage(cli, err, "there is nowhere to write; name a folder with -o PACKAGE");
    if (!config && options->pictures.count == 0 && !flags.random_weights)
        return fail_usage(cli, err,
                          "there are no pictures to calibrate on; give 20 to 200 typical ones with "
                          "--calibrate FILE_OR_DIR...");
    return import_quantise(import, options, err) && write_result(cli, import, err);
}

static bool run_import(struct cli *cli, struct error *err)
{
    struct import_options options;
    struct import *import = POOL_NEW(cli->pool, struct import, 1, err);
    if (!import || !read_flags(cli, &options, err))
        return false;
    struct progress progress = {0};
    options.progress = (struct import_progress){show_progress, &progress};
    bool ok = make_package(cli, import, &options, err);
    progress_clear(&progress);
    for (int i = 0; i < import->warnings.count; i++)
        log_warning("%s", import->warnings.items[i]);
    if (ok) {
        const char *written = flags.output ? flags.output : import->source.config->output_net_path;
        ok = (cli->json ? import_report_json : import_report_print)(import, written, err);
    }
    import_free(import);
    return ok;
}

const struct command import_command = {
    .name = "import",
    .usage = "SOURCE [WEIGHTS] -o PACKAGE --calibrate FILE_OR_DIR...",
    .summary = "make a package from a Caffe or ONNX model",
    .description = "Quantises a trained model to TIDL's 8 bits and says how close it stays to "
                   "float. SOURCE is a\n"
                   "prototxt, an ONNX file or the config of TI's import tool. The float model is "
                   "taken to see\n"
                   "(pixel - mean) * scale, so give the values that it was trained with. No daemon "
                   "is needed.\n",
    .examples =
        "tidlctl import net.prototxt net.caffemodel -o net --mean 104,117,123 --calibrate "
        "pictures/\n"
        "tidlctl import net.onnx -o net --scale 1/255 --labels labels.txt --calibrate pictures/\n"
        "tidlctl import untrained.prototxt -o trial --random-weights --size 640x360\n",
    .min_operands = 1,
    .max_operands = 2,
    .options = specs,
    .values = &flags,
    .run = run_import,
};
