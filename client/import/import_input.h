/* From a picture's pixels to the network's elements, and on to what the float model sees. */
#pragma once

#include "client/import/import.h"
#include "client/import/passes/passes.h"

/* Settles the options against the config, if any, and records the outcome in `meta`. */
void choose_input_format(const struct source *source, const struct import_options *options,
                         struct meta *meta, struct input_format *format);
