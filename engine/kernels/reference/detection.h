/* SSD's DetectionOutput, on quantised inputs for the engine or on floats for the importer. */
#pragma once

#include "engine/model/net.h"

struct detection_input {
    const void *data; /* bytes, or aligned floats */
    enum dtype dtype;
    int32_t q; /* of bytes */
};

uint64_t detection_scratch_bytes(const struct detection *detection, size_t priors);

/* Writes keep_top_k rows of DETECTION_ROW little-endian floats. `scratch` is aligned for doubles.
 */
void detection_run(const struct detection *detection, size_t priors, struct detection_input offsets,
                   struct detection_input scores, void *scratch, uint8_t *rows);
