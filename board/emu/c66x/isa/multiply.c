/* Integer products, dot products, and products in Galois fields. */
#include "board/emu/c66x/isa/control.h"

static inline int64_t dot2(uint32_t a, uint32_t b)
{
    return hi(a) * hi(b) + lo(a) * lo(b);
}

static inline int64_t dot4(const uint32_t *a, const uint32_t *b)
{
    return dot2(a[0], b[0]) + dot2(a[1], b[1]);
}

/* The product of two polynomials over GF(2), reduced by `polynomial` to so many bits. */
static uint32_t galois(uint32_t a, uint32_t b, uint32_t polynomial, int bits)
{
    uint32_t product = 0;
    for (int i = 31; i >= 0; i--)
        product =
            product << 1 ^ (product >> (bits - 1) & 1 ? polynomial : 0) ^ (b >> i & 1 ? a : 0);
    return product & UINT32_MAX >> (32 - bits);
}

/* In a field of fewer than 8 bits, numbers lie at the top of their bytes. */
static OPERATION(gmpy4)
{
    uint32_t field = c66x_control(core, CONTROL_GFPGFR), result = 0;
    int unused = 7 - (int)(field >> 24 & 7);
    for (int i = 0; i < 4; i++)
        result |= galois(ubyte(A, i), ubyte(B, i) >> unused, field & 0xff, 8) << 8 * i;
    out[0] = result;
}

static OPERATION(dmpy2)
{
    for (int i = 0; i < 2; i++) {
        out[2 * i] = (uint32_t)(lo(op->a[i]) * lo(op->b[i]));
        out[2 * i + 1] = (uint32_t)(hi(op->a[i]) * hi(op->b[i]));
    }
}

static OPERATION(dsmpy2)
{
    for (int i = 0; i < 2; i++) {
        out[2 * i] = (uint32_t)SAT32(lo(op->a[i]) * lo(op->b[i]) * 2);
        out[2 * i + 1] = (uint32_t)SAT32(hi(op->a[i]) * hi(op->b[i]) * 2);
    }
}

/* A row of two complex numbers times a matrix of four. Each has its real part in the high half. */
static OPERATION(cmatmpy)
{
    for (int column = 0; column < 2; column++) {
        int64_t real = 0, imaginary = 0;
        for (int row = 0; row < 2; row++) {
            uint32_t a = op->a[row], b = op->b[2 * row + column];
            real += hi(a) * hi(b) - lo(a) * lo(b);
            imaginary += hi(a) * lo(b) + lo(a) * hi(b);
        }
        out[2 * column] = (uint32_t)SAT32(imaginary);
        out[2 * column + 1] = (uint32_t)SAT32(real);
    }
}

/* Of complex Q31 numbers, with the real part in the odd register. */
static OPERATION(cmpy32r1)
{
    int64_t a = (int32_t)op->a[1], b = (int32_t)op->b[1];
    out[0] = (uint32_t)SAT32(((a * SB - (1 << 30) + SA * b) >> 31) + 1);
    out[1] = (uint32_t)SAT32((a * b - SA * SB + (1 << 30)) >> 31);
}

#define BYTE_PRODUCT(first, i) (first(A, i) * ubyte(B, i))
#define BYTE_PRODUCTS(first)                                     \
    join(halves(BYTE_PRODUCT(first, 3), BYTE_PRODUCT(first, 2)), \
         halves(BYTE_PRODUCT(first, 1), BYTE_PRODUCT(first, 0)))
#define BYTE_DOT(first)                                                         \
    (BYTE_PRODUCT(first, 3) + BYTE_PRODUCT(first, 2) + BYTE_PRODUCT(first, 1) + \
     BYTE_PRODUCT(first, 0))
#define REAL (hi(A) * hi(B) - lo(A) * lo(B))
#define IMAGINARY (hi(A) * lo(B) + lo(A) * hi(B))
#define ROUNDED(value) (SAT32((value) + 0x8000) >> 16)
#define Q15(value) (((value) + 0x4000) >> 15)

/* Of the four halves in the first source, the top, middle and bottom two, times the second. */
#define TOP dot2(op->a[1], B)
#define MIDDLE dot2((uint32_t)(A64 >> 16), B)
#define BOTTOM dot2(A, B)

/* clang-format off */
WORD(mpy, lo(A) * lo(B))
WORD(mpyu, ulo(A) * ulo(B))
WORD(mpyus, ulo(A) * lo(B))
WORD(mpysu, lo(A) * ulo(B))
WORD(mpyh, hi(A) * hi(B))
WORD(mpyhu, uhi(A) * uhi(B))
WORD(mpyhus, uhi(A) * hi(B))
WORD(mpyhsu, hi(A) * uhi(B))
WORD(mpyhl, hi(A) * lo(B))
WORD(mpyhlu, uhi(A) * ulo(B))
WORD(mpyhuls, uhi(A) * lo(B))
WORD(mpyhslu, hi(A) * ulo(B))
WORD(mpylh, lo(A) * hi(B))
WORD(mpylhu, ulo(A) * uhi(B))
WORD(mpyluhs, ulo(A) * hi(B))
WORD(mpylshu, lo(A) * uhi(B))
WORD(smpy, SAT32(lo(A) * lo(B) * 2))
WORD(smpyh, SAT32(hi(A) * hi(B) * 2))
WORD(smpyhl, SAT32(hi(A) * lo(B) * 2))
WORD(smpylh, SAT32(lo(A) * hi(B) * 2))

WORD(mpy32, A * B)
PAIR(mpy64, SA * SB)
PAIR(mpy64u, (uint64_t)A * B)
PAIR(mpy64su, SA * B)
PAIR(mpy64us, A * SB)
WORD(smpy32, SAT32(SA * SB >> 31))
PAIR(mpyhi, hi(A) * SB)
PAIR(mpyli, lo(A) * SB)
WORD(mpyhir, Q15(hi(A) * SB))
WORD(mpylir, Q15(lo(A) * SB))
PAIR(mpy2ir, join(SAT32(Q15(hi(A) * SB)), SAT32(Q15(lo(A) * SB))))

PAIR(mpy2, join(hi(A) * hi(B), lo(A) * lo(B)))
PAIR(smpy2, join(SAT32(hi(A) * hi(B) * 2), SAT32(lo(A) * lo(B) * 2)))
PAIR(mpyu4, BYTE_PRODUCTS(ubyte))
PAIR(mpysu4, BYTE_PRODUCTS(sbyte))
PAIR(cmpy, join(REAL, SAT32(IMAGINARY)))
WORD(cmpyr, halves(ROUNDED(REAL), ROUNDED(IMAGINARY)))
WORD(cmpyr1, halves(ROUNDED(REAL * 2), ROUNDED(IMAGINARY * 2)))

WORD(dotp2, dot2(A, B))
PAIR(dotp2_wide, dot2(A, B))
WORD(dotpn2, REAL)
WORD(dotprsu2, (hi(A) * uhi(B) + lo(A) * ulo(B) + 0x8000) >> 16)
WORD(dotpnrsu2, (hi(A) * uhi(B) - lo(A) * ulo(B) + 0x8000) >> 16)
WORD(dotpu4, BYTE_DOT(ubyte))
WORD(dotpsu4, BYTE_DOT(sbyte))
PAIR(ddotp4, join(hi(A) * sbyte(B, 3) + lo(A) * sbyte(B, 2),
                  hi(A) * sbyte(B, 1) + lo(A) * sbyte(B, 0)))
PAIR(ddotph2, join(SAT32(TOP), SAT32(MIDDLE)))
PAIR(ddotpl2, join(SAT32(MIDDLE), SAT32(BOTTOM)))
WORD(ddotph2r, halves(ROUNDED(TOP), ROUNDED(MIDDLE)))
WORD(ddotpl2r, halves(ROUNDED(MIDDLE), ROUNDED(BOTTOM)))
WORD(dotp4h, clamp_signed(dot4(op->a, op->b), 32))
PAIR(dotp4h_wide, dot4(op->a, op->b))
PAIR(ddotp4h, join(clamp_signed(dot4(op->a + 2, op->b + 2), 32),
                   clamp_signed(dot4(op->a, op->b), 32)))

WORD(gmpy, galois(A, B & 0x1ff, c66x_control(core, CONTROL_GPLYA + op->unit % 2), 32))
WORD(xormpy, galois(A, B & 0x1ff, 0, 32))

const struct opcode c66x_multiply_opcodes[] = {
    {"mpy", mpy, {1}, {M(0x19, "rxr"), M(0x18, "sxr")}},
    {"mpyu", mpyu, {1}, {M(0x1f, "rxr")}},
    {"mpyus", mpyus, {1}, {M(0x1d, "rxr")}},
    {"mpysu", mpysu, {1}, {M(0x1b, "rxr"), M(0x1e, "sxr")}},
    {"mpyh", mpyh, {1}, {M(0x01, "rxr")}},
    {"mpyhu", mpyhu, {1}, {M(0x07, "rxr")}},
    {"mpyhus", mpyhus, {1}, {M(0x05, "rxr")}},
    {"mpyhsu", mpyhsu, {1}, {M(0x03, "rxr")}},
    {"mpyhl", mpyhl, {1}, {M(0x09, "rxr")}},
    {"mpyhlu", mpyhlu, {1}, {M(0x0f, "rxr")}},
    {"mpyhuls", mpyhuls, {1}, {M(0x0d, "rxr")}},
    {"mpyhslu", mpyhslu, {1}, {M(0x0b, "rxr")}},
    {"mpylh", mpylh, {1}, {M(0x11, "rxr")}},
    {"mpylhu", mpylhu, {1}, {M(0x17, "rxr")}},
    {"mpyluhs", mpyluhs, {1}, {M(0x15, "rxr")}},
    {"mpylshu", mpylshu, {1}, {M(0x13, "rxr")}},
    {"smpy", smpy, {1}, {M(0x1a, "rxr")}},
    {"smpyh", smpyh, {1}, {M(0x02, "rxr")}},
    {"smpyhl", smpyhl, {1}, {M(0x0a, "rxr")}},
    {"smpylh", smpylh, {1}, {M(0x12, "rxr")}},

    {"mpy32", mpy32, {3}, {M(0x10, "rxr")}},
    {"mpy32", mpy64, {3}, {M(0x14, "rxp")}},
    {"mpy32u", mpy64u, {3}, {MX(0x18, "rxp")}},
    {"mpy32su", mpy64su, {3}, {M(0x16, "rxp")}},
    {"mpy32us", mpy64us, {3}, {MX(0x19, "rxp")}},
    {"smpy32", smpy32, {3}, {MXN(0x19, "rxr")}},
    {"mpyi", mpy32, {8, .busy = 3}, {M(0x04, "rxr"), M(0x06, "sxr")}},
    {"mpyid", mpy64, {8, .split = true, .busy = 3}, {M(0x08, "rxp"), M(0x0c, "sxp")}},
    {"mpyhi", mpyhi, {3}, {MX(0x14, "rxp")}},
    {"mpyli", mpyli, {3}, {MX(0x15, "rxp")}},
    {"mpyhir", mpyhir, {3}, {MX(0x10, "rxr")}},
    {"mpylir", mpylir, {3}, {MX(0x0e, "rxr")}},
    {"mpy2ir", mpy2ir, {3}, {MXN(0x0f, "rxp")}},

    {"mpy2", mpy2, {3}, {MX(0x00, "rxp")}},
    {"smpy2", smpy2, {3}, {MX(0x01, "rxp")}},
    {"mpyu4", mpyu4, {3}, {MX(0x04, "rxp")}},
    {"mpysu4", mpysu4, {3}, {MX(0x05, "rxp")}},
    {"cmpy", cmpy, {3}, {MXN(0x0a, "rxp")}},
    {"cmpyr", cmpyr, {3}, {MXN(0x0b, "rxr")}},
    {"cmpyr1", cmpyr1, {3}, {MXN(0x0c, "rxr")}},

    {"dotp2", dotp2, {3}, {MX(0x0c, "rxr")}},
    {"dotp2", dotp2_wide, {3}, {MX(0x0b, "rxp")}},
    {"dotpn2", dotpn2, {3}, {MX(0x09, "rxr")}},
    {"dotprsu2", dotprsu2, {3}, {MX(0x0d, "rxr")}},
    {"dotpnrsu2", dotpnrsu2, {3}, {MX(0x07, "rxr")}},
    {"dotpu4", dotpu4, {3}, {MX(0x06, "rxr")}},
    {"dotpsu4", dotpsu4, {3}, {MX(0x02, "rxr")}},
    {"ddotp4", ddotp4, {3}, {MXN(0x18, "rxp")}},
    {"ddotph2", ddotph2, {3}, {MXN(0x17, "pxp")}},
    {"ddotpl2", ddotpl2, {3}, {MXN(0x16, "pxp")}},
    {"ddotph2r", ddotph2r, {3}, {MXN(0x15, "pxr")}},
    {"ddotpl2r", ddotpl2r, {3}, {MXN(0x14, "pxr")}},

    {"gmpy4", gmpy4, {3}, {MX(0x11, "rxr")}},
    {"gmpy", gmpy, {3}, {MXN(0x1f, "rrr")}},
    {"xormpy", xormpy, {3}, {MXN(0x1b, "rxr")}},

    /* The C66x's own. */
    {"dmpy2", dmpy2, {3}, {MXN(0x00, "pXq")}},
    {"dsmpy2", dsmpy2, {3}, {MXN(0x01, "pXq")}},
    {"dotp4h", dotp4h, {3}, {MXN(0x06, "pXr")}},
    {"dotp4h", dotp4h_wide, {3}, {MXN(0x07, "pXp")}},
    {"ddotp4h", ddotp4h, {3}, {MN(0x08, "qqp")}},
    {"cmpy32r1", cmpy32r1, {3}, {MXN(0x08, "pXp")}},
    {"cmatmpy", cmatmpy, {3}, {MN(0x04, "~Xqq")}},
    {0},
};
/* clang-format on */
