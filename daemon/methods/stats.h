/* The arguments and result of the stats method. */
#pragma once

#include <math.h>

#include "daemon/methods/info.h"

struct stats_arguments {
    const char *model;
    struct version_choice version;
    bool reset, timeline;
    /* For monitoring: prepares nothing, and without a model gives every prepared version. */
    bool overview;
};

struct version_stats {
    char name[MODEL_NAME_MAX + 1];
    int number;
    bool active, shadow;
    struct shadow_totals shadow_totals;
    struct instance *instance;             /* a reference; NULL if it is not prepared */
    const struct stats_snapshot *snapshot; /* if it is prepared; in an overview, after stats_read */
};

struct stats_result {
    struct info_result daemon;
    struct call_counts calls;
    struct version_stats *versions;
    int version_count;

    /* Not in an overview. The version asked for is the first. */
    const struct version_stats *active, *shadow; /* NULL unless it is one of such a pair */
    double shadow_share;
    struct timeline timeline;
};

/* From 0 to 1, or NAN before anything could be compared. */
static inline double shadow_agreement(const struct shadow_totals *totals)
{
    struct agreement sums = totals->agreement;
    return sums.answers ? (double)sums.same / (double)sums.answers : NAN;
}

/* Takes the snapshots, which an overview leaves to another thread as there may be many. */
bool stats_read(struct call *call);

/* stats_encode.c */
void stats_encode(const void *data, struct encoder *out);
