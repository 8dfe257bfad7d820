#include <string.h>
#include <tgmath.h>

#include "engine/tail/kernels.h"

enum { BLOCK = 256 };

static inline float power_of_two(int32_t exponent)
{
    uint32_t bits = (uint32_t)(exponent + 127) << 23;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/*
 * expf to 2 units in the last place, without calls or branches, so that loops over it become vector
 * code. The argument is split as n ln 2 + r, and e^r is its Taylor series.
 */
static inline float vector_exp(float x)
{
    const float rounder = 0x1.8p23F; /* adding it leaves the nearest integer in the low bits */
    x = x < -104 ? -104 : x;
    x = x > 89 ? 89 : x;
    float shifted = x * 1.44269504F + rounder, n = shifted - rounder;
    float r = x - n * 0x1.62e4p-1F - n * 0x1.7f7d1cp-20F;
    float series = 1.0F / 720 + r * (1.0F / 5040);
    series = 1.0F / 6 + r * (1.0F / 24 + r * (1.0F / 120 + r * series));
    series = 1 + r * (1 + r * (0.5F + r * series));
    uint32_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    int32_t exponent = (int32_t)(bits & 1023) - (int32_t)(bits & 512) * 2;
    return series * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2);
}

/* 1 / x from 1 on, by Newton's method, as 32-bit NEON cannot divide. */
static inline float vector_inverse(float x)
{
    x = x > 0x1p124F ? 0x1p124F : x;
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits = 0x7ef311c7 - bits; /* negates the exponent, which is right to an eighth */
    float inverse;
    memcpy(&inverse, &bits, sizeof inverse);
    for (int i = 0; i < 3; i++)
        inverse += inverse * (1 - x * inverse);
    return inverse;
}

#define EXP vector_exp
#define INVERSE vector_inverse
#define DEFINE_LOOP(constant, name, operands, formula)                              \
    static void loop_##constant(const float *const in[3], float *out, size_t count) \
    {                                                                               \
        const float *as = in[0], *bs = in[(operands) > 1], *cs = in[(operands)-1];  \
        for (size_t i = 0; i < count; i++) {                                        \
            float a = as[i], b = bs[i], c = cs[i];                                  \
            (void)b, (void)c;                                                       \
            out[i] = (float)(formula);                                              \
        }                                                                           \
    }
TAIL_ELEMENTWISE(DEFINE_LOOP)

#ifdef __x86_64__
/* Exponentials are half of a detector's tail. Wider vectors give the same bits. */
__attribute__((target("avx2"), flatten)) static void
exponential_avx2(enum tail_op op, const float *const in[3], float *out, size_t count)
{
    if (op == TAIL_EXP)
        loop_TAIL_EXP(in, out, count);
    else
        loop_TAIL_SIGMOID(in, out, count);
}
#endif

void tail_map(enum tail_op op, const float *const operands[3], float *out, size_t count)
{
#define LIST_LOOP(constant, ...) loop_##constant,
    static void (*const loops[])(const float *const[3], float *,
                                 size_t) = {TAIL_ELEMENTWISE(LIST_LOOP)};
#ifdef __x86_64__
    if ((op == TAIL_EXP || op == TAIL_SIGMOID) && __builtin_cpu_supports("avx2")) {
        exponential_avx2(op, operands, out, count);
        return;
    }
#endif
    loops[op](operands, out, count);
}

void tail_elementwise(const struct tail_job *job)
{
    struct walk walks[3] = {0};
    for (int i = 0; i < job->count; i++)
        walks[i] = walk_broadcast(job->operands[i].dims, job->operation->dims);
    walks_simplify(walks, job->count);
    int last = walks[0].dims.rank - 1;
    size_t width = (size_t)walks[0].dims.at[last];
    float *out = job->out, repeated[3][BLOCK] = {0};
    for (int64_t row = 0, rows = dims_span(walks[0].dims, 0, last); row < rows; row++) {
        const float *in[3] = {repeated[0], repeated[1], repeated[2]};
        for (int i = 0; i < job->count; i++) {
            in[i] = job->operands[i].values + walk_row_start(&walks[i], row);
            if (walks[i].strides[last] != 0)
                continue;
            for (size_t j = 0; j < MIN(width, BLOCK); j++)
                repeated[i][j] = *in[i];
            in[i] = repeated[i];
        }
        for (size_t left = width, run; left > 0; left -= run, out += run) {
            run = MIN(left, BLOCK);
            tail_map(job->operation->op, in, out, run);
            for (int i = 0; i < job->count; i++)
                in[i] += in[i] == repeated[i] ? 0 : run;
        }
    }
}
