#include "board/emu/c66x/core.h"

#include <stdarg.h>

void c66x_stop(struct c66x *core, uint32_t address, const char *format, ...)
{
    char reason[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);

    const struct c66x_program *program = core->program;
    size_t index = c66x_program_symbol(program, address);
    if (index < program->symbol_count)
        error_set(core->err, ERR_INTERNAL, "at 0x%08x (%s+0x%x): %s", address,
                  program->symbols[index].name, address - program->symbols[index].address, reason);
    else
        error_set(core->err, ERR_INTERNAL, "at 0x%08x: %s", address, reason);
    longjmp(core->stop, 1);
}

void *c66x_allocate(struct c66x *core, size_t size)
{
    void *memory = pool_alloc(core->pool, 1, size, core->err);
    if (!memory)
        longjmp(core->stop, 1);
    return memory;
}

void c66x_pause(struct c66x *core)
{
    core->stop_at = 0;
}

void c66x_skip(struct c66x *core, uint64_t cycles)
{
    core->stalled += cycles;
}

struct c66x_counts *c66x_counts(struct c66x *core)
{
    return core->counts;
}
