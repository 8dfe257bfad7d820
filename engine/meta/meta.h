/* model.json: what net.bin and param.bin cannot hold. docs/packages.md describes the format. */
#pragma once

#include <jansson.h>

#include "engine/image/preprocess.h"
#include "engine/meta/decode.h"
#include "engine/meta/labels.h"
#include "engine/model/net.h"
#include "engine/tail/tail.h"

#define PACKAGE_NET_FILE "net.bin"
#define PACKAGE_PARAM_FILE "param.bin"
#define PACKAGE_META_FILE "model.json"

/* The newest. A package says 1 unless a release that reads only 1 would misread it. */
enum { META_FORMAT = 2 };

/* One output of a layer. */
struct meta_tensor {
    const char *name; /* may be NULL */
    /*
     * The tensor of the source model that this one stands for, with the same elements in the same
     * order; NULL if there is none. Where the importer rescaled channels, the real value here is
     * source * gains[c] + offsets[c]. Each list is NULL or has `channels` entries, which divide the
     * elements into equal runs.
     */
    const char *source;
    size_t channels;
    const float *gains, *offsets;
};

struct meta_layer {
    const char *name; /* may be NULL */
    int output_count; /* 0, or as many as the layer has */
    struct meta_tensor *outputs;
};

/* A SHA-256 in hexadecimal, or empty. */
struct file_digest {
    char hex[65];
};

/* Every part is optional, and a zeroed meta is that of a bare pair. */
struct meta {
    const char *name;
    bool has_preprocess;
    struct preprocess preprocess; /* of the first input */
    /* Of the inputs after the first: none, or one for each, and then has_preprocess is set. */
    int further_input_count;
    struct preprocess *further_inputs;
    /* Planes in each frame of a .y file, where the network ignores the rest (MNIST's 1); else 0. */
    int raw_planes;
    struct labels labels;
    struct decode decode;
    struct file_digest net_digest, param_digest; /* of the files that it was written with */
    int layer_count; /* 0, or as many as net.bin has, Data layers included */
    struct meta_layer *layers;
    struct tail tail;

    /* The float model that it was imported from sees the same pixels, normalised thus. */
    bool has_source;
    const char *source_file; /* its name without folders; may be NULL */
    struct normalisation source_input;
    bool random_weights; /* its weights were made up, from this seed */
    int random_seed;

    const char *other_keys; /* a JSON object of the keys that this release does not know, or NULL */
};

/* Both copy what they keep into the pool, and fail with ERR_INVALID_MODEL or ERR_UNSUPPORTED. */
bool meta_parse(struct pool *pool, struct bytes text, struct meta *meta, struct error *err);
bool meta_from_json(struct pool *pool, const json_t *json, struct meta *meta, struct error *err);

/* For what a daemon wrote. In format 1, keys that were added later are kept and have no effect. */
bool meta_parse_stored(struct pool *pool, struct bytes text, struct meta *meta, struct error *err);

/* The caller owns the reference. The same meta always gives the same JSON. */
json_t *meta_to_json(const struct meta *meta, struct error *err);

/* Appends the text of model.json. */
bool meta_format(const struct meta *meta, struct buffer *out, struct error *err);

/* Refuses an unknown key that is surely meant as a known one, and so would be ignored. */
bool meta_check_spelling(const struct meta *meta, struct error *err);

/*
 * Whether our importer chose the network's ranges, on several pictures. TI's tool takes one. A
 * "source" alone may be the user's note, but the importer also lists the layers.
 */
static inline bool meta_is_calibrated(const struct meta *meta)
{
    return meta->has_source && meta->layer_count > 0;
}

/* Whether it can describe this network. The functions below need that. */
bool meta_check(const struct meta *meta, const struct net *net, struct error *err);

/* NULL where the meta does not say. `tensor` is an index into net.tensors. */
const char *meta_layer_name(const struct meta *meta, int layer);
const struct meta_tensor *meta_tensor(const struct meta *meta, const struct net *net, int tensor);

/* The tensor's own name, else its layer's, else NULL. */
const char *meta_tensor_name(const struct meta *meta, const struct net *net, int tensor);

/* Output `port` of the network as the tail takes it, given its bytes and this frame's Q. */
struct tail_input meta_tail_input(const struct meta *meta, const struct net *net, int port,
                                  const void *data, int32_t q);

/* The stated preprocessing of the first input, or the default for it. */
struct preprocess meta_preprocess(const struct meta *meta, const struct tensor *input);

/* The same for any of net.inputs. */
struct preprocess meta_input_preprocess(const struct meta *meta, const struct net *net, int input);

/*
 * Fills one input from a decoded picture, or from a part of it, as preprocess_raster does.
 * `elements` is that input's place in a raw frame. `region` may be NULL.
 */
bool meta_make_input(struct pool *scratch, const struct meta *meta, const struct net *net,
                     int input, const struct raster *raster, const struct picture_rect *part,
                     uint8_t *elements, struct picture_region *region, struct error *err);
