/*
 * Where the 8-bit network ends and the float tail begins.
 *
 * A network that TI's layers express whole stays as it is, with their SoftMax, ArgMax and
 * DetectionOutput. Any other gets a tail, which takes what only the host can do, and whatever light
 * work at the end is better in float: a last sigmoid, softmax, resize or concatenation.
 */
#pragma once

#include "client/import/graph/graph.h"
#include "engine/tail/tail.h"

/* Makes a NODE_HOST of each unsupported node that the tail can take, with all that follows it. */
bool tail_accept_nodes(struct graph *graph, struct error *err);

/*
 * Moves the tail out of a graph that has no unsupported nodes; input i of the tail is then output
 * i of the graph. With `always` there is one even if it only passes the outputs on.
 */
bool tail_split(struct graph *graph, bool always, struct tail *tail, struct error *err);
