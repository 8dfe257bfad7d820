/* A model's outputs: the float tail's if it has one, and otherwise the network's. */
#pragma once

#include "engine/meta/meta.h"
#include "engine/postprocess/output.h"
#include "engine/run/plan.h"

/* Their names and shapes, without data. The result points to `items`. */
struct frame_outputs model_outputs_describe(const struct net *net, const struct meta *meta,
                                            struct frame_output items[NET_MAX_PORTS]);

/*
 * Those of a frame that has run, whose `slots` are indexed like net.tensors. Runs the tail, if any,
 * in `tail_memory` of meta.tail.memory_size bytes. The outputs borrow that and the slots' data.
 */
struct frame_outputs model_outputs_of_frame(const struct net *net, const struct meta *meta,
                                            const struct tensor_slot *slots, void *tail_memory,
                                            struct frame_output items[NET_MAX_PORTS]);

/* The same from the network's outputs in their order, which may be floats in place of bytes. */
struct frame_outputs model_outputs_of_tail(const struct net *net, const struct meta *meta,
                                           const struct tail_input *inputs, void *tail_memory,
                                           struct frame_output items[NET_MAX_PORTS]);
