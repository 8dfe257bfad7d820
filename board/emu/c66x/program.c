#include "board/emu/c66x/program.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

static bool slice(struct bytes file, uint64_t offset, uint64_t size, struct bytes *part,
                  struct error *err)
{
    if (offset + size > file.size)
        return fail(err, ERR_INVALID_ARGUMENT, "it is cut short; build or copy it again");
    *part = (struct bytes){file.data + offset, (size_t)size};
    return true;
}

/* An aligned copy of one of the file's tables. */
static void *read_table(struct pool *pool, struct bytes file, uint32_t offset, uint64_t size,
                        struct error *err)
{
    struct bytes part;
    return slice(file, offset, size, &part, err) ? pool_copy(pool, part.data, part.size, err)
                                                 : NULL;
}

static bool read_segments(struct pool *pool, struct bytes file, const Elf32_Ehdr *header,
                          struct c66x_program *program, struct error *err)
{
    const Elf32_Phdr *all =
        read_table(pool, file, header->e_phoff, header->e_phnum * sizeof *all, err);
    if (!all || !(program->segments = POOL_NEW(pool, struct c66x_segment, header->e_phnum, err)))
        return false;
    for (const Elf32_Phdr *at = all; at < all + header->e_phnum; at++) {
        if (at->p_type != PT_LOAD || at->p_memsz == 0)
            continue;
        struct c66x_segment *segment = &program->segments[program->segment_count++];
        *segment = (struct c66x_segment){at->p_paddr, MAX(at->p_memsz, at->p_filesz)};
        if (!slice(file, at->p_offset, at->p_filesz, &segment->content, err))
            return false;
    }
    return true;
}

struct sections {
    struct bytes file;
    const Elf32_Shdr *all;
    size_t count;
};

/* A name from a section of strings, or an empty one if the file is damaged there. */
static const char *name_at(const struct sections *sections, uint32_t index, uint32_t offset)
{
    struct bytes strings;
    struct error ignored;
    if (index >= sections->count ||
        !slice(sections->file, sections->all[index].sh_offset, sections->all[index].sh_size,
               &strings, &ignored) ||
        offset >= strings.size || strings.data[strings.size - 1])
        return "";
    return (const char *)strings.data + offset;
}

static int by_address(const void *left, const void *right)
{
    const struct c66x_symbol *a = left, *b = right;
    return a->address == b->address ? strcmp(a->name, b->name) : a->address < b->address ? -1 : 1;
}

static bool read_symbols(struct pool *pool, const struct sections *sections,
                         const Elf32_Shdr *table, struct c66x_program *program, struct error *err)
{
    const Elf32_Sym *all = read_table(pool, sections->file, table->sh_offset, table->sh_size, err);
    size_t count = table->sh_size / sizeof *all;
    if (!all || !(program->symbols = POOL_NEW(pool, struct c66x_symbol, count, err)))
        return false;
    for (const Elf32_Sym *at = all; at < all + count; at++) {
        const char *name = name_at(sections, table->sh_link, at->st_name);
        bool compilers_label = name[0] == '.' || name[0] == '$';
        if (name[0] && !compilers_label && at->st_shndx < sections->count &&
            sections->all[at->st_shndx].sh_flags & SHF_EXECINSTR)
            program->symbols[program->symbol_count++] = (struct c66x_symbol){at->st_value, name};
    }
    qsort(program->symbols, program->symbol_count, sizeof *program->symbols, by_address);
    return true;
}

static bool read_sections(struct pool *pool, struct bytes file, const Elf32_Ehdr *header,
                          struct c66x_program *program, struct error *err)
{
    const Elf32_Shdr *all =
        read_table(pool, file, header->e_shoff, header->e_shnum * sizeof *all, err);
    struct sections sections = {file, all, header->e_shnum};
    if (!all || !(program->code = POOL_NEW(pool, struct c66x_range, sections.count, err)))
        return false;
    for (const Elf32_Shdr *at = all; at < all + sections.count; at++) {
        struct c66x_range range = {at->sh_addr, at->sh_size};
        if (at->sh_flags & SHF_EXECINSTR)
            program->code[program->code_count++] = range;
        if (strcmp(name_at(&sections, header->e_shstrndx, at->sh_name), ".resource_table") == 0)
            program->resource_table = range;
        if (at->sh_type == SHT_SYMTAB && !program->symbols &&
            !read_symbols(pool, &sections, at, program, err))
            return false;
    }
    return true;
}

bool c66x_program_parse(struct pool *pool, struct bytes file, struct c66x_program *program,
                        struct error *err)
{
    Elf32_Ehdr header = {0};
    if (file.size >= sizeof header)
        memcpy(&header, file.data, sizeof header);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS32 ||
        header.e_machine != EM_TI_C6000 || header.e_type != ET_EXEC)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "it is no little-endian C6000 executable; link one with tic6x-elf-gcc");
    *program = (struct c66x_program){.entry = header.e_entry};
    return read_segments(pool, file, &header, program, err) &&
           read_sections(pool, file, &header, program, err);
}

bool c66x_program_read(struct pool *pool, const char *path, struct c66x_program *program,
                       struct error *err)
{
    struct bytes file;
    return file_read(pool, path, &file, err) &&
           (c66x_program_parse(pool, file, program, err) || fail_within(err, "%s", path));
}

bool c66x_program_is_code(const struct c66x_program *program, uint32_t address)
{
    for (size_t i = 0; i < program->code_count; i++)
        if (address - program->code[i].address < program->code[i].size)
            return true;
    return false;
}

size_t c66x_program_symbol(const struct c66x_program *program, uint32_t address)
{
    size_t low = 0, high = program->symbol_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (program->symbols[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? low - 1 : program->symbol_count;
}
