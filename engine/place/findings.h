/* What is wrong or doubtful about a network on its cores. */
#pragma once

#include "engine/place/target.h"

enum severity { SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR };

/* "note", "warning" or "error". */
const char *findings_severity_name(enum severity severity);

enum { WHOLE_NETWORK = -1 };

struct finding {
    int layer; /* or WHOLE_NETWORK */
    enum severity severity;
    const char *rule; /* a stable name, such as "depthwise-dilation" */
    const char *reason;
    const char *way_out;
};

/* A zeroed list is empty. It is kept in the order of layers. */
struct findings {
    struct finding *items;
    int count, capacity;
};

/* Copies the reason and the way out into the pool. */
bool findings_add(struct pool *pool, struct findings *findings, struct finding finding,
                  struct error *err);

int findings_count(const struct findings *findings, enum severity severity);

/* The first of the gravest about the layer, or NULL. */
const struct finding *findings_worst_of_layer(const struct findings *findings, int layer);

/* Whether one of the list says the same as an earlier one does of another layer. */
bool findings_repeats(const struct findings *findings, const struct finding *finding);

/* "layer 7 (conv3) and 2 more: reason; way out", for one of the list and those that repeat it. */
char *findings_text(struct pool *pool, const struct findings *findings,
                    const struct finding *finding, const struct net *net, const char *const *names,
                    struct error *err);
