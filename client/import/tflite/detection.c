/*
 * TFLite_Detection_PostProcess, in the tail's operators. It decodes offsets from anchors, which are
 * centre y, centre x, height and width, and gives boxes, classes, scores and their number.
 * MediaPipe's detectors leave the operator out, and have the anchors in their metadata.
 */
#include "client/import/tflite/tflite.h"

#include <math.h>

enum { MAX_DETECTIONS = 1000, USUAL_PER_CLASS = 100 };

struct box_coding {
    float scales[4]; /* of y, x, height and width */
    bool has_log_sizes;
};

static const char reason[] = "only the float tail decodes boxes";

static double setting(const struct tflite_reader *r, const char *key, double otherwise)
{
    double value = flat_flex_number(r->custom_options, key, otherwise);
    return value >= -INT32_MAX && value <= INT32_MAX ? value : otherwise;
}

/* Some columns of a table, as rows x `count`. */
static const struct value *columns(struct builder *b, const struct value *table, int64_t first,
                                   int64_t count)
{
    if (!table)
        return NULL;
    int64_t width = table->dims.at[table->dims.rank - 1];
    struct walk walk = {{2, {dims_count(table->dims) / width, count}}, first, {width, 1}};
    return emit_operation(b, graph_view_operation(&walk), ONLY(table), walk.dims,
                          reason_of(reason));
}

/* Two columns of the offsets, each divided by its scale. */
static const struct value *scaled(struct builder *b, const struct value *offsets,
                                  const struct box_coding *coding, int first)
{
    float *scales;
    const struct value *both = emit_constant(b, (struct dims){1, {2}}, &scales);
    if (!both)
        return NULL;
    for (int i = 0; i < 2; i++)
        if (!isnormal(scales[i] = coding->scales[first + i]))
            return invalid(b, "its options lack a scale for the boxes");
    return emit_host_pair(b, TAIL_DIV, columns(b, offsets, first, 2), both);
}

/* As top, left, bottom and right. */
static const struct value *decode_boxes(struct builder *b, const struct value *offsets,
                                        const struct value *anchors,
                                        const struct box_coding *coding)
{
    const struct value *sizes = columns(b, anchors, 2, 2);
    const struct value *centres = emit_host_pair(b, TAIL_MUL, scaled(b, offsets, coding, 0), sizes);
    centres = emit_host_pair(b, TAIL_ADD, centres, columns(b, anchors, 0, 2));
    const struct value *halves = scaled(b, offsets, coding, 2);
    if (coding->has_log_sizes)
        halves = emit_host_pair(b, TAIL_EXP, halves, NULL);
    halves = emit_host_pair(b, TAIL_MUL, halves,
                            emit_host_pair(b, TAIL_MUL, sizes, emit_scalar(b, 0.5F)));
    const struct value *corners[2];
    corners[0] = emit_host_pair(b, TAIL_SUB, centres, halves);
    corners[1] = emit_host_pair(b, TAIL_ADD, centres, halves);
    struct dims dims = {2, {anchors->dims.at[0], 4}};
    return emit_operation(b, (struct tail_operation){TAIL_CONCAT, dims, {1}},
                          (struct value_list){corners, 2}, dims, reason_of(reason));
}

static bool set_output(struct tflite_reader *r, int index, const struct value *x, struct dims dims)
{
    if (!x || !(r->b->output = tflite_tensor_name(r, flat_int_at(r->outputs, index))))
        return false;
    return tflite_set_output(r, index,
                             emit_operation(r->b, (struct tail_operation){TAIL_RESHAPE, dims},
                                            ONLY(x), dims, reason_of(reason)));
}

static bool shapes_fit(const struct value *offsets, const struct value *scores,
                       const struct value *anchors, int64_t classes)
{
    int64_t count = anchors->dims.at[0];
    return dims_equal(anchors->dims, (struct dims){2, {count, 4}}) && count > 0 &&
           offsets->dims.rank == 3 && dims_span(offsets->dims, 0, 2) == count &&
           offsets->dims.at[2] >= 4 && scores->dims.rank == 3 &&
           dims_span(scores->dims, 0, 2) == count && classes >= 1 &&
           (scores->dims.at[2] == classes || scores->dims.at[2] == classes + 1);
}

const struct value *tflite_detection(struct tflite_reader *r)
{
    struct builder *b = r->b;
    const struct value *offsets = tflite_input(r, 0), *scores = offsets ? tflite_input(r, 1) : NULL;
    const struct value *anchors = scores ? tflite_input(r, 2) : NULL;
    int64_t classes = (int64_t)setting(r, "num_classes", 0),
            most = (int64_t)setting(r, "max_detections", 0);
    bool each_class = setting(r, "use_regular_nms", 0) != 0;
    if (!anchors)
        return NULL;
    if (!shapes_fit(offsets, scores, anchors, classes) || most < 1 || most > MAX_DETECTIONS ||
        r->outputs.count != 4)
        return invalid(b, "its inputs do not suit %lld classes and %lld boxes", (long long)classes,
                       (long long)most);
    if (setting(r, "max_classes_per_detection", 1) != 1)
        return tflite_refuse(r, "its max_classes_per_detection is not 1");

    int64_t count = anchors->dims.at[0];
    struct dims each = {2, {count, 1}}, kept = {2, {most, 1}}, list = {2, {1, most}};
    const struct value *all = columns(b, scores, scores->dims.at[2] - classes, classes),
                       *operands[2];
    struct box_coding coding = {{(float)setting(r, "y_scale", 0), (float)setting(r, "x_scale", 0),
                                 (float)setting(r, "h_scale", 0), (float)setting(r, "w_scale", 0)},
                                true};
    operands[0] = decode_boxes(b, offsets, anchors, &coding);
    /* The fast form gives each box its best class, and suppresses across classes. */
    operands[1] = each_class ? all : emit_reduction(b, TAIL_REDUCE_MAX, all, 1U << 1, each);
    struct tail_operation suppress = {
        TAIL_SUPPRESS,
        {2, {most, TAIL_SUPPRESS_ROW}},
        {setting(r, "nms_score_threshold", 0), setting(r, "nms_iou_threshold", 0),
         each_class ? setting(r, "detections_per_class", USUAL_PER_CLASS) : (double)most}};
    const struct value *rows = emit_operation(b, suppress, (struct value_list){operands, 2},
                                              suppress.dims, reason_of(reason));
    const struct value *boxes = columns(b, rows, 0, 1), *labels = columns(b, rows, 1, 1);
    if (!each_class) {
        const struct value *chosen =
            emit_gather(b, all, 0, boxes, (struct dims){2, {most, classes}});
        labels = emit_operation(b, (struct tail_operation){TAIL_ARGMAX, kept, {1}}, ONLY(chosen),
                                kept, reason_of(reason));
    }
    const struct value *used = emit_host_pair(b, TAIL_LESS, boxes, emit_scalar(b, (float)count));
    b->description->decode.decoder = DECODE_TFLITE;
    bool ok =
        set_output(r, 0, emit_gather(b, operands[0], 0, boxes, (struct dims){2, {most, 4}}),
                   (struct dims){3, {1, most, 4}}) &&
        set_output(r, 1, labels, list) && set_output(r, 2, columns(b, rows, 2, 1), list) &&
        set_output(r, 3, emit_reduction(b, TAIL_REDUCE_SUM, used, 1U << 0, (struct dims){1, {1}}),
                   (struct dims){1, {1}});
    return ok ? &tflite_outputs_set : NULL;
}

static const struct value *read_anchors(struct builder *b, struct flat_vector stored)
{
    static const int fields[] = {1, 0, 3, 2}; /* it has x first */
    float *numbers;
    const struct value *anchors =
        emit_constant(b, (struct dims){2, {(int64_t)stored.count, 4}}, &numbers);
    for (size_t i = 0; anchors && i < 4 * stored.count; i++)
        numbers[i] = flat_float(flat_table_at(stored, (int64_t)(i / 4)), fields[i % 4], 0);
    return anchors;
}

static bool add_output(struct builder *b, const char *name, const struct value *x, int64_t rows)
{
    b->layer = b->output = name;
    x = emit_reshape(b, x, (struct dims){3, {1, rows, -1}});
    return x && builder_add_output(b, x);
}

bool tflite_decode_by_metadata(struct builder *b, struct flat_table options,
                               const struct value *offsets, const struct value *scores)
{
    enum { OPTIONS_ANCHORS = 1, OPTIONS_DECODING };
    enum { CLASSES, BOXES, COLUMNS, X_SCALE = 6, Y_SCALE, W_SCALE, H_SCALE, LOG_SIZES, LOGITS };
    struct flat_table how = flat_table(options, OPTIONS_DECODING);
    const struct value *anchors =
        read_anchors(b, flat_vector(flat_table(flat_table(options, OPTIONS_ANCHORS), 0), 0, 4));
    int64_t classes = flat_int(how, CLASSES, 4, 0);
    b->type = "Output";
    b->layer = b->output = "decoding";
    if (!anchors)
        return false;
    if (!shapes_fit(offsets, scores, anchors, classes) || scores->dims.at[2] != classes ||
        offsets->dims.at[2] != flat_int(how, COLUMNS, 4, 0))
        return fail(b->err, ERR_INVALID_MODEL,
                    "its metadata has %lld anchors and %lld classes, which do not suit its "
                    "outputs; import it at its own size",
                    (long long)anchors->dims.at[0], (long long)classes);
    struct box_coding coding = {{flat_float(how, Y_SCALE, 0), flat_float(how, X_SCALE, 0),
                                 flat_float(how, H_SCALE, 0), flat_float(how, W_SCALE, 0)},
                                flat_int(how, LOG_SIZES, 1, 0)};
    const struct value *boxes = decode_boxes(b, offsets, anchors, &coding);
    boxes =
        emit_gather(b, boxes, 1, emit_integers(b, (struct dims){1, {4}}, (int64_t[]){1, 0, 3, 2}),
                    anchors->dims);
    /* A box far outside the picture would make the fractions look like pixels. */
    boxes = emit_host_pair(b, TAIL_MAX, boxes, emit_scalar(b, -1));
    boxes = emit_host_pair(b, TAIL_MIN, boxes, emit_scalar(b, 2));
    if (boxes && flat_int(how, LOGITS, 1, 0))
        scores = emit_host_pair(b, TAIL_SIGMOID, scores, NULL);
    b->description->decode.decoder = DECODE_CORNERS;
    return boxes && add_output(b, "scores", scores, anchors->dims.at[0]) &&
           add_output(b, "boxes", boxes, anchors->dims.at[0]);
}
