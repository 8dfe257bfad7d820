#include "board/emu/c66x/isa/control.h"

#include "board/emu/c66x/core.h"
#include "board/emu/c66x/memory/operations.h"

enum {
    CSR_AT_RESET = 0x15000100, /* a C66x, little-endian */
    CSR_SATURATED = 1 << 9,
    CSR_INTERRUPTS = 3, /* may be set, since no interrupt is ever enabled */
    GFPGFR_AT_RESET = 0x0700001d,
    ILC_CYCLES = 4,
};

/* Those that are not `simulated` steer interrupts, exceptions and rounding. */
static const struct {
    const char *read, *written;
    bool simulated;
} controls[CONTROL_REGISTERS] = {
    [0x00] = {"amr", "amr", true},     [0x01] = {"csr", "csr", true},
    [0x02] = {"ifr", "isr"},           [0x03] = {NULL, "icr"},
    [0x04] = {"ier", "ier"},           [0x05] = {"istp", "istp"},
    [0x06] = {"irp", "irp", true},     [0x07] = {"nrp", "nrp", true},
    [0x0a] = {"tscl", "tscl", true},   [0x0b] = {"tsch", NULL, true},
    [0x0d] = {"ilc", "ilc", true},     [0x0e] = {"rilc", "rilc", true},
    [0x0f] = {"rep", "rep"},           [0x10] = {"pce1", NULL, true},
    [0x11] = {"dnum", NULL, true},     [0x12] = {"fadcr", "fadcr"},
    [0x13] = {"faucr", "faucr"},       [0x14] = {"fmcr", "fmcr"},
    [0x15] = {"ssr", "ssr", true},     [0x16] = {"gplya", "gplya", true},
    [0x17] = {"gplyb", "gplyb", true}, [0x18] = {"gfpgfr", "gfpgfr", true},
    [0x1a] = {"tsr", "tsr"},           [0x1b] = {"itsr", "itsr"},
    [0x1c] = {"ntsr", "ntsr"},         [0x1d] = {"efr", "ecr"},
    [0x1f] = {"ierr", "ierr"},
};

void c66x_control_reset(struct c66x *core)
{
    core->control[CONTROL_CSR] = CSR_AT_RESET;
    core->control[CONTROL_GFPGFR] = GFPGFR_AT_RESET;
}

uint32_t c66x_control(const struct c66x *core, int number)
{
    return core->control[number];
}

const char *c66x_control_name(uint32_t number, bool writing)
{
    return writing ? controls[number].written : controls[number].read;
}

void c66x_note_saturation(struct c66x *core, int unit)
{
    core->control[CONTROL_CSR] |= CSR_SATURATED;
    core->control[CONTROL_SSR] |= 1u << (unit >= UNIT_M ? unit - 2 : unit);
}

OPERATION(c66x_not_simulated)
{
    c66x_stop(core, op->address, "`%s` is not simulated", op->text);
}

OPERATION(c66x_read_control)
{
    uint32_t number = op->constant[0];
    if (!controls[number].simulated)
        c66x_not_simulated(op, out, core);
    if (number == CONTROL_TSCL && core->counting) {
        uint64_t count = c66x_now(core) - core->counter_start;
        core->control[CONTROL_TSCL] = (uint32_t)count;
        core->control[CONTROL_TSCH] = (uint32_t)(count >> 32);
    }
    out[0] = number == CONTROL_PCE1 ? op->address & ~31u : core->control[number];
}

OPERATION(c66x_write_control)
{
    uint32_t number = op->constant[0], *control = &core->control[number];
    if (!controls[number].simulated)
        c66x_not_simulated(op, out, core);
    if (number == CONTROL_TSCL) {
        if (!core->counting)
            core->counter_start = c66x_now(core);
        core->counting = true;
    } else if (number == CONTROL_CSR) {
        *control = CSR_AT_RESET | (A & CSR_INTERRUPTS) | (A & *control & CSR_SATURATED);
    } else {
        *control = A;
    }
    if (number == CONTROL_ILC)
        core->ilc_ready_at = core->issued + ILC_CYCLES;
}

static void branch_to(struct c66x *core, const struct op *op, uint32_t target)
{
    struct slot *slot = c66x_slot(core, BRANCH_DELAY);
    if (slot->branches)
        c66x_stop(core, op->address, "two branches are taken in one cycle");
    slot->branches = true;
    slot->target = target;
}

OPERATION(c66x_branch)
{
    branch_to(core, op, A);
}

OPERATION(c66x_branch_to_control)
{
    branch_to(core, op, core->control[op->constant[0]]);
}

OPERATION(c66x_call)
{
    branch_to(core, op, A);
    out[0] = op->constant[1];
}

OPERATION(c66x_branch_if_positive)
{
    if (SB >= 0)
        branch_to(core, op, A);
}

OPERATION(c66x_branch_and_decrement)
{
    c66x_branch_if_positive(op, out, core);
    out[0] = B - (SB >= 0);
}

OPERATION(c66x_fence)
{
    c66x_memory_fence(core);
}
