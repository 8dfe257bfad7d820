#include "engine/postprocess/prediction.h"

#include <math.h>

#include "engine/postprocess/detectors.h"
#include "engine/postprocess/mask.h"
#include "engine/postprocess/points.h"

const char *prediction_kind_name(enum prediction_kind kind)
{
    static const char *const names[PREDICTION_KIND_COUNT] = {"classes", "boxes", "mask", "points",
                                                             "values"};
    return names[kind];
}

/* A class list has one dimension that matters. In CHW that is the channels or the width. */
static bool is_list(const struct frame_output *output)
{
    size_t count = output_count(output);
    int32_t dims[3];
    if (output->layer < 0)
        return output_dims(output, 1, dims) ||
               (output_dims(output, 3, dims) && count == (size_t)dims[0]);
    return count == (size_t)output->dims[0] || count == (size_t)output->dims[output->rank - 1];
}

static struct prediction_form form_by_shape(const struct frame_output *output, struct shape input,
                                            const struct meta *meta)
{
    size_t count = output_count(output);
    bool is_number = output->meaning == OUTPUT_CLASS_NUMBERS;
    if (output->meaning == OUTPUT_DETECTIONS)
        return (struct prediction_form){PREDICTION_BOXES};
    if (is_number ? count == 1 : is_list(output))
        return (struct prediction_form){PREDICTION_CLASSES, is_number ? 0 : count};
    struct planes planes;
    if (!planes_of(output, &meta->decode, input, &planes) || !mask_can_be_made(output, planes))
        return (struct prediction_form){PREDICTION_VALUES};
    /* Only in the tail can a table of boxes or scores have the shape of a small mask. */
    bool is_map = output->layer >= 0 || planes_cover(planes, input);
    if (is_map && (is_number || output->meaning == OUTPUT_PROBABILITIES ||
                   (planes.count > 1 && (size_t)planes.count == meta->labels.count)))
        return (struct prediction_form){PREDICTION_MASK, mask_class_count(output, planes)};
    return (struct prediction_form){PREDICTION_VALUES};
}

/* The form that the decoder asks for, if this output can have it. */
static bool form_by_decoder(const struct frame_output *output, struct shape input,
                            const struct decode *decode, struct prediction_form *form)
{
    struct planes planes;
    switch (decode->decoder) {
    case DECODE_CLASSES:
        *form = (struct prediction_form){PREDICTION_CLASSES, output_count(output)};
        if (output->meaning == OUTPUT_CLASS_NUMBERS)
            form->label_count = 0;
        return output->meaning != OUTPUT_DETECTIONS;
    case DECODE_MASK:
        if (!planes_of(output, decode, input, &planes) || !mask_can_be_made(output, planes))
            return false;
        *form = (struct prediction_form){PREDICTION_MASK, mask_class_count(output, planes)};
        return true;
    default:
        *form = (struct prediction_form){PREDICTION_POINTS, points_count(output, decode, input)};
        return form->label_count > 0;
    }
}

static bool refuse_decoder(struct frame_outputs outputs, enum decoder decoder, const char *wanted,
                           struct error *err)
{
    struct buffer shapes = {0};
    for (int i = 0; i < outputs.count; i++)
        buffer_printf(&shapes, "%s%s", i ? ", " : "", output_shape_text(&outputs.items[i]).text);
    error_set(err, ERR_INVALID_MODEL,
              "the decoder %s needs %s, which the outputs (%.300s) are not; choose another, or "
              "'values' to get them as they are",
              decoder_name(decoder), wanted, buffer_text(&shapes));
    buffer_free(&shapes);
    return false;
}

static bool find_forms(struct frame_outputs outputs, const struct meta *meta,
                       struct prediction_form *forms, struct error *err)
{
    enum decoder decoder = meta->decode.decoder;
    for (int i = 0; i < outputs.count; i++)
        forms[i] = decoder == DECODE_AUTO ? form_by_shape(&outputs.items[i], outputs.input, meta)
                                          : (struct prediction_form){PREDICTION_VALUES};
    if (decoder == DECODE_AUTO || decoder == DECODE_VALUES)
        return true;
    const struct detector *detector = detector_of(decoder);
    if (detector) {
        forms[0].kind = PREDICTION_BOXES;
        return detector->fits(outputs, &meta->decode, &forms[0].label_count) ||
               refuse_decoder(outputs, decoder, detector->needs, err);
    }
    for (int i = 0; i < outputs.count; i++) {
        struct prediction_form form;
        if (form_by_decoder(&outputs.items[i], outputs.input, &meta->decode, &form)) {
            forms[i] = form;
            return true;
        }
    }
    const char *wanted = decoder == DECODE_CLASSES    ? "a list of scores"
                         : decoder == DECODE_MASK     ? "a plane for each of up to 256 classes"
                         : decoder == DECODE_HEATMAPS ? "a plane for each point"
                         : decoder == DECODE_MOVENET  ? "y, x and a score for each point"
                                                      : "the same number of values for each point";
    return refuse_decoder(outputs, decoder, wanted, err);
}

static struct prediction_form *forms_of_shapes(struct pool *pool, struct frame_outputs outputs,
                                               const struct meta *meta, struct error *err)
{
    struct prediction_form *forms = POOL_NEW(pool, struct prediction_form, outputs.count, err);
    return forms && find_forms(outputs, meta, forms, err) ? forms : NULL;
}

struct prediction_form *prediction_forms(struct pool *pool, struct frame_outputs outputs,
                                         const struct meta *meta, struct error *err)
{
    struct prediction_form *forms = forms_of_shapes(pool, outputs, meta, err);
    const struct detector *detector = detector_of(meta->decode.decoder);
    if (forms && detector && outputs.items[0].data &&
        !detector->is_plausible(outputs, forms->label_count)) {
        refuse_decoder(outputs, meta->decode.decoder, detector->needs, err);
        return NULL;
    }
    return forms;
}

static void summarise_values(struct prediction *prediction)
{
    enum { CHUNK = 256 };
    size_t count = output_count(&prediction->output);
    prediction->min = INFINITY;
    prediction->max = -INFINITY;
    for (size_t first = 0; first < count; first += CHUNK) {
        float values[CHUNK];
        size_t length = MIN(CHUNK, count - first);
        output_read(&prediction->output, first, 1, length, values);
        for (size_t i = 0; i < length; i++) {
            prediction->min = MIN(prediction->min, values[i]);
            prediction->max = MAX(prediction->max, values[i]);
            prediction->mean += values[i];
        }
    }
    prediction->mean /= (double)count;
}

static bool read_class_number(struct pool *pool, struct prediction *prediction, struct error *err)
{
    float number = output_at(&prediction->output, 0);
    struct ranked_class chosen = {number >= 0 && number < 0x1p31f ? (size_t)number : 0, NAN};
    prediction->classes = pool_copy(pool, &chosen, sizeof chosen, err);
    prediction->class_count = 1;
    return prediction->classes;
}

static bool predict(struct pool *pool, struct frame_outputs outputs, const struct decode *decode,
                    struct postprocess_options options, struct prediction *prediction,
                    struct error *err)
{
    enum output_meaning meaning = prediction->output.meaning;
    switch (prediction->kind) {
    case PREDICTION_CLASSES:
        prediction->is_probability = meaning == OUTPUT_PROBABILITIES;
        return meaning == OUTPUT_CLASS_NUMBERS
                   ? read_class_number(pool, prediction, err)
                   : prediction_rank(pool, prediction, options.top, err);
    case PREDICTION_BOXES:
        return detector_find_boxes(pool, outputs, decode, options, prediction, err);
    case PREDICTION_MASK:
        return mask_make(pool, decode, outputs.input, options.region, prediction, err);
    case PREDICTION_POINTS:
        return points_find(pool, decode, outputs.input, prediction, err);
    default:
        summarise_values(prediction);
        return true;
    }
}

struct prediction *predictions_make(struct pool *pool, struct frame_outputs outputs,
                                    const struct meta *meta, struct postprocess_options options,
                                    struct error *err)
{
    const struct prediction_form *forms = forms_of_shapes(pool, outputs, meta, err);
    struct prediction *all = forms ? POOL_NEW(pool, struct prediction, outputs.count, err) : NULL;
    for (int i = 0; all && i < outputs.count; i++) {
        all[i] = (struct prediction){outputs.items[i], forms[i].kind};
        if (!predict(pool, outputs, &meta->decode, options, &all[i], err))
            return NULL;
    }
    return all;
}

static int pixel_within(double position, int size)
{
    return (int)lround(fmin(fmax(position, 0), size));
}

struct pixel_box prediction_box_pixels(const struct found_box *box,
                                       const struct picture_region *region)
{
    return (struct pixel_box){{
        pixel_within(region->x + box->left * region->width, region->picture_width),
        pixel_within(region->y + box->top * region->height, region->picture_height),
        pixel_within(region->x + box->right * region->width, region->picture_width),
        pixel_within(region->y + box->bottom * region->height, region->picture_height),
    }};
}

struct found_point prediction_point_pixels(struct found_point point,
                                           const struct picture_region *region)
{
    return (struct found_point){(float)(region->x + point.x * region->width),
                                (float)(region->y + point.y * region->height), point.score};
}
