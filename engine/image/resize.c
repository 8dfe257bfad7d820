/*
 * INTER_AREA is three methods. Shrinking by whole factors averages blocks in integers. Other
 * shrinking weighs each pixel by the share of it that is covered, in floats, along the rows and
 * then down. If either side grows, both are interpolated between two pixels in fixed point. Each
 * rounds in its own way, and the order of the float operations decides ties, so neither may be
 * changed.
 */
#include "engine/image/resize.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "engine/image/float4.h"

struct job {
    struct pool *pool;
    const struct raster *raster;
    struct resize_axis x, y;
    const struct image *out;
    uint8_t *line; /* room for a row of the source */
    size_t values; /* in a row of the result */
};

static bool is_whole(double step)
{
    return fabs(step - rint(step)) < DBL_EPSILON;
}

static const uint8_t *source_row(const struct job *job, int x, int y, int count)
{
    return raster_row(job->raster, job->x.from + x, job->y.from + y, count, job->line);
}

/* To the nearest, and to even on a tie: adding 2^23 leaves no bits for a fraction. */
static uint8_t round_to_byte(float value)
{
    float shifted = value + 0x1p23f;
    int32_t rounded = (int32_t)shifted - (1 << 23);
    return (uint8_t)MIN(rounded, 255);
}

static void copy_rows(const struct job *job)
{
    for (int y = 0; y < job->y.count; y++)
        memcpy(image_pixel(job->out, 0, y),
               source_row(job, job->x.first, job->y.first + y, job->x.count), job->values);
}

static void add_bytes(uint32_t *restrict sums, const uint8_t *restrict bytes, size_t count)
{
    size_t i = 0;
    for (; i + 16 <= count; i += 16) /* in blocks, which compilers turn into vector code */
        for (size_t lane = 0; lane < 16; lane++)
            sums[i + lane] += bytes[i + lane];
    for (; i < count; i++)
        sums[i] += bytes[i];
}

static bool average_blocks(const struct job *job, struct error *err)
{
    int wide = job->x.from_size / job->x.size, high = job->y.from_size / job->y.size;
    size_t channels = (size_t)job->out->channels, span = job->values * (size_t)wide;
    uint32_t *columns = POOL_NEW(job->pool, uint32_t, span, err);
    if (!columns)
        return false;
    bool halving = wide == 2 && high == 2;
    float share = 1 / ((float)wide * (float)high);
    uint8_t *out = job->out->pixels;
    for (int y = job->y.first; y < job->y.first + job->y.count; y++) {
        memset(columns, 0, span * sizeof *columns);
        for (int i = 0; i < high; i++)
            add_bytes(columns,
                      source_row(job, job->x.first * wide, y * high + i, job->x.count * wide),
                      span);
        for (const uint32_t *block = columns; block < columns + span; block += wide * channels) {
            for (size_t c = 0; c < channels; c++) {
                uint64_t sum = 0;
                for (int i = 0; i < wide; i++)
                    sum += block[i * channels + c];
                *out++ = halving ? (uint8_t)((sum + 2) >> 2) : round_to_byte((float)sum * share);
            }
        }
    }
    return true;
}

/* For each wanted pixel, `taps` weights for the source pixels from `starts[i]` on, padded with 0.
 */
struct coverage {
    int taps;
    int *starts;
    float *weights;
};

static void cover_pixel(double from, double step, int size, int *start, float *weights)
{
    const double negligible = 1e-3;
    double to = from + step, width = fmin(step, size - from);
    int end = MIN((int)floor(to), size - 1), first = MIN((int)ceil(from), end);
    *start = first;
    if (first - from > negligible) {
        --*start;
        *weights++ = (float)((first - from) / width);
    }
    for (int i = first; i < end; i++)
        *weights++ = (float)(1 / width);
    if (to - end > negligible)
        *weights = (float)(fmin(fmin(to - end, 1), width) / width);
}

static bool cover_axis(struct pool *pool, struct resize_axis axis, struct coverage *coverage,
                       struct error *err)
{
    double step = resize_step(axis);
    int taps = coverage->taps = (int)ceil(step) + 1;
    coverage->starts = POOL_NEW(pool, int, axis.count, err);
    coverage->weights = POOL_NEW(pool, float, (uint64_t)axis.count *(uint64_t)taps, err);
    if (!coverage->starts || !coverage->weights)
        return false;
    for (int i = 0; i < axis.count; i++)
        cover_pixel((axis.first + i) * step, step, axis.from_size, &coverage->starts[i],
                    coverage->weights + (size_t)i * (size_t)taps);
    return true;
}

static void bytes_to_floats(float *restrict floats, const uint8_t *restrict bytes, size_t count)
{
    size_t i = 0;
    for (; i + 16 <= count; i += 16)
        for (size_t lane = 0; lane < 16; lane++)
            floats[i + lane] = bytes[i + lane];
    for (; i < count; i++)
        floats[i] = bytes[i];
}

/*
 * A pixel's channels are the lanes of a vector. The lanes past them hold its neighbours' values,
 * and the next pixel overwrites what they give. Two pixels go at once, so that their sums overlap.
 */
static void shrink_row(const struct coverage *across, const float *source, size_t channels,
                       int count, float *out)
{
    int taps = across->taps;
    for (int x = 0; x < count; x += 2) {
        int next = MIN(x + 1, count - 1);
        const float *a = source + (size_t)(across->starts[x] - across->starts[0]) * channels;
        const float *b = source + (size_t)(across->starts[next] - across->starts[0]) * channels;
        const float *a_weights = across->weights + x * taps,
                    *b_weights = across->weights + next * taps;
        float4 a_sum = {0}, b_sum = {0};
        for (int i = 0; i < taps; i++, a += channels, b += channels) {
            a_sum = float4_add_scaled(a_sum, float4_load(a), a_weights[i]);
            b_sum = float4_add_scaled(b_sum, float4_load(b), b_weights[i]);
        }
        float4_store(out + x * channels, a_sum);
        float4_store(out + next * channels, b_sum);
    }
}

static bool average_areas(const struct job *job, struct error *err)
{
    struct coverage across, down;
    if (!cover_axis(job->pool, job->x, &across, err) || !cover_axis(job->pool, job->y, &down, err))
        return false;
    size_t channels = (size_t)job->out->channels, padded = job->values + 4;
    int left = across.starts[0], reach = across.starts[job->x.count - 1] + across.taps - left;
    int span = MIN(reach, job->x.from_size - left);
    float *source = POOL_NEW(job->pool, float, (size_t)reach *channels + 4, err);
    float *row = POOL_NEW(job->pool, float, padded, err);
    float *sums = POOL_NEW(job->pool, float, padded, err);
    if (!source || !row || !sums)
        return false;

    int shrunk = -1; /* the source row now in `row`, which two results may share */
    for (int y = 0; y < job->y.count; y++) {
        const float *weights = down.weights + y * down.taps;
        memset(sums, 0, padded * sizeof *sums);
        for (int i = 0; i < down.taps && weights[i] > 0; i++) {
            if (shrunk != down.starts[y] + i) {
                shrunk = down.starts[y] + i;
                bytes_to_floats(source, source_row(job, left, shrunk, span), span * channels);
                shrink_row(&across, source, channels, job->x.count, row);
            }
            for (size_t at = 0; at < job->values; at += 4)
                float4_store(sums + at, float4_add_scaled(float4_load(sums + at),
                                                          float4_load(row + at), weights[i]));
        }
        uint8_t *out = image_pixel(job->out, 0, y);
        for (size_t at = 0; at < job->values; at++)
            out[at] = round_to_byte(sums[at]);
    }
    return true;
}

enum { BLEND_ONE = 2048 };

/* Two source pixels and their shares of BLEND_ONE. */
struct blend {
    int at[2];
    int32_t share[2];
};

static struct blend blend_for(struct resize_axis axis, int i)
{
    int position = axis.first + i, last = axis.from_size - 1;
    int first = (int)floor(position * resize_step(axis));
    float part = (float)(position + 1 - (first + 1) * ((double)axis.size / axis.from_size));
    part = part <= 0 ? 0 : part - floorf(part);
    if (axis.bilinear) {
        float centre = (float)((position + 0.5) * resize_step(axis) - 0.5);
        first = (int)floorf(centre);
        part = centre - (float)first;
    }
    return (struct blend){
        {CLAMP(first, 0, last), MIN(first + 1, last)},
        {(int32_t)lrintf((1 - part) * BLEND_ONE), (int32_t)lrintf(part * BLEND_ONE)}};
}

static void blend_row(const struct job *job, const struct blend *across, int y, int32_t *out)
{
    int channels = job->out->channels, count = job->x.count, left = across[0].at[0];
    const uint8_t *source = source_row(job, left, y, across[count - 1].at[1] - left + 1);
    for (int x = 0; x < count; x++) {
        struct blend blend = across[x];
        const uint8_t *a = source + (blend.at[0] - left) * channels;
        const uint8_t *b = source + (blend.at[1] - left) * channels;
        for (int c = 0; c < channels; c++)
            *out++ = (a[c] * blend.share[0] + b[c] * blend.share[1]) >> 4;
    }
}

static bool interpolate(const struct job *job, struct error *err)
{
    struct blend *across = POOL_NEW(job->pool, struct blend, job->x.count, err);
    int32_t *rows = POOL_NEW(job->pool, int32_t, 2 * job->values, err);
    if (!across || !rows)
        return false;
    for (int x = 0; x < job->x.count; x++)
        across[x] = blend_for(job->x, x);

    int held[2] = {-1, -1}; /* the even and the odd source row in `rows` */
    for (int y = 0; y < job->y.count; y++) {
        struct blend down = blend_for(job->y, y);
        const int32_t *pair[2];
        for (int i = 0; i < 2; i++) {
            int32_t *row = rows + (size_t)(down.at[i] % 2) * job->values;
            if (held[down.at[i] % 2] != down.at[i])
                blend_row(job, across, down.at[i], row);
            held[down.at[i] % 2] = down.at[i];
            pair[i] = row;
        }
        uint8_t *out = image_pixel(job->out, 0, y);
        for (size_t at = 0; at < job->values; at++)
            out[at] = (uint8_t)(((down.share[0] * pair[0][at] >> 16) +
                                 (down.share[1] * pair[1][at] >> 16) + 2) >>
                                2);
    }
    return true;
}

bool raster_resize(struct pool *pool, const struct raster *raster, struct resize_axis x,
                   struct resize_axis y, struct image *out, struct error *err)
{
    uint8_t *line = pool_alloc(pool, (uint64_t)x.from_size, (size_t)raster->channels, err);
    if (!line || !image_create(pool, x.count, y.count, raster->channels, out, err))
        return false;
    struct job job = {pool, raster, x, y, out, line, image_row_bytes(out)};
    if (x.size == x.from_size && y.size == y.from_size) {
        copy_rows(&job);
        return true;
    }
    if (x.size > x.from_size || y.size > y.from_size)
        return interpolate(&job, err);
    if (is_whole(resize_step(x)) && is_whole(resize_step(y)))
        return average_blocks(&job, err);
    return average_areas(&job, err);
}
