/* Decoded pictures, and encoding them. */
#pragma once

#include "base/buffer.h"
#include "base/pool.h"

enum { IMAGE_MAX_SIDE = 65535 };

/* Upright rows of interleaved bytes, without padding. */
struct image {
    int width, height;
    int channels; /* 1 for grey, 3 for red, green and blue */
    uint8_t *pixels;
};

struct colour {
    uint8_t red, green, blue;
};

static inline size_t image_row_bytes(const struct image *image)
{
    return (size_t)image->width * (size_t)image->channels;
}

static inline uint8_t *image_pixel(const struct image *image, int x, int y)
{
    return image->pixels + (size_t)y * image_row_bytes(image) + (size_t)x * (size_t)image->channels;
}

/* A black image. */
bool image_create(struct pool *pool, int width, int height, int channels, struct image *image,
                  struct error *err);

/* Gives a grey image three channels; a colour one stays as it is. */
bool image_make_colour(struct pool *pool, struct image *image, struct error *err);

/* In the first kilobyte of every file that we write, so that it can be told from a photograph. */
#define IMAGE_MARK "written by tidld"

/* Each appends a whole file. PNM is PPM for colour and PGM for grey. */
bool image_encode_png(const struct image *image, struct buffer *out, struct error *err);
bool image_encode_jpeg(const struct image *image, struct buffer *out, struct error *err);
bool image_encode_pnm(const struct image *image, struct buffer *out, struct error *err);
