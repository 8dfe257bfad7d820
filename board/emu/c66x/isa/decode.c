#include "board/emu/c66x/isa/decode.h"

#include <stdarg.h>
#include <string.h>

#include "base/endian.h"
#include "board/emu/c66x/isa/access.h"
#include "board/emu/c66x/isa/compact.h"
#include "board/emu/c66x/isa/integer.h"

enum { RETURN_REGISTER = 3 };

struct decoder {
    uint32_t word;
    uint32_t header; /* 0 in a fetch packet without one */
    bool compact;
    const uint32_t *registers;
    struct instruction *instruction;
    struct op *op;
    int side;
    char condition[8], operands[40];
    const char *mnemonic;
    bool invalid;
};

static uint32_t field(const struct decoder *d, int low, int width)
{
    return bit_field(d->word, low, width);
}

static int32_t signed_field(const struct decoder *d, int low, int width)
{
    return sign_extend(field(d, low, width), width);
}

PRINTF_LIKE(2, 3) static void print_operand(struct decoder *d, const char *format, ...)
{
    size_t used = strlen(d->operands);
    if (used)
        d->operands[used++] = ',';
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(d->operands + used, sizeof d->operands - used, format, arguments);
    va_end(arguments);
}

/* `count` registers from `number`, as an operand. Returns the set of them. */
static uint64_t name_registers(struct decoder *d, int side, uint32_t number, uint32_t count)
{
    if (count == 1)
        print_operand(d, "%c%u", 'a' + side, number);
    else
        print_operand(d, "%c%u:%c%u", 'a' + side, number + count - 1, 'a' + side, number);
    d->invalid |= number % count != 0;
    return ((UINT64_C(1) << count) - 1) << (side * SIDE_REGISTERS + number);
}

static const uint32_t *unnamed_source(struct decoder *d, uint32_t index)
{
    d->op->reads |= UINT64_C(1) << index;
    return &d->registers[index];
}

static const uint32_t *source(struct decoder *d, int side, uint32_t number, uint32_t count)
{
    uint64_t set = name_registers(d, side, number, count);
    d->op->reads |= set;
    if (side != d->side && d->op->role != ROLE_STORE)
        d->op->crossed = set;
    return &d->registers[side * SIDE_REGISTERS + number];
}

static const uint32_t *crossing_source(struct decoder *d, uint32_t number, uint32_t count)
{
    return source(d, d->side ^ (int)field(d, 12, 1), number, count);
}

static void result(struct decoder *d, int side, uint32_t number, uint32_t count)
{
    d->op->writes = name_registers(d, side, number, count);
    d->op->result = (uint8_t)(side * SIDE_REGISTERS + number);
}

static void word_result(struct decoder *d)
{
    result(d, d->side, field(d, 23, 5), 1);
}

/* It fills a pair, for the instructions that apply one constant to both halves. */
static const uint32_t *unnamed_constant(struct decoder *d, uint32_t value)
{
    d->op->constant[0] = d->op->constant[1] = value;
    return d->op->constant;
}

static const uint32_t *constant(struct decoder *d, int32_t value)
{
    print_operand(d, "%d", value);
    return unnamed_constant(d, (uint32_t)value);
}

static const uint32_t *target(struct decoder *d, int32_t bytes)
{
    uint32_t address = (d->op->address & ~(FETCH_BYTES - 1u)) + (uint32_t)bytes;
    print_operand(d, "0x%x", address);
    return unnamed_constant(d, address);
}

static void nops(struct decoder *d, uint32_t count)
{
    print_operand(d, "%u", count);
    d->op->nops = (uint8_t)count;
}

static void begin(struct decoder *d, const char *mnemonic, enum unit unit, enum op_role role,
                  op_function *run)
{
    d->mnemonic = mnemonic;
    d->op->unit = (uint8_t)(unit == UNIT_NONE ? UNIT_NONE : unit + d->side);
    d->op->role = role;
    d->op->run = run;
}

static uint32_t register_count(char letter)
{
    return letter == 'q' ? 4 : strchr("pXh", letter) ? 2 : 1;
}

static const uint32_t *shaped_source(struct decoder *d, char letter, int low)
{
    uint32_t number = field(d, low, 5);
    if (letter == 's' || letter == 'u')
        return constant(d, letter == 's' ? signed_field(d, low, 5) : (int32_t)number);
    if (letter == 'x' || letter == 'X')
        return crossing_source(d, number, register_count(letter));
    return source(d, d->side, letter == 'h' ? number & ~1u : number, register_count(letter));
}

static void decode_shape(struct decoder *d, const struct op_encoding *encoding)
{
    bool swapped = encoding->shape[0] == '~';
    const char *shape = encoding->shape + swapped;
    bool binary = strlen(shape) == 3;
    d->op->a = shaped_source(d, *shape++, binary != swapped ? 13 : 18);
    d->op->b = binary ? shaped_source(d, *shape++, swapped ? 13 : 18) : d->op->a;
    result(d, d->side, field(d, 23, 5), register_count(*shape));
    d->invalid |= d->word & ~encoding->mask & 1 << 12 && !d->op->crossed;
}

static bool decode_from_table(struct decoder *d, const struct opcode *table)
{
    bool unconditional = (d->word & CONDITION_MASK) == UNCONDITIONAL;
    for (const struct opcode *row = table; row->mnemonic; row++)
        for (size_t i = 0; i < COUNT_OF(row->encodings) && row->encodings[i].shape; i++) {
            const struct op_encoding *encoding = &row->encodings[i];
            if ((d->word & encoding->mask) != encoding->bits ||
                unconditional != (encoding->bits >= UNCONDITIONAL))
                continue;
            begin(d, row->mnemonic, encoding->unit, ROLE_COMPUTE, row->run);
            d->op->timing = row->timing;
            decode_shape(d, encoding);
            return true;
        }
    return false;
}

/* An access's mode, in bits 12-9. */
enum { MODE_ADD = 1, MODE_AFTER = 2, MODE_REGISTER = 4, MODE_MODIFY = 8 };

struct pointer {
    uint32_t base, offset, mode;
    bool scaled;
};

static void decode_pointer(struct decoder *d, const struct access *access, struct pointer pointer)
{
    struct op *op = d->op;
    uint32_t mode = pointer.mode, scale = pointer.scaled ? access->size : 1;
    const char *sign =
        mode & MODE_MODIFY ? (mode & MODE_ADD ? "++" : "--") : (mode & MODE_ADD ? "+" : "-");
    char offset[16], side = (char)('a' + d->side);
    if (mode & MODE_REGISTER)
        snprintf(offset, sizeof offset, pointer.scaled ? "[%c%u]" : "(%c%u)", side, pointer.offset);
    else
        snprintf(offset, sizeof offset, "(%u)", pointer.offset * scale);
    print_operand(d, "*%s%c%u%s%s", mode & MODE_AFTER ? "" : sign, side, pointer.base,
                  mode & MODE_AFTER ? sign : "", offset);
    d->invalid |= (mode & (MODE_AFTER | MODE_MODIFY)) == MODE_AFTER;

    uint32_t first = (uint32_t)d->side * SIDE_REGISTERS;
    op->a = unnamed_source(d, first + pointer.base);
    op->b = mode & MODE_REGISTER ? unnamed_source(d, first + pointer.offset)
                                 : unnamed_constant(d, pointer.offset);
    op->scale = mode & MODE_ADD ? scale : -scale;
    if (mode & MODE_MODIFY) {
        struct op *update = &d->instruction->ops[d->instruction->op_count++];
        *update = *op;
        update->run = c66x_address;
        update->role = ROLE_COMPUTE;
        update->is_update = true;
        update->result = (uint8_t)(first + pointer.base);
        update->writes = UINT64_C(1) << update->result;
    }
    if (mode & MODE_AFTER)
        op->scale = 0;
}

static void decode_access(struct decoder *d)
{
    bool far = field(d, 3, 1); /* a 15-bit offset from B14 or B15 */
    const struct access *access = &c66x_accesses[field(d, 4, 3) | (far ? 0 : field(d, 8, 1) << 3)];
    if (!access->mnemonic)
        return;
    struct op *op = d->op;
    struct pointer pointer = {field(d, 18, 5), field(d, 13, 5), field(d, 9, 4), true};
    uint32_t data = field(d, 23, 5), count = access->size == 8 ? 2 : 1;
    if (far)
        pointer = (struct pointer){14 + field(d, 7, 1), field(d, 8, 15), MODE_ADD, true};
    if (access->unaligned && count == 2) {
        pointer.scaled = data & 1;
        data &= ~1u;
    }
    op->data_side = (uint8_t)d->side;
    d->side = far || field(d, 7, 1);
    begin(d, access->mnemonic, UNIT_D, access->role, access->run);
    if (access->role == ROLE_STORE)
        op->data = source(d, op->data_side, data, count);
    decode_pointer(d, access, pointer);
    op->unaligned = access->unaligned;
    if (access->role == ROLE_LOAD) {
        result(d, op->data_side, data, count);
        op->timing.delay = LOAD_DELAY;
        op->nops = d->header & HEADER_PROTECTED ? LOAD_DELAY : 0;
    }
}

static void decode_far_address(struct decoder *d)
{
    static const char *const mnemonics[8] = {[3] = "addab", [5] = "addah", [7] = "addaw"};
    begin(d, mnemonics[field(d, 4, 3)], UNIT_D, ROLE_COMPUTE, c66x_address);
    d->op->scale = 1u << field(d, 5, 2) >> 1;
    d->op->a = source(d, 1, 14 + field(d, 7, 1), 1);
    d->op->b = constant(d, (int32_t)field(d, 8, 15));
    word_result(d);
}

static void decode_constant(struct decoder *d)
{
    struct op *op = d->op;
    bool add = field(d, 2, 5) == 0x14, high = !add && field(d, 6, 1);
    begin(d,
          add    ? "addk"
          : high ? "mvkh"
                 : "mvk",
          UNIT_S, ROLE_COMPUTE,
          add    ? c66x_add
          : high ? c66x_move_high
                 : c66x_move);
    if (high)
        print_operand(d, "%u", field(d, 7, 16) << 16);
    op->a = high ? unnamed_constant(d, field(d, 7, 16) << 16) : constant(d, signed_field(d, 7, 16));
    word_result(d);
    op->b = add || high ? unnamed_source(d, op->result) : op->a;
}

static void decode_field(struct decoder *d)
{
    static const char *const mnemonics[] = {"extu", "ext", "set", "clr"};
    begin(d, mnemonics[field(d, 6, 2)], UNIT_S, ROLE_COMPUTE,
          c66x_field_operations[field(d, 6, 2)]);
    d->op->a = source(d, d->side, field(d, 18, 5), 1);
    print_operand(d, "%u,%u", field(d, 13, 5), field(d, 8, 5));
    d->op->b = unnamed_constant(d, field(d, 8, 10));
    word_result(d);
}

static void decode_branch(struct decoder *d)
{
    bool call = (d->word & CONDITION_MASK) == UNCONDITIONAL;
    begin(d, call ? "callp" : "b", UNIT_S, call ? ROLE_CALL : ROLE_BRANCH,
          call ? c66x_call : c66x_branch);
    d->op->a = target(d, signed_field(d, 7, 21) * 4);
    if (call) {
        result(d, d->side, RETURN_REGISTER, 1);
        d->op->nops = BRANCH_DELAY;
    }
}

static void decode_branch_with_nops(struct decoder *d)
{
    begin(d, "bnop", UNIT_S, ROLE_BRANCH, c66x_branch);
    d->op->a = target(d, signed_field(d, 16, 12) * (d->header ? 2 : 4));
    nops(d, field(d, 13, 3));
}

static void decode_branch_to_register(struct decoder *d)
{
    bool with_nops = field(d, 23, 1);
    begin(d, with_nops ? "bnop" : "b", UNIT_S, ROLE_BRANCH, c66x_branch);
    d->op->a = crossing_source(d, field(d, 18, 5), 1);
    if (with_nops)
        nops(d, field(d, 13, 3));
    d->invalid |= (!d->side && !d->compact) || (!with_nops && field(d, 13, 3));
}

static void decode_branch_to_control(struct decoder *d)
{
    begin(d, "b", UNIT_S, ROLE_BRANCH, c66x_branch_to_control);
    print_operand(d, "%s", c66x_control_name(*unnamed_constant(d, field(d, 18, 5)), false));
}

static void decode_counted_branch(struct decoder *d)
{
    bool decrement = field(d, 12, 1);
    begin(d, decrement ? "bdec" : "bpos", UNIT_S, ROLE_BRANCH,
          decrement ? c66x_branch_and_decrement : c66x_branch_if_positive);
    d->op->a = target(d, signed_field(d, 13, 10) * 4);
    word_result(d);
    d->op->b = unnamed_source(d, d->op->result);
    if (!decrement)
        d->op->writes = 0;
}

static void decode_return_address(struct decoder *d)
{
    begin(d, "addkpc", UNIT_S, ROLE_COMPUTE, c66x_move);
    d->op->a = target(d, signed_field(d, 16, 7) * 4);
    word_result(d);
    nops(d, field(d, 13, 3));
}

static void decode_control_move(struct decoder *d)
{
    bool writing = !field(d, 6, 1);
    uint32_t number = *unnamed_constant(d, field(d, writing ? 23 : 18, 5));
    const char *name = c66x_control_name(number, writing);
    if (!name)
        return;
    begin(d, "mvc", UNIT_S, ROLE_COMPUTE, writing ? c66x_write_control : c66x_read_control);
    if (writing)
        d->op->a = crossing_source(d, field(d, 18, 5), 1);
    print_operand(d, "%s", name);
    if (!writing)
        word_result(d);
}

static void decode_nop(struct decoder *d)
{
    uint32_t count = field(d, 13, 4);
    if (count == 15) {
        begin(d, "idle", UNIT_NONE, ROLE_COMPUTE, c66x_not_simulated);
    } else if (count <= 8) {
        begin(d, "nop", UNIT_NONE, ROLE_NOP, NULL);
        print_operand(d, "%u", count + 1);
        d->op->nops = (uint8_t)count;
    }
}

/* With no interrupt ever enabled, DINT and RINT have nothing to do. */
static void decode_system(struct decoder *d)
{
    static const char *const mnemonics[8] = {"swe", "swenr", "dint", "rint", "mfence"};
    static op_function *const runs[8] = {c66x_not_simulated, c66x_not_simulated, [4] = c66x_fence};
    uint32_t which = field(d, 13, 3);
    begin(d, mnemonics[which], UNIT_NONE, runs[which] ? ROLE_COMPUTE : ROLE_NOP, runs[which]);
}

static void decode_sploop(struct decoder *d)
{
    static const char *const mnemonics[4] = {"sploop", "sploopd", NULL, "sploopw"};
    static const enum op_role roles[4] = {ROLE_SPLOOP, ROLE_SPLOOPD, [3] = ROLE_SPLOOPW};
    begin(d, mnemonics[field(d, 13, 2)], UNIT_NONE, roles[field(d, 13, 2)], NULL);
    d->invalid |= *constant(d, (int32_t)field(d, 23, 5) + 1) > 14;
}

/* Its operands cannot be told apart without the loop's interval, so they are not printed. */
static void decode_spkernel(struct decoder *d)
{
    d->op->reloads = field(d, 13, 1);
    begin(d, d->op->reloads ? "spkernelr" : "spkernel", UNIT_NONE, ROLE_SPKERNEL, NULL);
    d->invalid |= *unnamed_constant(d, field(d, 22, 6)) && d->op->reloads;
}

static void decode_spmask(struct decoder *d)
{
    d->op->reloads = field(d, 13, 1);
    begin(d, d->op->reloads ? "spmaskr" : "spmask", UNIT_NONE, ROLE_SPMASK, NULL);
    uint32_t units = *unnamed_constant(d, field(d, 18, 8));
    for (int unit = 0; unit < UNIT_NONE; unit++)
        if (units >> unit & 1)
            print_operand(d, "%c%d", "LSDM"[unit / 2], unit % 2 + 1);
}

/* The formats outside the usual layout. The first that matches counts. */
static const struct format {
    uint32_t mask, bits;
    void (*decode)(struct decoder *d);
} formats[] = {
    {0xf000000c, 0x1000000c, decode_far_address},
    {0xf000007c, 0x10000010, decode_branch},
    {0xffff1ffe, 0x10000000, decode_system},
    {0x00000004, 0x00000004, decode_access},
    {0x0000003c, 0x00000028, decode_constant},
    {0x0000007c, 0x00000050, decode_constant},
    {0x0000003c, 0x00000008, decode_field},
    {0x0000007c, 0x00000010, decode_branch},
    {0x00001ffc, 0x00000120, decode_branch_with_nops},
    {0x0f030ffc, 0x00000360, decode_branch_to_register},
    {0x0ffbfffe, 0x001800e2, decode_branch_to_control},
    {0x00000ffc, 0x00000020, decode_counted_branch},
    {0x00001ffe, 0x00000162, decode_return_address},
    {0x0003effe, 0x000003a2, decode_control_move},
    {0x0003fffe, 0x000003e2, decode_control_move},
    {0xfffe1ffe, 0x00000000, decode_nop},
    {0x007f9ffe, 0x00038000, decode_sploop},
    {0xf03fdffe, 0x00034000, decode_spkernel},
    {0xfc03dffe, 0x00030000, decode_spmask},
};

static void decode_condition(struct decoder *d)
{
    static const uint8_t predicates[8] = {0, 32, 33, 34, 1, 2, 0};
    uint32_t which = field(d, 29, 3), index = predicates[which];
    d->invalid |= which == 7;
    if (which == 0)
        return;
    d->op->predicate = unnamed_source(d, index);
    d->op->if_zero = field(d, 28, 1);
    snprintf(d->condition, sizeof d->condition, "[%s%c%u] ", d->op->if_zero ? "!" : "",
             'a' + index / SIDE_REGISTERS, index % SIDE_REGISTERS);
}

static void decode_word(struct decoder *d)
{
    bool unconditional = (d->word & CONDITION_MASK) == UNCONDITIONAL;
    d->side = (int)field(d, 1, 1);
    decode_condition(d);
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++)
        if ((d->word & format->mask) == format->bits &&
            unconditional == (format->bits >= UNCONDITIONAL)) {
            format->decode(d);
            return;
        }
    d->invalid |=
        !decode_from_table(d, c66x_integer_opcodes) && !decode_from_table(d, c66x_packed_opcodes) &&
        !decode_from_table(d, c66x_multiply_opcodes) && !decode_from_table(d, c66x_float_opcodes);
}

static void print_instruction(const struct decoder *d)
{
    struct op *op = d->op;
    char unit[12] = "";
    bool access = op->role == ROLE_LOAD || op->role == ROLE_STORE;
    if (op->unit != UNIT_NONE)
        snprintf(unit, sizeof unit, " .%c%d%s", "LSDM"[op->unit / 2], op -> unit % 2 + 1,
                 access ? (op->data_side ? "T2" : "T1") : op -> crossed ? "X" : "");
    snprintf(op->text, sizeof op->text, "%s%s%s%s%s", d->condition, d->mnemonic, unit,
             d->operands[0] ? " " : "", d->operands);
    memcpy(d->instruction->ops[1].text, op->text, sizeof op->text);
}

bool c66x_decode(const uint8_t fetch_packet[FETCH_BYTES], uint32_t address,
                 const uint32_t *registers, struct instruction *instruction)
{
    uint32_t offset = address % FETCH_BYTES, last = load_le32(fetch_packet + HEADER_OFFSET);
    struct decoder d = {.header = is_header(last) ? last : 0,
                        .registers = registers,
                        .instruction = instruction,
                        .op = instruction->ops};
    d.compact = offset < HEADER_OFFSET && d.header >> (HEADER_LAYOUT + offset / 4) & 1;
    *instruction = (struct instruction){.ops[0].address = address, .op_count = 1};
    instruction->size = d.compact ? 2 : 4;
    instruction->next = address + instruction->size;
    if (d.header && instruction->next % FETCH_BYTES == HEADER_OFFSET)
        instruction->next += 4;
    if (offset % instruction->size)
        return false;

    const uint8_t *at = fetch_packet + offset;
    instruction->bits = d.compact ? load_le16(at) : load_le32(at);
    instruction->parallel = (d.compact ? d.header >> offset / 2 : instruction->bits) & 1;
    d.word = d.compact ? c66x_expand(instruction->bits, d.header) : instruction->bits;
    decode_word(&d);
    if (d.invalid || !d.mnemonic)
        return false;
    print_instruction(&d);
    return true;
}
