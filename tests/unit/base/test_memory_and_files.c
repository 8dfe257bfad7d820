#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/file.h"
#include "tests/support/test.h"

static struct error err;

static void a_pool_aligns_and_keeps_its_limit(void **state)
{
    (void)state;
    struct pool pool = {.limit = 1 << 20};
    for (size_t size = 1; size < 9000; size += size / 2 + 1) {
        uint8_t *memory = pool_alloc(&pool, size, 1, &err);
        assert_ok(memory, &err);
        assert_int_equal((uintptr_t)memory % (size < POOL_ALIGNMENT ? 8 : POOL_ALIGNMENT), 0);
        assert_true(memory[0] == 0 && memory[size - 1] == 0);
        memset(memory, 0xff, size);
    }
    assert_fails(pool_alloc(&pool, 1 << 20, 1, &err), &err, ERR_TOO_LARGE, "the limit is 1048576");
    assert_fails(pool_alloc(&pool, UINT64_MAX / 2, 4, &err), &err, ERR_TOO_LARGE, "address space");
    pool_free(&pool);
}

static void a_buffer_remembers_a_failure(void **state)
{
    (void)state;
    struct buffer buffer = {0};
    buffer_printf(&buffer, "%0500d", 7);
    assert_null(buffer_reserve(&buffer, SIZE_MAX));
    buffer_append(&buffer, "x", 1);
    assert_int_equal(strlen(buffer_text(&buffer)), 500);
    assert_fails(buffer_check(&buffer, &err), &err, ERR_UNAVAILABLE, "out of memory");
    buffer_free(&buffer);
}

static void folders_list_in_natural_order(void **state)
{
    (void)state;
    struct pool pool = {0};
    assert_ok(file_make_folder(test_scratch("a/b").text, &err), &err);
    static const char *const names[] = {"f10", ".hidden", "f2"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_ok(
            file_write_durably(test_scratch("a/b/%s", names[i]).text, (struct bytes){0}, &err),
            &err);
    struct file_list list;
    assert_ok(file_list_folder(&pool, test_scratch("a/b").text, &list, &err), &err);
    assert_int_equal(list.count, 2);
    assert_string_equal(list.paths[0], test_scratch("a/b/f2").text);
    assert_fails(file_list_folder(&pool, test_scratch("c").text, &list, &err), &err, ERR_NOT_FOUND,
                 "/c");
    pool_free(&pool);
}

static void a_pipe_is_read_to_its_end(void **state)
{
    (void)state;
    static const uint8_t sent[10000] = {[9999] = 7};
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], sent, sizeof sent), sizeof sent);
    close(ends[1]);
    struct pool pool = {0};
    struct bytes content;
    assert_ok(file_read(&pool, pool_printf(&pool, &err, "/dev/fd/%d", ends[0]), &content, &err),
              &err);
    assert_int_equal(content.size, sizeof sent);
    assert_memory_equal(content.data, sent, sizeof sent);
    close(ends[0]);
    pool_free(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pool_aligns_and_keeps_its_limit),
        cmocka_unit_test(a_buffer_remembers_a_failure),
        cmocka_unit_test(folders_list_in_natural_order),
        cmocka_unit_test(a_pipe_is_read_to_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
