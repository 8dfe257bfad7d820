/*
 * The vocabulary of the instruction tables. A row gives an operation's meaning and timing once,
 * with each of its encodings in the usual layout: result in bits 27-23, src2 in 22-18, src1 in
 * 17-13 and the cross path in 12.
 *
 * An encoding's shape has a letter for each operand, in the assembler's order:
 *
 *     r  a register           x  one that may come through the cross path
 *     p  a pair               X  the same for a pair
 *     q  four registers       h  a pair that is named by its odd register
 *     s  a signed constant    u  an unsigned one
 *
 * The first source is in src1 and the second in src2, or after a ~ the other way round. A lone
 * source is in src2.
 */
#pragma once

#include "board/emu/c66x/isa/op.h"

struct op_encoding {
    enum unit unit;
    uint32_t mask, bits;
    const char *shape;
};

/* A table ends with a zeroed row. */
struct opcode {
    const char *mnemonic;
    op_function *run;
    struct op_timing timing;
    struct op_encoding encodings[8];
};

extern const struct opcode c66x_integer_opcodes[], c66x_packed_opcodes[], c66x_multiply_opcodes[],
    c66x_float_opcodes[];

/* The operation's bits in each format. An X marks a unit's extended format. */
#define L_BITS(op) ((op) << 5 | 0x18)
#define S_BITS(op) ((op) << 6 | 0x20)
#define SX_BITS(op) ((op) << 6 | 0xc30)
#define D_BITS(op) ((op) << 7 | 0x40)
#define DX_BITS(op) ((op) << 6 | 0x830)
#define M_BITS(op) ((op) << 7)
#define MX_BITS(op) ((op) << 6 | 0x30)

/* In place of a condition, which makes room for more operations. */
#define UNCONDITIONAL UINT32_C(0x10000000)
#define CONDITION_MASK UINT32_C(0xf0000000)

/* clang-format off */
#define L(op, shape) {UNIT_L, 0xffc, L_BITS(op), shape}
#define S(op, shape) {UNIT_S, 0xffc, S_BITS(op), shape}
#define SX(op, shape) {UNIT_S, 0xffc, SX_BITS(op), shape}
#define SL(op, shape) {UNIT_S, 0xffc, L_BITS(op), shape}
#define D(op, shape) {UNIT_D, 0x1ffc, D_BITS(op), shape}
#define DX(op, shape) {UNIT_D, 0xffc, DX_BITS(op), shape}
#define M(op, shape) {UNIT_M, 0xffc, M_BITS(op), shape}
#define MX(op, shape) {UNIT_M, 0xffc, MX_BITS(op), shape}

/* With one source, src1 extends the operation. */
#define UNARY(unit, bits, src1, shape) {unit, 0x3effc, (bits) | (src1) << 13, shape}
#define L1(src1, shape) UNARY(UNIT_L, L_BITS(0x1a), src1, shape)
#define S1(src1, shape) UNARY(UNIT_S, S_BITS(0x3c), src1, shape)
#define M1(src1, shape) UNARY(UNIT_M, MX_BITS(0x03), src1, shape)
#define L0(op, shape) UNARY(UNIT_L, L_BITS(op), 0, shape)
#define S0(op, shape) UNARY(UNIT_S, S_BITS(op), 0, shape)

/* These take no condition. */
#define ALWAYS(unit, bits, shape) {unit, CONDITION_MASK | 0xffc, UNCONDITIONAL | (bits), shape}
#define LN(op, shape) ALWAYS(UNIT_L, L_BITS(op), shape)
#define SN(op, shape) ALWAYS(UNIT_S, S_BITS(op), shape)
#define SXN(op, shape) ALWAYS(UNIT_S, SX_BITS(op), shape)
#define MN(op, shape) ALWAYS(UNIT_M, M_BITS(op), shape)
#define MXN(op, shape) ALWAYS(UNIT_M, MX_BITS(op), shape)
/* clang-format on */

#define OPERATION(name)                                                                           \
    void name(__attribute__((unused)) const struct op *op, __attribute__((unused)) uint32_t *out, \
              __attribute__((unused)) struct c66x *core)

/* The sources as words, signed words, pairs, and the 40-bit longs that pairs can hold. */
#define A (op->a[0])
#define B (op->b[0])
#define SA ((int64_t)(int32_t)A)
#define SB ((int64_t)(int32_t)B)
#define A64 join(op->a[1], A)
#define B64 join(op->b[1], B)
#define A40 (A64 & LONG_MASK)
#define B40 (B64 & LONG_MASK)
#define SA40 ((int64_t)(A64 << 24) >> 24)
#define SB40 ((int64_t)(B64 << 24) >> 24)
#define LONG_MASK UINT64_C(0xffffffffff)

/* Each defines an operation by the value of its result. */
#define WORD(name, value)           \
    static OPERATION(name)          \
    {                               \
        out[0] = (uint32_t)(value); \
    }
#define PAIR(name, value)                    \
    static OPERATION(name)                   \
    {                                        \
        uint64_t result = (uint64_t)(value); \
        out[0] = (uint32_t)result;           \
        out[1] = (uint32_t)(result >> 32);   \
    }
#define LONG(name, value) PAIR(name, (uint64_t)(value)&LONG_MASK)

/* The C66x's double form of an operation on words: once for each half of its pairs. */
#define TWICE(name, single)                                                        \
    static OPERATION(name)                                                         \
    {                                                                              \
        uint32_t low, high;                                                        \
        single(op, &low, core);                                                    \
        single(&(struct op){op->a + 1, op->b + 1, .unit = op->unit}, &high, core); \
        out[0] = low;                                                              \
        out[1] = high;                                                             \
    }

static inline uint64_t join(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static inline uint32_t halves(int64_t high, int64_t low)
{
    return (uint32_t)high << 16 | (uint16_t)low;
}

/* A word's signed and unsigned halves, and its bytes. They are wide, so that no sum overflows. */
static inline int64_t hi(uint32_t word)
{
    return (int16_t)(word >> 16);
}

static inline int64_t lo(uint32_t word)
{
    return (int16_t)word;
}

static inline int64_t uhi(uint32_t word)
{
    return word >> 16;
}

static inline int64_t ulo(uint32_t word)
{
    return word & 0xffff;
}

static inline int64_t ubyte(uint32_t word, int index)
{
    return word >> 8 * index & 0xff;
}

static inline int64_t sbyte(uint32_t word, int index)
{
    return (int8_t)ubyte(word, index);
}

/* To the range of a signed number of so many bits. */
static inline int64_t clamp_signed(int64_t value, int bits)
{
    int64_t most = (INT64_C(1) << (bits - 1)) - 1;
    return CLAMP(value, -most - 1, most);
}

/* Sets the status bits that tell of a saturation. */
void c66x_note_saturation(struct c66x *core, int unit);

static inline int64_t saturate(int64_t value, int bits, const struct op *op, struct c66x *core)
{
    int64_t clamped = clamp_signed(value, bits);
    if (clamped != value)
        c66x_note_saturation(core, op->unit);
    return clamped;
}

#define SAT32(value) saturate(value, 32, op, core)
#define SAT40(value) saturate(value, 40, op, core)
