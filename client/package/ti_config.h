/* TI's inference configs, such as tidl_config_j11_v2.txt. */
#pragma once

#include "base/options.h"
#include "base/text.h"
#include "engine/model/net.h"

/* A `key = value` line of any of TI's configs. */
struct ti_config_entry {
    char *key;   /* NULL after the last line */
    char *value; /* without its quotes or a comment after it */
    int line;
    bool missing_quote;
    bool has_more; /* another value follows the closing quote */
};

/* Cuts the next entry out of the text in place. Fails on a line that is none. */
bool ti_config_next_entry(struct text_lines *lines, struct ti_config_entry *entry,
                          struct error *err);

struct ti_config {
    const char *net_file, *param_file, *input_file; /* as written; the last may be NULL */
    int width, height, channels;                    /* 0 where not given */
    int preprocess_type;
    int groups[NET_MAX_LAYERS]; /* from layerIndex2LayerGroupId; 0 where not given */
    struct text_list warnings;
};

bool ti_config_parse(struct pool *pool, struct bytes content, struct ti_config *config,
                     struct error *err);

/*
 * Finds a file that one of TI's configs names: from the config's folder, then from the working
 * directory and the folders above the config, and last by its bare name beside the config.
 * Backslashes and another letter case are no obstacle. Fails with ERR_NOT_FOUND if there is none.
 */
char *ti_config_find_file(struct pool *pool, const char *config_path, const char *written,
                          struct error *err);
