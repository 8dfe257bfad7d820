#include "client/draw/draw.h"

#include <math.h>

#include "client/draw/font.h"

enum { CAPTION_MAX = 80, STRIP_HEIGHT = FONT_HEIGHT + 3, LETTER_STEP = FONT_WIDTH + 1 };

/* The side of a font dot, and the width of a line, in pixels. */
static int dot_size(const struct image *image)
{
    return 1 + MIN(image->width + image->height, 3 * MIN(image->width, image->height)) / 1200;
}

static void fill(struct image *image, int left, int top, int width, int height,
                 struct colour colour)
{
    for (int y = MAX(top, 0); y < MIN(top + height, image->height); y++) {
        for (int x = MAX(left, 0); x < MIN(left + width, image->width); x++) {
            uint8_t *pixel = image_pixel(image, x, y);
            pixel[0] = colour.red;
            pixel[1] = colour.green;
            pixel[2] = colour.blue;
        }
    }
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

/* The strip moves left if it would leave the picture. */
static void draw_strip(struct image *image, int left, int top, const char *text,
                       struct colour colour)
{
    uint8_t letters[CAPTION_MAX];
    int count = letters_of(text, letters), dot = dot_size(image);
    int width = (count * LETTER_STEP + 3) * dot;
    left = MAX(MIN(left, image->width - width), 0);
    fill(image, left, top, width, STRIP_HEIGHT * dot, colour);

    bool light = 3 * colour.red + 6 * colour.green + colour.blue > 1300;
    struct colour ink = light ? (struct colour){0, 0, 0} : (struct colour){255, 255, 255};
    for (int i = 0; i < count; i++)
        for (int y = 0; y < FONT_HEIGHT; y++)
            for (int x = 0; x < FONT_WIDTH; x++)
                if (font_dot(letters[i], x, y))
                    fill(image, left + (2 + i * LETTER_STEP + x) * dot, top + (2 + y) * dot, dot,
                         dot, ink);
}

void draw_caption(struct image *image, int line, const char *text, struct colour colour)
{
    draw_strip(image, 0, line * STRIP_HEIGHT * dot_size(image), text, colour);
}

/* NaN gives 0. */
static int nearest_edge(double position, int size)
{
    return (int)fmin(fmax(round(position), 0), size);
}

void draw_box(struct image *image, const struct picture_region *region, const struct drawn_box *box)
{
    int left = nearest_edge(region->x + box->left * region->width, image->width);
    int right = nearest_edge(region->x + box->right * region->width, image->width);
    int top = nearest_edge(region->y + box->top * region->height, image->height);
    int bottom = nearest_edge(region->y + box->bottom * region->height, image->height);
    int width = right - left, height = bottom - top, dot = dot_size(image);
    if (width <= 0 || height <= 0)
        return;
    int line = MIN(dot + 1, MIN(width, height));
    fill(image, left, top, width, line, box->colour);
    fill(image, left, bottom - line, width, line, box->colour);
    fill(image, left, top, line, height, box->colour);
    fill(image, right - line, top, line, height, box->colour);
    int above = top - STRIP_HEIGHT * dot;
    if (box->caption && *box->caption)
        draw_strip(image, left, above >= 0 ? above : top, box->caption, box->colour);
}

/* The cell under a pixel's centre, or -1 outside the region. */
static int cell_at(int pixel, double from, double size, int cells)
{
    double cell = (pixel + 0.5 - from) / size * cells;
    return cell >= 0 && cell < cells ? (int)cell : -1;
}

void draw_mask(struct image *image, const struct picture_region *region,
               const struct drawn_mask *mask)
{
    for (int y = 0; y < image->height; y++) {
        int row = cell_at(y, region->y, region->height, mask->height);
        for (int x = 0; row >= 0 && x < image->width; x++) {
            int column = cell_at(x, region->x, region->width, mask->width);
            if (column < 0)
                continue;
            struct colour tint = mask->colours[mask->classes[row * mask->width + column]];
            uint8_t *pixel = image_pixel(image, x, y);
            pixel[0] = (uint8_t)((3 * pixel[0] + 2 * tint.red) / 5);
            pixel[1] = (uint8_t)((3 * pixel[1] + 2 * tint.green) / 5);
            pixel[2] = (uint8_t)((3 * pixel[2] + 2 * tint.blue) / 5);
        }
    }
}
