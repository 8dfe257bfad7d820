/* What every unit test includes: cmocka, assertions on errors, and the way to test data. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

/* cmocka's fail() gives way to the one that reports errors; tests have fail_test. */
#undef fail
#undef fail_msg
#include "base/bytes.h"
#include "base/clock.h"
#include "base/error.h"

_Noreturn void test_fail_at(const char *file, int line, const char *format, ...) PRINTF_LIKE(3, 4);
#define fail_test(...) test_fail_at(__FILE__, __LINE__, __VA_ARGS__)

/* Fails with the error's message unless `result` is true or a pointer. */
#define assert_ok(result, err) ((result) ? (void)0 : fail_test("%s", (err)->message))

/* Fails unless `result` is false or NULL and the error has this code and contains `words`. */
#define assert_fails(result, err, code, words) \
    test_check_failure(__FILE__, __LINE__, !(result), err, code, words)
void test_check_failure(const char *file, int line, bool failed, const struct error *err,
                        enum error_code code, const char *words);

/* Polls until the condition holds. Only a hang should reach the limit, however busy the machine. */
enum { WAIT_SECONDS = 240 };
#define wait_until(condition)                                                      \
    for (uint64_t give_up = clock_ns() + WAIT_SECONDS * NS_PER_S; !(condition);) { \
        assert_true(clock_ns() < give_up);                                         \
        clock_sleep_until(clock_ns() + 2 * NS_PER_MS);                             \
    }

/* Initialises a struct bytes from a string literal, which may hold NULs. */
#define LITERAL_BYTES(literal)                          \
    {                                                   \
        (const uint8_t *)(literal), sizeof(literal) - 1 \
    }

/* How often a property test tries: `usual`, scaled by $TIDLD_TEST_PERCENT if that is set. */
int test_trials(int usual);

struct test_path {
    char text[1024];
};

/*
 * The path of a file in the third-party test data: under $TIDLD_TEST_DATA, else ../shared.
 * Skips the calling test when there is no such folder.
 */
struct test_path test_data(const char *format, ...) PRINTF_LIKE(1, 2);

/* A path in a folder of this process's own, which is removed at exit. */
struct test_path test_scratch(const char *format, ...) PRINTF_LIKE(1, 2);

/* Writes a file, and makes its folder. Returns the path. */
struct test_path test_write(struct test_path path, struct bytes content);
