#include "board/emu/c66x/isa/compact.h"

#include "board/emu/c66x/isa/opcode.h"

#define INVALID UINT32_MAX

struct compact {
    uint32_t half;
    uint32_t side;      /* in its place in a word */
    uint32_t first;     /* three bits name the registers from 0, or from 16 */
    uint32_t data_size; /* of loads and stores */
    bool branches, saturates;
};

static uint32_t field(const struct compact *c, int low, int width)
{
    return bit_field(c->half, low, width);
}

static uint32_t reg(const struct compact *c, int low)
{
    return c->first + field(c, low, 3);
}

static uint32_t constant5(const struct compact *c)
{
    return field(c, 11, 2) << 3 | field(c, 13, 3);
}

static uint32_t usual(const struct compact *c, uint32_t bits, uint32_t src1, uint32_t src2,
                      uint32_t result)
{
    return result << 23 | src2 << 18 | (src1 & 31) << 13 | bits | c->side;
}

/* The same, in the formats that have a bit for the cross path. */
static uint32_t crossing(const struct compact *c, uint32_t bits, uint32_t src1, uint32_t src2,
                         uint32_t result)
{
    return usual(c, bits, src1, src2, result) | field(c, 12, 1) << 12;
}

/* [A0], [!A0], [B0] or [!B0]. */
static uint32_t condition(uint32_t side_b, uint32_t if_zero)
{
    return (side_b ? 1u : 6u) << 29 | if_zero << 28;
}

/* `kind` indexes c66x_accesses. */
static uint32_t access(const struct compact *c, uint32_t kind, uint32_t mode, uint32_t base,
                       uint32_t offset, uint32_t data)
{
    return data << 23 | base << 18 | offset << 13 | mode << 9 | (kind >> 3) << 8 | c->side << 6 |
           (kind & 7) << 4 | 4 | field(c, 12, 1) << 1;
}

static uint32_t expand_access(const struct compact *c)
{
    /* A store and a load for each of the header's data sizes. */
    static const uint8_t secondary[8][2] = {{0x3, 0x1}, {0x3, 0x2}, {0x5, 0x0}, {0x5, 0x4},
                                            {0x7, 0x6}, {0x3, 0x2}, {0xd, 0xb}, {0x5, 0x4}};
    static const uint8_t word[2] = {0x7, 0x6}, pair[2][2] = {{0xc, 0xe}, {0xf, 0xa}};
    uint32_t load = field(c, 3, 1), data = reg(c, 4), mode, offset;
    if (field(c, 10, 2) == 3 && field(c, 15, 1))
        return c->side ? access(c, word[load], 0x1, 15, field(c, 7, 3) << 2 | field(c, 13, 2), data)
                       : INVALID;
    if (!field(c, 10, 1)) {
        mode = 0x1; /* *+p[constant] */
        offset = field(c, 11, 1) << 3 | field(c, 13, 3);
    } else if (!field(c, 11, 1)) {
        mode = 0x5; /* *+p[register] */
        offset = reg(c, 13);
    } else {
        mode = field(c, 14, 1) ? 0x8 : 0xb; /* *--p or *p++ */
        offset = field(c, 13, 1) + 1;
    }

    uint32_t kind = field(c, 9, 1) ? secondary[c->data_size][load] : word[load];
    if (!field(c, 9, 1) && c->data_size >= 4) {
        /* Unaligned pairs are offset in bytes, but step in pairs. */
        uint32_t unaligned = field(c, 4, 1);
        kind = pair[unaligned][load];
        data = (data & ~1u) | (unaligned && mode >= 0x8);
    }
    return access(c, kind, mode, 4 + field(c, 7, 2), offset, data);
}

static uint32_t expand_push_or_pop(const struct compact *c)
{
    static const uint8_t kinds[2][2] = {{0x7, 0x6}, {0xc, 0xe}};
    uint32_t pop = field(c, 14, 1);
    return access(c, kinds[field(c, 15, 1)][pop], pop ? 0x9 : 0xa, 15, field(c, 13, 1) + 1,
                  field(c, 7, 4));
}

static uint32_t expand_l3(const struct compact *c)
{
    static const uint8_t ops[2][2] = {{0x03, 0x07}, {0x13, 0x0f}};
    return crossing(c, L_BITS(ops[c->saturates][field(c, 11, 1)]), reg(c, 13), reg(c, 7),
                    reg(c, 4));
}

static uint32_t expand_l3_constant(const struct compact *c)
{
    int32_t value = sign_extend(field(c, 11, 1) << 3 | field(c, 13, 3), 4);
    return crossing(c, L_BITS(0x02), value ? (uint32_t)value : 8, reg(c, 7), reg(c, 4));
}

static uint32_t expand_l2(const struct compact *c)
{
    static const uint8_t ops[8] = {0x7b, 0x7f, 0x6f, 0x53, 0x57, 0x47, 0x5f, 0x4f};
    return crossing(c, L_BITS(ops[field(c, 11, 1) << 2 | field(c, 5, 2)]), reg(c, 13), reg(c, 7),
                    field(c, 4, 1));
}

static uint32_t expand_l_constant(const struct compact *c)
{
    static const uint8_t ops[4] = {0x56, 0x46, 0x5e, 0x4e};
    if (field(c, 10, 1))
        return usual(c, L_BITS(0x1a), 0x05, constant5(c), reg(c, 7));
    if (field(c, 12, 1))
        return usual(c, L_BITS(ops[field(c, 14, 2)]), field(c, 13, 1), reg(c, 7), field(c, 11, 1));
    return usual(c, L_BITS(0x52), field(c, 13, 3), reg(c, 7), field(c, 11, 1));
}

static uint32_t expand_m3(const struct compact *c)
{
    static const uint8_t ops[2][4] = {{0x19, 0x01, 0x11, 0x09}, {0x1a, 0x02, 0x12, 0x0a}};
    return crossing(c, M_BITS(ops[c->saturates][field(c, 5, 2)]), reg(c, 13), reg(c, 7),
                    c->first + field(c, 10, 2) * 2);
}

static uint32_t expand_branch(const struct compact *c)
{
    if (field(c, 4, 2) == 1)
        return UNCONDITIONAL | bit_field((uint32_t)sign_extend(field(c, 6, 10), 10), 0, 21) << 7 |
               0x10 | c->side;
    bool far = field(c, 14, 2) == 3;
    uint32_t halves = far ? field(c, 6, 8) : (uint32_t)sign_extend(field(c, 6, 7), 7);
    return (field(c, 5, 1) ? condition(c->side, field(c, 4, 1)) : 0) | (halves & 0xfff) << 16 |
           (far ? 5 : field(c, 13, 3)) << 13 | 0x120 | c->side;
}

static uint32_t expand_s3(const struct compact *c)
{
    static const uint8_t counts[8] = {16, 1, 2, 3, 4, 5, 6, 8};
    uint32_t second = field(c, 11, 1);
    if (c->branches)
        return expand_branch(c);
    if (field(c, 10, 1))
        return crossing(c, S_BITS(second ? 0x36 : 0x32), counts[field(c, 13, 3)], reg(c, 7),
                        reg(c, 4));
    return crossing(c,
                    S_BITS(second         ? 0x17
                           : c->saturates ? 0x20
                                          : 0x07),
                    reg(c, 13), reg(c, 7), reg(c, 4));
}

static uint32_t move_constant(const struct compact *c, uint32_t unit, uint32_t value, uint32_t to)
{
    return unit == 0   ? usual(c, L_BITS(0x1a), 0x05, value, to)
           : unit == 1 ? usual(c, value << 7 | 0x28, 0, 0, to)
                       : usual(c, D_BITS(0x00), value, 0, to);
}

static uint32_t expand_s_constant(const struct compact *c)
{
    return move_constant(c, 1, field(c, 10, 1) << 7 | field(c, 5, 2) << 5 | constant5(c),
                         reg(c, 7));
}

static uint32_t expand_shift(const struct compact *c)
{
    static const uint8_t by_register[4] = {0x33, 0x37, 0x27, 0x23};
    uint32_t which = field(c, 5, 2);
    if (which == 3)
        return usual(c, S_BITS(by_register[field(c, 11, 2)]), reg(c, 13), reg(c, 7), reg(c, 7));
    which += which == 2 && c->saturates;
    return usual(c, S_BITS(by_register[which] - 1), constant5(c), reg(c, 7), reg(c, 7));
}

static uint32_t expand_field(const struct compact *c)
{
    uint32_t which = field(c, 5, 2), bit = constant5(c);
    if (which == 0)
        return usual(c, 31 << 8 | 0x08, bit, reg(c, 7), 0);
    if (which < 3)
        return usual(c, bit << 8 | (which + 1) << 6 | 0x08, bit, reg(c, 7), reg(c, 7));
    uint32_t count = field(c, 11, 1) ? 24 : 16;
    return usual(c, count << 8 | !field(c, 12, 1) << 6 | 0x08, count, reg(c, 7), reg(c, 13));
}

static uint32_t expand_s2(const struct compact *c)
{
    if (field(c, 10, 1))
        return usual(c, constant5(c) << 7 | 0x50, 0, 0, reg(c, 7));
    return crossing(c, S_BITS(field(c, 11, 1) ? 0x17 : 0x07), reg(c, 13), reg(c, 7), reg(c, 13));
}

static uint32_t expand_d2(const struct compact *c)
{
    if (field(c, 10, 1))
        return UNCONDITIONAL | usual(c, constant5(c) << 8 | 0xfc, 0, 0, reg(c, 7));
    return crossing(c, DX_BITS(field(c, 11, 1) ? 0xc : 0xa), reg(c, 13), reg(c, 7), reg(c, 13));
}

static uint32_t expand_stack_step(const struct compact *c)
{
    return c->side ? usual(c, D_BITS(0x3a + field(c, 7, 1)), field(c, 8, 2) << 3 | field(c, 13, 3),
                           15, 15)
                   : INVALID;
}

/* The target is always a B register. */
static uint32_t expand_branch_to_register(const struct compact *c)
{
    return usual(c, !c->side << 12 | S_BITS(0x0d), field(c, 13, 3), field(c, 7, 4), 1);
}

/* One of the two registers has five bits, which the header does not change. */
static uint32_t expand_move(const struct compact *c)
{
    static const uint32_t or_constant[3] = {L_BITS(0x7e), S_BITS(0x1a), DX_BITS(0x3)};
    uint32_t bits = or_constant[field(c, 3, 2)], high = field(c, 10, 2) << 3;
    return field(c, 6, 1) ? crossing(c, bits, 0, reg(c, 7), high | field(c, 13, 3))
                          : crossing(c, bits, 0, high | field(c, 7, 3), reg(c, 13));
}

static uint32_t expand_conditional_constant(const struct compact *c)
{
    return condition(field(c, 15, 1), field(c, 14, 1)) |
           move_constant(c, field(c, 3, 2), field(c, 13, 1), reg(c, 7));
}

static uint32_t expand_one_register(const struct compact *c)
{
    static const uint32_t add[3] = {L_BITS(0x02), S_BITS(0x06), D_BITS(0x12)};
    static const uint32_t subtract[3] = {L_BITS(0x06), S_BITS(0x16), D_BITS(0x13)};
    static const uint32_t toggle[3] = {L_BITS(0x6e), S_BITS(0x0a), DX_BITS(0xf)};
    uint32_t unit = field(c, 3, 2), r = reg(c, 7), which = field(c, 13, 3);
    switch (which) {
    case 0:
    case 1:
        return move_constant(c, unit, which, r);
    case 2:
        return unit < 2 ? usual(c, subtract[unit], 0, r, r) : INVALID;
    case 3:
        return unit < 2 ? usual(c, add[unit], 31, r, r) : usual(c, subtract[unit], 1, r, r);
    case 5:
        return usual(c, add[unit], 1, r, r);
    case 6:
        return unit == 1 ? usual(c, S_BITS(0x0e), 0, r, 0x0d) : INVALID; /* to ILC */
    case 7:
        return usual(c, toggle[unit], 1, r, r);
    default:
        return INVALID;
    }
}

static uint32_t expand_loop_buffer(const struct compact *c)
{
    uint32_t six_bits = field(c, 14, 2) << 4 | field(c, 7, 3) << 1 | field(c, 0, 1);
    uint32_t interval = (field(c, 14, 1) << 3 | field(c, 7, 3)) << 23;
    if (field(c, 13, 1))
        return six_bits << 18 | 0x30000 | field(c, 12, 1) << 13;
    if (field(c, 12, 1)) /* binutils has SPMASK's order here too, on which TI's loops collide */
        return (field(c, 0, 1) << 5 | six_bits >> 1) << 22 | 0x34000;
    if (field(c, 15, 1))
        return condition(field(c, 0, 1), 0) | interval | 0x3a000;
    return interval | 0x38000 | field(c, 0, 1) << 13;
}

static uint32_t expand_nop(const struct compact *c)
{
    return field(c, 13, 3) << 13;
}

/* The first that matches counts. */
static const struct {
    uint16_t mask, bits;
    uint32_t (*expand)(const struct compact *c);
} formats[] = {
    {0x0006, 0x0004, expand_access},
    {0x040e, 0x0000, expand_l3},
    {0x040e, 0x0400, expand_l3_constant},
    {0x040e, 0x0408, expand_l2},
    {0x000e, 0x000a, expand_s3},
    {0x001e, 0x0012, expand_s_constant},
    {0x041e, 0x0402, expand_shift},
    {0x041e, 0x0002, expand_field},
    {0x001e, 0x001e, expand_m3},
    {0x0026, 0x0006, expand_move},
    {0x007e, 0x0026, expand_l_constant},
    {0x007e, 0x002e, expand_s2},
    {0x007e, 0x0036, expand_d2},
    {0x087f, 0x0077, expand_push_or_pop},
    {0x187e, 0x006e, expand_branch_to_register},
    {0x1c66, 0x0866, expand_conditional_constant},
    {0x1c66, 0x1866, expand_one_register},
    {0x0c7e, 0x0c66, expand_loop_buffer},
    {0x1c7e, 0x0c76, expand_stack_step},
    {0x1fff, 0x0c6e, expand_nop},
};

uint32_t c66x_expand(uint32_t half, uint32_t header)
{
    struct compact c = {.half = half,
                        .side = (half & 1) << 1,
                        .first = bit_field(header, 19, 1) * 16,
                        .data_size = bit_field(header, 16, 3),
                        .branches = bit_field(header, 15, 1),
                        .saturates = bit_field(header, 14, 1)};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if ((half & formats[i].mask) == formats[i].bits)
            return formats[i].expand(&c);
    return INVALID;
}
