/* From a picture's pixels to the network's elements, and on to what the float model sees. */
#pragma once

#include "engine/import/import.h"
#include "engine/import/passes/passes.h"

/* Settles the options against the config, if any, and records the outcome in import->meta. */
void choose_input_format(struct import *import, const struct import_options *options,
                         struct input_format *format);
