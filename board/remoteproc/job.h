/* One frame on a core: in through the shared region, a RUN, and out again. */
#pragma once

#include "board/remoteproc/groups.h"

/* As backend_ops.run. */
bool job_run(struct group_store *store, struct remote_core *core, struct remote_group *group,
             struct group_job *job, struct error *err);
