/* Each family's outputs are made up around one known box, which must be found and recognised. */
#include "tests/support/test.h"

#include <math.h>
#include <string.h>

#include "base/rng.h"
#include "engine/postprocess/prediction.h"

static struct pool pool;
static struct error err;

enum { SIDE = 64, CELLS = 64 + 16 + 4, CLASSES = 3 };

static const struct shape input = {3, SIDE, SIDE};

static struct frame_output zeros(int32_t a, int32_t b, int32_t c)
{
    struct frame_output output = {.layer = -1, .rank = 4, .dims = {1, a, b, c}, DTYPE_F32, 256, 1};
    output.data = POOL_NEW(&pool, float, output_count(&output), &err);
    return output;
}

static float *row_of(struct frame_output output, size_t row)
{
    return (float *)output.data + row * (size_t)output.dims[3];
}

#define PUT(at, ...) memcpy(at, (float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}))

static struct frame_output transposed(struct frame_output table)
{
    struct frame_output turned = zeros(1, table.dims[3], table.dims[2]);
    for (size_t row = 0; row < (size_t)table.dims[2]; row++)
        for (size_t column = 0; column < (size_t)table.dims[3]; column++)
            row_of(turned, column)[row] = row_of(table, row)[column];
    return turned;
}

static const struct prediction *predict(struct frame_outputs outputs, const char *decoder)
{
    struct meta meta = {0};
    assert_ok(decode_parse(decoder, &meta.decode, &err), &err);
    assert_ok(prediction_forms(&pool, outputs, &meta, &err), &err);
    const struct prediction *predictions = predictions_make(
        &pool, outputs, &meta, (struct postprocess_options){5, PREDICTION_USUAL_THRESHOLD}, &err);
    assert_ok(predictions, &err);
    return predictions;
}

/* The edges are in pixels. */
static void check_box(const struct frame_output *items, int count, const char *decoder,
                      bool is_recognised, struct found_box wanted)
{
    struct frame_outputs outputs = {items, count, input};
    if (is_recognised)
        assert_string_equal(decoder_name(prediction_recognise(outputs, &(struct meta){0}).decoder),
                            decoder);
    const struct prediction *found = predict(outputs, decoder);
    assert_int_equal(found->kind, PREDICTION_BOXES);
    assert_int_equal(found->box_count, 1);
    assert_int_equal(found->boxes->label, wanted.label);
    assert_float_equal(found->boxes->score, wanted.score, 1e-3);
    assert_float_equal(found->boxes->left * SIDE, wanted.left, 0.05);
    assert_float_equal(found->boxes->top * SIDE, wanted.top, 0.05);
    assert_float_equal(found->boxes->right * SIDE, wanted.right, 0.05);
    assert_float_equal(found->boxes->bottom * SIDE, wanted.bottom, 0.05);
}

/* Rows whose centres follow the grids, as a decoded YOLO's do on any picture. */
static struct frame_output decoded_rows(int depth, int columns, float unit)
{
    struct frame_output table = zeros(1, CELLS * depth, columns);
    size_t row = 0;
    for (int stride = 8; stride <= 32; stride *= 2) {
        for (int i = 0, cells = SIDE / stride; i < cells * cells * depth; i++, row++) {
            int x = i % cells * stride + stride / 2, y = i / cells % cells * stride + stride / 2;
            PUT(row_of(table, row), (float)x * unit, (float)y * unit, 9 * unit, 9 * unit);
        }
    }
    return table;
}

static void decoded_yolos_give_their_best_box_in_either_unit(void **state)
{
    (void)state;
    for (int fractions = 0; fractions < 2; fractions++) {
        float unit = fractions ? 1.0f / SIDE : 1;
        struct frame_output v5 = decoded_rows(3, 5 + CLASSES, unit);
        PUT(row_of(v5, 20), 30 * unit, 20 * unit, 20 * unit, 10 * unit, 0.5f, 0, 0.6f, 0.9f);
        PUT(row_of(v5, 21), 31 * unit, 20 * unit, 20 * unit, 10 * unit, 0.5f, 0, 0, 0.8f);
        check_box(&v5, 1, "yolov5", true, (struct found_box){2, 0.45f, 20, 15, 40, 25});

        struct frame_output v8 = decoded_rows(1, 4 + CLASSES, unit);
        PUT(row_of(v8, 70), 30 * unit, 20 * unit, 20 * unit, 10 * unit, 0.7f, 0.1f, 0);
        check_box(&v8, 1, "yolov8", true, (struct found_box){0, 0.7f, 20, 15, 40, 25});
        v8 = transposed(v8);
        check_box(&v8, 1, "yolov8", true, (struct found_box){0, 0.7f, 20, 15, 40, 25});
    }
}

static void one_yolo_is_not_read_as_another(void **state)
{
    (void)state;
    struct frame_output v5 = decoded_rows(3, 5 + CLASSES, 1);
    struct frame_output v8 = transposed(decoded_rows(1, 4 + CLASSES, 1));
    const struct {
        const struct frame_output *output;
        enum decoder decoder;
    } mistakes[] = {{&v5, DECODE_YOLOV8}, {&v8, DECODE_YOLOV5}, {&v8, DECODE_YOLOX}};
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        struct frame_outputs outputs = {mistakes[i].output, 1, input};
        struct meta meta = {.decode = {mistakes[i].decoder}};
        assert_fails(prediction_forms(&pool, outputs, &meta, &err), &err, ERR_INVALID_MODEL,
                     "choose another");
    }
}

static void yolox_offsets_count_from_their_cell(void **state)
{
    (void)state;
    struct frame_output table = zeros(1, CELLS, 5 + CLASSES);
    PUT(row_of(table, 64 + 4 + 2), 0.5f, 0.25f, logf(2), 0, 0.8f, 0, 0.5f, 0);
    check_box(&table, 1, "yolox", true, (struct found_box){1, 0.4f, 24, 12, 56, 28});
    struct meta as_v5 = {.decode = {DECODE_YOLOV5}};
    assert_fails(prediction_forms(&pool, (struct frame_outputs){&table, 1, input}, &as_v5, &err),
                 &err, ERR_INVALID_MODEL, "1x1x84x8");
}

static void yolov5_heads_need_their_anchors(void **state)
{
    (void)state;
    struct frame_output heads[] = {zeros(3 * 6, 2, 2), zeros(3 * 6, 4, 4)};
    const float values[] = {0.5f, 0.5f, 0.5f, 0.25f, 1, 0.9f};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        row_of(heads[1], (6 + i) * 4 + 1)[2] = values[i];
    check_box(heads, 2, "yolov5:anchors=1,1,20,32,3,3,4,4,5,5,6,6", false,
              (struct found_box){0, 0.9f, 30, 20, 50, 28});
    struct meta bare = {.decode = {DECODE_YOLOV5}};
    assert_fails(prediction_forms(&pool, (struct frame_outputs){heads, 2, input}, &bare, &err),
                 &err, ERR_INVALID_MODEL, "anchors=");
}

static void distances_are_the_means_of_their_bins(void **state)
{
    (void)state;
    struct frame_output parts[] = {zeros(1, 64, CLASSES), zeros(1, 16, CLASSES), zeros(1, 64, 32),
                                   zeros(1, 16, 32)};
    float *bins = row_of(parts[3], 6);
    row_of(parts[1], 6)[2] = 0.6f;
    bins[1] = bins[8] = bins[9] = bins[16] = bins[24 + 2] = 50;
    check_box(parts, 4, "picodet", true, (struct found_box){2, 0.6f, 24, 16, 40, 56});

    struct frame_output joined = zeros(1, CELLS, CLASSES + 32);
    row_of(joined, 64 + 6)[2] = 0.6f;
    memcpy(row_of(joined, 64 + 6) + CLASSES, bins, 32 * sizeof *bins);
    check_box(&joined, 1, "nanodet", true, (struct found_box){2, 0.6f, 16, 8, 32, 48});
}

static void ultraface_offsets_move_their_prior(void **state)
{
    (void)state;
    enum { PRIORS = 64 * 3 + 16 * 2 + 4 * 2 + 3, CHOSEN = 64 * 3 + 5 * 2 };
    struct frame_output pair[] = {zeros(1, PRIORS, 2), zeros(1, PRIORS, 4)};
    for (size_t i = 0; i < PRIORS; i++) {
        PUT(row_of(pair[0], i), i == CHOSEN ? 0.1f : 1, i == CHOSEN ? 0.9f : 0);
        PUT(row_of(pair[1], i), 1.25f, 0, -5 * logf(2), 0);
    }
    check_box(pair, 2, "ultraface", true, (struct found_box){1, 0.9f, 20, 8, 36, 40});
}

static void listed_boxes_are_read_in_their_own_order(void **state)
{
    (void)state;
    struct frame_output boxes = zeros(1, 10, 4), classes = zeros(1, 1, 10),
                        scores = zeros(1, 1, 10), count = zeros(1, 1, 1);
    PUT(row_of(boxes, 0), 0.25f, 0.125f, 1, 0.5f);
    PUT(row_of(classes, 0), 1, 0, 1);
    PUT(row_of(scores, 0), 0.7f, 0.1f, 0.9f);
    PUT(row_of(count, 0), 2);
    struct found_box wanted = {1, 0.7f, 8, 16, 32, 64};
    check_box((struct frame_output[]){boxes, classes, scores, count}, 4, "tflite", true, wanted);
    check_box((struct frame_output[]){scores, boxes, count, classes}, 4, "tflite", true, wanted);

    struct frame_output rows = zeros(1, 300, 6);
    PUT(row_of(rows, 0), 8, 16, 32, 64, 0.7f, 1);
    check_box(&rows, 1, "yolov10", true, wanted);
}

static void a_masks_shares_leave_the_padding_out(void **state)
{
    (void)state;
    struct frame_output last = zeros(8, 8, CLASSES);
    for (size_t cell = 0; cell < 64; cell++)
        row_of(last, cell)[cell < 16 || cell >= 48 ? 0 : cell < 24 ? 1 : 2] = 1;
    struct preprocess letterbox = {-1, .fit = FIT_LETTERBOX};
    struct picture_region region = preprocess_region(&letterbox, input, 200, 100);
    const struct prediction *found = predictions_make(
        &pool, (struct frame_outputs){&last, 1, input}, &(struct meta){.decode = {DECODE_MASK}},
        (struct postprocess_options){.region = &region}, &err);
    assert_ok(found, &err);
    assert_true(found->mask_width == 8 && found->mask[0] == 0 && found->mask[16] == 1);
    assert_int_equal(found->class_count, 2);
    assert_true(found->classes[0].index == 2 && found->classes[0].score == 0.75);
}

static void points_come_from_lists_and_from_heat_maps(void **state)
{
    (void)state;
    struct frame_output list = zeros(1, 2, 3), maps = zeros(2, 4, 4);
    PUT(row_of(list, 1), 16, 32, 0.5f);
    const struct prediction *found =
        predict((struct frame_outputs){&list, 1, input}, "points:columns=3:in_pixels");
    assert_true(found->point_count == 2 && found->points[1].x == 0.25f &&
                found->points[1].y == 0.5f);
    found = predict((struct frame_outputs){&list, 1, input}, "movenet");
    assert_true(found->points[1].x == 32 && found->points[1].score == 0.5f);

    PUT(row_of(maps, 4 + 2), 0, 0.9f, 0.9f, 0);
    found = predict((struct frame_outputs){&maps, 1, input}, "heatmaps");
    assert_true(found->point_count == 2 && found->points[1].x == 0.5f &&
                found->points[1].y == 0.625f);
}

static void ranking_keeps_the_order_of_equal_scores(void **state)
{
    (void)state;
    uint8_t bytes[500];
    rng_fill(&(struct rng){1}, bytes, sizeof bytes);
    struct tensor tensor = {.dtype = DTYPE_S8, .shape = {sizeof bytes, 1, 1}, .q = 256};
    for (size_t top = 1; top < 1000; top *= 3) {
        struct prediction ranked = {output_of_tensor(NULL, &tensor, LAYER_INNER_PRODUCT, bytes)};
        assert_ok(prediction_rank(&pool, &ranked, top, &err), &err);
        size_t place = 0;
        for (int value = 127; value >= -128; value--)
            for (size_t i = 0; i < sizeof bytes && place < top; i++)
                if ((int8_t)bytes[i] == value)
                    assert_int_equal(ranked.classes[place++].index, i);
        assert_int_equal(ranked.class_count, place);
    }
}

static struct decode recognised(const struct frame_output *items, int count)
{
    return prediction_recognise((struct frame_outputs){items, count, input}, &(struct meta){0});
}

static void two_planes_are_a_mask_only_if_they_are_opposite(void **state)
{
    (void)state;
    struct frame_output logits = zeros(SIDE, SIDE, 2), flow = zeros(SIDE, SIDE, 2);
    for (size_t y = 0; y < SIDE; y++)
        for (size_t x = 0; x < SIDE; x++) {
            PUT(row_of(logits, y * SIDE + x), 3 + (float)x, 0.2f * (float)y - (float)x);
            PUT(row_of(flow, y * SIDE + x), 5 + (float)x, -5 - (float)y);
        }
    assert_int_equal(recognised(&logits, 1).decoder, DECODE_MASK);
    assert_int_equal(recognised(&flow, 1).decoder, DECODE_AUTO);
}

static void columns_after_a_yolos_scores_are_no_classes(void **state)
{
    (void)state;
    struct frame_output rows = decoded_rows(1, 4 + CLASSES + 2, 1);
    PUT(row_of(rows, 70), 30, 20, 20, 10, 0.7f, 0.1f, 0, 5, 0.9f);
    struct frame_output table = transposed(rows);
    assert_int_equal(recognised(&table, 1).decoder, DECODE_YOLOV8);
    assert_int_equal(recognised(&table, 1).classes, CLASSES);
    check_box(&table, 1, "yolov8:classes=3", false, (struct found_box){0, 0.7f, 20, 15, 40, 25});
}

static void key_points_in_fractions_are_no_classes(void **state)
{
    (void)state;
    struct frame_output rows = decoded_rows(1, 4 + 1 + 3, 1.0f / SIDE);
    for (size_t row = 0; row < CELLS; row++)
        PUT(row_of(rows, row) + 5, row_of(rows, row)[0] + 0.03f, row_of(rows, row)[1], 0.6f);
    struct frame_output table = transposed(rows);
    assert_int_equal(recognised(&table, 1).decoder, DECODE_YOLOV8);
    assert_int_equal(recognised(&table, 1).classes, 1);
}

static void one_plane_is_split_as_logits_or_as_probabilities(void **state)
{
    (void)state;
    struct frame_output plane = zeros(1, 2, 2);
    struct frame_outputs outputs = {&plane, 1, input};
    PUT(row_of(plane, 0), 0, 0.1f, 0.6f, 1);
    assert_memory_equal(predict(outputs, "mask")->mask, "\0\0\1\1", 4);
    PUT(row_of(plane, 0), -3, 0.1f, 0.6f, 1);
    assert_memory_equal(predict(outputs, "mask")->mask, "\0\1\1\1", 4);
}

static void a_decoded_yolox_is_told_by_its_scores_on_the_background(void **state)
{
    (void)state;
    struct frame_output rows = decoded_rows(1, 5 + CLASSES, 1);
    for (size_t row = 0; row < CELLS; row++)
        row_of(rows, row)[6] = 0.1f;
    PUT(row_of(rows, 70), 30, 20, 20, 10, 0.5f, 0.8f);
    check_box(&rows, 1, "yolov5", true, (struct found_box){0, 0.4f, 20, 15, 40, 25});
}

static void yolov8_heads_are_decoded_joined_or_apart(void **state)
{
    (void)state;
    struct frame_output joined[3], apart[6];
    for (int i = 0; i < 3; i++) {
        size_t side = 8U >> i, area = side * side;
        joined[i] = zeros(64 + CLASSES, (int32_t)side, (int32_t)side);
        float *planes = row_of(joined[i], 0);
        for (size_t at = 64 * area; at < (64 + CLASSES) * area; at++)
            planes[at] = -10;
        for (size_t edge = 0; i == 0 && edge < 4; edge++)
            planes[(16 * edge + 1 + edge / 2) * area + 2 * side + 3] = 50;
        planes[65 * area + (i == 0 ? 2 * side + 3 : 0)] = i == 0 ? 0 : -10;
        apart[2 * i] = apart[2 * i + 1] = joined[i];
        apart[2 * i].dims[1] = 64;
        apart[2 * i + 1].dims[1] = CLASSES;
        apart[2 * i + 1].data = planes + 64 * area;
    }
    check_box(joined, 3, "yolov8-heads", true, (struct found_box){1, 0.5f, 20, 12, 44, 36});
    check_box(apart, 6, "yolov8-heads", true, (struct found_box){1, 0.5f, 20, 12, 44, 36});
}

static void blazeface_offsets_are_pixels_from_their_cell(void **state)
{
    (void)state;
    enum { ANCHORS = 64 * 2 + 16 * 6, ROW = 64 * 2 + 6 * 6 + 3 };
    struct frame_output parts[] = {zeros(1, ANCHORS, 16), zeros(1, ANCHORS, 1)};
    for (size_t row = 0; row < ANCHORS; row++)
        *row_of(parts[1], row) = row == ROW ? 0 : -9;
    PUT(row_of(parts[0], ROW), -2, 4, 20, 10);
    check_box(parts, 2, "blazeface", true, (struct found_box){0, 0.5f, 28, 23, 48, 33});
}

static void key_points_are_told_from_scores(void **state)
{
    (void)state;
    static const struct {
        int count, depth_every;
        float low, high;
        enum decoder decoder;
        bool is_outline;
    } lists[] = {{212, 0, 0.1f, 0.9f, DECODE_POINTS, true},
                 {204, 0, 0.1f, 0.9f, DECODE_POINTS, true},
                 {204, 3, 8, 56, DECODE_POINTS},
                 {10, 0, 0.1f, 0.9f, DECODE_AUTO, true},
                 {40, 0, 0.1f, 0.9f, DECODE_AUTO},
                 {212, 0, -4, 9, DECODE_AUTO},
                 {212, 0, 0, 0.01f, DECODE_AUTO}};
    struct rng rng = {1};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct frame_output list = zeros(1, 1, lists[i].count);
        for (int at = 0; at < lists[i].count; at++) {
            float share = lists[i].is_outline ? 0.5f + (at % 2 ? sinf : cosf)((float)at / 9) / 2
                                              : (float)rng_between(&rng, 0, 100) / 100;
            if (!lists[i].depth_every || at % 3 != 2)
                row_of(list, 0)[at] = lists[i].low + (lists[i].high - lists[i].low) * share;
        }
        struct decode decode = recognised(&list, 1);
        assert_int_equal(decode.decoder, lists[i].decoder);
        assert_int_equal(decode.columns, lists[i].depth_every);
        assert_int_equal(decode.in_pixels, lists[i].high == 56);
    }
    struct frame_output pose = zeros(1, 17, 3), maps = zeros(17, 16, 16);
    assert_int_equal(recognised(&pose, 1).decoder, DECODE_MOVENET);
    assert_int_equal(recognised(&maps, 1).decoder, DECODE_HEATMAPS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decoded_yolos_give_their_best_box_in_either_unit),
        cmocka_unit_test(yolox_offsets_count_from_their_cell),
        cmocka_unit_test(one_yolo_is_not_read_as_another),
        cmocka_unit_test(yolov5_heads_need_their_anchors),
        cmocka_unit_test(distances_are_the_means_of_their_bins),
        cmocka_unit_test(ultraface_offsets_move_their_prior),
        cmocka_unit_test(listed_boxes_are_read_in_their_own_order),
        cmocka_unit_test(a_masks_shares_leave_the_padding_out),
        cmocka_unit_test(points_come_from_lists_and_from_heat_maps),
        cmocka_unit_test(two_planes_are_a_mask_only_if_they_are_opposite),
        cmocka_unit_test(columns_after_a_yolos_scores_are_no_classes),
        cmocka_unit_test(key_points_in_fractions_are_no_classes),
        cmocka_unit_test(one_plane_is_split_as_logits_or_as_probabilities),
        cmocka_unit_test(a_decoded_yolox_is_told_by_its_scores_on_the_background),
        cmocka_unit_test(yolov8_heads_are_decoded_joined_or_apart),
        cmocka_unit_test(blazeface_offsets_are_pixels_from_their_cell),
        cmocka_unit_test(key_points_are_told_from_scores),
        cmocka_unit_test(ranking_keeps_the_order_of_equal_scores),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    pool_free(&pool);
    return failed;
}
