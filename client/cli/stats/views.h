/* The forms that `tidlctl stats` gives its figures. */
#pragma once

#include "client/cli/output/json.h"
#include "client/lib/include/tidld.h"

/* If `lines` is not 0 and too few for everything, it keeps to the layers and cores that matter. */
bool stats_print_tables(const char *model, const struct tidld_stats *stats, int lines,
                        struct error *err);

/* The tables of the cameras and the shadow, where there are any, and the lines that they take. */
bool stats_print_live(const char *model, const struct tidld_stats *stats, struct error *err);
int stats_live_lines(const struct tidld_stats *stats);

void stats_print_csv_header(void);
bool stats_print_csv(const char *url, const struct tidld_stats *stats, struct error *err);

/* Appends the timeline to `events` in Chrome's trace format, as process number `process`. */
void stats_add_trace_events(json_t **events, int process, const char *url,
                            const struct tidld_stats *stats);
