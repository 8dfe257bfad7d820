#include "client/draw/canvas.h"

#include <math.h>

#include "client/draw/font.h"
#include "engine/image/frame_layout.h"

enum { CAPTION_MAX = 80, STRIP_HEIGHT = FONT_HEIGHT + 3, LETTER_STEP = FONT_WIDTH + 1 };

/* Where red, green and blue lie, or Y, U and V. */
static const struct placing {
    uint8_t plane, offset, step, x_shift, y_shift;
} placings[PICTURE_FORMAT_COUNT][3] = {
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
        .dot = 1 + MIN(width + height, 3 * MIN(width, height)) / 1200,
    };
    for (int i = 0; i < canvas.component_count; i++) {
        const struct placing *at = &placings[frame->format][i];
        canvas.components[i] =
            (struct component){pixels + layout->offsets[at->plane] + at->offset, at->step,
                               (size_t)layout->strides[at->plane], at->x_shift, at->y_shift};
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
    bool is_709 = canvas->colour.matrix == YUV_BT709, is_full = canvas->colour.full_range;
    double red = is_709 ? 0.2126 : 0.299, blue = is_709 ? 0.0722 : 0.114;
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
        for (int y = top >> part->y_shift; y <= bottom >> part->y_shift; y++)
            for (int x = left >> part->x_shift; x <= right >> part->x_shift; x++)
                part->data[(size_t)y * part->stride + (size_t)x * part->step] = samples.values[i];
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

/* It goes strip by strip, so that each column's cell is worked out once. */
static void tint_component(const struct canvas *canvas, int index, const struct canvas_mask *mask,
                           const struct samples *tints)
{
    enum { STRIP_WIDTH = 2048 };
    const struct component *part = &canvas->components[index];
    int width = ((canvas->width - 1) >> part->x_shift) + 1;
    int height = ((canvas->height - 1) >> part->y_shift) + 1;
    for (int left = 0; left < width; left += STRIP_WIDTH) {
        int columns[STRIP_WIDTH], count = MIN(width - left, STRIP_WIDTH);
        for (int x = 0; x < count; x++)
            columns[x] =
                cell_at((left + x) << part->x_shift, mask->x, mask->region_width, mask->width);
        for (int y = 0; y < height; y++) {
            int row = cell_at(y << part->y_shift, mask->y, mask->region_height, mask->height);
            if (row < 0)
                continue;
            const uint8_t *classes = mask->classes + (size_t)row * (size_t)mask->width;
            size_t step = part->step;
            uint8_t *sample = part->data + (size_t)y * part->stride + (size_t)left * step;
            for (int x = 0; x < count; x++, sample += step)
                if (columns[x] >= 0)
                    *sample =
                        (uint8_t)((3u * *sample + 2u * tints[classes[columns[x]]].values[index]) /
                                  5);
        }
    }
}

void canvas_tint(const struct canvas *canvas, const struct canvas_mask *mask)
{
    struct samples tints[COUNT_OF(mask->colours)];
    for (size_t i = 0; i < COUNT_OF(tints); i++)
        tints[i] = samples_of(canvas, mask->colours[i]);
    for (int i = 0; i < canvas->component_count; i++)
        tint_component(canvas, i, mask, tints);
}
