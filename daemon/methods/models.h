/* The arguments and results of the model.* methods. */
#pragma once

#include "daemon/service/call.h"

/* Each method's table of fields says which of these it takes. */
struct model_arguments {
    const char *name;
    struct version_choice version;
    const char *change_id;
    bool force, keeps_active;
    struct optional_real share; /* for a shadow */
    bool only_if_prepared;      /* model.get fails with ERR_UNAVAILABLE otherwise */

    /* Of a load. The last two take time, and are read on the loader's thread. */
    struct upload upload;
    struct wire_value meta, groups;
    int max_values;
};

struct version_summary {
    int number;
    struct fingerprint fingerprint;
    bool is_prepared;
};

struct model_summary {
    char name[MODEL_NAME_MAX + 1];
    int active, previous, shadow; /* or 0 */
    const char *problem;          /* why the active version cannot run; or NULL */
    struct version_summary *versions;
    int version_count;
};

struct model_list_result {
    struct model_summary *models;
    int count;
};

/* Of every other model.* method. */
struct model_result {
    struct model_summary model;
    struct version *version;    /* a reference, from a get or a load; else NULL */
    struct version *was_active; /* a reference, from a load; or NULL */
    bool is_change, repeated;
};

/* model_encode.c */
void model_encode_list(const void *data, struct encoder *out);
void model_encode_result(const void *data, struct encoder *out);

/* The fields that a layer has in both model.get and stats. */
void model_encode_layer(const struct layer_description *layer, struct encoder *out);

/* load_arguments.c */
extern const struct field load_arguments_fields[];

/* Those of them that choose how the files run, which KServe gives apart. Others are ignored. */
extern const struct field load_arguments_options[];

/* Completes `upload`. */
void load_arguments_complete(struct model_arguments *arguments, const struct limits *limits);
