/* Protocol Buffers' text format, read without a schema into a tree of named fields. */
#pragma once

#include "base/pool.h"

struct prototxt_field {
    const char *name;
    const char *value; /* a word, a number or a string without its quotes; NULL in a block */
    struct prototxt_field *children;
    struct prototxt_field *next;
    int line;
    bool used; /* someone has looked it up */
};

/* Returns the block that is the whole text. `name: [1, 2]` becomes two fields. */
struct prototxt_field *prototxt_parse(struct pool *pool, const char *text, struct error *err);

/* The next field of that name in a block, which may be NULL. Start with `after` NULL. */
struct prototxt_field *field_next(struct prototxt_field *block, const char *name,
                                  struct prototxt_field *after);

int field_count(struct prototxt_field *block, const char *name);

/*
 * Reads many settings and checks once. After a mistake `failed` stays set, `err` tells of the first
 * one with its line, and values are their defaults.
 */
struct caffe_settings {
    struct error *err;
    bool failed;
};

/* A block that may appear once, or NULL. */
struct prototxt_field *settings_block(struct caffe_settings *s, struct prototxt_field *block,
                                      const char *name);

const char *settings_text(struct caffe_settings *s, struct prototxt_field *block, const char *name);
int32_t settings_int(struct caffe_settings *s, struct prototxt_field *block, const char *name,
                     int32_t otherwise);
float settings_real(struct caffe_settings *s, struct prototxt_field *block, const char *name,
                    float otherwise);
bool settings_bool(struct caffe_settings *s, struct prototxt_field *block, const char *name,
                   bool otherwise);

/* The index of a name in `choices`, which ends in NULL. It may be written as that number. */
int settings_choice(struct caffe_settings *s, struct prototxt_field *block, const char *name,
                    const char *const *choices, int otherwise);

/* Repeated fields. Each returns how many there are; more than `room` is a mistake. */
int settings_texts(struct caffe_settings *s, struct prototxt_field *block, const char *name,
                   const char **values, int room);
int settings_ints(struct caffe_settings *s, struct prototxt_field *block, const char *name,
                  int64_t *values, int room);
int settings_reals(struct caffe_settings *s, struct prototxt_field *block, const char *name,
                   float *values, int room);
