/* The usual ways to prepare a picture for a model, by name. */
#pragma once

#include "base/buffer.h"
#include "engine/image/preprocess.h"

struct preset {
    const char *name, *description;
    enum channel_order order;
    bool keeps_order; /* the source's format decides it */
    struct normalisation seen;
    enum picture_fit fit;
    double crop; /* with FIT_COVER: the share of the shorter side that the input shows */
    uint8_t pad;
    bool top_left;
};

/* Fails with the list of names. */
const struct preset *preset_named(const char *name, struct error *err);

/* Appends the list of presets, after a blank. */
void presets_describe(struct buffer *out);
