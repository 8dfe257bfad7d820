#include "daemon/stats/cameras.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/heap.h"

struct camera_record {
    struct camera_stats stats;
    struct histogram total;
    uint64_t since_ns, seen_ns;
};

static struct camera_record *find_or_add(struct camera_table *table, const char *name,
                                         uint64_t since_ns)
{
    struct camera_record *oldest = NULL;
    for (int i = 0; i < table->count; i++) {
        if (strcmp(table->items[i]->stats.name, name) == 0)
            return table->items[i];
        if (!oldest || table->items[i]->seen_ns < oldest->seen_ns)
            oldest = table->items[i];
    }
    struct camera_record *added = oldest;
    if (table->count < STATS_MAX_CAMERAS)
        added = table->items[table->count++] = HEAP_NEW(struct camera_record);
    *added = (struct camera_record){.since_ns = since_ns};
    snprintf(added->stats.name, sizeof added->stats.name, "%s", name);
    return added;
}

void camera_table_record(struct camera_table *table, const struct frame_record *frame,
                         uint64_t now_ns)
{
    struct camera_record *camera = find_or_add(table, frame->camera, now_ns - frame->total_ns);

    camera->seen_ns = now_ns;
    camera->stats.priority = frame->priority;
    camera->stats.frames.ends[frame->status]++;
    camera->stats.lifetime_frames.ends[frame->status]++;
    if (frame->status == FRAME_DONE) {
        histogram_add(&camera->total, frame->total_ns);
        coarse_histogram_add(&camera->stats.lifetime_total, frame->total_ns);
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct camera_stats *)a)->name, ((const struct camera_stats *)b)->name);
}

int camera_table_summarise(const struct camera_table *table, uint64_t now_ns,
                           struct camera_stats *summaries)
{
    for (int i = 0; i < table->count; i++) {
        const struct camera_record *camera = table->items[i];
        summaries[i] = camera->stats;
        summaries[i].total = histogram_summary(&camera->total);
        summaries[i].fps =
            (double)camera->total.count * NS_PER_S / (double)MAX(now_ns - camera->since_ns, 1);
    }
    qsort(summaries, (size_t)table->count, sizeof *summaries, compare_names);
    return table->count;
}

void camera_table_reset(struct camera_table *table, uint64_t now_ns)
{
    for (int i = 0; i < table->count; i++) {
        table->items[i]->stats.frames = (struct frame_totals){0};
        table->items[i]->total = (struct histogram){0};
        table->items[i]->since_ns = now_ns;
    }
}

void camera_table_free(struct camera_table *table)
{
    while (table->count > 0)
        free(table->items[--table->count]);
}
