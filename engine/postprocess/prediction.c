#include "engine/postprocess/prediction.h"

#include <math.h>

enum { BYTE_VALUES = 256, MASK_CLASSES = 256 };

static double real_value(const struct frame_output *output, size_t index)
{
    return element_value(output->tensor.dtype, output->data[index]) * output->scale;
}

/* A counting sort, so that equal scores keep their order and a large `top` costs no more. */
bool prediction_rank(struct pool *pool, struct prediction *prediction, size_t top,
                     struct error *err)
{
    const struct frame_output *output = &prediction->output;
    size_t count = shape_count(output->tensor.shape);
    prediction->class_count = MIN(top, count);
    prediction->classes = POOL_NEW(pool, struct ranked_class, prediction->class_count, err);
    if (!prediction->classes)
        return false;

    enum dtype dtype = output->tensor.dtype;
    size_t places[BYTE_VALUES] = {0}, taken = 0;
    for (size_t i = 0; i < count; i++)
        places[output->data[i]]++;
    for (int value = dtype_highest(dtype); value >= dtype_lowest(dtype); value--) {
        size_t equals = places[(uint8_t)value];
        places[(uint8_t)value] = taken;
        taken += equals;
    }
    for (size_t i = 0; i < count; i++) {
        size_t place = places[output->data[i]]++;
        if (place < prediction->class_count)
            prediction->classes[place] = (struct ranked_class){i, real_value(output, i)};
    }
    return true;
}

static bool read_chosen_class(struct pool *pool, struct prediction *prediction, struct error *err)
{
    struct ranked_class chosen = {prediction->output.data[0], NAN};
    prediction->classes = pool_copy(pool, &chosen, sizeof chosen, err);
    prediction->class_count = 1;
    return prediction->classes;
}

/* False for the row that ends the list. */
static bool read_box(const uint8_t *bytes, struct found_box *box)
{
    float row[DETECTION_ROW];
    for (size_t i = 0; i < DETECTION_ROW; i++)
        row[i] = load_le_float(bytes + i * sizeof(float));
    if (!(row[0] >= 0 && row[1] >= 0 && row[1] < 0x1p31f))
        return false;
    *box = (struct found_box){(size_t)row[1], row[2], row[3], row[4], row[5], row[6]};
    return true;
}

static bool read_boxes(struct pool *pool, struct prediction *prediction, double threshold,
                       struct error *err)
{
    struct shape shape = prediction->output.tensor.shape;
    size_t rows = shape.w == DETECTION_ROW ? shape_count(shape) / DETECTION_ROW : 0;
    prediction->kind = PREDICTION_BOXES;
    prediction->boxes = POOL_NEW(pool, struct found_box, rows, err);
    for (size_t i = 0; prediction->boxes && i < rows; i++) {
        struct found_box box;
        if (!read_box(prediction->output.data + i * DETECTION_ROW * sizeof(float), &box))
            break;
        if (box.score >= threshold)
            prediction->boxes[prediction->box_count++] = box;
        else
            prediction->weak_box_count++;
    }
    return prediction->boxes;
}

/* For a segmenter that leaves the ArgMax to its user. */
static const uint8_t *best_planes(struct pool *pool, const struct frame_output *output,
                                  struct error *err)
{
    size_t area = shape_area(output->tensor.shape);
    uint8_t *best = pool_alloc(pool, area, 1, err);
    enum dtype dtype = output->tensor.dtype;
    for (size_t plane = 1; best && plane < (size_t)output->tensor.shape.c; plane++)
        for (size_t i = 0; i < area; i++)
            if (element_value(dtype, output->data[plane * area + i]) >=
                element_value(dtype, output->data[best[i] * area + i]))
                best[i] = (uint8_t)plane;
    return best;
}

static bool read_mask(struct pool *pool, struct prediction *prediction, struct error *err)
{
    const struct frame_output *output = &prediction->output;
    size_t area = shape_area(output->tensor.shape);
    prediction->kind = PREDICTION_MASK;
    prediction->is_probability = true;
    prediction->mask = output->tensor.shape.c == 1 ? output->data : best_planes(pool, output, err);
    prediction->classes = POOL_NEW(pool, struct ranked_class, MASK_CLASSES, err);
    if (!prediction->mask || !prediction->classes)
        return false;

    size_t cells[MASK_CLASSES] = {0};
    for (size_t i = 0; i < area; i++)
        cells[prediction->mask[i]]++;
    for (size_t index = 0; index < MASK_CLASSES; index++) {
        if (!cells[index])
            continue;
        struct ranked_class class = {index, (double)cells[index] / (double)area};
        size_t place = prediction->class_count++;
        for (; place > 0 && prediction->classes[place - 1].score < class.score; place--)
            prediction->classes[place] = prediction->classes[place - 1];
        prediction->classes[place] = class;
    }
    return true;
}

static void read_features(struct prediction *prediction)
{
    size_t count = shape_count(prediction->output.tensor.shape);
    prediction->kind = PREDICTION_FEATURES;
    prediction->min = INFINITY;
    prediction->max = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        double value = real_value(&prediction->output, i);
        prediction->min = MIN(prediction->min, value);
        prediction->max = MAX(prediction->max, value);
        prediction->mean += value;
    }
    prediction->mean /= (double)count;
}

bool prediction_make(struct pool *pool, const struct frame_output *output,
                     const struct labels *labels, struct postprocess_options options,
                     struct prediction *prediction, struct error *err)
{
    *prediction = (struct prediction){*output};
    struct shape shape = output->tensor.shape;
    size_t channels = (size_t)shape.c, count = shape_count(shape);
    if (output->tensor.dtype == DTYPE_F32)
        return read_boxes(pool, prediction, options.threshold, err);
    if (output->made_by == LAYER_ARGMAX && channels == 1)
        return count == 1 ? read_chosen_class(pool, prediction, err)
                          : read_mask(pool, prediction, err);

    prediction->is_probability = output->made_by == LAYER_SOFTMAX;
    if (count == channels || count == (size_t)shape.w)
        return prediction_rank(pool, prediction, options.top, err);
    if (channels > 1 && channels <= MASK_CLASSES &&
        (prediction->is_probability || channels == labels->count))
        return read_mask(pool, prediction, err);
    read_features(prediction);
    return true;
}

static int pixel_within(double position, int size)
{
    return (int)lround(fmin(fmax(position, 0), size));
}

struct pixel_box box_in_pixels(const struct found_box *box, const struct picture_region *region)
{
    return (struct pixel_box){{
        pixel_within(region->x + box->left * region->width, region->picture_width),
        pixel_within(region->y + box->top * region->height, region->picture_height),
        pixel_within(region->x + box->right * region->width, region->picture_width),
        pixel_within(region->y + box->bottom * region->height, region->picture_height),
    }};
}
