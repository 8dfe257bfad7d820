/* What `tidlctl import` prints when it has finished. */
#pragma once

#include "client/import/import.h"

bool import_report_print(const struct import *import, const char *package, bool written,
                         struct error *err);
bool import_report_json(const struct import *import, const char *package, bool written,
                        struct error *err);
