/*
 * Running the doctor as the service would run. The text of a unit does not tell what its user, its
 * capabilities and its sandbox allow together, so systemd is asked to apply them.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Whether this process is such a run. */
bool doctor_is_in_service(void);

/*
 * Runs this command line again under a copy of tidld.service, and passes its report on. False if
 * that cannot be: the caller is not root, or no such unit starts this program.
 */
bool doctor_run_in_service(FILE *out, bool *ready);
