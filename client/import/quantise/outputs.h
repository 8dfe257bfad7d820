/* Whether 8 bits suit the outputs as they are, or the float tail must help. */
#pragma once

#include "client/import/import.h"
#include "client/import/quantise/profile.h"

enum output_need {
    NEED_NOTHING,
    NEED_TAIL,       /* so that each channel can have a scale of its own */
    NEED_MEAN_APART, /* as mean_score_split does it */
};

/* Follows ranges_estimate. */
enum output_need outputs_need(const struct import *import, const struct profile *profile,
                              bool may_add_layers);
