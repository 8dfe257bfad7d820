/* c66x-kernels: checks the C66x kernels, and counts their cycles on the simulator. */
#include <stdio.h>
#include <string.h>

#include "engine/dsp/layers.h"
#include "tests/c66x/kernels/cases.h"
#include "tests/c66x/kernels/networks.h"
#include "tests/support/test.h"

static const char usage[] =
    "usage: c66x-kernels COMMAND\n"
    "  twins                         the drivers over plain C loops, against the reference\n"
    "  check FIRST COUNT             so many cases on the simulator, against the reference\n"
    "  table [NETWORK...]            simulated cycles in both range modes, by layer\n"
    "  profile NETWORK MODE [LAYER]  simulated cycles by function\n"
    "  work NETWORK...               each layer's cycles and work, for fit_prices.py\n"
    "A network is a folder with net.bin and param.bin, one of TI's such as j11_v2, or one of:\n";

/* Millions of cycles of TI's DSP library on silicon. */
static const struct {
    const char *name, *title;
    int ti;
} published[] = {
    {"j11_v2", "JacintoNet11, sparse", 87},
    {"j11_v2_dense", "JacintoNet11, dense", 278},
    {"jseg21", "JSegNet21", 610},
    {"squeeze1_1", "SqueezeNet 1.1", 757},
    {"mobilenet_v1", "MobileNetV1, random weights", 538},
};

static void check_cases(int first, int count, bool simulated)
{
    for (int index = first; index < first + count; index++) {
        struct pool pool = {0};
        struct trial trial = case_at(&pool, index);
        for (trial.range = RANGE_STORED; trial.range <= RANGE_FRAME; trial.range++) {
            if (simulated)
                simulate(&pool, &trial, true, -1);
            else
                check_twins(&pool, &trial);
        }
        pool_free(&pool);
    }
    printf("%d cases match in both modes\n", count);
}

struct total {
    double cycles, stalls, estimate;
};

static struct total layer_total(const struct trial *trial, const struct job_report *report,
                                int index)
{
    struct dsp_work work =
        dsp_layer_work(trial->net, &trial->net->layers[index], NULL, trial->range == RANGE_FRAME);
    double cycles = report->layers[index].cycles;
    return (struct total){cycles, MAX(cycles - report->layers[index].issued, 0),
                          dsp_work_cycles(&work)};
}

static void print_tiling(const struct net *net, const struct layer *layer)
{
    static const char *const methods[] = {"dense", "sparse", "pairs"};
    struct dsp_tiling t;
    struct dsp_tiling_options options = {dsp_weights_of(layer), false, SIZE_MAX};
    if (layer->channel_groups && !conv_is_inner_product(net, layer) &&
        dsp_tiling_choose(net, layer, options, &t))
        printf("  %s, %d %d %d %d", methods[t.method], t.band_rows, t.batch_rows, t.block_pixels,
               t.slabs);
}

/* Gives the totals of both modes. */
static void print_layers(const char *name, struct total totals[2])
{
    struct pool pool = {0};
    const struct trial named = network_named(&pool, name);
    struct trial trials[2] = {named, named};
    trials[RANGE_FRAME].range = RANGE_FRAME;
    const struct job_report *reports[2] = {simulate(&pool, &trials[0], false, -1),
                                           simulate(&pool, &trials[1], false, -1)};
    const struct net *net = trials[0].net;
    printf("%s: planned in %.0f million cycles and %u KB\n%-20s%16s%9s%10s%9s%7s%9s%9s  %s\n", name,
           reports[0]->plan_cycles / 1e6, reports[0]->plan_bytes >> 10, "layer", "output",
           "kcycles", "MAC/cycle", "non-zero", "stalls", "estimate", "frame",
           "kernel, band batch block slabs");
    for (int i = 0; i < net->layer_count; i++) {
        const struct layer *layer = &net->layers[i];
        if (layer->type == LAYER_DATA)
            continue;
        struct total modes[2];
        for (int mode = 0; mode < 2; mode++) {
            modes[mode] = layer_total(&trials[mode], reports[mode], i);
            totals[mode].cycles += modes[mode].cycles;
            totals[mode].stalls += modes[mode].stalls;
            totals[mode].estimate += modes[mode].estimate;
        }
        struct layer_work work = layer_work(net, layer);
        char shape[40];
        snprintf(shape, sizeof shape, SHAPE_FORMAT, SHAPE_ARGS(layer_output(net, layer, 0)->shape));
        double cycles = modes[0].cycles;
        printf("%3d %-16s%16s%9.0f%10.1f%9.1f%6.0f%%%9.0f%9.0f", i, layer_type_name(layer->type),
               shape, cycles / 1e3, (double)work.macs / cycles, (double)work.nonzero_macs / cycles,
               100 * modes[0].stalls / cycles, modes[0].estimate / 1e3, modes[1].cycles / 1e3);
        print_tiling(net, layer);
        putchar('\n');
    }
    putchar('\n');
    pool_free(&pool);
}

static void print_table(char **names, int count)
{
    enum { MOST = 64 };
    struct total totals[MOST][2] = {0};
    int rows = count ? MIN(count, MOST) : (int)COUNT_OF(published);
    for (int i = 0; i < rows; i++)
        print_layers(count ? names[i] : published[i].name, totals[i]);
    printf("Million cycles a frame on one DSP. Ours are simulated, and TI's are from silicon.\n"
           "%-30s%8s%8s%9s%8s%9s%8s\n",
           "", "stored", "stalls", "estimate", "frame", "estimate", "TI's");
    for (int i = 0; i < rows; i++) {
        const struct total *t = totals[i];
        printf("%-30s%8.1f%7.0f%%%9.1f%8.1f%9.1f", count ? names[i] : published[i].title,
               t[0].cycles / 1e6, 100 * t[0].stalls / t[0].cycles, t[0].estimate / 1e6,
               t[1].cycles / 1e6, t[1].estimate / 1e6);
        printf(count ? "\n" : "%8d\n", count ? 0 : published[i].ti);
    }
}

static void print_work(char **names, int count)
{
#define TERM_NAME(name, price) ",", #name,
    static const char *const heads[] = {"network,mode,layer,type,cycles",
                                        DSP_TERMS(TERM_NAME) "\n"};
    for (size_t i = 0; i < COUNT_OF(heads); i++)
        fputs(heads[i], stdout);
    for (int n = 0; n < count; n++) {
        struct pool pool = {0};
        struct trial trial = network_named(&pool, names[n]);
        for (trial.range = RANGE_STORED; trial.range <= RANGE_FRAME; trial.range++) {
            const struct job_report *report = simulate(&pool, &trial, false, -1);
            for (int i = 0; i < trial.net->layer_count; i++) {
                const struct layer *layer = &trial.net->layers[i];
                if (layer->type == LAYER_DATA)
                    continue;
                struct dsp_work work =
                    dsp_layer_work(trial.net, layer, NULL, trial.range == RANGE_FRAME);
                printf("%s,%s,%d,%s,%u", names[n], range_mode_name(trial.range), i,
                       layer_type_name(layer->type), report->layers[i].cycles);
                for (int term = 0; term < DSP_TERM_COUNT; term++)
                    printf(",%g", (double)work.of[term]);
                putchar('\n');
            }
        }
        pool_free(&pool);
    }
}

static void print_profile(const char *name, const char *mode, int layer)
{
    struct pool pool = {0};
    struct error err;
    struct trial trial = network_named(&pool, name);
    assert_ok(range_mode_named(mode, &trial.range, &err), &err);
    simulate(&pool, &trial, false, layer);
    pool_free(&pool);
}

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

int main(int argc, char **argv)
{
    const char *command = argc > 1 ? argv[1] : "";
    if (strcmp(command, "twins") == 0) {
        check_cases(0, fixed_case_count() + test_trials(300), false);
        check_cases(FIRST_LARGE_CASE, test_trials(100), false);
        check_case_coverage();
    } else if (strcmp(command, "check") == 0 && argc == 4) {
        check_cases(number(argv[2]), number(argv[3]), true);
    } else if (strcmp(command, "table") == 0) {
        print_table(argv + 2, argc - 2);
    } else if (strcmp(command, "work") == 0) {
        print_work(argv + 2, argc - 2);
    } else if (strcmp(command, "profile") == 0 && (argc == 4 || argc == 5)) {
        print_profile(argv[2], argv[3], argc == 5 ? number(argv[4]) : 0);
    } else {
        fputs(usage, stderr);
        for (int i = 0; built_network_name(i); i++)
            fprintf(stderr, "  %s\n", built_network_name(i));
        return 2;
    }
    return 0;
}
