/* The files that `infer` writes: --out, --draw and --trace. */
#pragma once

#include "client/cli/infer/frame_result.h"
#include "client/cli/infer/target.h"

struct saving {
    const char *out, *draw, *trace; /* any may be NULL */
    uint64_t expected;              /* frames; 0 if unknown */

    FILE *out_file; /* opened with the first result, so that a run that fails early spares it */
    uint64_t frames;
};

/* Whether one of them goes to standard output. */
bool saving_takes_stdout(const struct saving *saving);

/* Refuses what would fail later or destroy an input. */
bool saving_check(struct pool *pool, const struct saving *saving, struct text_list inputs,
                  struct error *err);

bool saving_add(struct pool *scratch, struct saving *saving, const struct target *target,
                const struct frame_result *done, struct error *err);

bool saving_finish(struct pool *scratch, struct saving *saving, struct error *err);
