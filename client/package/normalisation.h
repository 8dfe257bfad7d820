/* A mean and a scale as flags and configs write them. */
#pragma once

#include "engine/image/preprocess.h"

/* Each reads "A" or "A,B,C" into PREPROCESS_PLANES values, which may be fractions such as 1/255. */
bool normalisation_parse_mean(struct pool *pool, const char *text, double *values,
                              struct error *err);
bool normalisation_parse_scale(struct pool *pool, const char *text, double *values,
                               struct error *err);
