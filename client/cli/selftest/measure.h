/* What only the report holds: timings, probes and the range history, on one core of each kind. */
#pragma once

#include "base/json.h"
#include "client/cli/selftest/trial.h"

/* Adds "timings" and "probes" to the core's object, and with `history` also "range_history". */
bool measure_core(struct selftest *test, const struct tidld_core *core, bool history,
                  json_t *object, struct error *err);

/* A few lines on those, for a person. */
void measure_print_summary(const json_t *object);
