/* Stands in for the compiler's header, so that the AVX-512 microkernels run on any x86 processor.
 */
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512/add.h>
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/loadu.h>
#include <simde/x86/avx512/max.h>
#include <simde/x86/avx512/min.h>
#include <simde/x86/avx512/mullo.h>
#include <simde/x86/avx512/set1.h>
#include <simde/x86/avx512/srli.h>
#include <simde/x86/avx512/storeu.h>
#include <simde/x86/avx512/test.h>

/* Inlined into each unrolled loop, this one would take a quarter of a minute to compile. */
static __attribute__((noinline)) __m512i dpbusd_call(__m512i sums, __m512i bytes, __m512i weights)
{
    return _mm512_dpbusd_epi32(sums, bytes, weights);
}
#undef _mm512_dpbusd_epi32
#define _mm512_dpbusd_epi32 dpbusd_call

/* What Debian 12's SIMDe lacks. */

union lanes {
    __m512i vector;
    __m128i narrow;
    int32_t words[16];
    uint8_t bytes[16];
};

static inline __m512i _mm512_cvtepu8_epi32(__m128i narrow)
{
    union lanes in = {.narrow = narrow}, out;
    for (int i = 0; i < 16; i++)
        out.words[i] = in.bytes[i];
    return out.vector;
}

static inline __m128i _mm512_cvtepi32_epi8(__m512i vector)
{
    union lanes in = {vector}, out;
    for (int i = 0; i < 16; i++)
        out.bytes[i] = (uint8_t)in.words[i];
    return out.narrow;
}

static inline int32_t extreme_lane(__m512i vector, int greatest)
{
    union lanes in = {vector};
    int32_t extreme = in.words[0];
    for (int i = 1; i < 16; i++)
        if ((in.words[i] > extreme) == greatest)
            extreme = in.words[i];
    return extreme;
}

#define _mm512_reduce_min_epi32(vector) extreme_lane(vector, 0)
#define _mm512_reduce_max_epi32(vector) extreme_lane(vector, 1)

typedef simde__mmask16 __mmask16;
