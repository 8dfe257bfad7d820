/* What TI's library can run on an EVE or a DSP. One table drives `check`, placement and refusals.
 */
#pragma once

#include "engine/place/findings.h"

enum { GROUP_MAX_TENSORS = 16 }; /* that a group takes, and that it gives, under TI's library */

/* Whether the target has cores of this kind, and they would compute the layer correctly. */
bool limits_allow(const struct place_target *target, enum core_kind kind, const struct net *net,
                  int layer);

/* Adds a finding for each limit that the layer breaks on such a core. */
bool limits_check(struct pool *pool, const struct place_target *target, enum core_kind kind,
                  const struct net *net, int layer, struct findings *findings, struct error *err);
