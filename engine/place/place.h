/* Cutting a network into layer groups and giving each a kind of core. */
#pragma once

#include "engine/place/findings.h"
#include "engine/place/groups.h"

struct placed_group {
    struct layer_set layers;
    enum core_kind kind;
    uint64_t estimated_ns; /* on a board: the sum of its layers' */
};

enum { NO_GROUP = -1 };

/* Users see groups[i] as group number i + 1. */
struct placement {
    struct placed_group *groups; /* in running order: each reads only from those before it */
    int group_count;
    struct layer_range *ranges; /* the same groups by layer index, all numbered */
    int range_count;
    int group_of[NET_MAX_LAYERS]; /* index into `groups`, or NO_GROUP for a Data layer */
    uint64_t layer_estimated_ns[NET_MAX_LAYERS];
    uint64_t estimated_latency_ns; /* one frame through all groups */
    uint64_t estimated_period_ns;  /* between frames when all cores are fed: the slowest stage */
    struct findings findings;      /* of the layers on the cores that they got */
};

struct place_options {
    const struct place_target *target;
    struct group_request request;
    const char *const *names; /* see target.h */
    bool inspect; /* neither move nor refuse a layer that would be wrong: report it as an error */
};

/*
 * The file's groups are mended, with a warning, where the target lacks their kind of core or would
 * get a layer wrong. Explicit ranges are never moved: they fail with ERR_UNSUPPORTED then, and with
 * ERR_INVALID_ARGUMENT unless they name every layer once. Groups that wait for each other are
 * split.
 */
struct placement *placement_create(struct pool *pool, const struct net *net,
                                   struct place_options options, struct error *err);

/*
 * For an importer: sets every layer's `group` to 1 (EVE) or 2 (DSP), within the limits where a
 * layer has a TI core at all, and as `auto` would for a board with as many EVEs as DSPs.
 */
void place_in_file_groups(struct net *net);
