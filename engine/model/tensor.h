/* Tensors: planar CHW elements without padding, and the Q that gives them a real value. */
#pragma once

#include "base/util.h"

enum dtype { DTYPE_U8, DTYPE_S8, DTYPE_F32 /* only from DetectionOutput; little-endian */ };

struct shape {
    int32_t c, h, w;
};

struct tensor {
    int32_t id; /* TI's dataId, which names its trace dumps */
    int producer;
    enum dtype dtype;
    struct shape shape;
    /* 256 times the steps per unit, so an element x stands for x * 256 / q. Only a network input's
     * is read from the file; net_derive_qs works out the others. */
    int32_t q;
    /* The accumulators' range at calibration. With min > max it is measured on every frame. */
    int32_t min, max;
};

#define UNCALIBRATED_MIN INT32_MAX
#define UNCALIBRATED_MAX INT32_MIN

/* "u8", "s8" or "f32". */
const char *dtype_name(enum dtype dtype);

static inline int dtype_lowest(enum dtype dtype)
{
    return dtype == DTYPE_S8 ? -128 : 0;
}

static inline int dtype_highest(enum dtype dtype)
{
    return dtype == DTYPE_S8 ? 127 : 255;
}

/* The value of a byte of an 8-bit tensor. */
static inline int element_value(enum dtype dtype, uint8_t byte)
{
    return dtype == DTYPE_S8 ? (int8_t)byte : byte;
}

/* Sizes fit 31 bits for every tensor of a validated network. */
static inline size_t shape_area(struct shape shape)
{
    return (size_t)shape.h * (size_t)shape.w;
}

static inline size_t shape_count(struct shape shape)
{
    return (size_t)shape.c * shape_area(shape);
}

static inline bool shape_equal(struct shape a, struct shape b)
{
    return a.c == b.c && a.h == b.h && a.w == b.w;
}

static inline size_t tensor_bytes(const struct tensor *tensor)
{
    return shape_count(tensor->shape) * (tensor->dtype == DTYPE_F32 ? sizeof(float) : 1);
}

/* The real value of one step. */
static inline double q_scale(int32_t q)
{
    return 256.0 / q;
}

/* printf("shape " SHAPE_FORMAT, SHAPE_ARGS(shape)) */
#define SHAPE_FORMAT "%dx%dx%d"
#define SHAPE_ARGS(shape) (int)(shape).c, (int)(shape).h, (int)(shape).w
