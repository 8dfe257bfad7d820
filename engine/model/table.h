/*
 * A Table layer: any function of one value. For a real input x in channel c it gives
 *
 *     out_scale[c] * f(in_scale[c] * x + in_offset[c]) + out_offset[c]
 *
 * where f is linear between evenly spaced knots and continues its end segments for ever. It is
 * defined on real values, not on bytes, because the input's Q can change with every frame; a kernel
 * turns it into 256 bytes once that Q is known.
 *
 * The offsets let an importer use all 8 bits on both sides of a function like SiLU. Its input can
 * be shifted up and made u8, which cuts off the tail where the function is flat. Its output can be
 * lifted above zero and made u8, if the layers that read it take the lift off their biases.
 */
#pragma once

#include "engine/model/net.h"

enum { TABLE_MAPPING_FIELDS = 4, TABLE_MAX_KNOTS = 65536 };

struct table_mapping {
    float in_scale, in_offset, out_scale, out_offset;
};

/* Each of the two counts is 1, or the number of channels. */
struct table_spec {
    float first, last;  /* the arguments of f at its first and last knot */
    int32_t knot_count; /* of each function; at least 2 */
    size_t function_count;
    const float *knots; /* f at each knot, function after function */
    size_t mapping_count;
    const struct table_mapping *mappings;
    float reach; /* about the largest magnitude of an output; sets the accumulators' precision */
};

/* Sets a Table's parameters. With NULL knots and mappings it sets only their counts. */
bool table_encode(struct pool *pool, struct layer *layer, const struct table_spec *spec,
                  struct error *err);

/* Sets a Normalize's scales: one, or one for each channel. With NULL it sets only their count. */
bool normalize_encode(struct pool *pool, struct layer *layer, const float *scales, size_t count,
                      struct error *err);

/* A ChannelProduct may have two offsets for each channel, and a StridedSlice one. */
static inline size_t offsets_count(const struct layer *layer, struct shape out)
{
    return (size_t)out.c * (layer->type == LAYER_CHANNEL_PRODUCT ? 2 : 1);
}

bool offsets_encode(struct pool *pool, struct layer *layer, const float *offsets, size_t count,
                    struct error *err);

/* Channels that differ in mapping or function: 1, or all. A 1x1xN tensor can have N. */
static inline size_t table_channels(const struct layer *layer)
{
    return MAX(layer->factors.count / TABLE_MAPPING_FIELDS,
               layer->knots.count / (size_t)layer->knot_count);
}

/* A channel's mapping as stored: `in_scale` and `in_offset` give a position in knots. */
struct table_mapping table_stored_mapping(const struct layer *layer, size_t channel);

/* The index in layer.knots of a channel's first knot. */
static inline size_t table_first_knot(const struct layer *layer, size_t channel)
{
    return layer->knots.count == (size_t)layer->knot_count ? 0
                                                           : channel * (size_t)layer->knot_count;
}
