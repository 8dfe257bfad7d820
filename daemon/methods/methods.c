#include "daemon/methods/methods.h"

#define METHOD_ROW(name) &method_##name,
const struct method *const methods[] = {METHODS(METHOD_ROW) NULL};

_Static_assert(COUNT_OF(methods) <= SERVICE_MAX_METHODS + 1, "each method has its counters");
