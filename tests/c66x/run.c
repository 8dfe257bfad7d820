/* c66x-run: runs a bare program on the simulator. link.sh links one. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/options.h"
#include "board/emu/c66x/c66x.h"
#include "tests/c66x/runtime/host.h"

enum { EXIT_STOPPED = 125 };

struct host {
    struct c66x_program program;
    struct c66x *core;
    uint8_t *memory;
    uint32_t arguments[HOST_ARGUMENT_COUNT], result;
    uint64_t issued_before; /* the profile was last cleared */
    bool exited;
};

struct settings {
    bool profile, help;
    size_t cycles;
};

static const struct option_spec specs[] = {
    {"profile", OPTION_FLAG, offsetof(struct settings, profile), NULL,
     "print each symbol's issue cycles and stalls at the end"},
    {"cycles", OPTION_SIZE, offsetof(struct settings, cycles), "N",
     "give up after so many issue cycles", 1, INT64_MAX},
    {"help", OPTION_FLAG, offsetof(struct settings, help), NULL, "print this text", .letter = 'h'},
    {0},
};

static uint8_t *memory_at(void *context, uint32_t address, uint32_t size)
{
    const struct host *host = context;
    uint32_t offset = address - HOST_MEMORY;
    return offset < HOST_MEMORY_SIZE && size <= HOST_MEMORY_SIZE - offset ? host->memory + offset
                                                                          : NULL;
}

static uint64_t issued(const struct host *host)
{
    uint64_t sum = host->issued_before;
    for (size_t i = 0; i <= host->program.symbol_count; i++)
        sum += c66x_counts(host->core)[i].issued;
    return sum;
}

static void take_profile(struct host *host, bool print)
{
    struct c66x_counts *counts = c66x_counts(host->core);
    if (print)
        c66x_profile_print(stdout, &host->program, counts);
    host->issued_before = issued(host);
    memset(counts, 0, (host->program.symbol_count + 1) * sizeof *counts);
}

static uint32_t transfer(enum host_call call, const char *path, uint8_t *data, uint32_t size)
{
    struct pool pool = {0};
    struct error err;
    struct bytes content = {data, size};
    bool done = call == HOST_WRITE_FILE
                    ? file_write(path, content, &err)
                    : file_read(&pool, path, &content, &err) &&
                          (content.size <= size ||
                           fail(&err, ERR_TOO_LARGE, "%s has more than %u bytes", path, size));
    if (!done)
        fprintf(stderr, "c66x-run: %s\n", err.message);
    else if (call == HOST_READ_FILE)
        memcpy(data, content.data, content.size);
    pool_free(&pool);
    return done ? (uint32_t)content.size : UINT32_MAX;
}

static bool serve(struct host *host, enum host_call call)
{
    const char *text = (const char *)memory_at(host, host->arguments[0], 1);
    uint8_t *data = memory_at(host, host->arguments[1], host->arguments[2]);
    switch (call) {
    case HOST_EXIT:
        host->exited = true;
        c66x_pause(host->core);
        return true;
    case HOST_PRINT:
        c66x_flush(host->core);
        return text && fputs(text, stdout) >= 0;
    case HOST_READ_FILE:
    case HOST_WRITE_FILE:
        c66x_flush(host->core);
        host->result = text && data ? transfer(call, text, data, host->arguments[2]) : UINT32_MAX;
        return true;
    case HOST_ISSUED:
        host->result = (uint32_t)issued(host);
        return true;
    case HOST_PROFILE:
        take_profile(host, host->arguments[0]);
        return true;
    }
    return false;
}

static bool read_register(void *context, uint32_t address, uint32_t *value)
{
    *value = ((const struct host *)context)->result;
    return address == HOST_CALL;
}

static bool write_register(void *context, uint32_t address, uint32_t value)
{
    struct host *host = context;
    uint32_t index = (address - HOST_ARGUMENTS) / 4;
    if (index < HOST_ARGUMENT_COUNT)
        host->arguments[index] = value;
    return index < HOST_ARGUMENT_COUNT || (address == HOST_CALL && serve(host, value));
}

static bool run(struct pool *pool, struct host *host, struct command_line line, struct error *err)
{
    struct settings settings = {.cycles = SIZE_MAX};
    struct option_set sets[] = {{specs, &settings, "Options"}, {0}};
    struct text_list operands = {0};
    if (!options_parse(pool, sets, line, &operands, err))
        return false;
    if (settings.help) {
        printf("Usage: c66x-run [OPTION...] PROGRAM.elf\n\nExits with the program's status, or "
               "with %d if the core stopped.\n",
               EXIT_STOPPED);
        settings = (struct settings){0};
        options_print_help(stdout, sets);
        return true;
    }
    if (operands.count != 1)
        return fail(err, ERR_INVALID_ARGUMENT, "it takes one program; see c66x-run --help");

    const struct c66x_bus bus = {host, memory_at, read_register, write_register};
    if (!c66x_program_read(pool, operands.items[0], &host->program, err) ||
        !(host->core = c66x_new(pool, &host->program, &bus, host->program.entry, err)) ||
        !c66x_load(host->core, err))
        return false;
    bool ran = c66x_run(host->core, settings.cycles, err);
    take_profile(host, settings.profile);
    return ran && (host->exited || fail(err, ERR_DEADLINE_EXCEEDED, "it is out of cycles"));
}

int main(int argc, char **argv)
{
    struct pool pool = {0};
    struct error err;
    /* One byte more, so that every text ends. */
    struct host host = {.memory = calloc(HOST_MEMORY_SIZE + 1, 1)};
    if (!host.memory)
        abort();
    bool ran = run(&pool, &host, (struct command_line){argv + 1, argc - 1}, &err);
    if (!ran)
        fprintf(stderr, "c66x-run: %s\n", err.message);
    pool_free(&pool);
    free(host.memory);
    return ran ? (int)host.arguments[0] : EXIT_STOPPED;
}
