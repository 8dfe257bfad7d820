/* The tail as model.json holds it. docs/operators.md describes the format. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/json.h"
#include "engine/tail/tail.h"

/* A list of at most `most` numbers, whole ones if `whole` is set. Returns how many, or -1. */
static int read_numbers(const json_t *step, const char *key, bool whole, double *numbers, int most,
                        struct error *err)
{
    const json_t *list = json_object_get(step, key);
    bool ok = !list || (json_is_array(list) && json_array_size(list) <= (size_t)most);
    for (size_t i = 0; ok && i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        numbers[i] = json_number_value(item);
        ok = whole ? json_is_integer(item) && numbers[i] >= 0 && numbers[i] <= INT32_MAX
                   : json_is_number(item);
    }
    if (ok)
        return (int)json_array_size(list);
    error_set(err, ERR_INVALID_MODEL, "%s must be a list of at most %d %snumbers", key, most,
              whole ? "whole " : "");
    return -1;
}

static bool read_values(struct pool *pool, const json_t *list, struct tail_step *step,
                        struct error *err)
{
    size_t count = json_array_size(list);
    if (!dims_check(step->operation.dims, err))
        return false;
    bool ok = (int64_t)count == dims_count(step->operation.dims);
    float *values = POOL_NEW(pool, float, count, err);
    if (!values)
        return false;
    for (size_t i = 0; ok && i < count; i++) {
        const json_t *item = json_array_get(list, i);
        ok = json_is_number(item);
        values[i] = (float)CLAMP(json_number_value(item), -FLT_MAX, FLT_MAX);
    }
    step->values = values;
    return ok || fail(err, ERR_INVALID_MODEL, "values must list a number for each element of %s",
                      dims_text(step->operation.dims).text);
}

static bool read_op(const json_t *json, enum tail_op *op, struct error *err)
{
    const char *name = json_string_value(json);
    if (!name)
        return fail(err, ERR_INVALID_MODEL, "it must be a map with an op");
    for (*op = 0; *op < TAIL_OP_COUNT; ++*op)
        if (strcmp(tail_op_name(*op), name) == 0)
            return true;
    return fail(err, ERR_UNSUPPORTED, "this release has no operator '%s'; upgrade tidld", name);
}

static bool read_step(struct pool *pool, const json_t *json, struct tail_step *step,
                      struct error *err)
{
    struct tail_operation *operation = &step->operation;
    double sizes[DIMS_MAX_RANK] = {0}, operands[TAIL_MAX_OPERANDS] = {0};
    if (!read_op(json_object_get(json, "op"), &operation->op, err) ||
        (operation->dims.rank = read_numbers(json, "shape", true, sizes, DIMS_MAX_RANK, err)) < 0 ||
        (step->operand_count = read_numbers(json, "of", true, operands, TAIL_MAX_OPERANDS, err)) <
            0)
        return false;
    for (int i = 0; i < operation->dims.rank; i++)
        operation->dims.at[i] = (int64_t)sizes[i];
    for (int i = 0; i < step->operand_count; i++)
        step->operands[i] = (int)operands[i];
    int count = read_numbers(json, "with", false, operation->arguments, TAIL_MAX_ARGUMENTS, err);
    if (count < 0)
        return false;
    for (int i = 0; i < count; i++) /* the greatest float, rounded up to nine digits */
        operation->arguments[i] = CLAMP(operation->arguments[i], -FLT_MAX, FLT_MAX);
    if (count != tail_argument_count(operation))
        return fail(err, ERR_INVALID_MODEL, "%s takes %d arguments, not %d",
                    tail_op_name(operation->op), tail_argument_count(operation), count);
    return operation->op != TAIL_CONSTANT ||
           read_values(pool, json_object_get(json, "values"), step, err);
}

static bool read_output(struct pool *pool, const json_t *json, struct tail_output *output,
                        struct error *err)
{
    const char *name = json_string_value(json_object_get(json, "name"));
    const json_t *step = json_object_get(json, "step");
    if (!name || !json_is_integer(step))
        return fail(err, ERR_INVALID_MODEL, "each output needs a name and a step");
    output->step = (int)CLAMP(json_integer_value(step), -1, INT32_MAX);
    return (output->name = pool_copy(pool, name, strlen(name), err)) != NULL;
}

bool tail_from_json(struct pool *pool, const json_t *json, struct tail *tail, struct error *err)
{
    const json_t *steps = json_object_get(json, "steps");
    const json_t *outputs = json_object_get(json, "outputs");
    if (json_array_size(steps) > TAIL_MAX_STEPS || json_array_size(outputs) > NET_MAX_PORTS)
        return fail(err, ERR_TOO_LARGE, "it has more than %d steps or %d outputs", TAIL_MAX_STEPS,
                    NET_MAX_PORTS);
    *tail = (struct tail){(int)json_array_size(steps), (int)json_array_size(outputs)};
    if (!(tail->steps = POOL_NEW(pool, struct tail_step, json_array_size(steps), err)) ||
        !(tail->outputs = POOL_NEW(pool, struct tail_output, json_array_size(outputs), err)))
        return false;
    for (int i = 0; i < tail->step_count; i++)
        if (!read_step(pool, json_array_get(steps, (size_t)i), &tail->steps[i], err))
            return fail_within(err, "step %d", i);
    for (int i = 0; i < tail->output_count; i++)
        if (!read_output(pool, json_array_get(outputs, (size_t)i), &tail->outputs[i], err))
            return false;
    return tail_prepare(tail, err);
}

static json_t *step_json(const struct tail_step *step)
{
    const struct tail_operation *operation = &step->operation;
    json_t *json = json_pack("{ss}", "op", tail_op_name(operation->op));
    json_t *shape = json_array();
    for (int i = 0; i < operation->dims.rank; i++)
        json_append(&shape, json_integer(operation->dims.at[i]));
    json_put(&json, "shape", shape);
    if (step->operand_count) {
        json_t *operands = json_array();
        for (int i = 0; i < step->operand_count; i++)
            json_append(&operands, json_integer(step->operands[i]));
        json_put(&json, "of", operands);
    }
    if (tail_argument_count(operation)) {
        json_t *arguments = json_array();
        for (int i = 0; i < tail_argument_count(operation); i++)
            json_append(&arguments, json_of_number(operation->arguments[i]));
        json_put(&json, "with", arguments);
    }
    if (operation->op == TAIL_CONSTANT) {
        json_t *values = json_array();
        for (int64_t i = 0, count = dims_count(operation->dims); i < count; i++)
            json_append(&values, json_of_number(step->values[i]));
        json_put(&json, "values", values);
    }
    return json;
}

json_t *tail_to_json(const struct tail *tail)
{
    json_t *steps = json_array(), *outputs = json_array();
    for (int i = 0; i < tail->step_count; i++)
        json_append(&steps, step_json(&tail->steps[i]));
    for (int i = 0; i < tail->output_count; i++)
        json_append(&outputs, json_pack("{sosi}", "name", json_of_text(tail->outputs[i].name),
                                        "step", tail->outputs[i].step));
    return json_pack("{soso}", "outputs", outputs, "steps", steps);
}
