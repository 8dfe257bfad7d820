/* Finding the shared region, copying through it and handing it out. */
#include "tests/support/test.h"

#include <string.h>

#include "base/rng.h"
#include "board/remoteproc/allocator.h"
#include "board/remoteproc/region.h"

#define NODE "root/sys/firmware/devicetree/base/reserved-memory/tidld@90000000"

static struct error err;

static void put(const char *name, const char *content, size_t size)
{
    test_write(test_scratch(NODE "/%s", name), (struct bytes){(const uint8_t *)content, size});
}

static void assert_located(const char *setting)
{
    struct test_path root = test_scratch("root");
    struct wire_span span;
    assert_ok(region_locate(root.text, setting, &span, &err), &err);
    assert_int_equal(span.address, 0x90000000);
    assert_int_equal(span.size, 80 << 20);
}

static void the_device_tree_is_read_with_any_cell_sizes(void **state)
{
    (void)state;
    struct test_path root = test_scratch("root");
    struct wire_span span;
    assert_fails(region_locate(root.text, NULL, &span, &err), &err, ERR_NOT_FOUND,
                 "--shared-region");
    put("reg", "\x90\0\0\0\5\0\0\0", 8);
    assert_fails(region_locate(root.text, NULL, &span, &err), &err, ERR_INVALID_ARGUMENT, "no-map");
    put("no-map", "", 0);
    assert_located(NULL);
    put("reg", "\0\0\0\0\x90\0\0\0\5\0\0\0", 12);
    assert_located(NULL);
    put("reg", "\0\0\0\0\x90\0\0\0\0\0\0\0\5\0\0\0", 16);
    assert_located(NULL);
    put("reg", "\0\0\0\2\x90\0\0\0\0\0\0\0\5\0\0\0", 16);
    assert_fails(region_locate(root.text, NULL, &span, &err), &err, ERR_INVALID_ARGUMENT, "4 GB");
}

static void a_setting_is_read_as_people_write_it(void **state)
{
    (void)state;
    assert_located("0x90000000:80M");
    assert_located("0X90000000 : 0x05000000");
    static const char *const bad[] = {
        "", "0x90000000", "0x9z:1M", "0x90000000:0", "0x90000010:1M", "0xfff00000:2M", "0:1M", ":"};
    struct wire_span span;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_fails(region_locate(NULL, bad[i], &span, &err), &err, ERR_INVALID_ARGUMENT,
                     "shared region");
}

static void copies_of_any_size_and_alignment_stay_in_their_lines(void **state)
{
    (void)state;
    static _Alignas(CACHE_LINE) uint8_t memory[4 * CACHE_LINE];
    struct region region = {{0x1000, sizeof memory}, memory};
    uint8_t in[2 * CACHE_LINE + 8], out[sizeof in];
    rng_fill(&(struct rng){1}, in, sizeof in);
    for (size_t size = 0; size <= 2 * CACHE_LINE; size++) {
        memset(memory, 0xaa, sizeof memory);
        memset(out, 0xbb, sizeof out);
        region_write(&region, 0x1000 + CACHE_LINE, in + size % 5, size);
        region_read(&region, 0x1000 + CACHE_LINE, out + size % 7, size);
        assert_memory_equal(out + size % 7, in + size % 5, size);
        assert_int_equal(out[size % 7 + size], 0xbb);
        assert_int_equal(memory[CACHE_LINE - 1], 0xaa);
        assert_int_equal(memory[CACHE_LINE + whole_lines(size)], 0xaa);
    }
}

static void blocks_never_overlap_and_all_come_back(void **state)
{
    (void)state;
    struct allocator allocator = {{0xfff00000 - 4096, 1 << 20}};
    struct block blocks[40] = {0};
    struct rng rng = {2};
    int refusals = 0;
    for (int step = 0; step < 5000; step++) {
        struct block *block = &blocks[rng_between(&rng, 0, COUNT_OF(blocks) - 1)];
        uint32_t size = (uint32_t)rng_between(&rng, 0, 60000);
        allocator_give(&allocator, block);
        if (!allocator_take(&allocator, block, size, &err)) {
            refusals++;
            continue;
        }
        struct wire_span span = block->span;
        assert_int_equal((span.address | span.size) % CACHE_LINE, 0);
        assert_in_range(span.size, MAX(size, 1), size + CACHE_LINE);
        assert_in_range(span.address - allocator.span.address, 0, allocator.span.size - span.size);
        uint32_t used = 0;
        for (const struct block *other = blocks; other < blocks + COUNT_OF(blocks); other++) {
            used += other->span.size;
            assert_true(other == block || other->span.address >= span.address + span.size ||
                        other->span.address + other->span.size <= span.address);
        }
        assert_int_equal(allocator.used, used);
    }
    assert_in_range(refusals, 1, 2500);
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        allocator_give(&allocator, &blocks[i]);
    assert_fails(allocator_take(&allocator, blocks, (UINT64_C(1) << 32) + 1, &err), &err,
                 ERR_TOO_LARGE, "unload a model");
    assert_ok(allocator_take(&allocator, blocks, 1 << 20, &err), &err);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_device_tree_is_read_with_any_cell_sizes),
        cmocka_unit_test(a_setting_is_read_as_people_write_it),
        cmocka_unit_test(copies_of_any_size_and_alignment_stay_in_their_lines),
        cmocka_unit_test(blocks_never_overlap_and_all_come_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
