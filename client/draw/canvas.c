#include "client/draw/canvas.h"

#include <math.h>

#include "client/draw/font.h"
#include "engine/image/frame_layout.h"

enum { CAPTION_MAX = 80, STRIP_HEIGHT = FONT_HEIGHT + 3, LETTER_STEP = FONT_WIDTH + 1 };

/* Where red, green and blue lie, or Y, U and V. */
static const struct component components[PICTURE_FORMAT_COUNT][3] = {
    [PICTURE_NV12] = {{0, 0, 1}, {1, 0, 2, 1, 1}, {1, 1, 2, 1, 1}},
    [PICTURE_NV21] = {{0, 0, 1}, {1, 1, 2, 1, 1}, {1, 0, 2, 1, 1}},
    [PICTURE_I420] = {{0, 0, 1}, {1, 0, 1, 1, 1}, {2, 0, 1, 1, 1}},
    [PICTURE_YUYV] = {{0, 0, 2}, {0, 1, 4, 1}, {0, 3, 4, 1}},
    [PICTURE_UYVY] = {{0, 1, 2}, {0, 0, 4, 1}, {0, 2, 4, 1}},
    [PICTURE_BGR] = {{0, 2, 3}, {0, 1, 3}, {0, 0, 3}},
    [PICTURE_RGB] = {{0, 0, 3}, {0, 1, 3}, {0, 2, 3}},
    [PICTURE_GRAY] = {{0, 0, 1}},
};

static struct canvas canvas_of(const struct picture *frame, const struct frame_layout *layout,
                               uint8_t *pixels)
{
    int width = (int)frame->width, height = (int)frame->height;
    bool is_grey = frame->format == PICTURE_GRAY;
    struct canvas canvas = {
        width,
        height,
        .is_rgb = !is_grey && !picture_format_is_yuv(frame->format),
        .colour = {frame->colour.matrix, frame->colour.full_range || is_grey},
        .component_count = is_grey ? 1 : 3,
        .components = components[frame->format],
        .dot = 1 + MIN(width + height, 3 * MIN(width, height)) / 1200,
    };
    for (int i = 0; i < canvas.component_count; i++) {
        int plane = canvas.components[i].plane;
        canvas.planes[plane] = pixels + layout->offsets[plane];
        canvas.strides[plane] = (size_t)layout->strides[plane];
    }
    return canvas;
}

bool canvas_open(const struct picture *frame, uint8_t *pixels, struct canvas *canvas,
                 struct error *err)
{
    struct frame_layout layout;
    if (!frame_layout_resolve(frame, &layout, err))
        return false;
    *canvas = canvas_of(frame, &layout, pixels);
    return true;
}

struct canvas canvas_of_image(struct image *image)
{
    return canvas_of(&(struct picture){PICTURE_RGB, .width = image->width, image->height},
                     &(struct frame_layout){{(int64_t)image_row_bytes(image)}}, image->pixels);
}

struct samples {
    uint8_t values[3];
};

static struct samples samples_of(const struct canvas *canvas, struct colour colour)
{
    if (canvas->is_rgb)
        return (struct samples){{colour.red, colour.green, colour.blue}};
    bool is_full = canvas->colour.full_range;
    struct luma_weights weights = yuv_luma_weights(canvas->colour.matrix);
    double red = weights.red, blue = weights.blue;
    double luma = red * colour.red + (1 - red - blue) * colour.green + blue * colour.blue;
    double chroma = (is_full ? 254.0 : 224.0) / 255 / 2;
    return (struct samples){{(uint8_t)lround(is_full ? luma : 16 + luma * 219 / 255),
                             (uint8_t)lround(128 + chroma * (colour.blue - luma) / (1 - blue)),
                             (uint8_t)lround(128 + chroma * (colour.red - luma) / (1 - red))}};
}

static void fill(const struct canvas *canvas, int left, int top, int width, int height,
                 struct samples samples)
{
    int right = MIN(left + width, canvas->width) - 1,
        bottom = MIN(top + height, canvas->height) - 1;
    left = MAX(left, 0);
    top = MAX(top, 0);
    for (int i = 0; left <= right && top <= bottom && i < canvas->component_count; i++) {
        const struct component *part = &canvas->components[i];
        for (int y = top >> part->y_shift; y <= bottom >> part->y_shift; y++) {
            uint8_t *row = canvas->planes[part->plane] + (size_t)y * canvas->strides[part->plane];
            for (int x = left >> part->x_shift; x <= right >> part->x_shift; x++)
                row[x * part->step + part->offset] = samples.values[i];
        }
    }
}

void canvas_fill(const struct canvas *canvas, int left, int top, int width, int height,
                 struct colour colour)
{
    fill(canvas, left, top, width, height, samples_of(canvas, colour));
}

/* Keeps one byte for each UTF-8 character. */
static int letters_of(const char *text, uint8_t letters[CAPTION_MAX])
{
    int count = 0;
    for (const uint8_t *at = (const uint8_t *)text; *at && count < CAPTION_MAX; at++)
        if ((*at & 0xc0) != 0x80)
            letters[count++] = *at;
    return count;
}

int canvas_line_height(const struct canvas *canvas)
{
    return STRIP_HEIGHT * canvas->dot;
}

void canvas_write(const struct canvas *canvas, int left, int top, const char *text,
                  struct colour colour)
{
    uint8_t letters[CAPTION_MAX];
    int count = letters_of(text, letters), dot = canvas->dot;
    int width = (count * LETTER_STEP + 3) * dot;
    left = MAX(MIN(left, canvas->width - width), 0);
    canvas_fill(canvas, left, top, width, canvas_line_height(canvas), colour);

    uint8_t level = 3 * colour.red + 6 * colour.green + colour.blue > 1300 ? 0 : 255;
    struct samples ink = samples_of(canvas, (struct colour){level, level, level});
    for (int i = 0; i < count; i++)
        for (int y = 0; y < FONT_HEIGHT; y++)
            for (int x = 0; x < FONT_WIDTH; x++)
                if (font_dot(letters[i], x, y))
                    fill(canvas, left + (2 + i * LETTER_STEP + x) * dot, top + (2 + y) * dot, dot,
                         dot, ink);
}

/* The cell under a pixel's centre, or -1 outside the region. */
static int cell_at(int pixel, double from, double size, int cells)
{
    double cell = (pixel + 0.5 - from) / size * cells;
    return cell >= 0 && cell < cells ? (int)cell : -1;
}

enum { SPAN_BYTES = 3072 /* a multiple of every step */, TINT_WEIGHT = 102 /* of 256 */ };

/* The same bytes of every row of a plane. Blending them is one loop that vectorises. */
struct span {
    int count, y_shift;
    uint8_t components[SPAN_BYTES];
    int columns[SPAN_BYTES]; /* of the mask */
    uint16_t weights[SPAN_BYTES], levels[SPAN_BYTES];
};

/* False if the plane's rows end before `start`. */
static bool span_open(struct span *span, const struct canvas *canvas, int plane, int start,
                      const struct canvas_mask *mask)
{
    *span = (struct span){0};
    for (int i = 0; i < canvas->component_count; i++) {
        const struct component *part = &canvas->components[i];
        int end = MIN((canvas->width - 1) >> part->x_shift, (start + SPAN_BYTES) / part->step - 1);
        for (int x = start / part->step; part->plane == plane && x <= end; x++) {
            int byte = x * part->step + part->offset - start;
            int column = cell_at(x << part->x_shift, mask->x, mask->region_width, mask->width);
            span->components[byte] = (uint8_t)i;
            span->columns[byte] = MAX(column, 0);
            span->weights[byte] = column < 0 ? 0 : TINT_WEIGHT;
            span->count = MAX(span->count, byte + 1);
            span->y_shift = part->y_shift;
        }
    }
    return span->count > 0;
}

static void span_blend(const struct span *restrict span, uint8_t *restrict bytes)
{
    for (int i = 0; i < span->count; i++) {
        uint16_t weight = span->weights[i];
        bytes[i] = (uint8_t)((uint16_t)(bytes[i] * (256 - weight) + span->levels[i] * weight) >> 8);
    }
}

static void span_tint(struct span *span, uint8_t *first, size_t stride, int height,
                      const struct canvas_mask *mask, const struct samples *tints)
{
    for (int y = 0, last_row = -1; y <= (height - 1) >> span->y_shift; y++) {
        int row = cell_at(y << span->y_shift, mask->y, mask->region_height, mask->height);
        if (row < 0)
            continue;
        const uint8_t *classes = mask->classes + (size_t)row * (size_t)mask->width;
        for (int i = 0; row != last_row && i < span->count; i++)
            span->levels[i] = tints[classes[span->columns[i]]].values[span->components[i]];
        last_row = row;
        span_blend(span, first + (size_t)y * stride);
    }
}

void canvas_tint(const struct canvas *canvas, const struct canvas_mask *mask)
{
    struct samples tints[COUNT_OF(mask->colours)];
    for (size_t i = 0; i < COUNT_OF(tints); i++)
        tints[i] = samples_of(canvas, mask->colours[i]);
    struct span span;
    for (int plane = 0; plane < PICTURE_MAX_PLANES; plane++)
        for (int start = 0; span_open(&span, canvas, plane, start, mask); start += SPAN_BYTES)
            span_tint(&span, canvas->planes[plane] + start, canvas->strides[plane], canvas->height,
                      mask, tints);
}
