#include <string.h>

#include "tests/support/test.h"

#include "base/bytes.h"
#include "daemon/service/tokens.h"

static void a_file_reads_however_it_was_saved(void **state)
{
    (void)state;
    static const char *const files[] = {
        "admin a#1-secret\ninfer b-secret-2\n",
        "\xef\xbb\xbf# roles\r\n\r\n  ADMIN\ta#1-secret  # mine\r\nInfer   b-secret-2",
        "admin a#1-secret\radmin a#1-secret\rinfer b-secret-2\rinfer b-secret-2\r",
        "admin\xc2\xa0\x61#1-secret\ninfer\xc2\xa0\x62-secret-2\xc2\xa0\n",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct tokens tokens = {0};
        struct error err;
        assert_ok(tokens_parse(&tokens, bytes_of_text(files[i]), &err), &err);
        assert_int_equal(tokens_role(&tokens, bytes_of_text("a#1-secret")), ROLE_ADMIN);
        assert_int_equal(tokens_role(&tokens, bytes_of_text("b-secret-2")), ROLE_INFER);
        assert_int_equal(tokens_role(&tokens, bytes_of_text("a")), ROLE_NONE);
        assert_int_equal(tokens_role(&tokens, bytes_of_text("")), ROLE_NONE);
        tokens_free(&tokens);
    }
}

static void a_mistake_names_its_line_and_not_the_token(void **state)
{
    (void)state;
    static const char *const files[] = {"\nsecret admin",
                                        "\nsecret",
                                        "\nadmin my secret",
                                        "\nadmin #secret",
                                        "\ninfer",
                                        "\nadmin s",
                                        "infer secret-twice\nadmin secret-twice"};
    struct tokens tokens = {0};
    struct error err;
    assert_ok(tokens_parse(&tokens, bytes_of_text("infer old-token"), &err), &err);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        assert_fails(tokens_parse(&tokens, bytes_of_text(files[i]), &err), &err,
                     ERR_INVALID_ARGUMENT, "line 2");
        assert_null(strstr(err.message, "secret"));
        assert_int_equal(tokens_role(&tokens, bytes_of_text("old-token")), ROLE_INFER);
    }
    tokens_free(&tokens);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_reads_however_it_was_saved),
        cmocka_unit_test(a_mistake_names_its_line_and_not_the_token),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
