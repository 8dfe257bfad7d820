/* tidlctl import: a trained model to a package. */
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "client/cli/commands.h"
#include "client/cli/import/advice.h"
#include "client/cli/import/report.h"
#include "client/cli/input/source.h"
#include "client/cli/models/frames.h"
#include "client/cli/output/progress.h"
#include "client/package/package.h"

static struct import_flags {
    const char *output, *size, *labels, *groups, *decode;
    struct text_list calibrate, validate, outputs;
    struct input_flags input;
    int weight_bits, seed;
    bool random_weights, force;
} flags;

#define FLAG(field) offsetof(struct import_flags, field)

static const struct option_spec specs[] = {
    {"output", OPTION_TEXT, FLAG(output), "PACKAGE", "the folder to write", .letter = 'o'},
    {"calibrate", OPTION_WORDS, FLAG(calibrate), "FILE_OR_DIR",
     "typical pictures or raw frames; 20 to 200 do well"},
    {"validate", OPTION_WORDS, FLAG(validate), "FILE_OR_DIR",
     "other pictures, to compare with float on; else one in five is held out"},
    SOURCE_INPUT_OPTIONS(FLAG(input)),
    {"size", OPTION_TEXT, FLAG(size), "WxH", "the input's size, in place of the source's"},
    {"outputs", OPTION_LIST, FLAG(outputs), "TENSOR,...", "end the network at these tensors"},
    {"labels", OPTION_TEXT, FLAG(labels), "FILE", "the names of the classes"},
    {"decode", OPTION_TEXT, FLAG(decode), "NAME",
     "what the outputs mean, such as yolov8, mask or points; else it is recognised"},
    {"groups", OPTION_TEXT, FLAG(groups), "SPEC",
     "layer groups, such as conv1-pool5:eve,fc-prob:dsp"},
    {"weight-bits", OPTION_INT, FLAG(weight_bits), "N",
     "8 unless only 12, at half the speed, comes close to float", IMPORT_MIN_WEIGHT_BITS,
     IMPORT_MAX_WEIGHT_BITS},
    {"random-weights", OPTION_FLAG, FLAG(random_weights), NULL,
     "make weights up, to try a network before training it"},
    {"seed", OPTION_INT, FLAG(seed), "N", "of those weights", 0, INT32_MAX},
    {"force", OPTION_FLAG, FLAG(force), NULL,
     "write a package that is far from float, take an unlikely mean, scale or stored range, or put "
     "random weights over trained ones"},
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
        .input = flags.input,
        .forced = flags.force,
        .plain_files = !flags.output,
        .groups = flags.groups,
        .labels_path = flags.labels,
        .weight_bits = flags.weight_bits,
    };
    if (!input_flags_check(&flags.input, err))
        return fail_usage_as_is(cli);
    if (flags.decode && !decode_parse(flags.decode, &options->decode, err))
        return fail_usage_within(cli, err, "--decode");
    if (flags.size && !source_read_size(cli, flags.size, &options->source, err))
        return false;
    return (!flags.output || package_check_destination(flags.output, err)) &&
           model_frames_read_words(cli, flags.calibrate, &options->pictures, err) &&
           model_frames_read_words(cli, flags.validate, &options->validation, err);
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

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return a && b && stat(a, &first) == 0 && stat(b, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool check_config_outputs(struct cli *cli, const struct source *source, struct error *err)
{
    const struct import_config *config = source->config;
    if (!(config && config->output_net_path && config->output_params_path))
        return fail_usage(cli, err, "there is nowhere to write; name a folder with -o PACKAGE");
    const char *outputs[] = {config->output_net_path, config->output_params_path};
    const char *inputs[] = {config->path, source->path, config->weights_path, source->weights_path,
                            config->sample_path};
    for (size_t o = 0; o < COUNT_OF(outputs); o++)
        for (size_t i = 0; i < COUNT_OF(inputs); i++)
            if (is_same_file(outputs[o], inputs[i]))
                return fail(err, ERR_INVALID_ARGUMENT,
                            "%s would write over its own input %s; name another file", config->path,
                            inputs[i]);
    return strcmp(outputs[0], outputs[1]) != 0 ||
           fail(err, ERR_INVALID_ARGUMENT, "%s names %s for both files; name another for one",
                config->path, outputs[0]);
}

/* A package that does not say that its weights are random is taken to be trained. */
static bool check_no_training_is_lost(struct cli *cli, const struct source *source,
                                      struct error *err)
{
    if (!source->random_weights || flags.force || !flags.output)
        return true;
    const char *param = pool_printf(cli->pool, err, "%s/" PACKAGE_PARAM_FILE, flags.output);
    const char *json = pool_printf(cli->pool, err, "%s/" PACKAGE_META_FILE, flags.output);
    struct bytes text;
    struct meta meta = {0};
    return param && json &&
           (!file_exists(param) ||
            (file_read(cli->pool, json, &text, err) && meta_parse(cli->pool, text, &meta, err) &&
             meta.random_weights) ||
            fail(err, ERR_INVALID_ARGUMENT,
                 "%s holds trained weights, which random ones would replace; name another folder, "
                 "or give --force",
                 flags.output));
}

static bool make_package(struct cli *cli, struct import *import,
                         const struct import_options *options, struct error *err)
{
    if (!import_lower(import, options, err))
        return err->code == ERR_UNSUPPORTED && graph_count_unsupported(&import->source.graph) > 0 &&
               source_fail_with_all_layers(cli, &import->source.graph, "nothing was written", err);
    if ((!flags.output && !check_config_outputs(cli, &import->source, err)) ||
        !check_no_training_is_lost(cli, &import->source, err))
        return false;
    if (!import->source.config && options->pictures.count == 0 && !flags.random_weights)
        return fail_usage(cli, err,
                          "there are no pictures to calibrate on; give 20 to 200 typical ones with "
                          "--calibrate FILE_OR_DIR...");
    return import_quantise(import, options, err);
}

/* With random weights the verdict does not count, since the answers mean nothing. */
static bool write_and_report(struct cli *cli, const struct import *import, struct error *err)
{
    bool is_bad = !verdict_passes(&import->verdict) && !import->source.random_weights;
    bool writes = !is_bad || flags.force;
    const char *package = flags.output ? flags.output : import->source.config->output_net_path;
    const char *advice = is_bad ? import_advise(cli->pool, import, err) : NULL;
    if ((is_bad && !advice) || (writes && !write_result(cli, import, err)) ||
        !(cli->json ? import_report_json : import_report_print)(import, package, writes, err))
        return false;
    fflush(stdout);
    if (!writes) {
        log_error("nothing was written, as %s. --force writes it as it is", advice);
        cli->status = EXIT_FAILED;
    } else if (is_bad) {
        log_warning("%s", advice);
    }
    return true;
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
    ok = ok && write_and_report(cli, import, err);
    import_free(import);
    return ok;
}

const struct command import_command = {
    .name = "import",
    .usage = "SOURCE [WEIGHTS] -o PACKAGE --calibrate FILE_OR_DIR...",
    .summary = "make a package from a Caffe, ONNX or TFLite model",
    .description =
        "Quantises a trained model to 8 bits, and compares it with float on pictures that it\n"
        "holds out. A package that is far off is not written. SOURCE may also be the config of\n"
        "TI's import tool. The model is taken to see (pixel - mean) * scale, so give the values\n"
        "or the preset that it was trained with. With several inputs, put NAME= before what is\n"
        "meant for one.\n",
    .examples =
        "tidlctl import resnet18.onnx -o net --preset imagenet --labels labels.txt --calibrate "
        "pictures/\n"
        "tidlctl import net.prototxt -o net --mean 104,117,123 --calibrate pictures/\n"
        "tidlctl import stereo.onnx -o net --preset unit --calibrate left=left/ right=right/\n"
        "tidlctl import untrained.prototxt -o trial --random-weights --size 640x360\n",
    .min_operands = 1,
    .max_operands = 2,
    .options = specs,
    .values = &flags,
    .run = run_import,
};
