/* Telling a fault from what 8 bits cost. */
#pragma once

#include "client/compare/compare.h"

/* Marks the layers of a comparison with a float model that are at fault. */
void float_faults_find(struct comparison *comparison);
