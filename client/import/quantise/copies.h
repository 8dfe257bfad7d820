/* Frames that are given more than once. Judged on a copy of a fitted frame, any package passes. */
#pragma once

#include "client/import/quantise/frames.h"

/*
 * Leaves the first of each frame in `calibration`, and in `validation` only frames that are in
 * neither already. Both are counted beforehand.
 */
bool copies_leave_out(struct pool *pool, struct frames *calibration, struct frames *validation,
                      struct error *err);
