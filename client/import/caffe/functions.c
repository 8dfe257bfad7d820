/* Caffe's layers that are a function of each element. */
#include "client/import/caffe/caffe.h"

#include <math.h>

const struct value *caffe_relu(struct caffe_layer *layer)
{
    float slope = settings_real(&layer->s, layer->param, "negative_slope", 0);
    return emit_leaky_relu(layer->b, layer->x, slope);
}

const struct value *caffe_relu6(struct caffe_layer *layer)
{
    return emit_clip(layer->b, layer->x, 0, 6);
}

const struct value *caffe_absolute(struct caffe_layer *layer)
{
    return emit_leaky_relu(layer->b, layer->x, -1);
}

const struct value *caffe_clip(struct caffe_layer *layer)
{
    float low = settings_real(&layer->s, layer->param, "min", -INFINITY);
    float high = settings_real(&layer->s, layer->param, "max", INFINITY);
    return emit_clip(layer->b, layer->x, low, high);
}

const struct value *caffe_power(struct caffe_layer *layer)
{
    struct builder *b = layer->b;
    float scale = settings_real(&layer->s, layer->param, "scale", 1);
    float shift = settings_real(&layer->s, layer->param, "shift", 0);
    float exponent = settings_real(&layer->s, layer->param, "power", 1);
    if (exponent != 1)
        return emit_function(b, emit_scaled(b, layer->x, scale, shift, "scaled"), "x $0 pow",
                             exponent, 0);
    const struct value *factor = emit_scalar(b, scale);
    const struct value *offset = factor ? emit_scalar(b, shift) : NULL;
    return offset ? emit_affine(b, layer->x, factor, offset, false) : NULL;
}

const struct value *caffe_function(struct caffe_layer *layer)
{
    static const struct {
        const char *type, *postfix, *setting;
        float otherwise;
    } functions[] = {
        {"BNLL", "x softplus"},
        {"ELU", "x $0 elu", "alpha", 1},
        {"Mish", "x x softplus tanh mul"},
        {"Sigmoid", "x sigmoid"},
        {"Swish", "x x $0 mul sigmoid mul", "beta", 1},
        {"TanH", "x tanh"},
        {"Threshold", "x $0 greater", "threshold", 0},
    };
    size_t i = 0;
    while (i + 1 < COUNT_OF(functions) && !caffe_same_type(layer->b->type, functions[i].type))
        i++;
    const char *setting = functions[i].setting;
    return emit_function(
        layer->b, layer->x, functions[i].postfix,
        setting ? settings_real(&layer->s, layer->param, setting, functions[i].otherwise) : 0, 0);
}

/* Exp and Log, of scale * x + shift, to a base that is e unless given. */
const struct value *caffe_exponential(struct caffe_layer *layer)
{
    float base = settings_real(&layer->s, layer->param, "base", -1);
    const struct value *x =
        emit_scaled(layer->b, layer->x, settings_real(&layer->s, layer->param, "scale", 1),
                    settings_real(&layer->s, layer->param, "shift", 0), "scaled");
    return emit_function(layer->b, x,
                         caffe_same_type(layer->b->type, "Exp") ? "x $0 mul exp" : "x log $0 div",
                         base == -1 ? 1 : logf(base), 0);
}
