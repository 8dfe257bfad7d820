#include "tests/support/test.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

void test_fail_at(const char *file, int line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vprint_error(format, args);
    va_end(args);
    print_error("\n");
    _fail(file, line);
    abort();
}

void test_check_failure(const char *file, int line, bool failed, const struct error *err,
                        enum error_code code, const char *words)
{
    if (!failed)
        test_fail_at(file, line, "succeeded, but should fail with \"%s\"", words);
    if (err->code != code || !strstr(err->message, words))
        test_fail_at(file, line, "got %s \"%s\", expected %s \"%s\"", error_name(err->code),
                     err->message, error_name(code), words);
}

int test_trials(int usual)
{
    const char *percent = getenv("TIDLD_TEST_PERCENT");
    return percent ? (int)DIVIDE_UP(usual * strtoll(percent, NULL, 10), 100) : usual;
}

static struct test_path path_under(const char *root, const char *format, va_list args)
{
    struct test_path path;
    int used = snprintf(path.text, sizeof path.text, "%s/", root);
    vsnprintf(path.text + used, sizeof path.text - (size_t)used, format, args);
    return path;
}

struct test_path test_data(const char *format, ...)
{
    const char *root = getenv("TIDLD_TEST_DATA");
    if (!root || !*root)
        root = "../shared";
    if (!file_is_folder(root))
        skip();
    va_list args;
    va_start(args, format);
    struct test_path path = path_under(root, format, args);
    va_end(args);
    return path;
}

static char scratch_root[] = "/tmp/tidld-test-XXXXXX";
static pid_t scratch_owner;

static void remove_scratch(void)
{
    struct error err;
    if (getpid() == scratch_owner && !file_remove_tree(scratch_root, &err))
        fprintf(stderr, "%s\n", err.message);
}

struct test_path test_scratch(const char *format, ...)
{
    if (!scratch_owner) {
        if (!mkdtemp(scratch_root))
            fail_test("cannot create %s", scratch_root);
        scratch_owner = getpid();
        atexit(remove_scratch);
    }
    va_list args;
    va_start(args, format);
    struct test_path path = path_under(scratch_root, format, args);
    va_end(args);
    return path;
}

struct test_path test_write(struct test_path path, struct bytes content)
{
    struct error err;
    struct pool pool = {0};
    const char *folder = file_parent(&pool, path.text, &err);
    assert_ok(folder && file_make_folder(folder, &err) && file_write(path.text, content, &err),
              &err);
    pool_free(&pool);
    return path;
}
