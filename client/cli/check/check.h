/* What `tidlctl check` found, and the three ways to show it. */
#pragma once

#include "base/clock.h"
#include "base/options.h"
#include "client/cli/output/terminal.h"
#include "engine/place/place.h"

/* Bytes. */
struct check_heaps {
    size_t param, network; /* of each core, under TI's library */
    size_t shared;         /* of all DSPs, under tidld's firmware */
};

/* Bytes. A core's are the most that any of TI's cores holds, and are lower bounds. */
struct check_memory {
    uint64_t weights, core_weights, core_tensors;
    bool wide_weights;
};

/* Frames a second. */
struct check_rate {
    double estimate, low, high;
};

struct check_report {
    const char *path;
    const struct net *net;
    const char *names[NET_MAX_LAYERS];
    bool has_weights; /* real ones, so that sparsity means something */
    struct place_target target;
    struct placement *placement;    /* its findings include those about the files */
    const struct placement *advice; /* what `auto` gives, if that is right where this is not, or
                                       clearly faster; else NULL */
    struct check_heaps heaps;
    struct check_memory memory;
    double wanted_fps, wanted_sparsity; /* 0 unless asked for */
    struct text_list speed_advice;      /* empty if the wanted rate is reached */
};

/* The share of a layer's weights that are zero; NAN if it has none, or they are unknown. */
double check_sparsity(const struct check_report *report, struct layer_work work);

struct layer_work check_total_work(const struct net *net);

/* Fills in `memory`, and adds an error to the findings for what does not fit. */
bool check_memory(struct pool *pool, struct check_report *report, struct error *err);

struct check_rate check_rate_of(const struct check_report *report,
                                const struct placement *placement);

/* In the same groups, if every layer had at least this share of zeros. */
double check_rate_when_pruned(const struct check_report *report, double sparsity);

/* Fills in `speed_advice`. Follows check_memory. */
bool check_advise_on_speed(struct pool *pool, struct check_report *report, struct error *err);

static inline struct figure check_time(uint64_t ns)
{
    return figure_of_time((double)ns / NS_PER_US);
}

bool check_print_text(const struct check_report *report, struct error *err);
bool check_print_json(const struct check_report *report, struct error *err);

/* Appends a graph for Graphviz. */
void check_format_dot(const struct check_report *report, struct buffer *out);
