/* Qs and accumulator ranges, outside a run. */
#pragma once

#include "engine/model/net.h"

/*
 * Sets the `q` of every tensor to what range mode `stored` gives, or to 0 from an uncalibrated
 * layer on, where it depends on the frame. Needs no parameters.
 */
void net_derive_qs(struct net *net);

/*
 * Whether a layer's stored range makes range mode `stored` meaningless from there on, as in
 * models calibrated by some of TI's releases. `why` then says so, in words that follow the layer's
 * name. Call net_derive_qs first.
 */
bool layer_range_is_suspect(const struct net *net, int layer, struct error *why);
#define SUSPECT_RANGE_WAY_OUT "use range mode frame, or import the model again"

/* Sets every stored range to the extremes over `count` raw frames, end to end, and derives Qs. */
bool net_calibrate(struct net *net, const uint8_t *frames, size_t count, struct error *err);
