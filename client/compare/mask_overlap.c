#include "client/compare/mask_overlap.h"

#include <math.h>
#include <png.h>
#include <string.h>

#include "base/file.h"

enum { UNLABELLED = 255 };

/* Decoding a PNG as a picture would put a palette's colours in place of its indexes. */
static bool decode(struct pool *pool, struct bytes content, struct image *image, struct error *err)
{
    png_image png = {.version = PNG_IMAGE_VERSION};
    struct picture picture;
    bool has_palette = png_image_begin_read_from_memory(&png, content.data, content.size) &&
                       (png.format & PNG_FORMAT_FLAG_COLORMAP);
    bool is_deep = png.format & PNG_FORMAT_FLAG_LINEAR;
    uint8_t palette[256 * 4];
    png.format = PNG_FORMAT_RGBA_COLORMAP;
    bool ok = is_deep ? fail(err, ERR_UNSUPPORTED, "it has 16 bits for a pixel; save it with 8")
              : has_palette
                  ? image_create(pool, (int)png.width, (int)png.height, 1, image, err) &&
                        (png_image_finish_read(&png, NULL, image->pixels, 0, palette) ||
                         fail(err, ERR_INVALID_ARGUMENT, "bad PNG: %s", png.message))
                  : picture_identify(content, &picture, err) &&
                        picture_decode(pool, &picture, (struct picture_limits){0}, image, err);
    png_image_free(&png);
    return ok;
}

/* Leaves a class for each pixel at the start of a colour image's memory. */
static bool read_colours(struct image *image, const struct labels *labels, size_t class_count,
                         struct error *err)
{
    size_t count = (size_t)image->width * (size_t)image->height, found = 0;
    bool all_grey = true;
    for (const uint8_t *at = image->pixels; at < image->pixels + 3 * count && all_grey; at += 3)
        all_grey = at[0] == at[1] && at[1] == at[2];
    for (size_t i = 0; i < count; i++) {
        const uint8_t *pixel = image->pixels + 3 * i;
        for (size_t tried = 0; !all_grey; tried++, found = (found + 1) % class_count) {
            struct colour colour = labels_colour(labels, found);
            if (colour.red == pixel[0] && colour.green == pixel[1] && colour.blue == pixel[2])
                break;
            if (tried == class_count)
                return fail(err, ERR_INVALID_ARGUMENT,
                            "no class has its colour %d,%d,%d; save masks with the classes' "
                            "numbers, or give --labels with colours",
                            pixel[0], pixel[1], pixel[2]);
        }
        image->pixels[i] = all_grey ? pixel[0] : (uint8_t)found;
    }
    image->channels = 1;
    return true;
}

/* The cell of `cells` over a region that a pixel's centre lies in, or -1. */
static int cell_of(int pixel, double scale, double start, double length, int cells)
{
    double cell = floor(((pixel + 0.5) * scale - start) / length * cells);
    return cell >= 0 && cell < cells ? (int)cell : -1;
}

static bool count_pixels(struct pool *pool, const struct image *truth, size_t class_count,
                         const struct prediction *found, const struct picture_region *region,
                         struct mask_overlap *overlap, struct error *err)
{
    double across = (double)region->picture_width / truth->width;
    double down = (double)region->picture_height / truth->height;
    if (fabs(across / down - 1) > 0.02)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "it is %dx%d, and its picture %dx%d; give it that shape", truth->width,
                    truth->height, region->picture_width, region->picture_height);
    int *columns = POOL_NEW(pool, int, (uint64_t)truth->width, err);
    for (int x = 0; columns && x < truth->width; x++)
        columns[x] = cell_of(x, across, region->x, region->width, found->mask_width);
    bool is_binary =
        class_count == 2 && !memchr(truth->pixels, 1, (size_t)truth->width * (size_t)truth->height);
    for (int y = 0; columns && y < truth->height; y++) {
        int row = cell_of(y, down, region->y, region->height, found->mask_height);
        for (int x = 0; row >= 0 && x < truth->width; x++) {
            size_t wanted = *image_pixel(truth, x, y);
            wanted = is_binary && wanted == UNLABELLED ? 1 : wanted;
            if (wanted == UNLABELLED || columns[x] < 0)
                continue;
            if (wanted >= class_count)
                return fail(
                    err, ERR_INVALID_ARGUMENT,
                    "it has class %zu, and the model only %zu classes; give such pixels 255",
                    wanted, class_count);
            uint8_t got = found->mask[(size_t)row * (size_t)found->mask_width + (size_t)columns[x]];
            overlap->truly[wanted]++;
            overlap->found[got]++;
            overlap->both[got] += got == wanted;
        }
    }
    return columns;
}

bool mask_overlap_count(const char *path, const struct labels *labels, size_t class_count,
                        const struct prediction *found, const struct picture_region *region,
                        struct mask_overlap *overlap, struct error *err)
{
    struct pool pool = {0};
    struct bytes content;
    struct image truth;
    class_count = class_count ? class_count : labels->count ? labels->count : MASK_CLASSES;
    *overlap = (struct mask_overlap){0};
    bool ok = file_read(&pool, path, &content, err) &&
              ((decode(&pool, content, &truth, err) &&
                (truth.channels == 1 || read_colours(&truth, labels, class_count, err)) &&
                count_pixels(&pool, &truth, class_count, found, region, overlap, err)) ||
               fail_within(err, "%s", path));
    pool_free(&pool);
    return ok;
}
