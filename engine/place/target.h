/* The cores that a network is placed on, and what its layers are called in messages. */
#pragma once

#include "engine/backend.h"

#define KIND_BIT(kind) (1u << (kind))

struct place_target {
    struct core_class classes[CORE_KIND_COUNT];
    bool one_group_per_core[CORE_KIND_COUNT];
    enum range_mode range; /* measuring ranges takes our own kernels longer */
};

/* A board that runs TI's library on its EVEs and DSPs. NULL gives eve=2,dsp=2,cpu=1. */
struct place_target place_target_of_board(const int counts[CORE_KIND_COUNT]);

/* A board that runs tidld's firmware on its DSPs, and so has no use of its EVEs. */
struct place_target place_target_of_firmware(const int counts[CORE_KIND_COUNT]);

/* Adds the kinds of core that the backend has. */
void place_target_add_backend(struct place_target *target, const struct backend *backend);

/*
 * Wherever this folder takes `names`, it has an entry for each of net.layers. Any entry, or the
 * array itself, may be NULL. A label is "layer 7 (conv3)", or "layer 7 (Convolution)" without one.
 */
struct place_label {
    char text[128];
};
struct place_label place_label(const struct net *net, const char *const *names, int layer);
