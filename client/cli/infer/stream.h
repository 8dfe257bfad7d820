/* Feeding frames to models, several at a time, and reporting the results in order. */
#pragma once

#include "client/cli/infer/saving.h"

enum { STREAM_MAX_MODELS = 16, STREAM_MAX_INPUTS = 16 };

/* Where frames come from: one reader, or one for each named input of the model. */
struct stream_sources {
    struct input_reader readers[STREAM_MAX_INPUTS];
    const char *names[STREAM_MAX_INPUTS]; /* NULL for a model's only input */
    int count;
};

struct stream_settings {
    struct tidld_frame frame; /* what all frames share */
    uint64_t most_frames;
    enum { REPORT_TABLES, REPORT_LINES, REPORT_JSON, REPORT_NOTHING } report;
};

struct stream_totals {
    uint64_t done, failed;
    uint64_t skipped; /* of a live camera's */
    bool was_cut_short;
};

/* A frame that fails is reported and counted. The run fails only if no frame could succeed. */
bool stream_run(struct target *target, struct stream_sources *sources, struct saving *saving,
                const struct stream_settings *settings, struct stream_totals *totals,
                struct error *err);
