/* How a caller asks for layer groups, and how they are reported back. */
#pragma once

#include "base/buffer.h"
#include "engine/place/target.h"

enum { GROUP_UNNUMBERED = -1 };

/* Ranges with the same `group` form one group; an unnumbered range is a group by itself. */
struct layer_range {
    int first, last; /* Data layers within are ignored */
    enum core_kind core;
    int group;
};

enum groups_source { GROUPS_FILE, GROUPS_AUTO, GROUPS_RANGES };

/* A zeroed request asks for the file's own groups. */
struct group_request {
    enum groups_source source;
    const struct layer_range *ranges; /* with GROUPS_RANGES */
    int range_count;
};

/*
 * Reads "auto", "file" or a SPEC such as "1-11:eve,12-14:dsp". A `+` joins ranges into one group,
 * and a layer is an index or one of the `name_count` names. Whether the ranges fit the network is
 * for placement_create to say.
 */
bool groups_parse(struct pool *pool, const char *spec, const char *const *names, int name_count,
                  struct group_request *request, struct error *err);

/* Appends the SPEC that groups_parse reads back. */
void groups_format(struct buffer *out, const struct layer_range *ranges, int count);

/*
 * Turns each layer's group number and kind into ranges, of which there are at most as many as
 * layers, and counts them.
 */
int groups_list_ranges(const struct net *net, const int *numbers, const enum core_kind *kinds,
                       struct layer_range *ranges);

/* TI's convention for a layersGroupId. Other numbers are groups of their own, on EVEs. */
enum { FILE_GROUP_EVE = 1, FILE_GROUP_DSP = 2 };

static inline enum core_kind groups_file_kind(int32_t group)
{
    return group == FILE_GROUP_DSP ? CORE_DSP : CORE_EVE;
}

/* The layers' `group` fields as ranges, for a network that a TI config has regrouped. */
bool groups_of_net(struct pool *pool, const struct net *net, struct group_request *request,
                   struct error *err);
