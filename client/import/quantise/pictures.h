/* Which pictures, in which views, are calibrated on and which judge the result. */
#pragma once

#include "client/import/import.h"
#include "client/import/quantise/frames.h"

struct picture_plan {
    struct frame_choices fitted; /* begins with an even spread of the pictures */
    size_t sampled;              /* of those, the frames that are run in 8 bits layer by layer */
    size_t views;                /* frames of each picture, which follow each other */
    struct frame_choices judged, judged_views;
    struct frame_choices probes; /* synthetic, if they are to decide whether such are fitted */
    double evidence;             /* how many varied photographs `fitted` is worth */
    struct import_pictures summary;
};

/* When synthetic pictures are fitted, of those cases in which they can stand for the input. */
enum synthetic_use {
    SYNTHETIC_IF_NEEDED, /* the others are few or much alike */
    SYNTHETIC_ALWAYS,    /* probes have shown the others to be unusual */
    SYNTHETIC_NEVER,
};

/* Without `validation` frames, some of the others are held out. */
bool picture_plan_make(struct pool *pool, const struct frames *calibration,
                       const struct frames *validation, enum synthetic_use use,
                       struct picture_plan *plan, struct error *err);
