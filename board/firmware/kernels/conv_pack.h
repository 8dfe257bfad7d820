/* What the packers of a convolution's weights share. */
#pragma once

#include "board/firmware/kernels/conv.h"

struct dsp_packer {
    struct pool *pool;
    const struct layer *layer;
    struct dsp_conv *conv;
    const struct dsp_tiling *tiling;
    int32_t *window; /* the offset of each tap of a channel */
    int32_t window_taps, channel_bytes;
    struct error *err;
};

/* The offsets of the first `count` taps, and room for 8 more that are 0. */
static inline int32_t *dsp_list_offsets(const struct dsp_packer *packer, struct pool *pool,
                                        int32_t count)
{
    int32_t *offsets = POOL_NEW(pool, int32_t, count + 8, packer->err), *to = offsets;
    for (int32_t channel = 0; to && to < offsets + count; channel += packer->channel_bytes)
        for (int32_t tap = 0; tap < packer->window_taps; tap++)
            *to++ = channel + packer->window[tap];
    return offsets;
}

/* Replaces a deconvolution's weights by those of its phases. */
bool dsp_split_phases(const struct dsp_packer *packer);

bool dsp_pack_sparse(const struct dsp_packer *packer);
