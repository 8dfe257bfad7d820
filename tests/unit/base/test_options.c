#include <string.h>

#include "base/options.h"
#include "tests/support/test.h"

struct settings {
    bool quiet;
    int count, colour;
    size_t limit;
    const char *output;
    struct text_list listen, pictures;
};

static const char *const colours[] = {"red", "green", NULL};

#define FIELD(name) offsetof(struct settings, name)
static const struct option_spec specs[] = {
    {"quiet", OPTION_FLAG, FIELD(quiet)},
    {"count", OPTION_INT, FIELD(count), "N", "", -5, 10},
    {"colour", OPTION_CHOICE, FIELD(colour), "NAME", .choices = colours},
    {"max-size", OPTION_SIZE, FIELD(limit), "SIZE", "", 1, 1 << 20},
    {"output", OPTION_TEXT, FIELD(output), "FILE", .letter = 'o'},
    {"listen", OPTION_LIST, FIELD(listen), "URL"},
    {"pictures", OPTION_WORDS, FIELD(pictures), "FILE"},
    {0},
};

static struct pool pool;
static struct error err;
static struct settings settings;
static struct text_list operands;
static const struct option_set sets[] = {{specs, &settings}, {0}};

static int reset(void **state)
{
    (void)state;
    pool_free(&pool);
    settings = (struct settings){0};
    return 0;
}

static bool parse(const char *text)
{
    char *words[32], *rest = pool_copy(&pool, text, strlen(text), &err);
    struct command_line line = {words};
    while (rest)
        words[line.count++] = strsep(&rest, " ");
    return options_parse(&pool, sets, line, &operands, &err);
}

static bool read_config(const char *text)
{
    struct test_path path = test_write(test_scratch("config"), bytes_of_text(text));
    return options_read_file(&pool, sets, path.text, &err);
}

static void options_and_operands_mix(void **state)
{
    (void)state;
    assert_ok(parse("a --count -3 --pictures x y -o out - --quiet --colour=GREEN -- --count"),
              &err);
    assert_true(settings.quiet && settings.count == -3 && settings.colour == 1);
    assert_string_equal(settings.output, "out");
    assert_int_equal(settings.pictures.count, 2);
    assert_int_equal(operands.count, 3);
    assert_string_equal(operands.items[2], "--count");
}

static void mistakes_get_a_way_out(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"--color red", "did you mean --colour?"},
        {"--colour blue", "use red or green"},
        {"--count 11", "--count: '11' is not a whole number from -5 to 10"},
        {"--max-size 2M", "to 1 MB"},
        {"--output --quiet", "--output needs a value: FILE"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(parse(cases[i][0]), &err, ERR_INVALID_ARGUMENT, cases[i][1]);
    assert_fails(read_config("quiet = yes\n\ncount 3\n"), &err, ERR_INVALID_ARGUMENT, "config:3: ");
}

static void the_command_line_overrides_a_file(void **state)
{
    (void)state;
    assert_ok(read_config("\xef\xbb\xbf# note\r\nMax_Size = 4K # small\r\noutput = \"a # b\"\r\n"
                          "listen = one\r\nlisten = two\r\ncount=1"),
              &err);
    assert_true(settings.limit == 4096 && settings.listen.count == 2);
    assert_string_equal(settings.output, "a # b");
    assert_ok(parse("--listen three --count 2"), &err);
    assert_true(settings.limit == 4096 && settings.count == 2 && settings.listen.count == 1);
    assert_string_equal(settings.listen.items[0], "three");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(options_and_operands_mix, reset),
        cmocka_unit_test_teardown(mistakes_get_a_way_out, reset),
        cmocka_unit_test_teardown(the_command_line_overrides_a_file, reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
