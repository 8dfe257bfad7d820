/* The heap and the formatting that stand in for a C library on the DSP. */
#include "tests/support/test.h"

#include <stdio.h>
#include <string.h>

#include "base/rng.h"
#include "board/firmware/runtime/format.h"
#include "board/firmware/runtime/heap.h"

static void the_heap_keeps_contents_and_merges_back(void **state)
{
    (void)state;
    static _Alignas(16) uint8_t memory[1 << 16];
    struct heap heap;
    heap_open(&heap, memory, sizeof memory);
    struct {
        uint8_t *data;
        size_t size;
    } held[64] = {0};
    struct rng rng = {1};
    int refusals = 0;
    for (int step = 0; step < 5000; step++) {
        int i = rng_between(&rng, 0, COUNT_OF(held) - 1);
        for (size_t at = 0; held[i].data && at < held[i].size; at++)
            if (held[i].data[at] != i)
                fail_test("allocation %d was overwritten", i);
        heap_give(&heap, held[i].data);
        held[i].size = (size_t)rng_between(&rng, 0, 2000);
        held[i].data = heap_take(&heap, held[i].size);
        refusals += !held[i].data;
        assert_int_equal((uintptr_t)held[i].data % 16, 0);
        if (held[i].data)
            memset(held[i].data, i, held[i].size);
    }
    assert_in_range(refusals, 1, 2500);
    for (size_t i = 0; i < COUNT_OF(held); i++)
        heap_give(&heap, held[i].data);
    assert_null(heap_take(&heap, SIZE_MAX));
    assert_non_null(heap_take(&heap, sizeof memory - 32));
    assert_null(heap_take(&heap, 0));
}

static PRINTF_LIKE(1, 2) void formats_like_the_library(const char *format, ...)
{
    for (size_t size = 0; size < 100; size += 7) {
        char ours[100] = "untouched", theirs[100] = "untouched";
        va_list args;
        va_start(args, format);
        int length = format_text(ours, size, format, args);
        va_end(args);
        va_start(args, format);
        assert_int_equal(length, vsnprintf(theirs, size, format, args));
        va_end(args);
        assert_string_equal(ours, theirs);
    }
}

static void formats_what_messages_use(void **state)
{
    (void)state;
    formats_like_the_library("layer %d: %dx%d, 100%% %c", INT32_MIN, 0, 7, 'q');
    formats_like_the_library("%lld %llu %zu %lu %x", (long long)INT64_MIN, ~0ULL, SIZE_MAX, 5UL,
                             0xbeefU);
    formats_like_the_library("%s, %.3s, %.*s!", "whole", "cut short", 2, "abc");
    formats_like_the_library("%.3f %.3f then %d", 0.45, -1999.9996, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_heap_keeps_contents_and_merges_back),
        cmocka_unit_test(formats_what_messages_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
