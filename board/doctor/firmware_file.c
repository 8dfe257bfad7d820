#include "board/doctor/firmware_file.h"

#include <elf.h>
#include <string.h>

#include "base/file.h"

#define FIX "; install tidld's firmware again"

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

static bool parse(struct bytes content, struct firmware_file *file, struct error *err)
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
    file->table_offset = section.sh_offset;
    if (section.sh_size < sizeof file->table ||
        !copy_from(content, section.sh_offset, &file->table, sizeof file->table) ||
        file->table.count != RESOURCE_COUNT ||
        strncmp(file->table.shared.name, "shared", sizeof file->table.shared.name) != 0)
        return fail(err, ERR_INVALID_ARGUMENT, "its resource table is not this tidld's" FIX);
    return true;
}

bool firmware_file_read(struct pool *pool, const struct chosen_processor *processor,
                        struct firmware_file *file, struct error *err)
{
    file->path = sysfs_path("%s/lib/firmware/%s", processor->rproc.root, processor->firmware);
    if (!file_read(pool, file->path.text, &file->content, err))
        return fail(err, err->code, "%s cannot be read; install the firmware there",
                    file->path.text);
    return parse(file->content, file, err) || fail_within(err, "%s", file->path.text);
}

static struct extent cache_spans_of(struct extent extent)
{
    uint64_t first = extent.address / CACHE_SPAN * CACHE_SPAN;
    return (struct extent){first, ROUND_UP(extent.address + extent.size, CACHE_SPAN) - first};
}

bool firmware_file_check_layout(struct extent region, struct extent pool, struct error *err)
{
    struct extent image = {IMAGE_ADDRESS, IMAGE_SIZE};
    if (extent_overlaps(region, image))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the shared region covers %#x, where a DSP sees its own code; move the region",
                    IMAGE_ADDRESS);
    if (pool.address + pool.size > UINT32_MAX || extent_overlaps(pool, cache_spans_of(image)))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "a DSP cannot map its pool at %#llx; move it below 4 GB, and out of the 16 MB "
                    "from %#x",
                    (unsigned long long)pool.address, IMAGE_ADDRESS);
    if (extent_overlaps(pool, cache_spans_of(region)))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "the shared region, which a DSP caches, shares 16 MB with the pool at %#llx, "
                    "which it must not; move the region",
                    (unsigned long long)pool.address);
    return true;
}

bool firmware_file_fits(const struct firmware_file *file, struct extent region, struct extent pool)
{
    const struct resource_table *table = &file->table;
    return extent_covers((struct extent){table->shared.address, table->shared.size}, region) &&
           table->pool.address == pool.address && table->pool.size == pool.size;
}

static void map_one_to_one(struct resource_memory *memory, struct extent extent)
{
    memory->address = memory->physical = (uint32_t)extent.address;
    memory->size = (uint32_t)extent.size;
}

bool firmware_file_fit(struct firmware_file *file, struct extent region, struct extent pool,
                       struct error *err)
{
    map_one_to_one(&file->table.shared, region);
    map_one_to_one(&file->table.pool, pool);
    memcpy((uint8_t *)file->content.data + file->table_offset, &file->table, sizeof file->table);
    return file_write_durably(file->path.text, file->content, err);
}
