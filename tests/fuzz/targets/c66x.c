/* The C66x simulator: a firmware file, or any words run as code. */
#include <elf.h>

#include "board/emu/c66x/chip.h"
#include "tests/fuzz/fuzz.h"

enum { AS_FILE, AS_CODE, CODE_ADDRESS = 0x00800000, CYCLES = 500 };

static void read_file(struct pool *pool, struct bytes input)
{
    struct c66x_program program;
    struct resource_table table;
    struct error err = {0};
    if (!accepted(c66x_program_parse(pool, input, &program, &err), &err))
        return;
    for (size_t i = 0; i < program.segment_count; i++)
        touch(program.segments[i].content);
    for (size_t i = 0; i < program.symbol_count; i++)
        touch_text(program.symbols[i].name);
    REQUIRE(c66x_program_symbol(&program, program.entry) <= program.symbol_count);
    accepted(c66x_chip_read_table(&program, &table, &err), &err);
}

/* With an empty table, the chip has nothing but the core's own memories. */
static void run_code(struct pool *pool, struct bytes input)
{
    struct c66x_segment segment = {CODE_ADDRESS, (uint32_t)input.size, input};
    struct c66x_range code = {CODE_ADDRESS, segment.size};
    struct c66x_program program = {CODE_ADDRESS, &segment, &code, NULL, 1, 1};
    struct c66x_chip chip = {0};
    struct error err = {0};
    accepted(c66x_chip_reset(&chip, pool, &program, &err) && c66x_load(chip.core, &err) &&
                 c66x_run(chip.core, CYCLES, &err),
             &err);
}

static void run(struct pool *pool, struct bytes input)
{
    if (take_byte(&input) % 2 == AS_FILE)
        read_file(pool, input);
    else
        run_code(pool, input);
}

static void make_seeds(struct seeds *seeds)
{
    static const struct file {
        Elf32_Ehdr header;
        Elf32_Phdr segment;
        Elf32_Shdr sections[3];
        Elf32_Sym symbol;
        char names[20];
        struct resource_table table;
    } file = {
        {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32},
         ET_EXEC,
         EM_TI_C6000,
         .e_phoff = offsetof(struct file, segment),
         .e_shoff = offsetof(struct file, sections),
         .e_phnum = 1,
         .e_shnum = 3},
        {PT_LOAD, offsetof(struct file, table), .p_filesz = sizeof file.table, .p_memsz = 4096},
        {{.sh_offset = offsetof(struct file, names), .sh_size = sizeof file.names},
         {1, SHT_PROGBITS, SHF_EXECINSTR, .sh_size = sizeof file.table},
         {0, SHT_SYMTAB, .sh_offset = offsetof(struct file, symbol), sizeof file.symbol}},
        {2, .st_shndx = 1},
        "\0.resource_table",
    };
    /* mvk 9,b0; mvc b0,ilc; nop 3; sploop 1; nop 4; spkernel || add a0,a0,a0; b .; nop 5 */
    static const uint32_t loop[16] = {0x000004aa, 0x068003a2, 0x00004000, 0x00038000, 0x00006000,
                                      0x00034001, 0x00000078, 0x00000010, 0x00008000};
    seeds_add(seeds, AS_FILE, (struct bytes){(const uint8_t *)&file, sizeof file});
    seeds_add(seeds, AS_CODE, (struct bytes){(const uint8_t *)loop, sizeof loop});
}

const struct fuzz_target c66x_target = {"c66x", 1024, run, make_seeds};
