#include <float.h>
#include <math.h>
#include <string.h>

#include "base/rng.h"
#include "engine/tail/tail.h"
#include "tests/support/test.h"

/* Single quotes stand for double ones. */
static bool parse(struct pool *pool, const char *steps, int output, struct tail *tail,
                  struct error *err)
{
    char *text = pool_printf(pool, err, "{'outputs': [{'name': 'y', 'step': %d}], 'steps': [%s]}",
                             output, steps);
    for (char *at = text; (at = strchr(at, '\''));)
        *at = '"';
    json_t *json = json_loads(text, 0, NULL);
    assert_non_null(json);
    bool ok = tail_from_json(pool, json, tail, err);
    json_decref(json);
    return ok;
}

#define INPUT "{'op': 'input', 'shape': [2, 3], 'with': [0]}"

static void exponentials_are_those_of_the_c_library(void **state)
{
    (void)state;
    enum { COUNT = 20001 };
    static float in[COUNT], exponentials[COUNT], sigmoids[COUNT];
    for (int i = 0; i < COUNT; i++)
        in[i] = -85 + (float)i * (173.0F / COUNT);
    tail_map(TAIL_EXP, (const float *[3]){in}, exponentials, COUNT);
    tail_map(TAIL_SIGMOID, (const float *[3]){in}, sigmoids, COUNT);
    for (int i = 0; i < COUNT; i++) {
        assert_true(fabs(exponentials[i] / exp((double)in[i]) - 1) < 2.4e-7);
        /* 32-bit NEON flushes a correction that is below FLT_MIN to zero. */
        double sigmoid = 1 / (1 + exp(-(double)in[i]));
        assert_true(fabs(sigmoids[i] - sigmoid) < 4e-7 * sigmoid + 2 * FLT_MIN);
    }
    const float far[] = {-INFINITY, -200, 200, INFINITY, NAN};
    tail_map(TAIL_EXP, (const float *[3]){far}, exponentials, COUNT_OF(far));
    tail_map(TAIL_SIGMOID, (const float *[3]){far}, sigmoids, COUNT_OF(far));
    assert_true(exponentials[0] == 0 && exponentials[1] == 0 && isinf(exponentials[2]) &&
                isnan(exponentials[4]));
    assert_true(sigmoids[0] < 1e-37 && sigmoids[3] == 1 && isnan(sigmoids[4]));
}

static void bytes_become_the_values_of_the_source(void **state)
{
    (void)state;
    struct pool pool = {0};
    struct tail tail;
    struct error err;
    assert_ok(parse(&pool, INPUT, 0, &tail, &err), &err);
    void *memory = pool_alloc(&pool, tail.memory_size, 1, &err);
    const uint8_t bytes[] = {0, 2, 254, 4, 8, 128};
    struct tail_input input = {bytes, DTYPE_S8, 0.5F, 2, (float[]){1, 4}, (float[]){0, 2}};
    tail_run(&tail, &input, memory);
    const float signed_values[] = {0, 1, -1, 0, 0.5F, -16.5F},
                unsigned_values[] = {0, 1, 127, 2, 4, 64};
    for (int i = 0; i < 6; i++)
        assert_true(tail_output_values(&tail, memory, 0)[i] == signed_values[i]);
    tail_run(&tail, &(struct tail_input){bytes, DTYPE_U8, 0.5F}, memory);
    for (int i = 0; i < 6; i++)
        assert_true(tail_output_values(&tail, memory, 0)[i] == unsigned_values[i]);
    pool_free(&pool);
}

enum { STEPS = 40, LONGEST = 64 };

static int64_t length_of(const struct tail_step *steps, int index)
{
    return dims_count(steps[index].operation.dims);
}

/* Over vectors, and rich in the steps that share memory. */
static struct tail_step random_step(struct rng *rng, const struct tail_step *steps, int count,
                                    const float *numbers)
{
    int first = count ? rng_between(rng, 0, count - 1) : 0,
        kind = count ? rng_between(rng, 0, 8) : 0;
    int32_t length = count ? (int32_t)length_of(steps, first) : 0,
            start = count ? rng_between(rng, 0, length - 1) : 0;
    if (kind == 0)
        return (struct tail_step){{TAIL_INPUT, {1, {rng_between(rng, 1, 20)}}}};
    if (kind == 1)
        return (struct tail_step){{TAIL_CONSTANT, {1, {rng_between(rng, 1, 20)}}},
                                  .values = numbers + start};
    if (kind == 2)
        return (struct tail_step){{TAIL_RESHAPE, {1, {length}}}, 1, {first}};
    if (kind == 3)
        return (struct tail_step){
            {TAIL_VIEW, {1, {rng_between(rng, 1, length - start)}}, {start, 1}}, 1, {first}};
    if (kind == 4)
        return (struct tail_step){{TAIL_VIEW, {1, {start + 1}}, {start, -1}}, 1, {first}};
    if (kind == 5)
        return (struct tail_step){{TAIL_NEG, {1, {length}}}, 1, {first}};
    struct tail_step step = {{TAIL_CONCAT, {1, {length}}}, 1, {first}};
    for (int i = 0; i < 3; i++) {
        int more = rng_between(rng, 0, count - 1);
        if (step.operation.dims.at[0] + length_of(steps, more) > LONGEST)
            continue;
        step.operation.dims.at[0] += length_of(steps, more);
        step.operands[step.operand_count++] = more;
    }
    return step;
}

static void sharing_memory_changes_no_result(void **state)
{
    (void)state;
    struct rng rng = {1};
    float numbers[2 * LONGEST], apart[STEPS][LONGEST];
    for (int i = 0; i < 2 * LONGEST; i++)
        numbers[i] = (float)i + 1;
    for (int trial = test_trials(2000); trial > 0; trial--) {
        struct tail_step steps[STEPS];
        for (int i = 0; i < STEPS; i++) {
            const struct tail_step *step = &steps[i];
            steps[i] = random_step(&rng, steps, i, numbers);
            struct tail_operand operands[TAIL_MAX_OPERANDS];
            for (int j = 0; j < step->operand_count; j++)
                operands[j] = (struct tail_operand){steps[step->operands[j]].operation.dims,
                                                    apart[step->operands[j]]};
            if (step->operand_count)
                tail_operation_run(&step->operation, operands, step->operand_count, apart[i]);
            else
                memcpy(apart[i], step->values ? step->values : numbers,
                       (size_t)length_of(steps, i) * sizeof(float));
        }
        struct tail_output outputs[] = {
            {"a", STEPS - 1}, {"b", rng_between(&rng, 0, STEPS - 1)}, {"c", STEPS - 2}};
        struct tail tail = {STEPS, COUNT_OF(outputs), steps, outputs};
        struct error err;
        assert_ok(tail_prepare(&tail, &err), &err);
        void *memory = malloc(tail.memory_size);
        tail_run(&tail, &(struct tail_input){numbers, DTYPE_F32}, memory);
        for (int i = 0; i < tail.output_count; i++)
            assert_memory_equal(tail_output_values(&tail, memory, i), apart[outputs[i].step],
                                (size_t)length_of(steps, outputs[i].step) * sizeof(float));
        free(memory);
    }
}

static void a_long_chain_needs_room_for_two_tensors(void **state)
{
    (void)state;
    struct tail_step steps[100] = {{{TAIL_INPUT, {1, {1024}}}}};
    for (int i = 1; i < 100; i++)
        steps[i] = (struct tail_step){{TAIL_NEG, {1, {1024}}}, 1, {i - 1}};
    struct tail tail = {100, 1, steps, &(struct tail_output){"y", 99}};
    struct error err;
    assert_ok(tail_prepare(&tail, &err), &err);
    assert_int_equal(tail.memory_size, sizeof(float) * 2 * 1024);
}

static void what_would_be_unsafe_or_endless_is_refused(void **state)
{
    (void)state;
    static const struct {
        const char *step;
        enum error_code code;
        const char *words;
    } cases[] = {
        {"{'op': 'teleport'}", ERR_UNSUPPORTED, "upgrade tidld"},
        {"{'op': 'neg', 'shape': [2, 3], 'of': [1]}", ERR_INVALID_MODEL, "does not come before"},
        {"{'op': 'add', 'shape': [2, 3], 'of': [0]}", ERR_INVALID_MODEL, "cannot take 1 operands"},
        {"{'op': 'neg', 'shape': [3, 3], 'of': [0]}", ERR_INVALID_MODEL,
         "cannot make 3x3 from 2x3"},
        {"{'op': 'view', 'shape': [4], 'of': [0], 'with': [0, 2]}", ERR_INVALID_MODEL,
         "cannot make"},
        {"{'op': 'view', 'shape': [2], 'of': [0], 'with': [0, -1]}", ERR_INVALID_MODEL,
         "cannot make"},
        {"{'op': 'softmax', 'shape': [2, 3], 'of': [0], 'with': [2]}", ERR_INVALID_MODEL,
         "cannot make"},
        {"{'op': 'softmax', 'shape': [2, 3], 'of': [0]}", ERR_INVALID_MODEL, "takes 1 arguments"},
        {"{'op': 'pad', 'shape': [2, 4], 'of': [0], 'with': [0, 0, 2]}", ERR_INVALID_MODEL,
         "cannot make"},
        {"{'op': 'constant', 'shape': [2], 'values': [1]}", ERR_INVALID_MODEL, "a number for each"},
        {"{'op': 'resize', 'shape': [9000, 9000], 'of': [0], 'with': [1, 0, 1, 0]}", ERR_TOO_LARGE,
         "256 MB"},
        {"{'op': 'view', 'shape': [1, 2000, 2000], 'of': [0], 'with': [0, 0, 0, 0]}, "
         "{'op': 'matmul', 'shape': [1, 2000, 2000], 'of': [1, 1]}",
         ERR_TOO_LARGE, "operations a frame"},
    };
    struct pool pool = {0};
    struct tail tail;
    struct error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(
            parse(&pool, pool_printf(&pool, &err, INPUT ", %s", cases[i].step), 1, &tail, &err),
            &err, cases[i].code, cases[i].words);
    assert_fails(parse(&pool, INPUT, 1, &tail, &err), &err, ERR_INVALID_MODEL, "no step 1");

    struct net *net = POOL_NEW(&pool, struct net, 1, &err);
    net->output_count = 1;
    net->tensors[0].shape = (struct shape){1, 1, 6};
    assert_ok(parse(&pool, INPUT, 0, &tail, &err) && tail_check_net(&tail, net, &err), &err);
    net->tensors[0].shape.w = 5;
    assert_fails(tail_check_net(&tail, net, &err), &err, ERR_INVALID_MODEL, "no such output");
    pool_free(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exponentials_are_those_of_the_c_library),
        cmocka_unit_test(bytes_become_the_values_of_the_source),
        cmocka_unit_test(sharing_memory_changes_no_result),
        cmocka_unit_test(a_long_chain_needs_room_for_two_tensors),
        cmocka_unit_test(what_would_be_unsafe_or_endless_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
