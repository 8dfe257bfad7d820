#include "board/remoteproc/device_tree.h"

#include <string.h>

#include "base/file.h"
#include "board/memory_map.h"

enum { CELL = 4, PROPERTY_BYTES = 256 };

static struct bytes read_property(const char *node, const char *name, uint8_t room[PROPERTY_BYTES])
{
    return file_read_start(sysfs_path("%s/%s", node, name).text, room, PROPERTY_BYTES);
}

static uint64_t load_cells(const uint8_t *at, size_t bytes)
{
    uint64_t value = 0;
    while (bytes--)
        value = value << 8 | *at++;
    return value;
}

/* The first cell of a property, or 0. */
static uint32_t read_cell(const char *node, const char *name)
{
    uint8_t room[PROPERTY_BYTES];
    return read_property(node, name, room).size >= CELL ? (uint32_t)load_cells(room, CELL) : 0;
}

bool device_tree_read_extent(const char *node, struct extent *extent, struct error *err)
{
    uint8_t reg[PROPERTY_BYTES];
    size_t size = read_property(node, "reg", reg).size;
    if (size != 2 * CELL && size != 3 * CELL && size != 4 * CELL)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "%s/reg has %zu bytes; give it one address and one size", node, size);
    size_t address_bytes = size == 2 * CELL ? CELL : 2 * CELL;
    extent->address = load_cells(reg, address_bytes);
    extent->size = load_cells(reg + address_bytes, size - address_bytes);
    return true;
}

static bool is_enabled(const char *node)
{
    char status[16];
    return !sysfs_read(node, "status", status, sizeof status) || strncmp(status, "ok", 2) == 0;
}

static bool find_reservation(const char *root, size_t index, struct sysfs_path *node)
{
    return sysfs_find(sysfs_path("%s" RESERVED_MEMORY, root).text, "*@*", index, node);
}

bool device_tree_find_overlap(const char *root, struct extent extent, struct sysfs_path *node)
{
    static const char ours[] = SHARED_REGION_NODE "@";
    struct error ignored;
    struct extent reserved;
    for (size_t i = 0; find_reservation(root, i, node); i++) {
        if (strncmp(file_name(node->text), ours, strlen(ours)) != 0 && is_enabled(node->text) &&
            device_tree_read_extent(node->text, &reserved, &ignored) &&
            extent_overlaps(reserved, extent))
            return true;
    }
    return false;
}

bool device_tree_find_pool(const struct rproc *rproc, struct extent *pool, struct error *err)
{
    uint32_t handle = read_cell(rproc->path, "device/of_node/memory-region");
    struct sysfs_path node;
    for (size_t i = 0; handle && find_reservation(rproc->root, i, &node); i++) {
        if (read_cell(node.text, "phandle") == handle && is_enabled(node.text))
            return device_tree_read_extent(node.text, pool, err);
    }
    return fail(err, ERR_NOT_FOUND,
                "the device tree gives %s no pool at a fixed address; give its node a "
                "memory-region, as dra74-ipu-dsp-common.dtsi and the EVMs' trees do",
                rproc->name);
}

bool device_tree_is_ram(const char *root, struct extent extent)
{
    struct sysfs_path node, tree = sysfs_path("%s" DEVICE_TREE, root);
    size_t address_bytes = CELL * CLAMP(read_cell(tree.text, "#address-cells"), 1, 2);
    size_t size_bytes = CELL * CLAMP(read_cell(tree.text, "#size-cells"), 1, 2);
    size_t i = 0;
    for (; sysfs_find(tree.text, "memory*", i, &node); i++) {
        uint8_t reg[PROPERTY_BYTES];
        size_t size = read_property(node.text, "reg", reg).size, step = address_bytes + size_bytes;
        for (size_t at = 0; at + step <= size; at += step) {
            struct extent bank = {load_cells(reg + at, address_bytes),
                                  load_cells(reg + at + address_bytes, size_bytes)};
            if (extent_covers(bank, extent))
                return true;
        }
    }
    return i == 0;
}
