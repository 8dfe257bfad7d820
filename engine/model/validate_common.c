/* The messages and the checks that reading, building and validating a network share. */
#include "engine/model/validate.h"

void validate_advise_import(struct error *err)
{
    error_set(err, err->code, "%s; the model is damaged, so import it again", err->message);
}

void validate_error_in_layer(struct error *err, const struct net *net, int layer)
{
    error_prefix(err, "layer %d (%s)", layer, layer_type_name(net->layers[layer].type));
}

void validate_error_range(struct error *err, const char *what, int64_t value, int64_t min,
                          int64_t max)
{
    if (min == max)
        error_set(err, ERR_INVALID_MODEL, "%s is %lld and must be %lld", what, (long long)value,
                  (long long)min);
    else
        error_set(err, ERR_INVALID_MODEL, "%s is %lld and must be from %lld to %lld", what,
                  (long long)value, (long long)min, (long long)max);
    validate_advise_import(err);
}

bool validate_shape(const char *what, struct shape shape, struct error *err)
{
    if (shape.c < 1 || shape.h < 1 || shape.w < 1)
        return damaged(err, "%s has the shape " SHAPE_FORMAT, what, SHAPE_ARGS(shape));
    int64_t area = (int64_t)shape.h * shape.w;
    if (area > MAX_ELEMENTS || area * shape.c > MAX_ELEMENTS)
        return fail(err, ERR_TOO_LARGE,
                    "%s is " SHAPE_FORMAT ", and a tensor holds at most %d elements; import the "
                    "model for a smaller picture",
                    what, SHAPE_ARGS(shape), MAX_ELEMENTS);
    return true;
}

bool validate_tensor_room(const struct net *net, int more, struct error *err)
{
    return net->tensor_count + more <= NET_MAX_TENSORS ||
           fail(err, ERR_TOO_LARGE, "a network holds at most %d tensors; cut it into two",
                NET_MAX_TENSORS);
}

bool validate_layer_type(const struct layer *layer, struct error *err)
{
    if (layer->type == LAYER_SCALE || layer->type == LAYER_PRELU ||
        (layer->activation == ACT_PRELU && layer->type != LAYER_BATCH_NORM))
        return fail(err, ERR_UNSUPPORTED,
                    "param.bin has no place for the parameters of a Scale or a PReLU; 'tidlctl "
                    "import' turns them into a BatchNorm, which has");
    return true;
}
