/* Key points, from a list of coordinates or from a heat map for each. */
#pragma once

#include "engine/postprocess/prediction.h"

/* 0 if the output does not fit the decoder. */
size_t points_count(const struct frame_output *output, const struct decode *decode,
                    struct shape input);

bool points_find(struct pool *pool, const struct decode *decode, struct shape input,
                 struct prediction *prediction, struct error *err);
