/* Four floats in a vector register, rounded exactly as four single ones would be. */
#pragma once

#include <string.h>

#ifdef __ARM_NEON
#include <arm_neon.h>
typedef float32x4_t float4;
#else
typedef float float4 __attribute__((vector_size(16)));
#endif

static inline float4 float4_load(const float *at)
{
    float4 value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline float4 float4_of(float value)
{
    return (float4){value, value, value, value};
}

static inline void float4_store(float *at, float4 value)
{
    memcpy(at, &value, sizeof value);
}

static inline float4 float4_add_scaled(float4 sum, float4 value, float4 scale)
{
#ifdef __ARM_NEON
    return vmlaq_f32(sum, value, scale); /* GCC keeps plain operators off 32-bit NEON */
#else
    return sum + value * scale;
#endif
}
