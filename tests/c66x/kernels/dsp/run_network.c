/* One frame through the C66x kernels, on the simulated core. See ../job.h. */
#include <string.h>

#include "board/firmware/kernels/kernels.h"
#include "board/firmware/platform.h"
#include "engine/model/net_file.h"
#include "engine/run/plan.h"
#include "tests/c66x/kernels/job.h"
#include "tests/c66x/runtime/host.h"

enum { PART_BYTES = 0x06000000 };

static const struct job *const job = (struct job *)HOST_MEMORY;
static struct job_report *const report = (struct job_report *)(HOST_MEMORY + PART_BYTES);
static uint8_t *const arena = (uint8_t *)(HOST_MEMORY + 2 * PART_BYTES);

static const struct net *net;

/* A plan reads its clock before its first layer and after each. Time spent here does not count. */
static uint64_t between_layers(void)
{
    static int layer = -1;
    static uint64_t cycles;
    static uint32_t issued;
    uint64_t now = platform_cycles();
    if (layer >= 0) {
        report->layers[layer].cycles = (uint32_t)(now - cycles);
        report->layers[layer].issued = host_issued() - issued;
        if (layer == job->profiled_layer)
            host_profile(true);
    }
    while (++layer < net->layer_count && net->layers[layer].type == LAYER_DATA)
        ;
    if (layer == job->profiled_layer)
        host_profile(false);
    issued = host_issued();
    cycles = platform_cycles();
    return 0;
}

/* Returns the end of the report. */
static uint8_t *bind_tensors(struct tensor_slot *slots, uint8_t *frame)
{
    for (int i = 0; i < net->input_count; i++) {
        const struct tensor *input = &net->tensors[net->inputs[i]];
        slots[net->inputs[i]] = (struct tensor_slot){frame, input->q};
        frame += tensor_bytes(input);
    }
    struct layer_set layers = net_all_layers(net);
    uint8_t *end = (uint8_t *)(report + 1);
    for (int i = 0; i < net->tensor_count; i++) {
        if (!slots[i].data && (job->keep_all || layer_set_gives(net, &layers, i))) {
            slots[i].data = end;
            end += ROUND_UP(tensor_bytes(&net->tensors[i]), 8);
        }
    }
    return end;
}

int main(void)
{
    static struct tensor_slot slots[NET_MAX_TENSORS];
    static struct layer_sample samples[NET_MAX_LAYERS];
    struct pool pool = {0};
    struct error err = {.message = "there is no job"};
    uint8_t *files = (uint8_t *)(job + 1);
    if (host_read_file("job", (void *)job, PART_BYTES) > 0)
        net = net_read(
            &pool,
            (struct net_files){{files, job->net_bytes}, {files + job->net_bytes, job->param_bytes}},
            &err);
    uint64_t start = platform_cycles();
    struct plan_options options = {NULL, job->range, &isa_c66x};
    const struct plan *plan = net ? plan_create(&pool, net, options, &err) : NULL;
    if (!plan) {
        printf("%s\n", err.message);
        return 1;
    }
    report->plan_cycles = (uint32_t)(platform_cycles() - start);
    report->plan_bytes = pool.size;

    uint8_t *end = bind_tensors(slots, files + job->net_bytes + job->param_bytes);
    /* A run must not rely on what the arena held. */
    if (job->keep_all)
        memset(arena, 0xa5, plan_arena_bytes(plan));
    host_write_file("report", report, 0); /* which empties the caches */
    host_profile(false);
    plan_run(plan, &(struct run){slots, arena, samples, between_layers});
    if (job->profiled_layer == 0)
        host_profile(true);
    for (int i = 0; i < net->layer_count; i++) {
        report->layers[i].low = samples[i].low;
        report->layers[i].high = samples[i].high;
    }
    for (int i = 0; i < net->tensor_count; i++)
        report->qs[i] = slots[i].q;
    return host_write_file("report", report, (uint32_t)(end - (uint8_t *)report)) < 0;
}
