#include "daemon/stats/histogram.h"

#include "base/clock.h"

/* Times are counted in ticks of 16 ns. The first 32 buckets are one tick wide. */
enum { TICK_BITS = 4, STEP_BITS = 4, STEPS = 1 << STEP_BITS };

static int bucket_of(uint64_t ns)
{
    uint64_t ticks = ns >> TICK_BITS;
    if (ticks < STEPS)
        return (int)ticks;
    int shift = 63 - __builtin_clzll(ticks) - STEP_BITS;
    int bucket = shift * STEPS + (int)(ticks >> shift);
    return MIN(bucket, HISTOGRAM_BUCKETS - 1);
}

static double bucket_start_ns(int bucket)
{
    int shift = MAX(bucket / STEPS - 1, 0);
    return (double)((uint64_t)(bucket - shift * STEPS) << (shift + TICK_BITS));
}

void histogram_add(struct histogram *histogram, uint64_t ns)
{
    histogram->min_ns = histogram->count ? MIN(histogram->min_ns, ns) : ns;
    histogram->max_ns = MAX(histogram->max_ns, ns);
    histogram->count++;
    histogram->sum_ns += ns;
    if (++histogram->buckets[bucket_of(ns)] < UINT32_MAX)
        return;
    /* After months of frames. Percentiles depend only on the proportions. */
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
        histogram->buckets[i] -= histogram->buckets[i] / 2;
}

/* The least time that `percent` of the samples do not exceed, placed evenly within its bucket. */
static double percentile_ns(const struct histogram *histogram, unsigned percent)
{
    uint64_t total = 0;
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
        total += histogram->buckets[i];
    uint64_t rank = DIVIDE_UP(total * percent, 100);
    if (rank == total)
        return (double)histogram->max_ns;
    int bucket = 0;
    for (; rank > histogram->buckets[bucket]; bucket++)
        rank -= histogram->buckets[bucket];
    double start = bucket_start_ns(bucket), end = bucket_start_ns(bucket + 1);
    double ns = start + (end - start) * ((double)rank - 0.5) / histogram->buckets[bucket];
    return CLAMP(ns, (double)histogram->min_ns, (double)histogram->max_ns);
}

struct time_summary histogram_summary(const struct histogram *histogram)
{
    if (histogram->count == 0)
        return (struct time_summary){0};
    return (struct time_summary){
        .count = histogram->count,
        .mean = (double)histogram->sum_ns / (double)histogram->count / NS_PER_US,
        .p50 = percentile_ns(histogram, 50) / NS_PER_US,
        .p99 = percentile_ns(histogram, 99) / NS_PER_US,
        .max = (double)histogram->max_ns / NS_PER_US,
    };
}

const uint64_t coarse_bounds_ns[COARSE_BOUNDS] = {
    250 * NS_PER_US, 500 * NS_PER_US, NS_PER_MS,        2500 * NS_PER_US, 5 * NS_PER_MS,
    10 * NS_PER_MS,  25 * NS_PER_MS,  50 * NS_PER_MS,   100 * NS_PER_MS,  250 * NS_PER_MS,
    500 * NS_PER_MS, NS_PER_S,        2500 * NS_PER_MS, 10 * NS_PER_S,
};

void coarse_histogram_add(struct coarse_histogram *histogram, uint64_t ns)
{
    histogram->count++;
    histogram->sum_ns += ns;
    for (int i = 0; i < COARSE_BOUNDS; i++)
        histogram->at_most[i] += ns <= coarse_bounds_ns[i];
}
