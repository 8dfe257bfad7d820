/* What a model version is made of, and how two are told apart. */
#pragma once

#include "engine/model/net_file.h"

enum { MODEL_NAME_MAX = 64, DIGEST_BYTES = 32 };

/* A version's range mode. Only a load may ask for `auto`, which it then resolves. */
enum content_range {
    CONTENT_AUTO,
    CONTENT_STORED,
    CONTENT_FRAME,
    CONTENT_HISTORY,
    CONTENT_RANGE_COUNT
};

const char *content_range_name(enum content_range range);

/* CONTENT_RANGE_COUNT for an unknown name. It takes any letter case. */
enum content_range content_range_named(const char *name);

/* Borrowed. */
struct content {
    struct net_files files;
    struct bytes meta; /* the text of model.json */
    enum content_range range;
    const char *groups; /* for groups_parse */
};

/* Both are in hex. */
struct fingerprint {
    char digest[2 * DIGEST_BYTES + 1];   /* of the three files */
    char identity[2 * DIGEST_BYTES + 1]; /* of those and the options */
};

struct fingerprint content_fingerprint(const struct content *content);

/* Of the three files. */
size_t content_bytes(const struct content *content);

bool content_copy(struct pool *pool, const struct content *content, struct content *copy,
                  struct error *err);

/* A name that passes is safe in a path, a URL, a log line and a metric's label. */
bool model_name_check(const char *name, struct error *err);
