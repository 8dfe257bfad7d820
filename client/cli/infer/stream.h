/* Feeding a reader's frames to a model, several at a time, and taking the results in order. */
#pragma once

#include "client/cli/infer/saving.h"
#include "client/cli/infer/target.h"

struct stream_settings {
    struct tidld_frame frame; /* what all frames share */
    uint64_t most_frames;
    struct postprocess_options prediction;
    enum { REPORT_TABLES, REPORT_LINES, REPORT_JSON, REPORT_NOTHING } report;
};

struct stream_totals {
    uint64_t done, failed;
    uint64_t skipped; /* of a live camera's */
    bool was_cut_short;
};

/* A frame that fails is reported and counted. The run fails only if no frame could succeed. */
bool stream_run(struct target *target, struct input_reader *reader, struct saving *saving,
                const struct stream_settings *settings, struct stream_totals *totals,
                struct error *err);
