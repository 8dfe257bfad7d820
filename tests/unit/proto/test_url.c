#include "tests/support/test.h"

#include "proto/url.h"

static void urls_read_into_their_full_form(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {DEFAULT_URL, DEFAULT_URL},
        {"board-7.local", "tcp://board-7.local:5729"},
        {"TCP://10.0.0.2:80/", "tcp://10.0.0.2:80"},
        {"*:0", "tcp://*:0"},
        {"[::1]", "tcp://[::1]:5729"},
        {"tcp://[fe80::1%eth0]:65535", "tcp://[fe80::1%eth0]:65535"},
        {"ipc://a folder/s:1", "ipc://a folder/s:1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct url url;
        struct error err;
        assert_ok(url_parse(cases[i][0], &url, &err), &err);
        assert_string_equal(url_format(&url).text, cases[i][1]);
    }
}

static void bad_urls_are_explained(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "tcp://HOST:PORT"},      {"tcp://:1", "tcp://HOST:PORT"},
        {"tcp://::1:80", "[IPV6]"},   {"tcp://[::1", "[IPV6]"},
        {"tcp://[name]:1", "[IPV6]"}, {"/run/tidld.sock", "ipc://PATH"},
        {"tcp://a:", "the port"},     {"tcp://a:65536", "the port"},
        {"tcp://a:-1", "the port"},   {"http://a:80", "tcp:// or ipc://"},
        {"ipc://", "no path"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct url url;
        struct error err;
        assert_fails(url_parse(cases[i][0], &url, &err), &err, ERR_INVALID_ARGUMENT, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_read_into_their_full_form),
        cmocka_unit_test(bad_urls_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
