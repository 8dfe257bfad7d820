#include "board/doctor/firmware_file.h"

#include <elf.h>
#include <string.h>

#define FIX "; build it again with board/firmware/build.sh"

static bool copy_from(struct bytes content, uint64_t offset, void *to, size_t size)
{
    if (offset > content.size || size > content.size - offset)
        return false;
    memcpy(to, content.data + offset, size);
    return true;
}

static bool read_section(struct bytes content, const Elf32_Ehdr *header, unsigned index,
                         Elf32_Shdr *section)
{
    return index < header->e_shnum &&
           copy_from(content, header->e_shoff + (uint64_t)index * sizeof *section, section,
                     sizeof *section);
}

static bool find_table(struct bytes content, const Elf32_Ehdr *header, Elf32_Shdr *section)
{
    static const char wanted[] = ".resource_table";
    Elf32_Shdr names;
    if (!read_section(content, header, header->e_shstrndx, &names))
        return false;
    for (unsigned i = 0; read_section(content, header, i, section); i++) {
        char name[sizeof wanted];
        if (copy_from(content, (uint64_t)names.sh_offset + section->sh_name, name, sizeof name) &&
            memcmp(name, wanted, sizeof wanted) == 0)
            return true;
    }
    return false;
}

bool firmware_file_read(struct bytes content, struct firmware_file *file, struct error *err)
{
    Elf32_Ehdr header;
    if (!copy_from(content, 0, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS32 ||
        header.e_ident[EI_DATA] != ELFDATA2LSB)
        return fail(err, ERR_INVALID_ARGUMENT, "it is no 32-bit little-endian ELF file" FIX);
    if (header.e_entry % 1024)
        return fail(err, ERR_INVALID_ARGUMENT, "its entry, %#x, is not on a 1 KB boundary" FIX,
                    header.e_entry);
    Elf32_Shdr section;
    if (!find_table(content, &header, &section))
        return fail(err, ERR_INVALID_ARGUMENT, "it has no resource table, or is cut short" FIX);
    file->machine = header.e_machine;
    if (section.sh_size < sizeof file->table ||
        !copy_from(content, section.sh_offset, &file->table, sizeof file->table) ||
        file->table.count != RESOURCE_COUNT ||
        strncmp(file->table.shared.name, "shared", sizeof file->table.shared.name) != 0)
        return fail(err, ERR_INVALID_ARGUMENT, "its resource table is not this tidld's" FIX);
    return true;
}
