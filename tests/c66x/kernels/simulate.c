#include "tests/c66x/kernels/simulate.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "board/firmware/kernels/kernels.h"
#include "engine/model/net_file.h"
#include "tests/support/kernel_runs.h"
#include "tests/support/run_net.h"
#include "tests/support/test.h"

static const struct run *run_on_host(struct pool *pool, const struct trial *trial,
                                     const struct isa *isa, bool keep_all)
{
    struct runner_options options = {trial->range, isa, keep_all};
    return &run_net(pool, trial->net, options, trial->frame)->run;
}

static void compare(const struct trial *trial, const struct run *expected, const struct run *got)
{
    char what[256];
    snprintf(what, sizeof what, "%s, %s", trial->name, range_mode_name(trial->range));
    kernels_compare_runs(trial->net, expected, got, what);
}

void check_twins(struct pool *pool, const struct trial *trial)
{
    compare(trial, run_on_host(pool, trial, &isa_reference, true),
            run_on_host(pool, trial, &isa_c66x, true));
}

static void write_job(struct pool *pool, const struct trial *trial, struct job job)
{
    struct error err;
    struct net_files files;
    assert_ok(net_write(pool, trial->net, NET_LAYOUT_NEW, &files, &err), &err);
    job.net_bytes = (uint32_t)files.net.size;
    job.param_bytes = (uint32_t)files.param.size;
    const struct bytes parts[] = {{(const uint8_t *)&job, sizeof job},
                                  files.net,
                                  files.param,
                                  {trial->frame, net_frame_bytes(trial->net)}};
    FILE *file = fopen(test_scratch("job").text, "wb");
    for (size_t i = 0; file && i < COUNT_OF(parts); i++)
        fwrite(parts[i].data, 1, parts[i].size, file);
    if (!file || fclose(file) != 0)
        fail_test("cannot write %s", test_scratch("job").text);
}

static void run_job(const struct trial *trial)
{
    struct test_path folder = test_scratch(".");
    const char *program = getenv("TIDLD_RUN_NETWORK");
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        if (chdir(folder.text) == 0)
            execl(BUILD_FOLDER "/tests/bin/c66x-run", "c66x-run",
                  program ? program : BUILD_FOLDER "/tests/run-network.elf", NULL);
        _exit(127);
    }
    int status = -1;
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
        fail_test("%s, %s: c66x-run failed; is the target c66x-kernels-elf built?", trial->name,
                  range_mode_name(trial->range));
}

const struct job_report *simulate(struct pool *pool, const struct trial *trial, bool keep_all,
                                  int profiled_layer)
{
    const struct net *net = trial->net;
    write_job(pool, trial, (struct job){0, 0, trial->range, keep_all, profiled_layer});
    run_job(trial);
    struct error err;
    struct bytes file;
    assert_ok(file_read(pool, test_scratch("report").text, &file, &err), &err);
    const struct job_report *report = (const void *)file.data;

    const struct run *expected =
        run_on_host(pool, trial, keep_all ? &isa_reference : NULL, keep_all);
    struct run got = {.tensors = POOL_NEW(pool, struct tensor_slot, net->tensor_count, &err),
                      .samples = POOL_NEW(pool, struct layer_sample, net->layer_count, &err)};
    assert_ok(got.tensors && got.samples, &err);
    const uint8_t *next = (const uint8_t *)(report + 1);
    for (int i = 0; i < net->tensor_count; i++) {
        int layer = net->tensors[i].producer;
        got.tensors[i] = (struct tensor_slot){(uint8_t *)next, report->qs[i]};
        got.samples[layer].low = report->layers[layer].low;
        got.samples[layer].high = report->layers[layer].high;
        if (expected->tensors[i].data && net->layers[layer].type != LAYER_DATA)
            next += ROUND_UP(tensor_bytes(&net->tensors[i]), 8);
    }
    if (next != file.data + file.size)
        fail_test("%s: the report has the wrong size", trial->name);
    compare(trial, expected, &got);
    return report;
}
