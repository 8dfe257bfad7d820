/* What the operators share: the attributes and inputs of the node being read. */
#include "client/import/onnx/onnx.h"

#include <string.h>

enum { MAX_ATTRIBUTES = 64 };

const struct value onnx_outputs_bound;

const struct onnx_operator *onnx_operator_named(const struct onnx_operator *table, const char *name)
{
    for (; table->name; table++)
        if (strcmp(table->name, name) == 0)
            return table;
    return NULL;
}

const Onnx__Attribute *onnx_attribute(struct onnx_node *node, const char *name,
                                      enum attribute_type type)
{
    for (size_t i = 0; name && i < MIN(node->proto->n_attribute, MAX_ATTRIBUTES); i++) {
        const Onnx__Attribute *attribute = node->proto->attribute[i];
        if (attribute->name && strcmp(attribute->name, name) == 0 &&
            (attribute->type == 0 || attribute->type == (int)type)) {
            node->attributes_read |= UINT64_C(1) << i;
            return attribute;
        }
    }
    return NULL;
}

const char *onnx_entry(Onnx__Entry *const *entries, size_t count, const char *key,
                       const char *otherwise)
{
    for (size_t i = 0; i < count; i++)
        if (entries[i]->key && entries[i]->value && strcmp(entries[i]->key, key) == 0)
            return entries[i]->value;
    return otherwise;
}

bool onnx_is_listed(const char *words, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = words; words && length && (at = strstr(at, word)); at += length)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

bool onnx_check_attributes(const struct onnx_node *node)
{
    for (size_t i = 0; i < node->proto->n_attribute; i++) {
        const char *name = node->proto->attribute[i]->name ? node->proto->attribute[i]->name : "";
        if ((i >= MAX_ATTRIBUTES || !(node->attributes_read >> i & 1)) &&
            !onnx_is_listed(node->op->without_effect, name))
            return fail(node->b->err, ERR_UNSUPPORTED,
                        "its attribute '%s' is not read, or not in that form, and may change the "
                        "result; export the model without it",
                        name);
    }
    return true;
}

static int64_t bounded(int64_t value)
{
    return CLAMP(value, -INT32_MAX, INT32_MAX);
}

int64_t onnx_int(struct onnx_node *node, const char *name, int64_t otherwise)
{
    const Onnx__Attribute *attribute = onnx_attribute(node, name, ATTRIBUTE_INT);
    return attribute ? bounded(attribute->i) : otherwise;
}

float onnx_real(struct onnx_node *node, const char *name, float otherwise)
{
    const Onnx__Attribute *attribute = onnx_attribute(node, name, ATTRIBUTE_FLOAT);
    return attribute ? attribute->f : otherwise;
}

int onnx_choice(struct onnx_node *node, const char *name, const char *const *choices)
{
    const Onnx__Attribute *attribute = onnx_attribute(node, name, ATTRIBUTE_TEXT);
    if (!attribute || !attribute->s || !*attribute->s)
        return 0;
    for (int i = 0; choices[i]; i++)
        if (strcmp(attribute->s, choices[i]) == 0)
            return i;
    error_set(node->b->err, ERR_UNSUPPORTED,
              "its %s '%s' is not known; export it with another, such as '%s'", name, attribute->s,
              choices[0]);
    return -1;
}

static const struct value *constant_input(const struct onnx_node *node, int index)
{
    const struct value *input = index == NO_INPUT ? NULL : onnx_input(node, index);
    return input && input->numbers ? input : NULL;
}

bool onnx_ints(struct onnx_node *node, const char *attribute, int input, struct ints *ints)
{
    const Onnx__Attribute *list = onnx_attribute(node, attribute, ATTRIBUTE_INTS);
    const struct value *constant = constant_input(node, input);
    uint64_t count = constant ? (uint64_t)dims_count(constant->dims) : list ? list->n_ints : 0;
    *ints = (struct ints){0};
    if (count > ONNX_MAX_INTS)
        return fail(node->b->err, ERR_INVALID_MODEL, "its %s has %llu entries, and the limit is %d",
                    attribute, (unsigned long long)count, ONNX_MAX_INTS);
    for (size_t i = 0; i < count; i++)
        ints->at[ints->count++] =
            constant ? constant_whole(constant, (int64_t)i) : bounded(list->ints[i]);
    return true;
}

float onnx_number(struct onnx_node *node, const char *attribute, int input, float otherwise)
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
