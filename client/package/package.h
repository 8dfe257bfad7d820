/* Models on disk: a folder of net.bin, param.bin and model.json, and the forms that TI uses. */
#pragma once

#include "base/options.h"
#include "engine/meta/meta.h"
#include "engine/model/net_file.h"

struct package {
    struct net_files files; /* byte for byte as on disk */
    struct net *net;        /* validated */
    struct meta meta;       /* checked against it */
    /* A config's layerIndex2LayerGroupId changed groups in `net`; `files` has the old ones. */
    bool regrouped;
    struct text_list paths;    /* of the files that were read */
    const char *sample_input;  /* a config's inData, if that file exists */
    struct text_list warnings; /* for the user to see */
};

enum package_need {
    PACKAGE_TO_RUN,
    PACKAGE_TO_SERVE,   /* the daemon judges the labels and preprocessing, which may be replaced */
    PACKAGE_TO_INSPECT, /* a net.bin without its param.bin will do */
};

/*
 * Opens a package's folder (or its model.json), a TI inference config, or a net.bin. `param_path`
 * goes with a net.bin and may be NULL: a param.bin beside it with the matching name is then used.
 * The result has passed verify_model.
 */
bool package_open(struct pool *pool, const char *path, const char *param_path,
                  enum package_need need, struct package *package, struct error *err);

/* Whether the path is of a kind that package_open takes, rather than a source model or a trace. */
bool package_recognises(const char *path);

/* Fails if package_write would refuse the folder, so that long work can stop before it starts. */
bool package_check_destination(const char *folder, struct error *err);

/*
 * Creates a package or replaces one, and records the files' digests in its model.json. A failure
 * leaves the old one whole, and other files in the folder are kept.
 */
bool package_write(const char *folder, struct net_files files, const struct meta *meta,
                   struct error *err);
