/* TI's integer arithmetic, defined once for every kernel. docs/format.md gives the formulas. */
#pragma once

#include "engine/model/net.h"

struct range {
    int32_t low, high;
};

#define EMPTY_RANGE ((struct range){UNCALIBRATED_MIN, UNCALIBRATED_MAX})

static inline struct range range_joined(struct range a, struct range b)
{
    return (struct range){MIN(a.low, b.low), MAX(a.high, b.high)};
}

static inline struct range range_with(struct range range, int32_t value)
{
    return range_joined(range, (struct range){value, value});
}

/* The way from a layer's accumulators back to 8 bits. */
struct requant {
    struct range activation; /* accumulators are first clamped to this */
    struct range range;      /* which is stretched over the output's steps */
    int32_t factor;
    int shift;
    int lowest, highest; /* of the output's type */
    int32_t q;           /* of the output */
};

/* What the activation and the output's type let through, in accumulator units. */
struct range arith_activation_range(const struct net *net, const struct layer *layer,
                                    int64_t acc_q);

struct requant arith_requant_for(const struct net *net, const struct layer *layer, int64_t acc_q,
                                 struct range range);

static inline uint8_t requantise(const struct requant *requant, int32_t accumulator)
{
    int64_t value = CLAMP(accumulator, requant->activation.low, requant->activation.high);
    value = (value * requant->factor + (INT64_C(1) << (requant->shift - 1))) >> requant->shift;
    return (uint8_t)CLAMP(value, requant->lowest, requant->highest);
}

/* 0 for a layer that does not requantise. */
int64_t arith_accumulator_q(const struct net *net, const struct layer *layer,
                            const int32_t *input_qs);

/* The output's Q in a layer that does not requantise. */
int32_t arith_passed_q(const struct layer *layer, int32_t input_q);

/* The output's Q in range mode `stored`. A Q of 0 is one that depends on the frame. */
int32_t arith_stored_q(const struct net *net, const struct layer *layer, const int32_t *input_qs);

/* What brings a layer's stored biases to accumulator units. TI truncates it, even to 0. */
int32_t arith_bias_ratio(const struct layer *layer, int64_t acc_q);

static inline int32_t scaled_bias(const struct layer *layer, size_t i, int32_t ratio)
{
    int64_t bias = ((int64_t)params_bias(&layer->biases, i) * ratio + 128) >> 8;
    return (int32_t)CLAMP(bias, -(1 << 30), 1 << 30);
}

/* The weight of a BatchNorm's channel. A Bias layer is a BatchNorm with weights of one. */
static inline int32_t channel_weight(const struct layer *layer, size_t i)
{
    return layer->type == LAYER_BIAS ? 256 : params_weight(&layer->weights, i);
}

/* A PReLU's slope in 256ths, and an accumulator after it. */
int32_t arith_prelu_slope(const struct layer *layer, size_t i);

static inline int32_t prelu(int32_t accumulator, int32_t slope)
{
    int64_t value = accumulator < 0 ? ((int64_t)accumulator * slope) >> 8 : accumulator;
    return (int32_t)CLAMP(value, INT32_MIN, INT32_MAX);
}

/* What each input of a Concat, or of an EltWise sum or maximum, is multiplied by. */
void arith_input_multipliers(const struct layer *layer, const int32_t *input_qs,
                             int32_t multipliers[LAYER_MAX_TENSORS]);

/* A Concat's range is computed from its inputs' types, never measured or read from the file. */
struct range arith_concat_range(const struct net *net, const struct layer *layer,
                                const int32_t *input_qs);

/* What a global average multiplies its sum by. TI truncates the reciprocal. */
int32_t arith_average_multiplier(size_t area);

/* The input position under the first tap of the first window. */
struct origin {
    int32_t y, x;
};
struct origin arith_window_origin(const struct window *window, struct shape in);

/* The accumulator of a Table or a Normalize: within 2^22, and rounded with ties to even. */
#define FLOAT_ACCUMULATOR_LIMIT 0x1p22F
static inline int32_t rounded_accumulator(float value)
{
    /* Floats of this size are whole numbers, so the sum does the rounding. */
    const float whole = 3 * FLOAT_ACCUMULATOR_LIMIT;
    float sum = CLAMP(value, -FLOAT_ACCUMULATOR_LIMIT, FLOAT_ACCUMULATOR_LIMIT) + whole;
    return (int32_t)sum - (int32_t)whole;
}

enum { RESIZE_BITS = 7, RESIZE_ONE = 1 << RESIZE_BITS };

/* The two inputs of one output along an axis of a Resize. */
struct resize_tap {
    int32_t first, second;
    int32_t weight; /* of the second, from 0 to RESIZE_ONE */
};
struct resize_tap arith_resize_tap(const struct layer *layer, int axis, int32_t size,
                                   int32_t output);

static inline int32_t resize_blend(const struct resize_tap *tap, int32_t first, int32_t second)
{
    return first * RESIZE_ONE + (second - first) * tap->weight;
}

/* An element from its blend along both axes. */
static inline uint8_t resize_rounded(int32_t blend)
{
    return (uint8_t)((blend + RESIZE_ONE * RESIZE_ONE / 2) >> 2 * RESIZE_BITS);
}

/* e to the x within an ulp or two, and the same bits on every core, with or without a libm. */
double arith_exp(double x);
