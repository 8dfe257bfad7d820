#include "board/emu/c66x/isa/access.h"

#include "board/emu/c66x/memory/memory.h"

uint32_t c66x_circular_mask(struct c66x *core, const struct op *op)
{
    size_t base = (size_t)(op->a - c66x_registers(core)), number = base % SIDE_REGISTERS;
    if (number < 4 || number > 7)
        return UINT32_MAX;
    uint32_t amr = core->control[CONTROL_AMR];
    uint32_t mode = amr >> (base / SIDE_REGISTERS * 8 + (number - 4) * 2) & 3;
    if (mode == 3)
        c66x_stop(core, op->address, "AMR gives the pointer of `%s` a reserved mode", op->text);
    return mode ? (UINT32_C(2) << (amr >> (mode == 1 ? 16 : 21) & 31)) - 1 : UINT32_MAX;
}

OPERATION(c66x_address)
{
    out[0] = c66x_offset(core, op, B * op->scale);
}

/* The chip would drop the low bits, which no correct program wants. */
static inline uint32_t aligned_address(struct c66x *core, const struct op *op, uint32_t size)
{
    uint32_t address = c66x_offset(core, op, B * op->scale);
    if (UNLIKELY(address % size))
        c66x_stop(core, op->address, "`%s` has the misaligned address 0x%08x", op->text, address);
    return address;
}

#define LOAD(name, type)                                                                           \
    static OPERATION(name)                                                                         \
    {                                                                                              \
        type value;                                                                                \
        c66x_memory_read(core, op, aligned_address(core, op, sizeof value), &value, sizeof value); \
        out[0] = (uint32_t)(int64_t)value;                                                         \
    }

#define STORE(name, size)                                                             \
    static OPERATION(name)                                                            \
    {                                                                                 \
        c66x_memory_write(core, op, aligned_address(core, op, size), op->data, size); \
    }

/* Two accesses, where one leaves a line or a circular buffer, which has at least 32 bytes. */
__attribute__((noinline)) static void split_access(struct c66x *core, const struct op *op,
                                                   uint32_t *out, uint32_t size)
{
    for (uint32_t done = 0, part; done < size; done += part) {
        uint32_t address = c66x_offset(core, op, B * op->scale + done);
        part = MIN(size - done, 32 - address % 32);
        core->caches.banks = 0;
        if (op->role == ROLE_LOAD)
            c66x_memory_read(core, op, address, (uint8_t *)out + done, part);
        else
            c66x_memory_write(core, op, address, (const uint8_t *)op->data + done, part);
    }
}

#define UNALIGNED(name, transfer, buffer, size)                                             \
    static OPERATION(name)                                                                  \
    {                                                                                       \
        uint32_t address = A + B * op->scale;                                               \
        if (UNLIKELY(core->control[CONTROL_AMR] || address % L1D_LINE > L1D_LINE - (size))) \
            split_access(core, op, out, size);                                              \
        else                                                                                \
            transfer(core, op, address, buffer, size);                                      \
    }

static OPERATION(lddw)
{
    c66x_memory_read(core, op, aligned_address(core, op, 8), out, 8);
}

/* clang-format off */
LOAD(ldb, int8_t)
LOAD(ldbu, uint8_t)
LOAD(ldh, int16_t)
LOAD(ldhu, uint16_t)
LOAD(ldw, uint32_t)
STORE(stb, 1)
STORE(sth, 2)
STORE(stw, 4)
STORE(stdw, 8)
UNALIGNED(ldnw, c66x_memory_read, out, 4)
UNALIGNED(ldndw, c66x_memory_read, out, 8)
UNALIGNED(stnw, c66x_memory_write, op->data, 4)
UNALIGNED(stndw, c66x_memory_write, op->data, 8)

const struct access c66x_accesses[16] = {
    [0x0] = {"ldhu", ldhu, ROLE_LOAD, 2},
    [0x1] = {"ldbu", ldbu, ROLE_LOAD, 1},
    [0x2] = {"ldb", ldb, ROLE_LOAD, 1},
    [0x3] = {"stb", stb, ROLE_STORE, 1},
    [0x4] = {"ldh", ldh, ROLE_LOAD, 2},
    [0x5] = {"sth", sth, ROLE_STORE, 2},
    [0x6] = {"ldw", ldw, ROLE_LOAD, 4},
    [0x7] = {"stw", stw, ROLE_STORE, 4},
    [0xa] = {"ldndw", ldndw, ROLE_LOAD, 8, true},
    [0xb] = {"ldnw", ldnw, ROLE_LOAD, 4, true},
    [0xc] = {"stdw", stdw, ROLE_STORE, 8},
    [0xd] = {"stnw", stnw, ROLE_STORE, 4, true},
    [0xe] = {"lddw", lddw, ROLE_LOAD, 8},
    [0xf] = {"stndw", stndw, ROLE_STORE, 8, true},
};
/* clang-format on */
