/* Durations in small, fixed memory. A zeroed histogram is empty. */
#pragma once

#include "base/util.h"

/* Sixteen buckets to each doubling, so a percentile is within 1/16 of the truth, up to 18 min. */
enum { HISTOGRAM_BUCKETS = 16 * 33 };

struct histogram {
    uint64_t count, sum_ns, min_ns, max_ns;
    uint32_t buckets[HISTOGRAM_BUCKETS];
};

/* With a `count` of 0 nothing was measured, and the other fields are to be reported as absent. */
struct time_summary {
    uint64_t count;
    double mean, p50, p99, max; /* microseconds */
};

void histogram_add(struct histogram *histogram, uint64_t ns);
struct time_summary histogram_summary(const struct histogram *histogram);

/* Exact counts under a few round bounds, as Prometheus wants them. */
enum { COARSE_BOUNDS = 14 };
extern const uint64_t coarse_bounds_ns[COARSE_BOUNDS];

struct coarse_histogram {
    uint64_t count, sum_ns;
    uint64_t at_most[COARSE_BOUNDS]; /* cumulative */
};

void coarse_histogram_add(struct coarse_histogram *histogram, uint64_t ns);
