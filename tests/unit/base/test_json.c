/* Our JSON parser, held against jansson's and starved of memory. */
#include <stdlib.h>
#include <string.h>

#include "base/json/text.h"
#include "base/rng.h"
#include "tests/support/test.h"

static const char *const samples[] = {
    ("{\"labels\": [\"a label that outgrows a first buffer\", \"caf\xc3\xa9 \xf0\x9f\x90\x88\"],\n"
     " \"\": {\"a\": {}, \"b\": [[], null]}, \"a\": true, \"b\": false}"),
    "[0, -0, 12, -9223372036854775808, 9223372036854775807, 0.5, -1e308, 2E+3, 1.25e-400]",
    "[\"\\\"\\\\\\/\\b\\f\\n\\r\\t\", \"\\u00e9\\u20AC\\ud83d\\udc08\", \"\\u0000\"]",
    "\t{\"a\":1,\"a\":2,\"\\u0100\":\"\"}\r\n",
};

/* Returns whether the text is JSON. */
static bool compare(const char *text, size_t size, size_t flags)
{
    char *exact = memcpy(malloc(MAX(size, 1)), text, size); /* so that an overrun is reported */
    json_error_t problem;
    json_t *ours = json_text_parse(exact, size, flags, &problem);
    /* jansson overlooks a NUL byte after a number or a word. */
    json_t *theirs = memchr(text, 0, size) ? NULL : json_loadb(text, size, flags, NULL);
    if (theirs ? !json_equal(ours, theirs) : ours || !problem.text[0])
        fail_test("%.*s: %s", (int)size, text, ours ? "is read otherwise" : problem.text);
    json_decref(ours);
    json_decref(theirs);
    free(exact);
    return theirs;
}

static void it_agrees_with_jansson_on_damaged_texts(void **state)
{
    (void)state;
    static const char likely[] = "\"\\{}[],:.-+eEu0189dDcf \n\x80\xc3\xed";
    struct rng rng = {1};
    int valid = 0, rounds = 100000;
    for (int round = 0; round < rounds; round++) {
        char text[256];
        size_t size = (size_t)snprintf(text, sizeof text, "%s", samples[round % COUNT_OF(samples)]);
        for (uint64_t edits = rng_next(&rng) % 3; edits > 0 && size > 1; edits--) {
            size_t at = rng_next(&rng) % size;
            uint64_t kind = rng_next(&rng) % 8;
            if (kind == 0)
                size = at;
            else if (kind == 1)
                memmove(text + at, text + at + 1, --size - at);
            else
                text[at] =
                    kind == 2 ? (char)rng_next(&rng) : likely[rng_next(&rng) % sizeof likely];
        }
        valid += compare(text, size, rng_next(&rng) & (JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES));
    }
    assert_in_range(valid, rounds / 10, rounds / 2);
}

static void nesting_is_bounded_as_in_jansson(void **state)
{
    (void)state;
    static char text[2 * 2049];
    for (size_t depth = 2048; depth <= 2049; depth++) {
        memset(text, '[', depth);
        memset(text + depth, ']', depth);
        assert_int_equal(compare(text, 2 * depth, 0), depth == 2048);
    }
}

static void a_problem_has_its_place(void **state)
{
    (void)state;
    const char *text = "{\n \"\xc3\xa9\": 1 \"b\": 2}";
    json_error_t problem;
    assert_null(json_text_parse(text, strlen(text), 0, &problem));
    assert_true(problem.line == 2 && problem.column == 9);
    assert_string_equal(problem.text, "before '\"b\": 2}', ',' or '}' is expected");
}

static int passes, blocks;

static void *allocate(size_t size)
{
    if (passes-- == 0)
        return NULL;
    blocks++;
    return malloc(size);
}

static void release(void *block)
{
    blocks--;
    free(block);
}

/* The allocator is this program's, as it may be that of a program which uses libtidld. */
static void a_failed_allocation_is_no_syntax_error(void **state)
{
    (void)state;
    json_set_alloc_funcs(allocate, release);
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        json_t *json = NULL;
        for (int turn = 0; !json; turn++) {
            json_error_t problem;
            passes = turn;
            json = json_text_parse(samples[i], strlen(samples[i]), JSON_ALLOW_NUL, &problem);
            assert_string_equal(problem.text, "");
            assert_true(json ? turn > 0 && passes >= 0 : blocks == 0);
        }
        json_decref(json);
    }
    json_set_alloc_funcs(malloc, free);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_jansson_on_damaged_texts),
        cmocka_unit_test(nesting_is_bounded_as_in_jansson),
        cmocka_unit_test(a_problem_has_its_place),
        cmocka_unit_test(a_failed_allocation_is_no_syntax_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
