/* The counts and latencies of the cameras that one version serves. The caller holds a lock. */
#pragma once

#include "daemon/stats/stats.h"

/* A zeroed table is empty. */
struct camera_table {
    struct camera_record *items[STATS_MAX_CAMERAS];
    int count;
};

void camera_table_record(struct camera_table *table, const struct frame_record *frame,
                         uint64_t now_ns);

/* Fills up to STATS_MAX_CAMERAS summaries, by name, and returns how many. */
int camera_table_summarise(const struct camera_table *table, uint64_t now_ns,
                           struct camera_stats *summaries);

void camera_table_reset(struct camera_table *table, uint64_t now_ns);
void camera_table_free(struct camera_table *table);
