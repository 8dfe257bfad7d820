/* What the commands that open a source model share. */
#pragma once

#include "client/cli/command/command.h"
#include "client/import/source.h"

/* Reads the value of --size, such as 480x200. A mistake is one of usage. */
bool source_read_size(struct cli *cli, const char *text, struct source_options *options,
                      struct error *err);

/*
 * An error's message has room for a few unsupported layers. If the graph has more, this logs them
 * all and, except under --json, replaces the message by `verdict`. Always false.
 */
bool source_fail_with_all_layers(const struct cli *cli, const struct graph *graph,
                                 const char *verdict, struct error *err);
