#include "client/import/onnx/onnx.h"

#include <math.h>
#include <string.h>

const Onnx__Attribute *onnx_attribute(const struct onnx_node *node, const char *name)
{
    for (size_t i = 0; name && i < node->proto->n_attribute; i++) {
        const Onnx__Attribute *attribute = node->proto->attribute[i];
        if (attribute->name && strcmp(attribute->name, name) == 0)
            return attribute;
    }
    return NULL;
}

static int64_t bounded(int64_t value)
{
    return CLAMP(value, -INT32_MAX, INT32_MAX);
}

int64_t onnx_whole(float number)
{
    return isnan(number) ? 0 : (int64_t)CLAMP((double)number, -INT32_MAX, INT32_MAX);
}

int64_t onnx_int(const struct onnx_node *node, const char *name, int64_t otherwise)
{
    const Onnx__Attribute *attribute = onnx_attribute(node, name);
    return attribute ? bounded(attribute->i) : otherwise;
}

float onnx_real(const struct onnx_node *node, const char *name, float otherwise)
{
    const Onnx__Attribute *attribute = onnx_attribute(node, name);
    return attribute ? attribute->f : otherwise;
}

const char *onnx_text(const struct onnx_node *node, const char *name, const char *otherwise)
{
    const Onnx__Attribute *attribute = onnx_attribute(node, name);
    return attribute && attribute->s && *attribute->s ? attribute->s : otherwise;
}

bool onnx_text_is(const struct onnx_node *node, const char *name, const char *otherwise,
                  const char *wanted)
{
    return strcmp(onnx_text(node, name, otherwise), wanted) == 0;
}

static const struct value *constant_input(const struct onnx_node *node, int index)
{
    const struct value *input = index == NO_INPUT ? NULL : onnx_input(node, index);
    return input && input->numbers ? input : NULL;
}

bool onnx_ints(struct onnx_node *node, const char *attribute, int input, struct ints *ints)
{
    const Onnx__Attribute *list = onnx_attribute(node, attribute);
    const struct value *constant = constant_input(node, input);
    uint64_t count = constant ? (uint64_t)dims_count(constant->dims) : list ? list->n_ints : 0;
    *ints = (struct ints){0};
    if (count > ONNX_MAX_INTS)
        return fail(node->b->err, ERR_INVALID_MODEL, "its %s has %llu entries, and the limit is %d",
                    attribute, (unsigned long long)count, ONNX_MAX_INTS);
    for (size_t i = 0; i < count; i++)
        ints->at[ints->count++] =
            constant ? onnx_whole(constant->numbers[i]) : bounded(list->ints[i]);
    return true;
}

float onnx_number(const struct onnx_node *node, const char *attribute, int input, float otherwise)
{
    const struct value *constant = constant_input(node, input);
    return constant && dims_count(constant->dims) ? constant->numbers[0]
                                                  : onnx_real(node, attribute, otherwise);
}

bool onnx_axes(struct onnx_node *node, int rank, unsigned *axes)
{
    struct ints given;
    *axes = 0;
    if (!onnx_ints(node, "axes", 1, &given))
        return false;
    for (int i = 0; i < given.count; i++) {
        int axis;
        if (!dims_axis(rank, given.at[i], &axis, node->b->err))
            return false;
        *axes |= 1U << axis;
    }
    return true;
}
