/*
 * What the scheduler and the statistics cost and gain, on one model and without sockets.
 *
 *     bench_scheduler NET.BIN PARAM.BIN [SPLIT]
 *
 * SPLIT is the placement that is compared with one EVE at a board's pace; the default suits
 * JacintoNet11. The two alternate, and each figure is the median of its rounds.
 */
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/rng.h"
#include "daemon/scheduler/scheduler.h"
#include "daemon/scheduler/workspace.h"
#include "engine/sim/sim.h"

enum { ROUNDS = 41, IN_FLIGHT = 6, PAIRS = 401 };

static struct pool pool;
static struct error err;
static struct net_files files;
static struct net *net;
static uint8_t *input;

static void require(bool done)
{
    if (!done) {
        fprintf(stderr, "bench_scheduler: %s\n", err.message);
        exit(EXIT_FAILURE);
    }
}

static double processor_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * NS_PER_S + (double)now.tv_nsec;
}

struct setup {
    struct backend *backend;
    struct scheduler *scheduler;
    struct placement *placement;
    struct pipeline *pipeline;
};

static struct setup set_up(int eves, int dsps, bool pace, const char *groups)
{
    struct setup setup = {sim_open(&(struct sim_options){{eves, dsps}, isa_best(), pace}, &err)};
    require(setup.backend);
    setup.scheduler = scheduler_open(&(struct scheduler_options){{setup.backend}}, &err);
    require(setup.scheduler);
    struct place_options options = {scheduler_target(setup.scheduler)};
    require(groups_parse(&pool, groups, NULL, 0, &options.request, &err));
    setup.placement = placement_create(&pool, net, options, &err);
    require(setup.placement);
    struct pipeline_spec spec = {net, files, setup.placement};
    setup.pipeline = pipeline_create(setup.scheduler, &spec, &err);
    require(setup.pipeline);
    return setup;
}

static void tear_down(struct setup setup)
{
    pipeline_destroy(setup.pipeline);
    scheduler_close(setup.scheduler);
    setup.backend->ops->close(setup.backend);
}

struct slot {
    struct frame frame;
    sem_t done;
};

static void note_done(struct frame *frame)
{
    sem_post(&CONTAINER_OF(frame, struct slot, frame)->done);
}

/* Keeps this many frames in flight for a while, and gives the frames per second. */
static double stream(const struct setup *setup, int in_flight, uint64_t duration_ns)
{
    static struct slot slots[IN_FLIGHT];
    uint64_t start = clock_ns();
    int sent = 0;
    for (int received = 0; received == 0 || received < sent; received++) {
        for (; sent - received < in_flight && (!sent || clock_ns() < start + duration_ns); sent++) {
            struct slot *slot = &slots[sent % in_flight];
            slot->frame = (struct frame){.input = input, .done = note_done};
            sem_init(&slot->done, 0, 0);
            require(frame_submit(setup->pipeline, &slot->frame, &err));
        }
        struct slot *oldest = &slots[received % in_flight];
        sem_wait(&oldest->done);
        sem_destroy(&oldest->done);
        err = oldest->frame.error;
        require(oldest->frame.status == FRAME_DONE);
        frame_release(&oldest->frame);
    }
    return sent * (double)NS_PER_S / (double)(clock_ns() - start);
}

static int by_size(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static double median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof values[0], by_size);
    return values[count / 2];
}

static void compare(const char *title, struct setup base, struct setup other, int rounds,
                    uint64_t duration_ns)
{
    double bases[ROUNDS], ratios[ROUNDS], host_cores[ROUNDS];
    for (int round = 0; round < rounds; round++) {
        bases[round] = stream(&base, IN_FLIGHT, duration_ns);
        double start = (double)clock_ns(), spent = processor_ns();
        ratios[round] = stream(&other, IN_FLIGHT, duration_ns) / bases[round];
        host_cores[round] = (processor_ns() - spent) / ((double)clock_ns() - start);
    }
    double ratio = median(ratios, rounds);
    printf("%-44s %.2fx (%.2f to %.2f) of %.1f frames/s, on %.2f host cores\n", title, ratio,
           ratios[0], ratios[rounds - 1], median(bases, rounds), median(host_cores, rounds));
    tear_down(base);
    tear_down(other);
}

static void measure_lone_frames(struct setup setup)
{
    stream(&setup, 1, NS_PER_S / 2);
    struct stats_snapshot *stats =
        stats_snapshot(&pool, pipeline_stats(setup.pipeline), false, &err);
    require(stats);
    double layers_us = 0;
    for (int i = 0; i < stats->layer_count; i++)
        layers_us += stats->layers[i].time.mean;
    printf("%-44s %.2f%% of %.0f us\n", "sum of layer times against the groups'",
           100 * layers_us / stats->run.mean, stats->run.mean);
    printf("%-44s %.1f us\n", "from submission to an idle core's start", stats->queue.p50);
    tear_down(setup);
}

/* One run of the first group on this thread, with all that a core's thread does for `stats`. */
static double time_run(const struct setup *setup, struct prepared_group *group,
                       struct tensor_slot *tensors, struct stats *stats)
{
    static struct layer_sample samples[NET_MAX_LAYERS];
    double spent = processor_ns();
    uint64_t start = clock_ns();
    struct group_job job = {tensors, stats ? samples : NULL,
                            stats && stats_sample_is_due(stats, 0, start)};
    require(setup->backend->ops->run(setup->backend, 0, group, &job, &err));
    if (stats) {
        stats_record_group(stats,
                           &(struct group_record){.start_ns = start,
                                                  .run_ns = job.run_ns,
                                                  .tensors = tensors,
                                                  .samples = samples,
                                                  .counted_saturation = job.count_saturation});
        stats_record_frame(stats, &(struct frame_record){FRAME_DONE, .run_ns = job.run_ns});
    }
    return processor_ns() - spent;
}

static void measure_cost_of_statistics(struct setup setup)
{
    struct group_spec spec = {net, files, setup.placement->groups[0].layers, CORE_EVE};
    struct prepared_group *group = setup.backend->ops->prepare(setup.backend, &spec, &err);
    struct workspace_plan plan;
    workspace_plan(&plan, net, setup.placement);
    struct workspace *workspace = workspace_create(&plan, &err);
    require(group && workspace && workspace_begin(workspace, &(struct frame){input}, &err));

    /* Saturation is counted only now and then, so a median of single runs would not see it. */
    enum { RUNS = 8 };
    double ratios[PAIRS];
    int pairs = 0;
    for (uint64_t end = clock_ns() + 4 * NS_PER_S; pairs < PAIRS && clock_ns() < end; pairs++) {
        double ns[2] = {0};
        for (int run = 0; run < 2 * RUNS; run++)
            ns[run % 2] += time_run(&setup, group, workspace->slots,
                                    run % 2 ? pipeline_stats(setup.pipeline) : NULL);
        ratios[pairs] = ns[1] / ns[0];
    }
    double ratio = median(ratios, pairs);
    printf("%-44s %+.2f%% (quartiles %+.2f to %+.2f)\n", "processor time that statistics add",
           100 * (ratio - 1), 100 * (ratios[pairs / 4] - 1), 100 * (ratios[pairs * 3 / 4] - 1));
    workspace_destroy(workspace);
    setup.backend->ops->release(setup.backend, group);
    tear_down(setup);
}

int main(int argc, char **argv)
{
    if (argc < 3 || argc > 4) {
        fprintf(stderr, "usage: bench_scheduler NET.BIN PARAM.BIN [SPLIT]\n");
        return 2;
    }
    require(file_read(&pool, argv[1], &files.net, &err) &&
            file_read(&pool, argv[2], &files.param, &err));
    net = net_read(&pool, files, &err);
    input = net ? POOL_NEW(&pool, uint8_t, net_frame_bytes(net), &err) : NULL;
    require(input);
    rng_fill(&(struct rng){1}, input, net_frame_bytes(net));
    char whole[24];
    snprintf(whole, sizeof whole, "0-%d:eve", net->layer_count - 1);
    const char *split = argc > 3 ? argv[3] : "1-11:eve,12-14:dsp";

    printf("%s, %s kernels\n", file_name(argv[1]), isa_best()->name);
    measure_lone_frames(set_up(1, 0, false, whole));
    measure_cost_of_statistics(set_up(1, 0, false, whole));
    compare("two EVEs against one", set_up(1, 0, false, whole), set_up(2, 0, false, whole), ROUNDS,
            NS_PER_S / 4);
    compare("paced: two EVEs against one", set_up(1, 0, true, whole), set_up(2, 0, true, whole), 1,
            NS_PER_S);
    compare("paced: the split against one EVE", set_up(1, 0, true, whole),
            set_up(1, 1, true, split), 1, NS_PER_S);
    compare("paced: auto on EVE and DSP against one EVE", set_up(1, 0, true, whole),
            set_up(1, 1, true, "auto"), 1, NS_PER_S);
    pool_free(&pool);
    return 0;
}
