/* One operand of diff or eval, whether it is a float source, a package, served, or only dumps. */
#pragma once

#include "client/cli/frame/connect.h"
#include "engine/compare/trace.h"
#include "engine/import/source.h"
#include "engine/package/package.h"

enum subject_kind { SUBJECT_SOURCE, SUBJECT_PACKAGE, SUBJECT_SERVED, SUBJECT_DUMPS };

struct subject {
    enum subject_kind kind;
    const char *operand;
    enum range_mode range;
    struct meta meta;    /* a source's has the preprocessing to pixels, and source_input */
    struct tensor input; /* the first; not of dumps */
    size_t frame_bytes;  /* of all inputs; a source's frames are pixels or its package's frames */

    struct source source;
    struct package package;
    struct tidld *client;
    const struct tidld_model *served;
    struct trace dumps;
};

enum { SUBJECT_UNSET = -1 };

struct subject_flags {
    const char *model, *weights, *mean, *scale, *size;
    int order, range;
    struct text_list outputs;
};

extern const char *const subject_orders[], *const subject_ranges[];

/* The rows of an option table whose struct begins with subject_flags. */
/* clang-format off */
#define SUBJECT_FLAG(field) offsetof(struct subject_flags, field)
#define SUBJECT_OPTIONS                                                                            \
    {"model", OPTION_TEXT, SUBJECT_FLAG(model), "MODEL",                                           \
     "the package that goes with a source, dumps or a served name"},                               \
    {"range", OPTION_CHOICE, SUBJECT_FLAG(range), NULL, "the range mode in which a package runs",  \
     .choices = subject_ranges},                                                                   \
    {"weights", OPTION_TEXT, SUBJECT_FLAG(weights), "FILE", "a prototxt's caffemodel"},            \
    {"order", OPTION_CHOICE, SUBJECT_FLAG(order), NULL, "the source's order of planes",            \
     .choices = subject_orders},                                                                   \
    {"mean", OPTION_TEXT, SUBJECT_FLAG(mean), "A[,B,C]", "the source's mean"},                     \
    {"scale", OPTION_TEXT, SUBJECT_FLAG(scale), "A[,B,C]", "the source's scale"},                  \
    {"size", OPTION_TEXT, SUBJECT_FLAG(size), "WxH", "the source's input size"},                   \
    {"outputs", OPTION_LIST, SUBJECT_FLAG(outputs), "TENSOR,...", "end the source at these tensors"}
/* clang-format on */

/* A path that exists is never taken for a served name. */
enum subject_kind subject_kind_of(const char *operand);
const char *subject_kind_name(enum subject_kind kind);

/*
 * A source takes its size, outputs and preprocessing from `imported`, if that is not NULL, unless
 * the flags say otherwise. Close the subject even after a failure.
 */
bool subject_open(struct cli *cli, const char *operand, const struct subject_flags *flags,
                  const struct subject *imported, struct subject *subject, struct error *err);
void subject_close(struct subject *subject);

/* From a picture, or the first frame of a raw file. */
uint8_t *subject_read_frame(struct pool *pool, const struct subject *subject, const char *path,
                            struct error *err);

/* What the float model sees for a frame that was made for `owner`, which may be the source itself.
 */
float *subject_float_input(struct pool *pool, const struct subject *source,
                           const struct subject *owner, const uint8_t *frame, struct error *err);
