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

/*
 * Scales values that then lie from 0 to 255, and rounds them to the nearest, or to even on a tie.
 * Adding 2^23 leaves no bits for a fraction, and the number in the lowest. It spoils `values`.
 */
static void round_to_bytes(uint8_t *restrict bytes, float *restrict values, float scale,
                           size_t count)
{
    for (size_t at = 0; at < count; at += 4)
        float4_store(values + at, float4_add_scaled(float4_of(0x1p23f), float4_load(values + at),
                                                    float4_of(scale)));
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, values + i, sizeof bits);
        bytes[i] = (uint8_t)bits;
    }
}

static void copy_rows(const struct job *job)
{
    for (int y = 0; y < job->y.count; y++)
        memcpy(image_pixel(job->out, 0, y),
               source_row(job, job->x.first, job->y.first + y, job->x.count), job->values);
}

static void add_bytes(uint32_t *restrict sums, const uint8_t *restrict bytes, bool first,
                      size_t count)
{
    for (size_t i = 0; i < count; i++)
        sums[i] = (first ? 0 : sums[i]) + bytes[i];
}

/* A pixel's channels are the lanes of a vector, as in shrink_band. */
static void add_columns(uint32_t *restrict sums, const uint32_t *restrict columns, int wide,
                        size_t channels, size_t count)
{
    for (size_t at = 0; at < count; at += channels) {
        uint32_t __attribute__((vector_size(16))) sum = {0}, column;
        for (int i = 0; i < wide; i++, columns += channels) {
            memcpy(&column, columns, sizeof column);
            sum += column;
        }
        memcpy(sums + at, &sum, sizeof sum);
    }
}

static void divide_sums(uint8_t *restrict out, const uint32_t *restrict sums,
                        float *restrict floats, int wide, int high, size_t count)
{
    if (wide == 2 && high == 2) {
        for (size_t i = 0; i < count; i++)
            out[i] = (uint8_t)((sums[i] + 2) >> 2);
        return;
    }
    for (size_t i = 0; i < count; i++)
        floats[i] = (float)(int32_t)sums[i];
    round_to_bytes(out, floats, 1 / ((float)wide * (float)high), count);
}

static bool average_blocks(const struct job *job, struct error *err)
{
    int wide = job->x.from_size / job->x.size, high = job->y.from_size / job->y.size;
    size_t span = job->values * (size_t)wide;
    uint32_t *columns = POOL_NEW(job->pool, uint32_t, span + 4, err);
    uint32_t *sums = POOL_NEW(job->pool, uint32_t, job->values + 4, err);
    float *floats = POOL_NEW(job->pool, float, job->values + 4, err);
    if (!columns || !sums || !floats)
        return false;
    for (int y = 0; y < job->y.count; y++) {
        for (int i = 0; i < high; i++)
            add_bytes(columns,
                      source_row(job, job->x.first * wide, (job->y.first + y) * high + i,
                                 job->x.count * wide),
                      i == 0, span);
        add_columns(sums, columns, wide, (size_t)job->out->channels, job->values);
        divide_sums(image_pixel(job->out, 0, y), sums, floats, wide, high, job->values);
    }
    return true;
}

/* Wanted pixel i has `counts[i]` weights, for the source pixels from `starts[i]` on. */
struct coverage {
    int taps; /* room for the weights of each */
    int *starts, *counts;
    float *weights;
};

/* Returns the number of weights. */
static int cover_pixel(double from, double step, int size, int *start, float *weights)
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
    return end - *start + (to - end > negligible);
}

static bool cover_axis(struct pool *pool, struct resize_axis axis, struct coverage *coverage,
                       struct error *err)
{
    double step = resize_step(axis);
    int taps = coverage->taps = (int)ceil(step) + 1;
    coverage->starts = POOL_NEW(pool, int, axis.count, err);
    coverage->counts = POOL_NEW(pool, int, axis.count, err);
    coverage->weights = POOL_NEW(pool, float, (uint64_t)axis.count *(uint64_t)taps, err);
    if (!coverage->starts || !coverage->counts || !coverage->weights)
        return false;
    for (int i = 0; i < axis.count; i++)
        coverage->counts[i] =
            cover_pixel((axis.first + i) * step, step, axis.from_size, &coverage->starts[i],
                        coverage->weights + (size_t)i * (size_t)taps);
    return true;
}

static void bytes_to_floats(float *restrict floats, const uint8_t *restrict bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        floats[i] = bytes[i];
}

/* Source rows are shrunk so many at once, which share the weights and do not wait on each other. */
enum { BAND = 4 };

struct band {
    int first; /* source row */
    float *source, *shrunk;
    size_t source_pitch, shrunk_pitch;
};

/*
 * A pixel's channels are the lanes of a vector. The lanes past them hold its neighbours' values,
 * and the next pixel overwrites what they give.
 */
static void shrink_band(const struct coverage *across, const struct band *band, size_t channels,
                        int count)
{
    for (int x = 0; x < count; x++) {
        const float *in = band->source + (size_t)(across->starts[x] - across->starts[0]) * channels;
        const float *weight = across->weights + x * across->taps, *end = weight + across->counts[x];
        float4 sums[BAND] = {0};
        for (; weight < end; weight++, in += channels) {
#pragma GCC unroll 4
            for (size_t r = 0; r < BAND; r++)
                sums[r] = float4_add_scaled(sums[r], float4_load(in + r * band->source_pitch),
                                            float4_of(*weight));
        }
#pragma GCC unroll 4
        for (size_t r = 0; r < BAND; r++)
            float4_store(band->shrunk + r * band->shrunk_pitch + (size_t)x * channels, sums[r]);
    }
}

/* Rows must be asked for in order. */
static const float *shrunk_row(const struct job *job, const struct coverage *across,
                               struct band *band, int y)
{
    if (y >= band->first + BAND) {
        size_t channels = (size_t)job->out->channels;
        int last = job->x.count - 1, left = across->starts[0];
        int span = across->starts[last] + across->counts[last] - left;
        band->first = y;
        for (int r = 0; r < MIN(BAND, job->y.from_size - y); r++)
            bytes_to_floats(band->source + (size_t)r * band->source_pitch,
                            source_row(job, left, y + r, span), (size_t)span * channels);
        shrink_band(across, band, channels, job->x.count);
    }
    return band->shrunk + (size_t)(y - band->first) * band->shrunk_pitch;
}

static void add_row(float *sums, const float *row, float weight, size_t count)
{
    for (size_t at = 0; at < count; at += 4)
        float4_store(sums + at, float4_add_scaled(float4_load(sums + at), float4_load(row + at),
                                                  float4_of(weight)));
}

static bool average_areas(const struct job *job, struct error *err)
{
    struct coverage across, down;
    if (!cover_axis(job->pool, job->x, &across, err) || !cover_axis(job->pool, job->y, &down, err))
        return false;
    size_t reach = (size_t)(across.starts[job->x.count - 1] + across.taps - across.starts[0]);
    size_t padded = ROUND_UP(job->values + 4, 4);
    struct band band = {-BAND, .source_pitch = ROUND_UP(reach * (size_t)job->out->channels + 4, 4),
                        padded};
    band.source = POOL_NEW(job->pool, float, BAND *band.source_pitch, err);
    band.shrunk = POOL_NEW(job->pool, float, BAND *padded, err);
    float *sums = POOL_NEW(job->pool, float, padded, err);
    if (!band.source || !band.shrunk || !sums)
        return false;

    for (int y = 0; y < job->y.count; y++) {
        memset(sums, 0, padded * sizeof *sums);
        for (int i = 0; i < down.counts[y]; i++)
            add_row(sums, shrunk_row(job, &across, &band, down.starts[y] + i),
                    down.weights[y * down.taps + i], job->values);
        round_to_bytes(image_pixel(job->out, 0, y), sums, 1, job->values);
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

static inline void blend_pixels(int32_t *restrict out, const uint8_t *restrict source,
                                const struct blend *across, int count, int channels)
{
    for (int x = 0, left = across[0].at[0]; x < count; x++) {
        struct blend blend = across[x];
        const uint8_t *a = source + (blend.at[0] - left) * channels;
        const uint8_t *b = source + (blend.at[1] - left) * channels;
        for (int c = 0; c < channels; c++)
            *out++ = a[c] * blend.share[0] + b[c] * blend.share[1];
    }
}

static void blend_row(const struct job *job, const struct blend *across, int y, int32_t *out)
{
    int count = job->x.count, left = across[0].at[0];
    const uint8_t *source = source_row(job, left, y, across[count - 1].at[1] - left + 1);
    /* With a constant, the loop over the channels is unrolled. */
    if (job->out->channels == 3)
        blend_pixels(out, source, across, count, 3);
    else
        blend_pixels(out, source, across, count, 1);
}

static void blend_rows(uint8_t *restrict out, const int32_t *upper, const int32_t *lower,
                       struct blend down, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = (uint8_t)(((down.share[0] * (upper[i] >> 4) >> 16) +
                            (down.share[1] * (lower[i] >> 4) >> 16) + 2) >>
                           2);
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
        blend_rows(image_pixel(job->out, 0, y), pair[0], pair[1], down, job->values);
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
    bool sums_fit = resize_step(x) * resize_step(y) * UINT8_MAX < INT32_MAX;
    if (is_whole(resize_step(x)) && is_whole(resize_step(y)) && sums_fit)
        return average_blocks(&job, err);
    return average_areas(&job, err);
}
