/* What `tidlctl check` found, and the three ways to show it. */
#pragma once

#include "base/clock.h"
#include "client/cli/output/terminal.h"
#include "engine/place/place.h"

struct check_report {
    const char *path;
    const struct net *net;
    const char *names[NET_MAX_LAYERS];
    bool has_weights; /* real ones, so that sparsity means something */
    struct place_target target;
    struct placement *placement;    /* its findings include those about the files */
    const struct placement *advice; /* what `auto` gives, if that is right where this is not, or
                                       clearly faster; else NULL */
};

/* The share of a layer's weights that are zero; NAN if it has none, or they are unknown. */
double check_sparsity(const struct check_report *report, struct layer_work work);

struct layer_work check_total_work(const struct net *net);

static inline struct figure check_time(uint64_t ns)
{
    return figure_of_time((double)ns / NS_PER_US);
}

bool check_print_text(const struct check_report *report, struct error *err);
bool check_print_json(const struct check_report *report, struct error *err);

/* Appends a graph for Graphviz. */
void check_format_dot(const struct check_report *report, struct buffer *out);
