/* One operand of diff or eval, whether it is a float source, a package, served, or only dumps. */
#pragma once

#include "client/cli/input/source.h"
#include "client/cli/remote/connect.h"
#include "client/compare/trace.h"
#include "client/package/package.h"

enum model_ref_kind { MODEL_REF_SOURCE, MODEL_REF_PACKAGE, MODEL_REF_SERVED, MODEL_REF_DUMPS };

struct model_input {
    const char *name; /* may be NULL */
    struct tensor tensor;
    struct preprocess preprocess; /* a source's is to pixels */
    struct normalisation seen;    /* the float model sees (pixel - mean) * scale */
    bool is_stated;               /* somebody has said so of a source */
};

struct model_ref {
    enum model_ref_kind kind;
    const char *operand;
    enum range_mode range;
    struct meta meta;
    struct model_input inputs[NET_MAX_PORTS]; /* none of dumps */
    int input_count;
    size_t frame_bytes; /* of all inputs; a source's frames are pixels or its package's frames */

    struct source source;
    struct package package;
    struct tidld *client;
    const struct tidld_model *served;
    struct trace dumps;
};

enum { MODEL_REF_UNSET = -1 };

struct model_ref_flags {
    const char *model, *weights, *size;
    int range;
    struct input_flags input;
    struct text_list outputs;
};

extern const char *const model_ref_ranges[];

/* The rows of an option table whose struct begins with model_ref_flags. */
/* clang-format off */
#define MODEL_REF_FLAG(field) offsetof(struct model_ref_flags, field)
#define MODEL_REF_OPTIONS                                                                            \
    {"model", OPTION_TEXT, MODEL_REF_FLAG(model), "MODEL",                                           \
     "the package that goes with a source, dumps or a served name"},                               \
    {"range", OPTION_CHOICE, MODEL_REF_FLAG(range), NULL, "the range mode in which a package runs",  \
     .choices = model_ref_ranges},                                                                   \
    {"weights", OPTION_TEXT, MODEL_REF_FLAG(weights), "FILE", "a prototxt's caffemodel"},            \
    SOURCE_INPUT_OPTIONS(MODEL_REF_FLAG(input)), \
    {"size", OPTION_TEXT, MODEL_REF_FLAG(size), "WxH", "the source's input size"},                   \
    {"outputs", OPTION_LIST, MODEL_REF_FLAG(outputs), "TENSOR,...", "end the source at these tensors"}
/* clang-format on */

/* A path that exists is never taken for a served name. */
enum model_ref_kind model_ref_kind_of(const char *operand);
const char *model_ref_kind_name(enum model_ref_kind kind);

/*
 * A source takes its size, outputs and preprocessing from `imported`, if that is not NULL, unless
 * the flags say otherwise. Close the ref even after a failure.
 */
bool model_ref_open(struct cli *cli, const char *operand, const struct model_ref_flags *flags,
                    const struct model_ref *imported, struct model_ref *ref, struct error *err);
void model_ref_close(struct model_ref *ref);

/* Runs a raw frame on a served model, with or without its trace. Free the result with tidld_free.
 */
const struct tidld_result *model_ref_infer(const struct model_ref *ref, struct tidld *client,
                                           const uint8_t *frame, bool trace, struct error *err);
