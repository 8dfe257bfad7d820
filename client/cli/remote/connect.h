/* Reaching the daemons that the command line names. */
#pragma once

#include "client/cli/command/command.h"
#include "client/cli/output/json.h"
#include "client/lib/errors.h"

/* A client of all servers, for frames. The caller closes it. */
struct tidld *connect_all(struct cli *cli, struct error *err);

/* A client of the one at `url`. */
struct tidld *connect_one(struct cli *cli, const char *url, struct error *err);

/* All that the daemon sent for a result of libtidld. NULL if that fails. */
json_t *connect_result_json(const void *result);
