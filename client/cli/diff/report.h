/* How diff shows a comparison. */
#pragma once

#include "client/compare/report.h"

/* `names` are the reference's and the tested run's. */
bool diff_print(const struct comparison *comparison, const char *const names[2], struct error *err);
bool diff_print_json(const struct comparison *comparison, const char *const names[2],
                     struct error *err);
