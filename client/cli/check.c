/* tidlctl check: what TI's cores would make of a network, before anything runs. */
#include "client/cli/check/check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "client/cli/commands.h"
#include "client/cli/input/source.h"
#include "client/import/import.h"
#include "client/package/package.h"
#include "engine/run/ranges.h"

struct check_options {
    const char *groups, *cores, *size, *sparsity;
    struct text_list outputs;
    int backend, weight_bits;
    double fps;
    struct check_heaps heaps;
    bool dot;
};

enum { BACKEND_TI, BACKEND_FIRMWARE };
static const char *const backends[] = {"ti-opencl", "remoteproc", NULL};

static struct check_options options = {.cores = "eve=2,dsp=2,cpu=1",
                                       .heaps = {9 << 20, 64 << 20, 80 << 20}};

#define FLAG(field) offsetof(struct check_options, field)

static const struct option_spec specs[] = {
    {"groups", OPTION_TEXT, FLAG(groups), "SPEC",
     "check these groups, such as 1-11:eve,12-14:dsp or auto, instead of the file's"},
    {"cores", OPTION_TEXT, FLAG(cores), "COUNTS", "the board's cores"},
    {"backend", OPTION_CHOICE, FLAG(backend), NULL, "TI's library, or tidld's firmware on the DSPs",
     .choices = backends},
    {"fps", OPTION_REAL, FLAG(fps), "N", "the frames a second needed; says what would get there", 0,
     1000000},
    {"sparsity", OPTION_TEXT, FLAG(sparsity), "SHARE",
     "also estimate the speed with this share of weights pruned, such as 80%"},
    {"dot", OPTION_FLAG, FLAG(dot), NULL,
     "draw the graph for Graphviz, to a FILE.dot that follows or instead of the table"},
    {"size", OPTION_TEXT, FLAG(size), "WxH", "the input size of a source model"},
    {"outputs", OPTION_LIST, FLAG(outputs), "TENSOR,...", "cut a source model after these tensors"},
    {"weight-bits", OPTION_INT, FLAG(weight_bits), "N", "of a source model, as for import",
     IMPORT_MIN_WEIGHT_BITS, IMPORT_MAX_WEIGHT_BITS},
    {"ti-param-heap", OPTION_SIZE, FLAG(heaps.param), "SIZE",
     "the daemon's, for each core's weights", 1, INT32_MAX},
    {"ti-network-heap", OPTION_SIZE, FLAG(heaps.network), "SIZE",
     "the daemon's, for each core's tensors", 1, INT32_MAX},
    {"shared-region", OPTION_SIZE, FLAG(heaps.shared), "SIZE", "the firmware's, for all its models",
     1, INT32_MAX},
    {0},
};

/* The command line, understood, and the model that it names. */
struct check {
    struct cli *cli;
    const char *weights_path, *dot_path;
    struct import import;
    struct text_list warnings; /* from reading the files */
    bool calibrated;
    struct check_report report;
};

static bool read_sparsity(const char *text, double *share)
{
    char *end;
    *share = strtod(text, &end);
    bool is_percentage = *end == '%';
    *share /= is_percentage || *share > 1 ? 100 : 1;
    return !end[is_percentage] && *share > 0 && *share < 1;
}

static bool read_operands(struct check *check, struct error *err)
{
    struct cli *cli = check->cli;
    for (int i = 0; i < cli->operands.count; i++) {
        const char *word = cli->operands.items[i];
        bool picture = file_has_extension(word, ".svg") || file_has_extension(word, ".png") ||
                       file_has_extension(word, ".pdf");
        if (options.dot && picture)
            return fail_usage(cli, err,
                              "--dot writes text, which Graphviz turns into '%s': "
                              "tidlctl check MODEL --dot | dot -Tsvg -o graph.svg",
                              word);
        if (options.dot && (file_has_extension(word, ".dot") || file_has_extension(word, ".gv")))
            check->dot_path = word;
        else if (options.dot && strcmp(word, "-") == 0)
            check->dot_path = NULL;
        else if (!check->report.path)
            check->report.path = word;
        else if (!check->weights_path)
            check->weights_path = word;
        else
            return fail_usage(cli, err, "'%s' is one file too many; check one model at a time",
                              word);
    }
    if (!check->report.path)
        return fail_usage(cli, err, "name the model to check");
    if (options.dot && !check->dot_path && cli->json)
        return fail_usage(cli, err,
                          "--json and --dot both want standard output; write --dot FILE.dot");
    int counts[CORE_KIND_COUNT];
    if (!core_counts_parse(options.cores, counts, err))
        return fail_usage_within(cli, err, "--cores");
    struct place_target *target = &check->report.target;
    bool by_ti = options.backend == BACKEND_TI;
    *target = (by_ti ? place_target_of_board : place_target_of_firmware)(counts);
    target->one_group_per_core[CORE_EVE] = target->one_group_per_core[CORE_DSP] = by_ti;
    check->report.heaps = options.heaps;
    check->report.wanted_fps = options.fps;
    return !options.sparsity || read_sparsity(options.sparsity, &check->report.wanted_sparsity) ||
           fail_usage(cli, err,
                      "--sparsity: '%s' is no share of the weights; write it as 80%% or 0.8",
                      options.sparsity);
}

static bool open_package(struct check *check, struct error *err)
{
    struct check_report *report = &check->report;
    struct package package;
    if (!package_open(check->cli->pool, report->path, check->weights_path, PACKAGE_TO_INSPECT,
                      &package, err))
        return false;
    if (options.size || options.outputs.count || options.weight_bits)
        return fail_usage(check->cli, err,
                          "%s is imported already; --size, --outputs and --weight-bits are for "
                          "source models",
                          report->path);
    net_derive_qs(package.net);
    report->net = package.net;
    report->has_weights = package.net->has_params;
    for (int layer = 0; layer < package.net->layer_count; layer++)
        report->names[layer] = meta_layer_name(&package.meta, layer);
    check->warnings = package.warnings;
    check->calibrated = true;
    report->target.range = meta_is_calibrated(&package.meta) ? RANGE_STORED : RANGE_FRAME;
    return true;
}

static bool open_source(struct check *check, struct error *err)
{
    struct import_options how = {
        .source = {.path = check->report.path,
                   .weights_path = check->weights_path,
                   .weights = WEIGHTS_OPTIONAL,
                   .outputs = options.outputs},
        .as_asked = true,
        .weight_bits = options.weight_bits,
    };
    if (options.size && !source_read_size(check->cli, options.size, &how.source, err))
        return false;
    struct import *import = &check->import;
    if (!import_lower(import, &how, err))
        return err->code == ERR_UNSUPPORTED &&
               source_fail_with_all_layers(check->cli, &import->source.graph,
                                           "these layers cannot be imported", err);
    check->report.net = import->net;
    check->report.has_weights = !import->source.placeholder_weights;
    memcpy(check->report.names, import->names, sizeof import->names);
    check->warnings = import->warnings;
    return true;
}

static bool open_model(struct check *check, struct error *err)
{
    const char *path = check->report.path;
    /* A file of no known kind goes to the importer, which has advice for other frameworks'. */
    bool package = package_recognises(path) || file_is_folder(path);
    return package ? open_package(check, err) : open_source(check, err);
}

static bool add_file_findings(struct check *check, struct error *err)
{
    struct pool *pool = check->cli->pool;
    struct findings *findings = &check->report.placement->findings;
    for (int i = 0; i < check->warnings.count; i++) {
        struct finding finding = {WHOLE_NETWORK, SEVERITY_WARNING, "file", check->warnings.items[i],
                                  ""};
        if (!findings_add(pool, findings, finding, err))
            return false;
    }
    for (int layer = 0; check->calibrated && layer < check->report.net->layer_count; layer++) {
        struct error why;
        struct finding finding = {layer, SEVERITY_WARNING, "stored-range", why.message,
                                  SUSPECT_RANGE_WAY_OUT};
        if (layer_range_is_suspect(check->report.net, layer, &why) &&
            !findings_add(pool, findings, finding, err))
            return false;
    }
    return true;
}

static bool is_right(const struct placement *placement)
{
    return findings_count(&placement->findings, SEVERITY_ERROR) == 0;
}

static bool place_model(struct check *check, struct error *err)
{
    struct check_report *report = &check->report;
    struct pool *pool = check->cli->pool;
    struct place_options how = {&report->target, .names = report->names, .inspect = true};
    if (options.groups && !groups_parse(pool, options.groups, report->names,
                                        report->net->layer_count, &how.request, err))
        return fail_usage_within(check->cli, err, "--groups");
    report->placement = placement_create(pool, report->net, how, err);
    how.request = (struct group_request){GROUPS_AUTO};
    struct placement *automatic =
        report->placement ? placement_create(pool, report->net, how, err) : NULL;
    if (!automatic)
        return false;
    /* A gain within the cost model's error is no reason to change anything. */
    bool faster = automatic->estimated_period_ns * 5 < report->placement->estimated_period_ns * 4;
    if (is_right(automatic) && (faster || !is_right(report->placement)))
        report->advice = automatic;
    return add_file_findings(check, err) && check_memory(pool, report, err) &&
           check_advise_on_speed(pool, report, err);
}

static bool draw(const struct check *check, struct error *err)
{
    struct buffer dot = {0};
    check_format_dot(&check->report, &dot);
    bool drawn = buffer_check(&dot, err);
    if (drawn && check->dot_path)
        drawn = file_write(check->dot_path, buffer_bytes(&dot), err);
    else if (drawn)
        fputs(buffer_text(&dot), stdout);
    buffer_free(&dot);
    return drawn;
}

static bool show(const struct check *check, struct error *err)
{
    if (!is_right(check->report.placement) || check->report.speed_advice.count > 0)
        check->cli->status = EXIT_FAILED;
    if (options.dot && !draw(check, err))
        return false;
    if (options.dot && !check->dot_path)
        return true;
    return (check->cli->json ? check_print_json : check_print_text)(&check->report, err);
}

static bool run(struct cli *cli, struct error *err)
{
    struct check check = {.cli = cli};
    bool shown = read_operands(&check, err) && open_model(&check, err) &&
                 place_model(&check, err) && show(&check, err);
    import_free(&check.import);
    return shown;
}

const struct command check_command = {
    .name = "check",
    .usage = "MODEL_OR_SOURCE [WEIGHTS]",
    .summary = "say whether a network fits a board, and how fast it will be",
    .description =
        "Lists each layer's shape, work, flow, core and estimated time on a board, the memory\n"
        "needed, and what TI's library would get wrong. The model is a package, a TI config, a\n"
        "net.bin or a source model; weights are optional. The exit status is 1 when it does not\n"
        "fit, a TI core would miscompute a layer, or --fps is not reached. No daemon is needed.\n",
    .examples = "tidlctl check deploy.prototxt --fps 30 --sparsity 80%\n"
                "tidlctl check net.bin --groups auto --cores eve=4,dsp=2\n"
                "tidlctl check my-model --dot | dot -Tsvg -o graph.svg\n",
    .min_operands = 1,
    .max_operands = 3,
    .options = specs,
    .values = &options,
    .run = run,
};
