/*
 * bench-layers NET PARAM ISA RANGE [FRAMES]: runs a network as the daemon does, statistics
 * included, on the file's frames in turn.
 * For each count on its input it runs that many frames, and prints their processor times in
 * nanoseconds on one line. At the end it prints each layer's least time, or under
 * ../a15/plugin.c its instructions.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/rng.h"
#include "engine/model/net_file.h"
#include "engine/run/runner.h"
#include "tests/bench/a15/counter.h"

static struct counter *counter;

static uint64_t instructions(void)
{
    return counter->instructions;
}

static uint64_t thread_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static bool read_frames(struct pool *pool, const struct net *net, const char *path,
                        struct bytes *frames, struct error *err)
{
    if (path)
        return file_read(pool, path, frames, err) &&
               (frames->size >= net_frame_bytes(net) ||
                fail(err, ERR_INVALID_ARGUMENT, "%s is shorter than a frame", path));
    uint8_t *noise = pool_alloc(pool, net_frame_bytes(net), 1, err);
    if (noise)
        rng_fill(&(struct rng){1}, noise, net_frame_bytes(net));
    *frames = (struct bytes){noise, net_frame_bytes(net)};
    return noise != NULL;
}

static void print_layers(const struct net *net, const uint64_t *least)
{
    for (int i = 0; i < net->layer_count; i++) {
        const struct layer *layer = &net->layers[i];
        if (layer->type == LAYER_DATA)
            continue;
        struct layer_work work = layer_work(net, layer);
        printf("%d %s " SHAPE_FORMAT " " SHAPE_FORMAT " k%d,s%d,d%d,g%d %llu %llu %llu\n", i,
               layer_type_name(layer->type), SHAPE_ARGS(layer_input(net, layer, 0)->shape),
               SHAPE_ARGS(layer_output(net, layer, 0)->shape), layer->window.kw, layer->window.sw,
               layer->window.dw, layer->channel_groups, (unsigned long long)work.macs,
               (unsigned long long)work.nonzero_macs, (unsigned long long)least[i]);
    }
}

static void serve(struct runner *runner, struct bytes frames)
{
    static uint64_t least[NET_MAX_LAYERS];
    counter = counter_open();
    runner->run.clock = counter ? instructions : clock_ns;
    runner->run.count_saturation = true;
    char line[32];
    const size_t size = net_frame_bytes(runner->net);
    for (size_t done = 0; fgets(line, sizeof line, stdin);) {
        for (long count = strtol(line, NULL, 10); count > 0; count--, done++) {
            uint64_t start = thread_ns();
            runner_run(runner, frames.data + done % (frames.size / size) * size);
            printf("%llu ", (unsigned long long)(thread_ns() - start));
            for (int i = 0; i < runner->net->layer_count; i++)
                if (done == 0 || runner->run.samples[i].ticks < least[i])
                    least[i] = runner->run.samples[i].ticks;
        }
        printf("\n");
        fflush(stdout);
    }
    print_layers(runner->net, least);
}

static bool run(struct pool *pool, char **words, struct error *err)
{
    struct net_files files;
    struct runner_options options = {.isa = isa_named(words[2], err)};
    if (!options.isa || !range_mode_named(words[3], &options.range, err) ||
        !file_read(pool, words[0], &files.net, err) ||
        !file_read(pool, words[1], &files.param, err))
        return false;
    const struct net *net = net_read(pool, files, err);
    struct bytes frames;
    bool ok = net && read_frames(pool, net, words[4], &frames, err);
    struct runner *runner = ok ? runner_create(pool, net, options, err) : NULL;
    if (runner)
        serve(runner, frames);
    return runner != NULL;
}

int main(int argc, char **argv)
{
    struct pool pool = {0};
    struct error err = {.message = "usage: bench-layers NET PARAM ISA RANGE [FRAMES]"};
    bool ok = (argc == 5 || argc == 6) && run(&pool, argv + 1, &err);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    pool_free(&pool);
    return ok ? 0 : 1;
}
