/* Operations on the halves, bytes and bits of a word. */
#include <stdlib.h>

#include "board/emu/c66x/isa/opcode.h"

/* Each applies `f` to every lane of both sources. */
#define HALVES(f) halves(f(hi(A), hi(B)), f(lo(A), lo(B)))
#define BYTE(f, i) ((uint32_t)(uint8_t)f(ubyte(A, i), ubyte(B, i)) << 8 * (i))
#define BYTES(f) (BYTE(f, 3) | BYTE(f, 2) | BYTE(f, 1) | BYTE(f, 0))
#define BYTE_TEST(test, i) (ubyte(A, i) test ubyte(B, i)) << (i)
#define BYTE_TESTS(test) \
    (BYTE_TEST(test, 3) | BYTE_TEST(test, 2) | BYTE_TEST(test, 1) | BYTE_TEST(test, 0))

#define SUM(a, b) ((a) + (b))
#define DIFFERENCE(a, b) ((a) - (b))
#define DISTANCE(a, b) llabs((a) - (b))
#define MEAN(a, b) (((a) + (b) + 1) >> 1)
#define SUM_S16(a, b) clamp_signed((a) + (b), 16)
#define DIFFERENCE_S16(a, b) clamp_signed((a) - (b), 16)
#define SUM_U8(a, b) MIN((a) + (b), 255)

static uint32_t bytes(int64_t b3, int64_t b2, int64_t b1, int64_t b0)
{
    return halves(b3 << 8 | b2, b1 << 8 | b0);
}

static int64_t clamp_unsigned(int64_t value, int64_t most)
{
    return CLAMP(value, 0, most);
}

/* Moves bit i of a half to bit i * step. */
static uint64_t spread(int64_t half, int step)
{
    uint64_t result = 0;
    for (int i = 0; i < 16; i++)
        result |= (uint64_t)(half >> i & 1) << i * step;
    return result;
}

static int64_t even_bits(uint32_t word)
{
    int64_t result = 0;
    for (int i = 0; i < 16; i++)
        result |= (word >> 2 * i & 1) << i;
    return result;
}

static uint32_t reversed(uint32_t word)
{
    uint32_t result = 0;
    for (int i = 0; i < 32; i++)
        result |= (word >> i & 1) << (31 - i);
    return result;
}

#define ONES(i) __builtin_popcount(ubyte(A, i))
#define FILL(bit, ones) ((int64_t)(A >> (bit)&1) * (ones))
#define U8(value) clamp_unsigned(value, 255)

/* clang-format off */
WORD(add2, HALVES(SUM))
WORD(sub2, HALVES(DIFFERENCE))
WORD(sadd2, HALVES(SUM_S16))
WORD(ssub2, HALVES(DIFFERENCE_S16))
WORD(saddus2, halves(clamp_unsigned(uhi(A) + hi(B), 65535), clamp_unsigned(ulo(A) + lo(B), 65535)))
PAIR(addsub2, join(HALVES(SUM), HALVES(DIFFERENCE)))
PAIR(saddsub2, join(HALVES(SUM_S16), HALVES(DIFFERENCE_S16)))
WORD(abs2, halves(clamp_signed(llabs(hi(A)), 16), clamp_signed(llabs(lo(A)), 16)))
WORD(avg2, HALVES(MEAN))
WORD(max2, HALVES(MAX))
WORD(min2, HALVES(MIN))
WORD(shr2, halves(hi(A) >> (B & 31), lo(A) >> (B & 31)))
WORD(shru2, halves(uhi(A) >> (B & 31), ulo(A) >> (B & 31)))
WORD(cmpeq2, (hi(A) == hi(B)) << 1 | (lo(A) == lo(B)))
WORD(cmpgt2, (hi(A) > hi(B)) << 1 | (lo(A) > lo(B)))

WORD(add4, BYTES(SUM))
WORD(sub4, BYTES(DIFFERENCE))
WORD(saddu4, BYTES(SUM_U8))
WORD(subabs4, BYTES(DISTANCE))
WORD(avgu4, BYTES(MEAN))
WORD(maxu4, BYTES(MAX))
WORD(minu4, BYTES(MIN))
WORD(cmpeq4, BYTE_TESTS(==))
WORD(cmpgtu4, BYTE_TESTS(>))

WORD(pack2, halves(A, B))
WORD(packh2, halves(hi(A), hi(B)))
WORD(packhl2, halves(hi(A), B))
WORD(packlh2, halves(A, hi(B)))
WORD(packh4, bytes(ubyte(A, 3), ubyte(A, 1), ubyte(B, 3), ubyte(B, 1)))
WORD(packl4, bytes(ubyte(A, 2), ubyte(A, 0), ubyte(B, 2), ubyte(B, 0)))
WORD(spack2, halves(clamp_signed(SA, 16), clamp_signed(SB, 16)))
WORD(spacku4, bytes(U8(hi(A)), U8(lo(A)), U8(hi(B)), U8(lo(B))))
WORD(rpack2, halves(SAT32(SA * 2) >> 16, SAT32(SB * 2) >> 16))
PAIR(dpack2, join(halves(hi(A), hi(B)), halves(A, B)))
PAIR(dpackx2, join(halves(B, hi(A)), halves(A, hi(B))))
WORD(unpkhu4, halves(ubyte(A, 3), ubyte(A, 2)))
WORD(unpklu4, halves(ubyte(A, 1), ubyte(A, 0)))
WORD(swap4, bytes(ubyte(A, 2), ubyte(A, 3), ubyte(A, 0), ubyte(A, 1)))
WORD(shlmb, B << 8 | A >> 24)
WORD(shrmb, B >> 8 | A << 24)

WORD(bitc4, bytes(ONES(3), ONES(2), ONES(1), ONES(0)))
WORD(bitr, reversed(A))
WORD(deal, halves(even_bits(A >> 1), even_bits(A)))
WORD(shfl, spread(uhi(A), 2) << 1 | spread(ulo(A), 2))
PAIR(shfl3, spread(uhi(A), 3) << 2 | spread(ulo(A), 3) << 1 | spread(ulo(B), 3))
WORD(xpnd2, halves(FILL(1, 0xffff), FILL(0, 0xffff)))
WORD(xpnd4, bytes(FILL(3, 0xff), FILL(2, 0xff), FILL(1, 0xff), FILL(0, 0xff)))

WORD(crot270, halves(lo(A), clamp_signed(-hi(A), 16)))
TWICE(dcrot270, crot270)
TWICE(dadd2, add2)
TWICE(dmax2, max2)
TWICE(dpackl2, pack2)
TWICE(dpackh2, packh2)
TWICE(dpacklh2, packlh2)

const struct opcode c66x_packed_opcodes[] = {
    {"add2", add2, {0}, {L(0x05, "rxr"), S(0x01, "rxr"), DX(0x4, "rxr")}},
    {"sub2", sub2, {0}, {L(0x04, "rxr"), S(0x11, "rxr"), DX(0x5, "rxr")}},
    {"sadd2", sadd2, {0}, {SX(0x0, "rxr")}},
    {"ssub2", ssub2, {0}, {L(0x64, "rxr")}},
    {"saddus2", saddus2, {0}, {SX(0x1, "rxr")}},
    {"addsub2", addsub2, {0}, {LN(0x0d, "rxp")}},
    {"saddsub2", saddsub2, {0}, {LN(0x0f, "rxp")}},
    {"abs2", abs2, {0}, {L1(0x04, "xr")}},
    {"avg2", avg2, {1}, {MX(0x13, "rxr")}},
    {"max2", max2, {0}, {L(0x42, "rxr"), SX(0xd, "rxr")}},
    {"min2", min2, {0}, {L(0x41, "rxr"), SX(0xc, "rxr")}},
    {"shr2", shr2, {0}, {SX(0x7, "~xrr"), S(0x18, "~xur")}},
    {"shru2", shru2, {0}, {SX(0x8, "~xrr"), S(0x19, "~xur")}},
    {"cmpeq2", cmpeq2, {0}, {S(0x1d, "rxr")}},
    {"cmpgt2", cmpgt2, {0}, {S(0x14, "rxr")}},

    {"add4", add4, {0}, {L(0x65, "rxr")}},
    {"sub4", sub4, {0}, {L(0x66, "rxr")}},
    {"saddu4", saddu4, {0}, {SX(0x3, "rxr")}},
    {"subabs4", subabs4, {0}, {L(0x5a, "rxr")}},
    {"avgu4", avgu4, {1}, {MX(0x12, "rxr")}},
    {"maxu4", maxu4, {0}, {L(0x43, "rxr")}},
    {"minu4", minu4, {0}, {L(0x48, "rxr")}},
    {"cmpeq4", cmpeq4, {0}, {S(0x1c, "rxr")}},
    {"cmpgtu4", cmpgtu4, {0}, {S(0x15, "rxr")}},

    {"pack2", pack2, {0}, {L(0x00, "rxr"), SX(0xf, "rxr")}},
    {"packh2", packh2, {0}, {L(0x1e, "rxr"), S(0x09, "rxr")}},
    {"packhl2", packhl2, {0}, {L(0x1c, "rxr"), S(0x08, "rxr")}},
    {"packlh2", packlh2, {0}, {L(0x1b, "rxr"), S(0x10, "rxr")}},
    {"packh4", packh4, {0}, {L(0x69, "rxr")}},
    {"packl4", packl4, {0}, {L(0x68, "rxr")}},
    {"spack2", spack2, {0}, {SX(0x2, "rxr")}},
    {"spacku4", spacku4, {0}, {SX(0x4, "rxr")}},
    {"rpack2", rpack2, {0}, {SXN(0xb, "rxr")}},
    {"dpack2", dpack2, {0}, {LN(0x34, "rxp")}},
    {"dpackx2", dpackx2, {0}, {LN(0x33, "rxp")}},
    {"unpkhu4", unpkhu4, {0}, {L1(0x03, "xr"), S1(0x03, "xr")}},
    {"unpklu4", unpklu4, {0}, {L1(0x02, "xr"), S1(0x02, "xr")}},
    {"swap4", swap4, {0}, {L1(0x01, "xr")}},
    {"shlmb", shlmb, {0}, {L(0x61, "rxr"), SX(0x9, "rxr")}},
    {"shrmb", shrmb, {0}, {L(0x62, "rxr"), SX(0xa, "rxr")}},

    {"bitc4", bitc4, {1}, {M1(0x1e, "xr")}},
    {"bitr", bitr, {1}, {M1(0x1f, "xr")}},
    {"deal", deal, {1}, {M1(0x1d, "xr")}},
    {"shfl", shfl, {1}, {M1(0x1c, "xr")}},
    {"shfl3", shfl3, {0}, {LN(0x36, "rxp")}},
    {"xpnd2", xpnd2, {1}, {M1(0x19, "xr")}},
    {"xpnd4", xpnd4, {1}, {M1(0x18, "xr")}},

    /* The C66x's own. */
    {"dadd2", dadd2, {0}, {LN(0x05, "pXp")}},
    {"dmax2", dmax2, {0}, {LN(0x42, "pXp")}},
    {"dpackl2", dpackl2, {0}, {LN(0x00, "pXp"), SXN(0xf, "pXp")}},
    {"dpackh2", dpackh2, {0}, {SN(0x09, "pXp")}},
    {"dpacklh2", dpacklh2, {0}, {LN(0x1b, "pXp"), SN(0x10, "pXp")}},
    {"dcrot270", dcrot270, {0}, {L1(0x1a, "Xp")}},
    {0},
};
/* clang-format on */
