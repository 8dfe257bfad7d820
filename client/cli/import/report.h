/* What `tidlctl import` prints when it has finished. */
#pragma once

#include "client/import/import.h"

bool import_report_print(const struct import *import, const char *package, bool written,
                         struct error *err);
bool import_report_json(const struct import *import, const char *package, bool written,
                        struct error *err);

/* "flat", "few" or "dull"; NULL if the pictures are none of those. */
const char *import_report_shortcoming(const struct import_pictures *pictures);
