/* A network's results, to check them or to compare others with. */
#pragma once

#include "engine/run/runner.h"

/* Runs one frame, in an arena that is not cleared. Fails the test if it cannot be planned. */
struct runner *run_net(struct pool *pool, const struct net *net, struct runner_options options,
                       const uint8_t *frame);

/* Whether a tensor has the same Q and bytes as in that run. */
bool run_has_tensor(const struct runner *runner, int tensor, struct tensor_slot slot);
