/* Arithmetic, logic, comparisons and shifts on words and on 40-bit longs. */
#include "board/emu/c66x/isa/integer.h"

#include <stdlib.h>

#include "board/emu/c66x/isa/access.h"

/* The number of bits after the sign that equal it, in a number of `bits` bits. */
static int redundant_sign_bits(int64_t value, int bits)
{
    return __builtin_clrsbll(value) - (64 - bits);
}

static int leading_zeros(uint32_t word)
{
    return word ? __builtin_clz(word) : 32;
}

/* A field's two numbers are in bits 9-5 and 4-0 of the second source. */
#define FIELD_A (B >> 5 & 31)
#define FIELD_B (B & 31)
#define FIELD_MASK (UINT32_MAX << FIELD_A & UINT32_MAX >> (31 - FIELD_B))
#define COUNT (B & 63)

/* clang-format off */
WORD(move, A)
WORD(move_high, (A & 0xffff0000) | (B & 0xffff))
PAIR(move_two, join(A, B))
WORD(absolute, clamp_signed(llabs(SA), 32))
LONG(absolute_long, clamp_signed(llabs(SA40), 40))
WORD(add, A + B)
LONG(add_widening, SA + SB)
LONG(add_long, SA + SB40)
LONG(addu_widening, (uint64_t)A + B)
LONG(addu_long, A + B40)
WORD(sub, A - B)
LONG(sub_widening, SA - SB)
LONG(sub_long, SA - SB40)
LONG(subu_widening, (uint64_t)A - B)
WORD(subc, A >= B ? (A - B) << 1 | 1 : A << 1)
WORD(sadd, SAT32(SA + SB))
LONG(sadd_long, SAT40(SA + SB40))
WORD(ssub, SAT32(SA - SB))
LONG(ssub_long, SAT40(SA - SB40))
WORD(sat, SAT32(SA40))
PAIR(addsub, join(A + B, A - B))
PAIR(saddsub, join(SAT32(SA + SB), SAT32(SA - SB)))
WORD(addab, c66x_offset(core, op, B))
WORD(addah, c66x_offset(core, op, B * 2))
WORD(addaw, c66x_offset(core, op, B * 4))
WORD(addad, c66x_offset(core, op, B * 8))
WORD(subab, c66x_offset(core, op, -B))
WORD(subah, c66x_offset(core, op, -B * 2))
WORD(subaw, c66x_offset(core, op, -B * 4))

WORD(bit_and, A & B)
WORD(bit_andn, A & ~B)
WORD(bit_or, A | B)
WORD(bit_xor, A ^ B)
WORD(lmbd, leading_zeros(A & 1 ? B : ~B))
WORD(norm, redundant_sign_bits(SA, 32))
WORD(norm_long, redundant_sign_bits(SA40, 40))
WORD(ext, (int32_t)(A << FIELD_A) >> FIELD_B)
WORD(extu, A << FIELD_A >> FIELD_B)
WORD(set, A | FIELD_MASK)
WORD(clr, A & ~FIELD_MASK)

WORD(cmpeq, A == B)
WORD(cmpeq_long, SA == SB40)
WORD(cmpgt, SA > SB)
WORD(cmpgt_long, SA > SB40)
WORD(cmplt, SA < SB)
WORD(cmplt_long, SA < SB40)
WORD(cmpgtu, A > B)
WORD(cmpgtu_long, A > B40)
WORD(cmpltu, A < B)
WORD(cmpltu_long, A < B40)

WORD(shl, (uint64_t)A << COUNT)
LONG(shl_widening, (uint64_t)A << COUNT)
LONG(shl_long, A40 << COUNT)
WORD(shr, SA >> COUNT)
LONG(shr_long, SA40 >> COUNT)
WORD(shru, (uint64_t)A >> COUNT)
LONG(shru_long, A40 >> COUNT)
WORD(sshl, SAT32(SA * (INT64_C(1) << MIN(COUNT, 32))))
WORD(sshvl, SB < 0 ? SA >> MIN(-SB, 31) : SAT32(SA * (INT64_C(1) << MIN(SB, 31))))
WORD(sshvr, SB < 0 ? SAT32(SA * (INT64_C(1) << MIN(-SB, 31))) : SA >> MIN(SB, 31))
WORD(rotl, join(A, A) << (B & 31) >> 32)

TWICE(dadd, add)
TWICE(dsub, sub)
WORD(add_clamped, clamp_signed(SA + SB, 32))
WORD(sub_clamped, clamp_signed(SA - SB, 32))
TWICE(dsadd, add_clamped)
TWICE(dssub, sub_clamped)
PAIR(dshl, join((uint64_t)op->a[1] << COUNT, (uint64_t)A << COUNT))
PAIR(dshr, join((int64_t)(int32_t)op->a[1] >> COUNT, SA >> COUNT))

op_function *const c66x_move = move, *const c66x_move_high = move_high, *const c66x_add = add;
op_function *const c66x_field_operations[4] = {extu, ext, set, clr};

const struct opcode c66x_integer_opcodes[] = {
    {"mvk", move, {0}, {L1(0x05, "sr"), {UNIT_D, 0x7c1ffc, D_BITS(0x00), "~sr"}}},
    {"mvd", move, {3}, {M1(0x1a, "xr")}},
    {"dmv", move_two, {0}, {SX(0xb, "rxp")}},
    {"abs", absolute, {0}, {L1(0x00, "xr")}},
    {"abs", absolute_long, {0}, {L0(0x38, "pp")}},
    {"add", add, {0}, {L(0x03, "rxr"), L(0x02, "sxr"), S(0x07, "rxr"), S(0x06, "sxr"),
                       D(0x10, "~rrr"), D(0x12, "~rur"), DX(0xa, "rxr"), DX(0xb, "~xsr")}},
    {"add", add_widening, {0}, {L(0x23, "rxp")}},
    {"add", add_long, {0}, {L(0x21, "xpp"), L(0x20, "spp")}},
    {"addu", addu_widening, {0}, {L(0x2b, "rxp")}},
    {"addu", addu_long, {0}, {L(0x29, "xpp")}},
    {"sub", sub, {0}, {L(0x07, "rxr"), L(0x17, "xrr"), L(0x06, "sxr"),
                       S(0x17, "rxr"), S(0x16, "sxr"), SX(0x5, "~xrr")}},
    {"sub", sub, {0}, {D(0x11, "~rrr"), D(0x13, "~rur"), DX(0xc, "rxr")}},
    {"sub", sub_widening, {0}, {L(0x27, "rxp"), L(0x37, "xrp")}},
    {"sub", sub_long, {0}, {L(0x24, "spp")}},
    {"subu", subu_widening, {0}, {L(0x2f, "rxp"), L(0x3f, "xrp")}},
    {"subc", subc, {0}, {L(0x4b, "rxr")}},
    {"sadd", sadd, {0}, {L(0x13, "rxr"), L(0x12, "sxr"), S(0x20, "rxr")}},
    {"sadd", sadd_long, {0}, {L(0x31, "xpp"), L(0x30, "spp")}},
    {"ssub", ssub, {0}, {L(0x0f, "rxr"), L(0x1f, "xrr"), L(0x0e, "sxr")}},
    {"ssub", ssub_long, {0}, {L(0x2c, "spp")}},
    {"sat", sat, {0}, {L0(0x40, "pr")}},
    {"addsub", addsub, {0}, {LN(0x0c, "rxp")}},
    {"saddsub", saddsub, {0}, {LN(0x0e, "rxp")}},
    {"addab", addab, {0}, {D(0x30, "~rrr"), D(0x32, "~rur")}},
    {"addah", addah, {0}, {D(0x34, "~rrr"), D(0x36, "~rur")}},
    {"addaw", addaw, {0}, {D(0x38, "~rrr"), D(0x3a, "~rur")}},
    {"addad", addad, {0}, {D(0x3c, "~rrr"), D(0x3d, "~rur")}},
    {"subab", subab, {0}, {D(0x31, "~rrr"), D(0x33, "~rur")}},
    {"subah", subah, {0}, {D(0x35, "~rrr"), D(0x37, "~rur")}},
    {"subaw", subaw, {0}, {D(0x39, "~rrr"), D(0x3b, "~rur")}},

    {"and", bit_and, {0}, {L(0x7b, "rxr"), L(0x7a, "sxr"), S(0x1f, "rxr"), S(0x1e, "sxr"),
                           DX(0x6, "rxr"), DX(0x7, "sxr")}},
    {"andn", bit_andn, {0}, {L(0x7c, "rxr"), SX(0x6, "rxr"), DX(0x0, "rxr")}},
    {"or", bit_or, {0}, {L(0x7f, "rxr"), L(0x7e, "sxr"), S(0x1b, "rxr"), S(0x1a, "sxr"),
                         DX(0x2, "rxr"), DX(0x3, "sxr")}},
    {"xor", bit_xor, {0}, {L(0x6f, "rxr"), L(0x6e, "sxr"), S(0x0b, "rxr"), S(0x0a, "sxr"),
                           DX(0xe, "rxr"), DX(0xf, "sxr")}},
    {"lmbd", lmbd, {0}, {L(0x6b, "rxr"), L(0x6a, "sxr")}},
    {"norm", norm, {0}, {L0(0x63, "xr")}},
    {"norm", norm_long, {0}, {L0(0x60, "pr")}},
    {"ext", ext, {0}, {S(0x2f, "~xrr")}},
    {"extu", extu, {0}, {S(0x2b, "~xrr")}},
    {"set", set, {0}, {S(0x3b, "~xrr")}},
    {"clr", clr, {0}, {S(0x3f, "~xrr")}},

    {"cmpeq", cmpeq, {0}, {L(0x53, "rxr"), L(0x52, "sxr")}},
    {"cmpeq", cmpeq_long, {0}, {L(0x51, "xpr"), L(0x50, "spr")}},
    {"cmpgt", cmpgt, {0}, {L(0x47, "rxr"), L(0x46, "sxr")}},
    {"cmpgt", cmpgt_long, {0}, {L(0x45, "xpr"), L(0x44, "spr")}},
    {"cmplt", cmplt, {0}, {L(0x57, "rxr"), L(0x56, "sxr")}},
    {"cmplt", cmplt_long, {0}, {L(0x55, "xpr"), L(0x54, "spr")}},
    {"cmpgtu", cmpgtu, {0}, {L(0x4f, "rxr"), L(0x4e, "uxr")}},
    {"cmpgtu", cmpgtu_long, {0}, {L(0x4d, "xpr"), L(0x4c, "upr")}},
    {"cmpltu", cmpltu, {0}, {L(0x5f, "rxr"), L(0x5e, "uxr")}},
    {"cmpltu", cmpltu_long, {0}, {L(0x5d, "xpr"), L(0x5c, "upr")}},

    {"shl", shl, {0}, {S(0x33, "~xrr"), S(0x32, "~xur")}},
    {"shl", shl_widening, {0}, {S(0x13, "~xrp"), S(0x12, "~xup")}},
    {"shl", shl_long, {0}, {S(0x31, "~prp"), S(0x30, "~pup")}},
    {"shr", shr, {0}, {S(0x37, "~xrr"), S(0x36, "~xur")}},
    {"shr", shr_long, {0}, {S(0x35, "~prp"), S(0x34, "~pup")}},
    {"shru", shru, {0}, {S(0x27, "~xrr"), S(0x26, "~xur")}},
    {"shru", shru_long, {0}, {S(0x25, "~prp"), S(0x24, "~pup")}},
    {"sshl", sshl, {0}, {S(0x23, "~xrr"), S(0x22, "~xur")}},
    {"sshvl", sshvl, {1}, {MX(0x1c, "~xrr")}},
    {"sshvr", sshvr, {1}, {MX(0x1a, "~xrr")}},
    {"rotl", rotl, {1}, {MX(0x1d, "~xrr"), MX(0x1e, "~xur")}},

    /* The C66x's own. */
    {"dmv", move_two, {0}, {L(0x6c, "rxp")}},
    {"dmvd", move_two, {3}, {LN(0x6c, "rxp"), SXN(0x3, "rxp")}},
    {"dadd", dadd, {0}, {LN(0x03, "pXp"), L(0x22, "sXp"), SN(0x07, "pXp"), S(0x21, "sXp")}},
    {"dsub", dsub, {0}, {LN(0x07, "pXp"), SN(0x17, "pXp")}},
    {"dsadd", dsadd, {0}, {LN(0x13, "pXp"), SN(0x20, "pXp")}},
    {"dssub", dssub, {0}, {LN(0x67, "pXp")}},
    {"dshl", dshl, {0}, {SN(0x32, "~Xup")}},
    {"dshr", dshr, {0}, {SN(0x37, "~Xrp"), SN(0x36, "~Xup")}},
    {0},
};
/* clang-format on */
