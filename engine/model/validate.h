/* Checks that the reader and the validator share. */
#pragma once

#include "engine/model/net.h"

/* These keep every index and every product of two sizes within 32 bits. */
enum {
    MAX_ELEMENTS = 1 << 28, /* of a tensor, or of a layer's weights */
    MAX_WINDOW = 4096,      /* kernel, stride, dilation and padding */
};

#define invalid(err, ...) fail(err, ERR_INVALID_MODEL, __VA_ARGS__)

/* Adds the way out of a damaged model to the message. */
void validate_advise_import(struct error *err);
#define damaged(err, ...) \
    (error_set(err, ERR_INVALID_MODEL, __VA_ARGS__), validate_advise_import(err), false)

/* Puts the layer before the message. */
void validate_error_in_layer(struct error *err, const struct net *net, int layer);
#define fail_in_layer(...) (validate_error_in_layer(__VA_ARGS__), false)

void validate_error_range(struct error *err, const char *what, int64_t value, int64_t min,
                          int64_t max);

static inline bool check_range(const char *what, int64_t value, int64_t min, int64_t max,
                               struct error *err)
{
    if (value >= min && value <= max)
        return true;
    validate_error_range(err, what, value, min, max);
    return false;
}

bool validate_shape(const char *what, struct shape shape, struct error *err);
bool validate_layer_type(const struct layer *layer, struct error *err);
bool validate_tensor_room(const struct net *net, int more, struct error *err);

/* How many weights the shapes of a Convolution, Deconv2D or InnerProduct call for. */
bool validate_weight_count(const struct net *net, const struct layer *layer, size_t *count,
                           struct error *err);

/* The rules of the layer's type on its shapes, and those on its parameters. Edges are sound. */
bool validate_shapes(const struct net *net, const struct layer *layer, struct error *err);
bool validate_params(const struct net *net, const struct layer *layer, struct error *err);
