/* Maximum pooling by pieces, for a Pooling layer and for the one fused into a convolution. */
#pragma once

#include "engine/kernels/avx512/pieces.h"

struct pooler_spec {
    struct window window;
    struct origin origin;
    struct shape in, out; /* of one plane */
    int32_t in_pitch;
    enum dtype dtype;
};

/* Planes at equal distances. */
struct pooled_planes {
    const uint8_t *in;
    uint8_t *out;
    size_t in_apart, out_apart;
    int32_t count;
};

const struct pooler *pooler_create(struct pool *pool, struct pooler_spec spec, struct error *err);
void pooler_run(const struct pooler *pooler, struct pooled_planes planes);
