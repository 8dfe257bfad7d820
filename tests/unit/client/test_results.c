/* Decoding answers without trusting them, and the promises that keep the ABI. */
#include <math.h>
#include <nanomsg/nn.h>
#include <string.h>

#include "base/rng.h"
#include "client/lib/include/tidld.h"
#include "client/lib/results/record.h"
#include "tests/support/test.h"

struct tensor_spec {
    int64_t shape[3];
    const char *dtype;
    const void *data;
    size_t size;
};

static struct writer answer_with(struct tensor_spec spec)
{
    struct writer writer = {0};
    uint8_t head[ANSWER_HEAD_MAX];
    buffer_append(&writer.out, head, message_answer_head(1, head));
    writer_map(&writer, NULL);
    writer_text(&writer, "model", "m");
    writer_int(&writer, "version", 3);
    writer_text(&writer, "digest", "d1");
    writer_array(&writer, "outputs");
    writer_map(&writer, NULL);
    writer_array(&writer, "shape");
    for (int i = 0; i < 3; i++)
        writer_int(&writer, NULL, spec.shape[i]);
    writer_end(&writer);
    writer_text(&writer, "dtype", spec.dtype);
    writer_real(&writer, "scale", 0.5);
    writer_bin(&writer, "data", (struct bytes){spec.data, spec.size});
    for (int i = 0; i < 3; i++)
        writer_end(&writer);
    return writer;
}

static const struct tidld_result *decode_bytes(struct bytes answer, struct error *err)
{
    struct req_message message = {1, nn_allocmsg(answer.size, 0), answer.size};
    memcpy(message.data, answer.data, answer.size);
    struct failure failure;
    struct reply *reply = reply_read(&message, &failure);
    *err = failure.error;
    const struct tidld_result *result =
        reply ? record_make_result(reply, reply->result, &record_of_result, err) : NULL;
    reply_release(reply);
    return result;
}

static const struct tidld_result *decode(struct tensor_spec spec, struct error *err)
{
    struct writer writer = answer_with(spec);
    const struct tidld_result *result = decode_bytes(buffer_bytes(&writer.out), err);
    writer_free(&writer);
    return result;
}

static void top_ranks_signed_elements_and_breaks_ties_by_index(void **state)
{
    (void)state;
    struct error err;
    const int8_t elements[] = {-100, 7, 90, 7, -1};
    const struct tidld_result *result =
        decode((struct tensor_spec){{1, 1, 5}, "s8", elements, 5}, &err);
    assert_ok(result, &err);
    size_t order[8];
    assert_int_equal(tidld_top(result->outputs[0], order, 8), 5);
    assert_memory_equal(order, ((size_t[]){2, 1, 3, 4, 0}), 5 * sizeof *order);
    assert_int_equal(tidld_top(result->outputs[0], order, 2), 2);
    assert_memory_equal(order, ((size_t[]){2, 1}), 2 * sizeof *order);
    assert_int_equal(tidld_top(result->outputs[0], NULL, 0), 0);
    assert_true(tidld_value(result->outputs[0], 0) == -50);
    assert_true(isnan(tidld_value(result->outputs[0], 5)) && isnan(result->run_us));
    tidld_free(result);
}

static void boxes_end_at_a_negative_image_or_a_senseless_label(void **state)
{
    (void)state;
    struct error err;
    const float rows[][7] = {{0, 2, 0.75f, 0.1f, 0.2f, 0.3f, 0.4f}, {-1}, {0, NAN}, {0, 1e20f}};
    const struct tidld_result *result =
        decode((struct tensor_spec){{1, 4, 7}, "f32", rows, sizeof rows}, &err);
    assert_ok(result, &err);
    assert_int_equal((uintptr_t)result->outputs[0]->data % _Alignof(float), 0);
    struct tidld_box box;
    assert_true(tidld_get_box(result->outputs[0], 0, &box));
    assert_true(box.label == 2 && box.score == 0.75f && box.bottom == 0.4f);
    for (size_t i = 1; i <= COUNT_OF(rows); i++)
        assert_false(tidld_get_box(result->outputs[0], i, &box));
    tidld_free(result);
}

static void a_tensor_must_fit_its_shape(void **state)
{
    (void)state;
    static const struct {
        struct tensor_spec spec;
        const char *words;
    } cases[] = {
        {{{1, 1, 5}, "u8", "1234", 4}, "has 4 bytes, not 5"},
        {{{1, 1, 4}, "f32", "1234", 4}, "has 4 bytes, not 16"},
        {{{65536, 65536, 1}, "u8", "", 0}, "over 2^31 elements"},
        {{{1, 1, 1 << 30}, "f32", "", 0}, "over 2 GB"},
        {{{-2, -2, 1}, "u8", "1234", 4}, "shape"},
        {{{1, 1, 4}, "u4", "1234", 4}, "dtype"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        assert_fails(decode(cases[i].spec, &err), &err, ERR_INTERNAL, cases[i].words);
    }
}

static void a_damaged_answer_is_refused_or_consistent(void **state)
{
    (void)state;
    struct writer good = answer_with((struct tensor_spec){{2, 1, 3}, "u8", "123456", 6});
    struct rng rng = {1};
    int accepted = 0;
    for (int trial = 0; trial < 20000; trial++) {
        uint8_t bytes[256];
        int32_t size = (int32_t)good.out.size;
        memcpy(bytes, good.out.data, good.out.size);
        for (int changes = rng_between(&rng, 1, 3); changes > 0; changes--)
            bytes[rng_between(&rng, 0, size - 1)] = (uint8_t)rng_next(&rng);
        size = rng_chance(&rng, 10) ? rng_between(&rng, 0, size) : size;
        struct error err;
        const struct tidld_result *result = decode_bytes((struct bytes){bytes, (size_t)size}, &err);
        if (!result)
            continue;
        const struct tidld_tensor *tensor = result->outputs[0];
        assert_int_equal(tensor->channels * tensor->height * tensor->width, tensor->size);
        assert_true(!tensor->data || !isnan(tidld_value(tensor, tensor->count - 1)));
        accepted++;
        tidld_free(result);
    }
    assert_in_range(accepted, 1, 10000);
    writer_free(&good);
}

static void structs_of_other_releases_are_taken(void **state)
{
    (void)state;
    struct tidld_error error;
    struct {
        struct tidld_options known;
        uint64_t newer;
    } options = {0};
    const size_t sizes[] = {sizeof(const char *), sizeof options};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct tidld *client = tidld_open_sized("127.0.0.1", &options.known, sizes[i], &error);
        assert_ok(client, &error);
        tidld_close(client);
    }
    options.newer = 1;
    assert_null(tidld_open_sized("127.0.0.1", &options.known, sizeof options, &error));
    assert_string_equal(tidld_code_name(error.code), "unsupported");
}

/* A later field must not land in padding, where an older program may have left anything. */
static void callers_structs_end_without_padding(void **state)
{
    (void)state;
    assert_int_equal(offsetof(struct tidld_options, max_reply_bytes) + 4,
                     sizeof(struct tidld_options));
    assert_int_equal(offsetof(struct tidld_source, shadow) + sizeof(double),
                     sizeof(struct tidld_source));
    assert_int_equal(offsetof(struct tidld_switch, share) + sizeof(double),
                     sizeof(struct tidld_switch));
    assert_int_equal(offsetof(struct tidld_frame, frame_id) + sizeof(int64_t),
                     sizeof(struct tidld_frame));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(top_ranks_signed_elements_and_breaks_ties_by_index),
        cmocka_unit_test(boxes_end_at_a_negative_image_or_a_senseless_label),
        cmocka_unit_test(a_tensor_must_fit_its_shape),
        cmocka_unit_test(a_damaged_answer_is_refused_or_consistent),
        cmocka_unit_test(structs_of_other_releases_are_taken),
        cmocka_unit_test(callers_structs_end_without_padding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
