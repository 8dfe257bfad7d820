/* What the report says about the machine that tidlctl runs on. */
#pragma once

#include "base/json.h"

/* Whether the daemon at this URL is on it. */
bool selftest_is_local(const char *url);

/* The doctor's findings, the image, the kernel, and what it and the service have logged. */
json_t *selftest_describe_system(void);
