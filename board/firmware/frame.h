/* One frame through one planned group, in place in the shared region. */
#pragma once

#include "board/firmware/plan_cache.h"

/* On return the result is in memory, and the cache holds no dirty line of the shared region. */
enum wire_status frame_run(const struct planned_group *group, const struct wire_frame *frame,
                           struct wire_ran *ran, struct error *err);
