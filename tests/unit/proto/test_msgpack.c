/* The walk, the reader and the writer, against each other and against msgpack-c. */
#include <string.h>

#include "tests/support/test.h"

#include "base/rng.h"
#include "proto/json/json.h"
#include "proto/message.h"

#define BYTES(literal) ((struct bytes)LITERAL_BYTES(literal))

static const struct scan_limits generous = {1 << 30, 1 << 24};
static uint8_t noise[70000];

static size_t random_length(struct rng *rng)
{
    static const size_t edges[] = {0, 1, 31, 32, 255, 256, 4095, 4096, 65535, 65536};
    return edges[rng_between(rng, 0, rng_chance(rng, 80) ? 5 : 9)];
}

static void write_random(struct writer *writer, const char *key, struct rng *rng, int depth)
{
    int kind = rng_between(rng, 0, depth > 0 ? 8 : 4);
    if (kind == 0) {
        writer_int(writer, key, (int64_t)rng_next(rng) / (INT64_C(1) << rng_between(rng, 0, 62)));
    } else if (kind == 1) {
        writer_real(writer, key, rng_unit(rng));
    } else if (kind == 2) {
        writer_string(writer, key, (struct bytes){noise, random_length(rng)});
    } else if (kind == 3) {
        writer_bin_lent(writer, key, (struct bytes){noise, random_length(rng)});
    } else if (kind == 4) {
        writer_bool(writer, key, rng_chance(rng, 50));
    } else {
        bool is_map = kind % 2;
        (is_map ? writer_map : writer_array)(writer, key);
        for (int left = rng_between(rng, 0, 20); left > 0; left--)
            write_random(writer, is_map ? "key" : NULL, rng, depth - 1);
        writer_end(writer);
    }
}

static void written_values_are_what_msgpack_c_would_write(void **state)
{
    (void)state;
    rng_fill(&(struct rng){1}, noise, sizeof noise);
    for (uint64_t seed = 0; seed < 60; seed++) {
        struct writer writer = {0};
        struct document document;
        struct error err;
        write_random(&writer, NULL, &(struct rng){seed}, 2);
        size_t size = writer_size(&writer);
        uint8_t *whole = malloc(size);
        writer_copy(&writer, whole);
        assert_ok(document_read(&document, (struct bytes){whole, size}, generous.values, &err),
                  &err);
        msgpack_sbuffer again = {0};
        msgpack_pack_object(&(msgpack_packer){&again, msgpack_sbuffer_write}, document.root);
        assert_int_equal(again.size, size);
        assert_memory_equal(again.data, whole, size);
        document_free(&document);
        writer_free(&writer);
        msgpack_sbuffer_destroy(&again);
        free(whole);
    }
}

static void large_bins_are_lent_and_small_ones_copied(void **state)
{
    (void)state;
    struct writer writer = {0};
    writer_array(&writer, NULL);
    writer_bin_lent(&writer, NULL, (struct bytes){noise, 10});
    writer_bin_lent(&writer, NULL, (struct bytes){noise, sizeof noise});
    writer_end(&writer);
    assert_int_equal(writer_piece_count(&writer), 3);
    assert_ptr_equal(writer_piece(&writer, 1).data, noise);
    writer_free(&writer);
}

static void the_walk_agrees_with_msgpack_c_byte_by_byte(void **state)
{
    (void)state;
    int whole = 0;
    for (uint64_t seed = 0; seed < 20000; seed++) {
        struct rng rng = {seed};
        uint8_t bytes[48];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = rng_chance(&rng, i ? 70 : 0) ? 0 : (uint8_t)rng_between(&rng, 0x80, 0xe0);
        struct scan scan = {0};
        struct error err;
        enum scan_state result = SCAN_MORE;
        size_t size = 0;
        while (result == SCAN_MORE && size < sizeof bytes)
            result = scan_value(&scan, (struct bytes){bytes, ++size}, (struct scan_limits){99, 99},
                                &err);
        if (result != SCAN_DONE)
            continue;
        msgpack_unpacked unpacked;
        msgpack_unpacked_init(&unpacked);
        size_t end = 0;
        assert_int_equal(msgpack_unpack_next(&unpacked, (char *)bytes, sizeof bytes, &end),
                         MSGPACK_UNPACK_SUCCESS);
        assert_int_equal(end, size);
        assert_int_equal(end, scan.end);
        msgpack_unpacked_destroy(&unpacked);
        whole++;
    }
    assert_true(whole > 5000);
}

static void claims_are_refused_before_anything_is_allocated(void **state)
{
    (void)state;
    struct document document;
    struct error err;
    assert_fails(document_read(&document, BYTES("\xdd\1\0\0\0"), 1000, &err), &err, ERR_TOO_LARGE,
                 "1000 values");
    assert_fails(document_read(&document, BYTES("\xdf\xff\xff\xff\xff"), UINT32_MAX, &err), &err,
                 ERR_TOO_LARGE, "values");
    assert_fails(document_read(&document, BYTES("\xc6\xff\xff\xff\xff"), 9, &err), &err,
                 ERR_INVALID_ARGUMENT, "ends inside");
    assert_fails(document_read(&document, BYTES("\1\2"), 9, &err), &err, ERR_INVALID_ARGUMENT,
                 "after");
    uint8_t nested[SCAN_MAX_DEPTH + 2] = {0};
    memset(nested, 0x91, SCAN_MAX_DEPTH + 1);
    assert_fails(document_read(&document, (struct bytes){nested, sizeof nested}, 99, &err), &err,
                 ERR_TOO_LARGE, "deep");
    assert_null(document.zone);
    assert_ok(document_read(&document, (struct bytes){nested + 1, sizeof nested - 1}, 99, &err),
              &err);
    document_free(&document);
}

static void fields_are_checked_and_named(void **state)
{
    (void)state;
    struct document document;
    struct error err;
    struct bytes input = BYTES("\x85\xa1w\xca\x40\0\0\0\xa1x\xca\x40\x20\0\0\xa1y\xcf\xff\0\0\0\0\0"
                               "\0\0\xa1z\xc0\xa1w\1");
    assert_ok(document_read(&document, input, 99, &err), &err);
    const msgpack_object *map = &document.root;
    int64_t number;
    assert_ok(unpack_int(map, "w", 0, 9, &number, &err), &err);
    assert_int_equal(number, 2);
    assert_fails(unpack_int(map, "x", 0, 9, &number, &err), &err, ERR_INVALID_ARGUMENT, "not 2.5");
    assert_fails(unpack_int(map, "y", INT64_MIN, INT64_MAX, &number, &err), &err,
                 ERR_INVALID_ARGUMENT, "\"y\"");
    assert_fails(unpack_map(map, "z", &err), &err, ERR_INVALID_ARGUMENT, "\"z\" is missing");
    document_free(&document);
}

static void a_calls_start_tells_its_id_and_token(void **state)
{
    (void)state;
    struct writer writer = {0};
    message_begin_request(&writer, 70000, "infer");
    writer_text(&writer, "model", "token");
    writer_text(&writer, "token", "0123456789012345678901234567890123456789");
    size_t token_end = writer.out.size;
    writer_bin(&writer, "data", (struct bytes){noise, 100});
    message_end_request(&writer);
    for (size_t size = 0; size <= writer.out.size; size++) {
        struct request_start start;
        assert_int_equal(message_peek_request((struct bytes){writer.out.data, size}, &start),
                         size >= 7);
        assert_int_equal(start.id, size >= 7 ? 70000 : 0);
        assert_int_equal(start.token.size, size >= token_end ? 40 : 0);
    }
    writer_free(&writer);
}

static void an_error_comes_back_as_utf8(void **state)
{
    (void)state;
    struct writer writer = {0};
    struct document document;
    struct answer answer;
    struct error err;
    message_write_error(&writer, UINT32_MAX, &(struct error){ERR_BUSY, "cut \xc3"}, REASON_NONE);
    assert_ok(document_read(&document, buffer_bytes(&writer.out), 99, &err), &err);
    assert_ok(message_read_answer(&document.root, &answer, &err), &err);
    assert_int_equal(answer.id, UINT32_MAX);
    assert_fails(answer.result, &answer.error, ERR_BUSY, "cut \\x");
    document_free(&document);
    writer_free(&writer);
}

static void json_goes_there_and_back(void **state)
{
    (void)state;
    json_t *json = json_loads("{\"b\": [1, -2, 0.5, null, true], \"a\": {\"\": \"é\"}}", 0, NULL);
    struct writer writer = {0};
    struct document document;
    struct error err;
    json_to_msgpack(&writer, NULL, json);
    assert_ok(document_read(&document, buffer_bytes(&writer.out), 99, &err), &err);
    json_t *back = json_from_msgpack(&document.root, JSON_BINS_REFUSED, &err);
    assert_true(json_equal(json, back));
    json_decref(json);
    json_decref(back);
    document_free(&document);
    writer_free(&writer);

    msgpack_object bin = {MSGPACK_OBJECT_BIN, {.bin = {4, "\xff\0ab"}}};
    assert_fails(json_from_msgpack(&bin, JSON_BINS_REFUSED, &err), &err, ERR_INVALID_ARGUMENT,
                 "UTF-8");
    json = json_from_msgpack(&bin, JSON_BINS_BASE64, &err);
    assert_string_equal(json_string_value(json), "/wBhYg==");
    json_decref(json);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(written_values_are_what_msgpack_c_would_write),
        cmocka_unit_test(large_bins_are_lent_and_small_ones_copied),
        cmocka_unit_test(the_walk_agrees_with_msgpack_c_byte_by_byte),
        cmocka_unit_test(claims_are_refused_before_anything_is_allocated),
        cmocka_unit_test(fields_are_checked_and_named),
        cmocka_unit_test(a_calls_start_tells_its_id_and_token),
        cmocka_unit_test(an_error_comes_back_as_utf8),
        cmocka_unit_test(json_goes_there_and_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
