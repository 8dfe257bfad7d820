/* The operators on real numbers, which those on integers are built from. */
#include "client/import/onnx/onnx.h"

const struct onnx_operator *onnx_float_operator(const char *name)
{
    static const struct onnx_operator *const tables[] = {onnx_layers, onnx_arithmetic, onnx_shaping,
                                                         onnx_reductions};
    const struct onnx_operator *row = NULL;
    for (size_t i = 0; !row && i < COUNT_OF(tables); i++)
        row = onnx_operator_named(tables[i], name);
    return row;
}
