#include "engine/postprocess/mask.h"

#include <math.h>

#include "engine/postprocess/table.h"

enum { MASK_CLASSES = 256, CHUNK = 256 };

bool mask_can_be_made(const struct frame_output *output, struct planes planes)
{
    return output->meaning != OUTPUT_DETECTIONS && (planes.width > 1 || planes.height > 1) &&
           planes.count <= (output->meaning == OUTPUT_CLASS_NUMBERS ? 1 : MASK_CLASSES);
}

size_t mask_class_count(const struct frame_output *output, struct planes planes)
{
    return output->meaning == OUTPUT_CLASS_NUMBERS ? 0 : (size_t)MAX(planes.count, 2);
}

/* Where one plane's two classes part. A clip to 0 and 1 gives probabilities as a sigmoid does. */
static float threshold_of(const struct frame_output *output)
{
    struct box_table values = {output, output_count(output), 1, 1, 1};
    return output->meaning == OUTPUT_PROBABILITIES || box_table_has_probabilities(values, 0, 1)
               ? 0.5f
               : 0;
}

/* The highest class wins a tie, as in the ArgMax layer. Whole chunks let the loop be vectorised. */
static void classify_chunk(const struct frame_output *output, struct planes planes, float even,
                           size_t first, size_t length, uint8_t *cells)
{
    float best[CHUNK] = {0}, values[CHUNK] = {0};
    int32_t winners[CHUNK] = {0};
    output_read(output, first * planes.cell_stride, planes.cell_stride, length, best);
    for (int32_t plane = 1; plane < planes.count; plane++) {
        output_read(output, first * planes.cell_stride + (size_t)plane * planes.plane_stride,
                    planes.cell_stride, length, values);
        for (size_t i = 0; i < CHUNK; i++) {
            winners[i] = MAX(winners[i], -(int32_t)(values[i] >= best[i]) & plane);
            best[i] = MAX(values[i], best[i]);
        }
    }
    for (size_t i = 0; i < length; i++)
        if (planes.count > 1)
            cells[i] = (uint8_t)winners[i];
        else if (output->meaning == OUTPUT_CLASS_NUMBERS)
            cells[i] = (uint8_t)fminf(fmaxf(best[i], 0), MASK_CLASSES - 1);
        else
            cells[i] = best[i] > even;
}

static const uint8_t *classify_cells(struct pool *pool, const struct frame_output *output,
                                     struct planes planes, struct error *err)
{
    if (output->meaning == OUTPUT_CLASS_NUMBERS && output->dtype == DTYPE_U8)
        return output->data;
    size_t area = (size_t)planes.width * (size_t)planes.height;
    uint8_t *cells = pool_alloc(pool, area, 1, err);
    float even = planes.count == 1 ? threshold_of(output) : 0;
    for (size_t first = 0; cells && first < area; first += CHUNK)
        classify_chunk(output, planes, even, first, MIN(CHUNK, area - first), cells + first);
    return cells;
}

struct span {
    int first, end;
};

/* The cells whose centres lie on the picture, given the fractions of the input that are padding. */
static struct span cells_on_picture(int cells, double before, double after)
{
    int first = MIN((int)lround(before * cells), cells - 1);
    return (struct span){first, MAX(cells - (int)lround(after * cells), first + 1)};
}

static void count_shares(const struct picture_region *region, struct prediction *prediction)
{
    struct picture_padding padding = region ? region->padding : (struct picture_padding){0};
    struct span x = cells_on_picture(prediction->mask_width, padding.left, padding.right);
    struct span y = cells_on_picture(prediction->mask_height, padding.top, padding.bottom);
    /* Neighbours mostly share a class, so they count in separate rows that do not wait on each
     * other. */
    enum { ROWS = 4 };
    uint32_t counts[ROWS][MASK_CLASSES] = {0};
    for (int row = y.first; row < y.end; row++) {
        const uint8_t *cells = prediction->mask + (size_t)row * (size_t)prediction->mask_width;
        for (unsigned column = (unsigned)x.first; column < (unsigned)x.end; column++)
            counts[column % ROWS][cells[column]]++;
    }
    double area = (double)(x.end - x.first) * (y.end - y.first);
    for (size_t index = 0; index < MASK_CLASSES; index++) {
        uint32_t count = counts[0][index] + counts[1][index] + counts[2][index] + counts[3][index];
        if (!count)
            continue;
        struct ranked_class class = {index, count / area};
        size_t place = prediction->class_count++;
        for (; place > 0 && prediction->classes[place - 1].score < class.score; place--)
            prediction->classes[place] = prediction->classes[place - 1];
        prediction->classes[place] = class;
    }
}

bool mask_make(struct pool *pool, const struct decode *decode, struct shape input,
               const struct picture_region *region, struct prediction *prediction,
               struct error *err)
{
    struct planes planes;
    planes_of(&prediction->output, decode, input, &planes);
    prediction->is_probability = true;
    prediction->mask_width = planes.width;
    prediction->mask_height = planes.height;
    prediction->mask = classify_cells(pool, &prediction->output, planes, err);
    prediction->classes = POOL_NEW(pool, struct ranked_class, MASK_CLASSES, err);
    if (!prediction->mask || !prediction->classes)
        return false;
    count_shares(region, prediction);
    return true;
}
