/*
 * Floating point, rounded to nearest. Unlike IEEE 754, the core takes a denormal source for zero,
 * flushes a denormal result to zero, and has one NaN for results.
 */
#include <math.h>
#include <string.h>

#include "board/emu/c66x/isa/opcode.h"

static float to_float(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return fpclassify(value) == FP_SUBNORMAL ? copysignf(0, value) : value;
}

static double to_double(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return fpclassify(value) == FP_SUBNORMAL ? copysign(0, value) : value;
}

static uint32_t float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? INT32_MAX : fpclassify(value) == FP_SUBNORMAL ? bits >> 31 << 31 : bits;
}

static uint64_t double_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? INT64_MAX : fpclassify(value) == FP_SUBNORMAL ? bits >> 63 << 63 : bits;
}

/* What does not fit, NaN included, saturates by its sign. */
static int32_t to_integer(double whole)
{
    return fabs(whole) < 0x1p31 ? (int32_t)whole : signbit(whole) ? INT32_MIN : INT32_MAX;
}

#define FA to_float(A)
#define FB to_float(B)
#define DA to_double(A64)
#define DB to_double(B64)
#define SINGLE(name, value) WORD(name, float_bits(value))
#define DOUBLE(name, value) PAIR(name, double_bits(value))

/* The chip's estimates come from an unpublished table. These are as good: eight bits. */
#define SINGLE_ESTIMATE(name, value) WORD(name, float_bits(value) >> 15 << 15)
#define DOUBLE_ESTIMATE(name, value) PAIR(name, double_bits(value) >> 44 << 44)

/* clang-format off */
SINGLE(abssp, fabsf(FA))
SINGLE(addsp, FA + FB)
SINGLE(subsp, FA - FB)
SINGLE(mpysp, FA * FB)
SINGLE_ESTIMATE(rcpsp, 1 / FA)
SINGLE_ESTIMATE(rsqrsp, 1 / sqrtf(FA))
WORD(cmpeqsp, FA == FB)
WORD(cmpgtsp, FA > FB)
WORD(cmpltsp, FA < FB)

DOUBLE(absdp, fabs(DA))
DOUBLE(adddp, DA + DB)
DOUBLE(subdp, DA - DB)
DOUBLE(mpydp, DA * DB)
DOUBLE(mpyspdp, FA * DB)
DOUBLE(mpysp2dp, (double)FA * FB)
DOUBLE_ESTIMATE(rcpdp, 1 / DA)
DOUBLE_ESTIMATE(rsqrdp, 1 / sqrt(DA))
WORD(cmpeqdp, DA == DB)
WORD(cmpgtdp, DA > DB)
WORD(cmpltdp, DA < DB)

SINGLE(intsp, (float)(int32_t)A)
SINGLE(intspu, (float)A)
SINGLE(dpsp, (float)DA)
DOUBLE(intdp, (int32_t)A)
DOUBLE(intdpu, A)
DOUBLE(spdp, FA)
WORD(spint, to_integer(rintf(FA)))
WORD(sptrunc, to_integer(truncf(FA)))
WORD(dpint, to_integer(rint(DA)))
WORD(dptrunc, to_integer(trunc(DA)))

TWICE(dintsp, intsp)
TWICE(dmpysp, mpysp)

#define TWO_CYCLES {0, .split = true}
#define ADD_DOUBLES {5, .split = true, .busy = 1, .a_high = 1, .b_high = 1}
#define COMPARE_DOUBLES {1, .busy = 1, .a_high = 1, .b_high = 1}

const struct opcode c66x_float_opcodes[] = {
    {"abssp", abssp, {0}, {S1(0x00, "xr")}},
    {"addsp", addsp, {3}, {L(0x10, "rxr"), SL(0x70, "rxr")}},
    {"subsp", subsp, {3}, {L(0x11, "rxr"), L(0x15, "xrr"), SL(0x71, "rxr"), SL(0x75, "~xrr")}},
    {"mpysp", mpysp, {3}, {M(0x1c, "rxr")}},
    {"rcpsp", rcpsp, {0}, {S0(0x3d, "xr")}},
    {"rsqrsp", rsqrsp, {0}, {S0(0x3e, "xr")}},
    {"cmpeqsp", cmpeqsp, {0}, {S(0x38, "rxr")}},
    {"cmpgtsp", cmpgtsp, {0}, {S(0x39, "rxr")}},
    {"cmpltsp", cmpltsp, {0}, {S(0x3a, "rxr")}},

    {"absdp", absdp, TWO_CYCLES, {S(0x2c, "hp")}},
    {"adddp", adddp, ADD_DOUBLES, {L(0x18, "pXp"), SL(0x72, "pXp")}},
    {"subdp", subdp, ADD_DOUBLES, {L(0x19, "pXp"), L(0x1d, "Xpp"),
                                   SL(0x73, "pXp"), SL(0x77, "~Xpp")}},
    {"mpydp", mpydp, {8, .split = true, .busy = 3, .a_high = 2, .b_high = 1}, {M(0x0e, "pXp")}},
    {"mpyspdp", mpyspdp, {5, .split = true, .busy = 1, .b_high = 1}, {MX(0x16, "rXp")}},
    {"mpysp2dp", mpysp2dp, {3, .split = true, .busy = 1}, {MX(0x17, "rxp")}},
    {"rcpdp", rcpdp, TWO_CYCLES, {S(0x2d, "hp")}},
    {"rsqrdp", rsqrdp, TWO_CYCLES, {S(0x2e, "hp")}},
    {"cmpeqdp", cmpeqdp, COMPARE_DOUBLES, {S(0x28, "pXr")}},
    {"cmpgtdp", cmpgtdp, COMPARE_DOUBLES, {S(0x29, "pXr")}},
    {"cmpltdp", cmpltdp, COMPARE_DOUBLES, {S(0x2a, "pXr")}},

    {"intsp", intsp, {3}, {L0(0x4a, "xr")}},
    {"intspu", intspu, {3}, {L0(0x49, "xr")}},
    {"dpsp", dpsp, {3}, {L(0x09, "hr")}},
    {"intdp", intdp, {3, .split = true}, {L0(0x39, "xp")}},
    {"intdpu", intdpu, {3, .split = true}, {L0(0x3b, "xp")}},
    {"spdp", spdp, TWO_CYCLES, {S0(0x02, "xp")}},
    {"spint", spint, {3}, {L0(0x0a, "xr")}},
    {"sptrunc", sptrunc, {3}, {L0(0x0b, "xr")}},
    {"dpint", dpint, {3}, {L(0x08, "hr")}},
    {"dptrunc", dptrunc, {3}, {L(0x01, "hr")}},

    /* The C66x's own. */
    {"dintsp", dintsp, {2}, {L1(0x17, "Xp")}},
    {"dmpysp", dmpysp, {3}, {MN(0x1c, "pXp")}},
    {0},
};
/* clang-format on */
