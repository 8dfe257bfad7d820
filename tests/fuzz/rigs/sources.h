/* What is done with a fuzzed Caffe or ONNX model. */
#pragma once

#include "base/util.h"

/*
 * Parses it and, if it is small enough, runs it in float, lowers it to TIDL's layers and rounds its
 * weights. `name` says which format it is. Returns whether it parsed with every layer supported.
 */
bool source_use(const char *name, struct bytes network, struct bytes weights);
