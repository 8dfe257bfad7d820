#include "engine/image/image.h"

#include <string.h>

bool image_create(struct pool *pool, int width, int height, int channels, struct image *image,
                  struct error *err)
{
    uint8_t *pixels = pool_alloc(pool, (uint64_t)width * (uint64_t)height, (size_t)channels, err);
    *image = (struct image){width, height, channels, pixels};
    return pixels != NULL;
}

bool image_make_colour(struct pool *pool, struct image *image, struct error *err)
{
    if (image->channels == 3)
        return true;
    struct image colour;
    if (!image_create(pool, image->width, image->height, 3, &colour, err))
        return false;
    for (size_t i = 0; i < (size_t)image->width * (size_t)image->height; i++)
        memset(colour.pixels + 3 * i, image->pixels[i], 3);
    *image = colour;
    return true;
}
