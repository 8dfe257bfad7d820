/* The finished network against the source's own float graph, so that the passes are checked too. */
#pragma once

#include "client/import/import.h"
#include "client/import/quantise/frames.h"

/* The import's meta must describe its layers. */
bool closeness_measure(const struct import *import, struct frame_choices frames,
                       struct import_progress progress, struct closeness *closeness,
                       struct error *err);

/* What the float model gives for the frame that `source` has just run on `graph`. */
struct frame_outputs closeness_float_outputs(const struct net *net, const struct meta *meta,
                                             const struct graph *graph,
                                             const struct float_runner *source, void *tail_memory,
                                             struct frame_output items[NET_MAX_PORTS]);
