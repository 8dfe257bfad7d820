/*
 * Convolutions as matrix products, without unrolling the input. The input is copied once, padded
 * and with a plane for each phase of the stride. Every tap then reads a contiguous run of that copy
 * at an offset of its own, for all output positions at once; those that fall into the padding
 * between two rows are computed and dropped.
 *
 * Sums are taken in one order and without fused multiply-adds, so an import gives the same package
 * on every x86 processor.
 */
#include "client/import/float/kernels.h"

#include <string.h>

enum {
    TILE_ROWS = 6, /* output channels at a time */
    SPAN = 64,     /* the most positions in a tile, which may read as far past the last one */
    BAND = 192,    /* positions that all channels go over before the next, to stay in cache */
    PARTIAL_SUMS = 16,
};

/* out[row] += sum over k of weights[row][k] * input[offsets[k] + position], for every position. */
struct product {
    const float *weights;
    size_t rows, depth;
    size_t weight_step; /* between one k and the next */
    const float *input;
    const size_t *offsets;

    /* Position y * pitch + x goes to (y * sh + top, x * sw + left), if x < width and that exists.
     */
    size_t height, width, pitch;
    int32_t sh, sw, top, left;
    float *out;
    struct shape out_shape;
};

#define INLINE static inline __attribute__((always_inline))
#ifndef UNROLLED
#define UNROLLED _Pragma("GCC unroll 24")
#endif

/* Adds a tile of `rows` by `count` sums to the output. */
INLINE void scatter(const struct product *p, size_t row, size_t rows, size_t position,
                    const float *sums, size_t count)
{
    size_t area = shape_area(p->out_shape);
    size_t y = position / p->pitch;
    size_t x = position % p->pitch;
    for (size_t done = 0; done < count && y < p->height; done += p->pitch - x, x = 0, y++) {
        int64_t out_y = (int64_t)y * p->sh + p->top;
        if (x >= p->width || out_y < 0 || out_y >= p->out_shape.h)
            continue;
        size_t run = MIN(count - done, p->width - x);
        for (size_t r = 0; r < rows; r++) {
            float *restrict line = p->out + (row + r) * area + (size_t)out_y * p->out_shape.w;
            const float *restrict from = sums + r * count + done;
            if (p->sw == 1 && p->left == 0 && p->width == (size_t)p->out_shape.w) {
                for (size_t i = 0; i < run; i++)
                    line[x + i] += from[i];
                continue;
            }
            for (size_t i = 0; i < run; i++) {
                int64_t out_x = (int64_t)(x + i) * p->sw + p->left;
                if (out_x >= 0 && out_x < p->out_shape.w)
                    line[out_x] += from[i];
            }
        }
    }
}

/*
 * Defines the product for vectors of `lanes` floats. A tile of several channels is `across` vectors
 * wide, which fills three quarters of the registers. The sizes of a tile are constants, so that its
 * sums stay there.
 */
#define DEFINE_MULTIPLY(name, lanes, across)                                                      \
    INLINE void name##_tile(const struct product *p, size_t row, size_t position,                 \
                            size_t tile_rows, size_t vectors)                                     \
    {                                                                                             \
        typedef float vector __attribute__((vector_size(4 * (lanes)), aligned(4), may_alias));    \
        size_t rows = MIN(tile_rows, p->rows - row);                                              \
        const float *weights[TILE_ROWS];                                                          \
        for (size_t r = 0; r < tile_rows; r++)                                                    \
            weights[r] = p->weights + (row + MIN(r, rows - 1)) * p->depth * p->weight_step;       \
        vector sums[TILE_ROWS * (across)] = {0};                                                  \
        for (size_t k = 0, at = 0; k < p->depth; k++, at += p->weight_step) {                     \
            const vector *x = (const vector *)(p->input + position + p->offsets[k]);              \
            UNROLLED for (size_t r = 0; r < tile_rows; r++)                                       \
                UNROLLED for (size_t v = 0; v < vectors; v++) sums[r * vectors + v] +=            \
                weights[r][at] * x[v];                                                            \
        }                                                                                         \
        float stored[TILE_ROWS * (across) * (lanes)];                                             \
        UNROLLED for (size_t i = 0; i < tile_rows * vectors; i++)((vector *)stored)[i] = sums[i]; \
        scatter(p, row, rows, position, stored, vectors *(lanes));                                \
    }                                                                                             \
                                                                                                  \
    INLINE void name(const struct product *p)                                                     \
    {                                                                                             \
        size_t positions = (p->height - 1) * p->pitch + p->width;                                 \
        for (size_t band = 0; band < positions; band += BAND) {                                   \
            size_t end = MIN(band + BAND, positions), row = 0;                                    \
            for (; row + 2 < p->rows; row += TILE_ROWS)                                           \
                for (size_t at = band; at < end; at += (size_t)(across) * (lanes))                \
                    name##_tile(p, row, at, TILE_ROWS, across);                                   \
            for (; row < p->rows; row++)                                                          \
                for (size_t at = band; at < end; at += SPAN)                                      \
                    name##_tile(p, row, at, 1, SPAN / (lanes));                                   \
        }                                                                                         \
    }

DEFINE_MULTIPLY(multiply_by_8, 8, 2)

#ifdef __x86_64__
DEFINE_MULTIPLY(multiply_by_16, 16, 4)

__attribute__((target("avx512f"))) static void multiply_avx512(const struct product *p)
{
    multiply_by_16(p);
}

__attribute__((target("avx2"))) static void multiply_avx2(const struct product *p)
{
    multiply_by_8(p);
}
#endif

static void multiply(const struct product *p)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        multiply_avx512(p);
    else if (__builtin_cpu_supports("avx2"))
        multiply_avx2(p);
    else
#endif
        multiply_by_8(p);
}

/* The copy of one group's input: for each channel, a plane for each phase. */
struct staging {
    struct node_window window;
    uint64_t channels, taps;
    uint64_t phases_y, phases_x;
    uint64_t height, pitch;
    uint64_t plane; /* an odd number of cache lines, so that planes do not evict each other */
};

static struct staging plan_staging(const struct node *node, struct shape in, struct shape out)
{
    struct staging s = {node->window, (uint64_t)(in.c / node->groups)};
    if (node->type == NODE_DECONVOLUTION) { /* a 1x1 convolution for each tap */
        s.window = (struct node_window){1, 1, 1, 1, 1, 1};
        out = in;
    }
    const struct node_window *w = &s.window;
    uint64_t reach_y = (uint64_t)(w->kh - 1) * w->dh;
    uint64_t reach_x = (uint64_t)(w->kw - 1) * w->dw;
    s.taps = (uint64_t)w->kh * w->kw;
    s.phases_y = MIN((uint64_t)w->sh, reach_y + 1);
    s.phases_x = MIN((uint64_t)w->sw, reach_x + 1);
    s.height = out.h + reach_y / w->sh;
    s.pitch = out.w + reach_x / w->sw;
    s.plane = (DIVIDE_UP(s.height * s.pitch, 16) | 1) * 16;
    return s;
}

uint64_t float_convolution_scratch(const struct node *node, struct shape in, struct shape out)
{
    struct staging s = plan_staging(node, in, out);
    double floats = (double)s.channels * (double)(s.phases_y * s.phases_x) * (double)s.plane;
    return ROUND_UP(s.channels * s.taps * sizeof(size_t), POOL_ALIGNMENT) +
           ((uint64_t)MIN(floats, 0x1p50) + SPAN) * sizeof(float);
}

static void stage_phase(const struct staging *s, const float *from, struct shape in,
                        int64_t first_y, int64_t first_x, float *plane)
{
    int64_t stride = s->window.sw;
    int64_t begin = first_x < 0 ? DIVIDE_UP(-first_x, stride) : 0;
    int64_t end = first_x < in.w ? MIN(DIVIDE_UP(in.w - first_x, stride), (int64_t)s->pitch) : 0;
    for (int64_t y = 0; begin < end && y < (int64_t)s->height; y++) {
        int64_t in_y = first_y + y * s->window.sh;
        if (in_y < 0 || in_y >= in.h)
            continue;
        const float *line = from + in_y * in.w + (first_x + begin * stride);
        float *to = plane + y * (int64_t)s->pitch + begin;
        if (stride == 1)
            memcpy(to, line, (size_t)(end - begin) * sizeof *to);
        for (int64_t x = 0; stride > 1 && x < end - begin; x++)
            to[x] = line[x * stride];
    }
}

/* Copies what lies inside the input. The padding keeps the zeros that it got at the start. */
static void stage_group(const struct staging *s, const struct float_job *job, int32_t group,
                        float *planes)
{
    for (size_t c = 0; c < s->channels; c++) {
        const float *from = job->inputs[0] + (group * s->channels + c) * shape_area(job->in);
        for (int64_t y = 0; y < (int64_t)s->phases_y; y++)
            for (int64_t x = 0; x < (int64_t)s->phases_x; x++, planes += s->plane)
                stage_phase(s, from, job->in, y - s->window.top, x - s->window.left, planes);
    }
}

/* Clears the scratch, puts the offsets in it and the biases in the output. Returns the planes. */
static float *prepare(const struct staging *s, const struct float_job *job, struct product *product)
{
    const struct node_window *w = &s->window;
    memset(job->scratch, 0, (size_t)float_convolution_scratch(job->node, job->in, job->out));
    size_t *offsets = job->scratch;
    size_t depth = 0;
    for (uint64_t c = 0; c < s->channels; c++) {
        for (int32_t y = 0; y < w->kh * w->dh; y += w->dh) {
            for (int32_t x = 0; x < w->kw * w->dw; x += w->dw) {
                uint64_t plane = (c * s->phases_y + y % w->sh) * s->phases_x + x % w->sw;
                offsets[depth++] = (size_t)(plane * s->plane + y / w->sh * s->pitch + x / w->sw);
            }
        }
    }
    size_t area = shape_area(job->out);
    for (size_t c = 0; c < (size_t)job->out.c; c++) {
        float bias = job->node->biases.data[c];
        for (size_t i = 0; i < area; i++)
            job->outputs[0][c * area + i] = bias;
    }
    float *planes = (float *)(offsets + ROUND_UP(depth, POOL_ALIGNMENT / sizeof(size_t)));
    *product = (struct product){.rows = (size_t)(job->out.c / job->node->groups),
                                .depth = depth,
                                .weight_step = 1,
                                .input = planes,
                                .offsets = offsets,
                                .height = (size_t)job->out.h,
                                .width = (size_t)job->out.w,
                                .pitch = (size_t)s->pitch,
                                .sh = 1,
                                .sw = 1,
                                .out_shape = job->out};
    return planes;
}

void float_convolution(const struct float_job *job)
{
    struct staging staging = plan_staging(job->node, job->in, job->out);
    struct product p;
    float *planes = prepare(&staging, job, &p);
    for (int32_t group = 0; group < job->node->groups; group++) {
        stage_group(&staging, job, group, planes);
        p.weights = job->node->weights.data + group * p.rows * p.depth;
        p.out = job->outputs[0] + group * p.rows * shape_area(job->out);
        multiply(&p);
    }
}

void float_deconvolution(const struct float_job *job)
{
    const struct node_window *w = &job->node->window;
    struct staging staging = plan_staging(job->node, job->in, job->out);
    struct product p;
    float *planes = prepare(&staging, job, &p);
    p.weight_step = (size_t)w->kh * (size_t)w->kw;
    p.height = (size_t)job->in.h;
    p.width = (size_t)job->in.w;
    p.sh = w->sh;
    p.sw = w->sw;
    for (int32_t group = 0; group < job->node->groups; group++) {
        stage_group(&staging, job, group, planes);
        p.out = job->outputs[0] + group * p.rows * shape_area(job->out);
        for (int32_t tap = 0; tap < w->kh * w->kw; tap++) {
            p.weights = job->node->weights.data + group * p.rows * p.depth * p.weight_step + tap;
            p.top = tap / w->kw * MAX(w->dh, 1) - w->top;
            p.left = tap % w->kw * MAX(w->dw, 1) - w->left;
            multiply(&p);
        }
    }
}

void float_inner_product(const struct float_job *job)
{
    size_t count = shape_count(job->in);
    const float *x = job->inputs[0];
    for (size_t o = 0; o < job->node->biases.count; o++) {
        const float *weights = job->node->weights.data + o * count;
        float sums[PARTIAL_SUMS] = {0};
        size_t i = 0;
        for (; i + COUNT_OF(sums) <= count; i += COUNT_OF(sums))
            for (size_t lane = 0; lane < COUNT_OF(sums); lane++)
                sums[lane] += weights[i + lane] * x[i + lane];
        float sum = job->node->biases.data[o];
        for (; i < count; i++)
            sum += weights[i] * x[i];
        for (size_t lane = 0; lane < COUNT_OF(sums); lane++)
            sum += sums[lane];
        job->outputs[0][o] = sum;
    }
}
