#include "board/emu/simulated.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "board/emu/bus.h"
#include "board/emu/c66x/chip.h"
#include "board/emu/faults.h"
#include "board/remoteproc/sysfs.h"

/* How much longer than its cycles the simulator may take, on a PC that has other work too. */
enum { SLOWDOWN = 100 };

struct simulated {
    struct c66x_chip chip;
    const struct emulated *dsp;
    uint8_t *image;
};

bool simulated_read(struct pool *pool, const char *path, struct c66x_program *program,
                    struct resource_table *table, struct error *err)
{
    return c66x_program_read(pool, path, program, err) &&
           (c66x_chip_read_table(program, table, err) || fail_within(err, "%s", path));
}

static uint8_t *memory_at(struct c66x_chip *chip, uint32_t address, uint32_t size)
{
    const struct simulated *self = CONTAINER_OF(chip, struct simulated, chip);
    const struct emulated *dsp = self->dsp;
    const struct resource_table *table = &chip->table;
    const struct {
        uint8_t *memory;
        struct wire_span span;
    } parts[] = {
        {dsp->machine->shared, dsp->machine->region},
        {dsp->trace, {table->trace.address, TRACE_SIZE}},
        {self->image, {table->image.address, table->image.size}},
        {dsp->pool, {table->pool.address, BUS_POOL_BYTES}},
    };
    uint8_t *found = NULL;
    for (size_t i = 0; i < COUNT_OF(parts) && !found; i++)
        found = machine_within(parts[i].memory, parts[i].span, address, size);
    return found;
}

static void write_profile(const struct simulated *self)
{
    const struct emulated *dsp = self->dsp;
    struct sysfs_path path = sysfs_path("%s/cores/%s/profile", dsp->machine->root, dsp->label.text);
    FILE *file = fopen(path.text, "we");
    if (file)
        c66x_profile_print(file, &dsp->program, c66x_counts(self->chip.core));
    if (!file || fclose(file) != 0)
        log_warning("cannot write %s: %s", path.text, strerror(errno));
}

/* The host has not seen the reply yet, so this is where the emulator adds to it or spoils it. */
static void before_reply(struct c66x_chip *chip, uint32_t word)
{
    const struct simulated *self = CONTAINER_OF(chip, struct simulated, chip);
    const struct emulated *dsp = self->dsp;
    struct bus_message *message = bus_last_used(dsp->pool, RING_TO_HOST);
    struct wire_reply *reply = (struct wire_reply *)(void *)message->data;
    if (word != RING_TO_HOST || reply->header.magic != WIRE_MAGIC)
        return;
    if (reply->header.type == WIRE_HELLO)
        reply->hello.slowdown = SLOWDOWN;
    if (reply->header.type != WIRE_PING && dsp->machine->profiles)
        write_profile(self);
    memset(c66x_counts(chip->core), 0,
           (dsp->program.symbol_count + 1) * sizeof(struct c66x_counts));

    const struct bus_message *request = bus_last_used(dsp->pool, RING_FROM_HOST);
    message->header.size = (uint16_t)faults_apply(
        (struct bytes){request->data, request->header.size}, reply, message->header.size);
}

static bool run(struct simulated *self, struct pool *pool, struct error *err)
{
    const struct c66x_program *program = &self->dsp->program;
    struct c66x_chip *chip = &self->chip;
    if (!(self->image = pool_alloc(pool, chip->table.image.size, 1, err)) ||
        !c66x_chip_reset(chip, pool, program, err) || !c66x_load(chip->core, err))
        return false;
    /* As Linux does, which writes its answers over the loaded table. */
    uint8_t *table = memory_at(chip, program->resource_table.address, sizeof chip->table);
    if (!table)
        return fail(err, ERR_INVALID_ARGUMENT, "the resource table is outside the image");
    memcpy(table, &chip->table, sizeof chip->table);
    return c66x_run(chip->core, UINT64_MAX, err);
}

void simulated_main(const struct emulated *dsp)
{
    struct pool pool = {0};
    struct error err;
    struct simulated self = {
        {dsp->table, dsp->index ? DSP2_MAILBOX_ADDRESS : DSP1_MAILBOX_ADDRESS, PARENT_FD, memory_at,
         before_reply, dsp->machine->has_watchdogs},
        dsp,
    };
    if (!run(&self, &pool, &err))
        log_error("%s has stopped: %s", dsp->label.text, err.message);
    _exit(1);
}
