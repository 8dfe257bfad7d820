/*
 * A strip of rows at a time, so that little memory is touched: source rows are averaged as they
 * lie, whatever their format; the few that result are split into planes, scaled sideways and
 * converted.
 */
#include "engine/image/yuv.h"

#include <libyuv/convert.h>
#include <libyuv/planar_functions.h>
#include <libyuv/rotate.h>
#include <libyuv/scale.h>
#include <math.h>
#include <string.h>

enum {
    STRIP = 16,
    WHOLE = 256,         /* the weights of the rows that are averaged */
    SCALE_LIMIT = 32768, /* from here on libyuv's 16.16 positions overflow */
};

/* The part's bytes in one of the frame's planes. */
struct source {
    const uint8_t *first_column;
    size_t stride, bytes;
    double top, height; /* in this plane's rows */
};

struct strip {
    uint8_t *data;
    int stride, width;
};

struct job {
    enum picture_format format;
    int source_count;
    struct source sources[PICTURE_MAX_PLANES];
    int pairs, width, skipped; /* pixels that share a chroma; the part's; and those before it */
    int pitch;                 /* of every strip below */
    uint8_t *averaged[PICTURE_MAX_PLANES], *split[3], *halved[2];
    uint16_t *sums;
    uint8_t *columns, *blended; /* transposed strips, before and after scaling */
};

static bool job_start(struct pool *pool, const struct raster *raster, struct picture_rect part,
                      int width, struct job *job, struct error *err)
{
    enum picture_format format = raster->yuv.format;
    bool packed = format == PICTURE_YUYV || format == PICTURE_UYVY, planar = format == PICTURE_I420;
    int left = (int)part.x / 2, pairs = DIVIDE_UP((int)(part.x + part.width), 2) - left;
    *job = (struct job){format,
                        packed   ? 1
                        : planar ? 3
                                 : 2,
                        .pairs = pairs,
                        .width = (int)part.width,
                        .skipped = packed ? (int)part.x % 2 : 0,
                        .pitch = (packed ? 4 : 2) * pairs};
    for (int p = 0; p < job->source_count; p++) {
        size_t pair_bytes = packed ? 4 : planar ? 1 : 2;
        bool is_luma = p == 0 && !packed;
        double rows = p == 0 ? 1 : 0.5;
        job->sources[p] = (struct source){
            raster->yuv.planes[p] + (is_luma ? (size_t)part.x : (size_t)left * pair_bytes),
            (size_t)raster->yuv.strides[p],
            is_luma ? (size_t)part.width : (size_t)pairs * pair_bytes, (double)part.y * rows,
            (double)part.height * rows};
    }
    size_t size = (size_t)STRIP * (size_t)job->pitch;
    uint8_t *memory = pool_alloc(pool, 8, size, err);
    for (size_t i = 0; memory && i < 8; i++)
        *(i < 3   ? &job->averaged[i]
          : i < 6 ? &job->split[i - 3]
                  : &job->halved[i - 6]) = memory + i * size;
    return memory && (job->sums = POOL_NEW(pool, uint16_t, job->pitch, err)) &&
           (job->columns = pool_alloc(pool, 2 * (uint64_t)width + 1, STRIP, err)) &&
           (job->blended = pool_alloc(pool, (uint64_t)width, STRIP, err));
}

static void add_row(uint16_t *restrict sums, const uint8_t *restrict row, uint16_t weight,
                    bool first, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sums[i] = (uint16_t)((first ? WHOLE / 2 : sums[i]) + row[i] * weight);
}

/* Row `y` of `height`. It covers at least one source row, which makes enlarging bilinear. */
static void average_row(const struct source *source, int y, int height, uint16_t *restrict sums,
                        uint8_t *restrict out)
{
    double step = source->height / height, reach = fmax(step, 1) / 2;
    double centre = source->top + (y + 0.5) * step;
    double from = fmax(centre - reach, floor(source->top));
    double to = fmin(centre + reach, ceil(source->top + source->height));
    size_t count = source->bytes;
    for (int row = (int)from, given = 0; given < WHOLE; row++) {
        int upto = (int)(WHOLE * (MIN(row + 1, to) - from) / (to - from) + 0.5);
        if (upto > given)
            add_row(sums, source->first_column + (size_t)row * source->stride,
                    (uint16_t)(upto - given), given == 0, count);
        given = upto;
    }
    for (size_t i = 0; i < count; i++)
        out[i] = (uint8_t)(sums[i] / WHOLE);
}

static void split_strip(const struct job *job, int rows, struct strip yuv[3])
{
    int pitch = job->pitch;
    uint8_t *const *split = job->split;
    bool swapped = job->format == PICTURE_NV21;
    if (job->source_count == 1)
        (job->format == PICTURE_YUYV ? YUY2ToI422 : UYVYToI422)(job->averaged[0], pitch, split[0],
                                                                pitch, split[1], pitch, split[2],
                                                                pitch, 2 * job->pairs, rows);
    if (job->source_count == 2)
        SplitUVPlane(job->averaged[1], pitch, split[1 + swapped], pitch, split[2 - swapped], pitch,
                     job->pairs, rows);
    yuv[0] = (struct strip){(job->source_count == 1 ? split : job->averaged)[0] + job->skipped,
                            pitch, job->width};
    for (int p = 1; p < 3; p++)
        yuv[p] =
            (struct strip){(job->source_count == 3 ? job->averaged : split)[p], pitch, job->pairs};
}

static void halve_row(const uint8_t *restrict row, uint8_t *restrict half, size_t count)
{
    for (size_t i = 0; i < count; i++)
        half[i] = (uint8_t)((row[2 * i] + row[2 * i + 1] + 1) >> 1);
}

/* Each result is the mean over its stretch of the row, with the pixels at its ends in part. */
static void average_columns(const uint8_t *row, int width, uint8_t *out, int count)
{
    uint32_t step = ((uint32_t)width << 16) / (uint32_t)count, position = 0, whole = 0, before = 0;
    float share = (float)count / (float)width / WHOLE;
    for (uint32_t x = 0, taken = 0; x < (uint32_t)count; x++) {
        position += step;
        for (; taken < position >> 16; taken++)
            whole += row[taken];
        uint32_t part = position >> 8 & (WHOLE - 1);
        uint32_t sum = whole * WHOLE + (part ? row[taken] * part : 0);
        out[x] = (uint8_t)MIN((int)((float)(sum - before) * share + 0.5f), UINT8_MAX);
        before = sum;
    }
}

static void blend_column(const uint8_t *restrict left, uint16_t share, uint8_t *restrict out)
{
#pragma GCC unroll 1 /* so that it becomes vector code */
    for (int y = 0; y < STRIP; y++)
        out[y] =
            (uint8_t)((uint16_t)(left[y] * (WHOLE - share) + left[STRIP + y] * share + WHOLE / 2) /
                      WHOLE);
}

/*
 * Interpolates along the rows. Transposed, a column is one vector, which is several times faster
 * than libyuv's way of a pixel at a time. Only for doubling does libyuv have vector code.
 */
static void interpolate_strip(const struct job *job, struct strip from, int rows, struct strip to)
{
    if (DIVIDE_UP(to.width, 2) == from.width) {
        ScalePlane(from.data, from.stride, from.width, rows, to.data, to.stride, to.width, rows,
                   kFilterLinear);
        return;
    }
    TransposePlane(from.data, from.stride, job->columns, STRIP, from.width, STRIP);
    int32_t step = (int32_t)(((int64_t)from.width << 16) / to.width), last = (from.width - 1) << 16;
    for (int32_t x = 0, first = step / 2 - (1 << 15); x < to.width; x++) {
        int32_t at = CLAMP(first + x * step, 0, last);
        blend_column(job->columns + (at >> 16) * STRIP, at >> 8 & (WHOLE - 1),
                     job->blended + x * STRIP);
    }
    TransposePlane(job->blended, STRIP, to.data, to.stride, rows, to.width);
}

/* Interpolating between two pixels would skip others, so it is kept for the last factor of two. */
static void scale_strip(const struct job *job, struct strip from, int rows, struct strip to)
{
    for (int turn = 0; from.width != to.width; turn ^= 1) {
        bool is_near = from.width < 2 * to.width, halves = !is_near && from.width % 2 == 0;
        struct strip half = {job->halved[turn], job->pitch, from.width / 2};
        struct strip next = halves && half.width > to.width ? half : to;
        if (is_near)
            interpolate_strip(job, from, rows, to);
        for (int y = 0; !is_near && y < rows; y++) {
            const uint8_t *row = from.data + y * from.stride;
            if (halves)
                halve_row(row, next.data + y * next.stride, (size_t)next.width);
            else
                average_columns(row, from.width, to.data + y * to.stride, to.width);
        }
        from = next;
    }
    if (from.data != to.data)
        CopyPlane(from.data, from.stride, to.data, to.stride, to.width, rows);
}

/*
 * Factors in 8192ths. libyuv's own conversion holds blue's factor to 2, which leaves saturated
 * blues of BT.709 twelve levels dark.
 */
struct matrix {
    int16_t black, luma, v_to_red, u_to_green, v_to_green, u_to_blue;
};

static struct matrix matrix_of(struct yuv_colour colour)
{
    struct luma_weights weights = yuv_luma_weights(colour.matrix);
    double red = weights.red, blue = weights.blue, green = 1 - red - blue;
    double luma = 8192 * (colour.full_range ? 1 : 255.0 / 219);
    double chroma = 2 * 8192 * (colour.full_range ? 1 : 255.0 / 224);
    return (struct matrix){colour.full_range ? 0 : 16,
                           (int16_t)lround(luma),
                           (int16_t)lround(chroma * (1 - red)),
                           (int16_t)lround(chroma * (1 - blue) * blue / green),
                           (int16_t)lround(chroma * (1 - red) * red / green),
                           (int16_t)lround(chroma * (1 - blue))};
}

/* In sixteenths. Every step fits 16 bits, so eight pixels go through a vector at once. */
static inline int16_t times(int16_t level, int16_t factor)
{
    return (int16_t)((int16_t)(level * 128) * factor >> 16);
}

static inline uint8_t byte_of(int16_t sixteenths)
{
    int16_t level = (int16_t)(sixteenths >> 4);
    level = level < 0 ? 0 : level;
    return (uint8_t)(level > 255 ? 255 : level);
}

static void convert_in_place(struct matrix matrix, uint8_t *restrict y_red,
                             uint8_t *restrict u_green, uint8_t *restrict v_blue, int count)
{
    for (int i = 0; i < count; i++) {
        int16_t u = (int16_t)(u_green[i] - 128), v = (int16_t)(v_blue[i] - 128);
        int16_t grey = (int16_t)(times((int16_t)(y_red[i] - matrix.black), matrix.luma) + 8);
        y_red[i] = byte_of((int16_t)(grey + times(v, matrix.v_to_red)));
        u_green[i] =
            byte_of((int16_t)(grey - times(u, matrix.u_to_green) - times(v, matrix.v_to_green)));
        v_blue[i] = byte_of((int16_t)(grey + times(u, matrix.u_to_blue)));
    }
}

bool yuv_to_planes(struct pool *scratch, const struct raster *raster, struct picture_rect part,
                   int width, int height, uint8_t *const red_green_blue[3], int pitch,
                   struct error *err)
{
    if (MAX(MAX(part.width, part.height), MAX(width, height)) >= SCALE_LIMIT)
        return fail(err, ERR_TOO_LARGE,
                    "YUV frames must have fewer than %d pixels a side; make it smaller",
                    SCALE_LIMIT);
    struct job job;
    if (!job_start(scratch, raster, part, width, &job, err))
        return false;
    struct matrix matrix = matrix_of(raster->yuv.colour);
    for (int top = 0; top < height; top += STRIP) {
        int rows = MIN(STRIP, height - top);
        for (int p = 0; p < job.source_count; p++)
            for (int y = 0; y < rows; y++)
                average_row(&job.sources[p], top + y, height, job.sums,
                            job.averaged[p] + y * job.pitch);
        struct strip yuv[3];
        split_strip(&job, rows, yuv);
        size_t at = (size_t)top * (size_t)pitch;
        for (int p = 0; p < 3; p++)
            scale_strip(&job, yuv[p], rows, (struct strip){red_green_blue[p] + at, pitch, width});
        for (int y = 0; y < rows; y++, at += (size_t)pitch)
            convert_in_place(matrix, red_green_blue[0] + at, red_green_blue[1] + at,
                             red_green_blue[2] + at, width);
    }
    return true;
}

bool yuv_to_image(struct pool *pool, const struct raster *raster, struct picture_rect part,
                  struct image *image, struct error *err)
{
    struct pool scratch = {.limit = pool->limit};
    int width = (int)part.width, height = (int)part.height;
    uint8_t *planes[3];
    bool ok = image_create(pool, width, height, 3, image, err);
    for (int p = 0; ok && p < 3; p++)
        ok = (planes[p] = pool_alloc(&scratch, (uint64_t)width, (size_t)height, err));
    ok = ok && yuv_to_planes(&scratch, raster, part, width, height, planes, width, err);
    if (ok)
        MergeRGBPlane(planes[0], width, planes[1], width, planes[2], width, image->pixels,
                      3 * width, width, height);
    pool_free(&scratch);
    return ok;
}
