#include "base/text.h"
#include "tests/support/test.h"

static void files_read_alike_however_they_were_saved(void **state)
{
    (void)state;
    static const struct bytes savings[] = {
        LITERAL_BYTES("a\ncaf\xc3\xa9\n"),
        LITERAL_BYTES("\xef\xbb\xbf"
                      "a\r\ncaf\xc3\xa9\r\n\x1a"),
        LITERAL_BYTES("a\rcaf\xc3\xa9\r"),
    };
    struct pool pool = {0};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(savings); i++) {
        const char *text = text_decode(&pool, savings[i], &err);
        assert_ok(text, &err);
        assert_string_equal(text, "a\ncaf\xc3\xa9\n");
    }
    assert_fails(text_decode(&pool, (struct bytes)LITERAL_BYTES("caf\xc3\xa9\r\n\rcaf\xe9"), &err),
                 &err, ERR_INVALID_ARGUMENT, "line 3 is not UTF-8 text; save it as UTF-8");
    assert_fails(text_decode(&pool, (struct bytes)LITERAL_BYTES("a\0\n\0"), &err), &err,
                 ERR_INVALID_ARGUMENT, "line 1 is not UTF-8");
    pool_free(&pool);
}

static void lines_are_trimmed_and_numbered(void **state)
{
    (void)state;
    char text[] = " one\t\n\n\xc2\xa0two words\xc2\xa0";
    struct text_lines lines = {text};
    assert_string_equal(text_next_line(&lines), "one");
    assert_string_equal(text_next_line(&lines), "");
    assert_string_equal(text_next_line(&lines), "two words");
    assert_null(text_next_line(&lines));
    assert_int_equal(lines.number, 3);
}

static void controls_cannot_reach_a_terminal(void **state)
{
    (void)state;
    struct buffer out = {0};
    text_append_printable(&out, "\x1b[2J\n\xc3\xa9\xff\xc2\x9b\xc0\xaf");
    assert_string_equal(buffer_text(&out), "\\x1b[2J\\x0a\xc3\xa9\\xff\\xc2\\x9b\\xc0\\xaf");
    buffer_free(&out);
}

static void sizes_take_units(void **state)
{
    (void)state;
    struct error err;
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {{"512", 512}, {"64k", 65536}, {"1.5 MB", 3 << 19}, {"8GiB", UINT64_C(8) << 30}};
    uint64_t bytes = 0;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_ok(text_to_size(good[i].text, &bytes, &err), &err);
        assert_true(bytes == good[i].bytes);
    }
    static const char *const bad[] = {"", "M", "-1", "12 parsecs", "nan", "1e30"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_fails(text_to_size(bad[i], &bytes, &err), &err, ERR_INVALID_ARGUMENT, "not a size");
    assert_string_equal(text_of_size(3 << 19).text, "1.5 MB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_read_alike_however_they_were_saved),
        cmocka_unit_test(lines_are_trimmed_and_numbered),
        cmocka_unit_test(controls_cannot_reach_a_terminal),
        cmocka_unit_test(sizes_take_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
