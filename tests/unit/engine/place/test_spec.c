/* The SPEC text of --groups. */
#include <string.h>

#include "base/rng.h"
#include "engine/place/groups.h"
#include "tests/support/test.h"

static const char *const names[] = {"data", "conv-1", "conv", NULL, "res/add", "7", "onnx::Gemm"};

static bool parse(struct pool *pool, const char *spec, struct buffer *again, struct error *err)
{
    struct group_request request;
    if (!groups_parse(pool, spec, names, COUNT_OF(names), &request, err))
        return false;
    groups_format(again, request.ranges, request.range_count);
    return true;
}

static void specs_read_as_people_write_them(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"1-11:eve,12-14:dsp", "1-11:eve,12-14:dsp"},
        {" 1 - 11 : EVE , 12-14:Dsp,\r\n", "1-11:eve,12-14:dsp"},
        {"1-21+23:eve,22+24-30:dsp", "1-21+23:eve,22+24-30:dsp"},
        {"1:eve,2:eve,3-3:cpu", "1:eve,2:eve,3:cpu"},
        {"conv-1:eve,conv-res/add:dsp", "1:eve,2-4:dsp"},
        {"conv-1-CONV:eve,3-onnx::Gemm:cpu", "1-2:eve,3-6:cpu"},
        {"7:eve", "7:eve"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pool pool = {0};
        struct buffer text = {0};
        struct error err;
        assert_ok(parse(&pool, cases[i][0], &text, &err), &err);
        assert_string_equal(buffer_text(&text), cases[i][1]);
        buffer_free(&text);
        pool_free(&pool);
    }
}

static void auto_and_file_are_words_of_their_own(void **state)
{
    (void)state;
    struct pool pool = {0};
    struct error err;
    struct group_request request;
    assert_ok(groups_parse(&pool, " Auto\n", NULL, 0, &request, &err), &err);
    assert_int_equal(request.source, GROUPS_AUTO);
    assert_ok(groups_parse(&pool, "file", NULL, 0, &request, &err), &err);
    assert_int_equal(request.source, GROUPS_FILE);
    assert_fails(groups_parse(&pool, "conv1:eve", NULL, 0, &request, &err), &err,
                 ERR_INVALID_ARGUMENT, "no layer names");
    pool_free(&pool);
}

static void mistakes_are_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "no groups"},
        {"1-11", "names no core"},
        {"1-11:gpu", "'gpu' is no kind of core"},
        {"1-:eve", "needs layers"},
        {"-3:eve", "needs layers"},
        {"1+:eve", "needs layers"},
        {"1-99999999999:eve", "needs layers"},
        {"1-res/ad:eve", "nearest name is 'res/add'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pool pool = {0};
        struct buffer text = {0};
        struct error err;
        assert_fails(parse(&pool, cases[i][0], &text, &err), &err, ERR_INVALID_ARGUMENT,
                     cases[i][1]);
        pool_free(&pool);
    }
}

static void whatever_is_read_is_written_in_a_form_that_reads_the_same(void **state)
{
    (void)state;
    static const char *const pieces[] = {"1", "23", "-", "+", ",", ":eve,", ":dsp", " ", "conv"};
    struct rng rng = {1};
    int accepted = 0;
    for (int trial = 0; trial < 5000; trial++) {
        struct pool pool = {0};
        struct buffer spec = {0}, once = {0}, twice = {0};
        struct error err;
        for (int count = rng_between(&rng, 1, 7); count > 0; count--)
            buffer_printf(&spec, "%s", pieces[rng_between(&rng, 0, COUNT_OF(pieces) - 1)]);
        if (parse(&pool, buffer_text(&spec), &once, &err)) {
            assert_ok(parse(&pool, buffer_text(&once), &twice, &err), &err);
            assert_string_equal(buffer_text(&once), buffer_text(&twice));
            accepted++;
        }
        buffer_free(&spec);
        buffer_free(&once);
        buffer_free(&twice);
        pool_free(&pool);
    }
    assert_true(accepted > 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(specs_read_as_people_write_them),
        cmocka_unit_test(auto_and_file_are_words_of_their_own),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(whatever_is_read_is_written_in_a_form_that_reads_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
