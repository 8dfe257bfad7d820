/*
 * TI's library keeps a running average of the ranges, so every result but the first depends on the
 * frames before it. One extreme of its two weights should stop that, but its manual does not say
 * which. This tries them.
 */
#pragma once

#include "board/ti_opencl/core.h"

enum history_mode {
    HISTORY_AUTO,  /* the weights are still to be found */
    HISTORY_GIVEN, /* the user chose them */
    HISTORY_FRESH, /* every frame is a first frame, at the price of a load */
};

struct history_setting {
    enum history_mode mode;
    struct ti_history weights;   /* for groups whose ranges were calibrated well */
    struct ti_history following; /* for those whose ranges should follow the frames */
    bool frozen;                 /* no result depends on earlier frames */
};

bool ti_history_parse(const struct ti_opencl_options *options, struct history_setting *setting,
                      struct error *err);

/* Settles HISTORY_AUTO by running a small network on each kind of core, or else turns fresh. */
void ti_history_settle(struct history_setting *setting, struct ti_core *cores, int count);
