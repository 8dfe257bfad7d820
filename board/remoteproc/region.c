#include "board/remoteproc/region.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "board/remoteproc/device_tree.h"

enum { PAGE_BYTES = 4096 };

/* Hexadecimal as in a device tree, or a size such as 80M. */
static bool parse_number(char *text, uint64_t *value, struct error *err)
{
    text = text_trim(text);
    if (strncasecmp(text, "0x", 2) != 0)
        return text_to_size(text, value, err);
    char *end;
    *value = strtoull(text, &end, 16);
    return *end == '\0';
}

static bool extent_from_setting(const char *setting, struct extent *extent, struct error *err)
{
    struct sysfs_path copy = sysfs_path("%s", setting);
    char *size = copy.text;
    char *address = strsep(&size, ":");
    if (size && parse_number(address, &extent->address, err) &&
        parse_number(size, &extent->size, err))
        return true;
    return fail(err, ERR_INVALID_ARGUMENT,
                "the shared region '%s' is not ADDRESS:SIZE; write it as 0x90000000:80M", setting);
}

bool region_check_setting(const char *setting, struct error *err)
{
    return extent_from_setting(setting, &(struct extent){0}, err);
}

static bool extent_from_tree(const char *root, struct extent *extent, struct error *err)
{
    struct sysfs_path node, parent = sysfs_path("%s" RESERVED_MEMORY, root);
    if (!sysfs_find(parent.text, SHARED_REGION_NODE "@*", 0, &node))
        return fail(err, ERR_NOT_FOUND,
                    "%s has no node " SHARED_REGION_NODE
                    "@ADDRESS for the shared region; tidld --doctor says how to reserve it, or "
                    "name one with --shared-region",
                    parent.text);
    struct sysfs_path no_map = sysfs_path("%s/no-map", node.text);
    if (!file_exists(no_map.text))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "%s lacks no-map, so the kernel caches it; add that property", node.text);
    return device_tree_read_extent(node.text, extent, err);
}

bool region_locate(const char *root, const char *setting, struct wire_span *span, struct error *err)
{
    struct extent extent;
    bool found = setting ? extent_from_setting(setting, &extent, err)
                         : extent_from_tree(root ? root : "", &extent, err);
    if (!found)
        return false;
    if (!extent.address || !extent.size || (extent.address | extent.size) % PAGE_BYTES ||
        extent.address > UINT32_MAX || extent.size > UINT32_MAX - extent.address)
        return fail(
            err, ERR_INVALID_ARGUMENT,
            "the shared region of %#llx bytes at %#llx will not do; it must be whole pages, "
            "above 0 and below 4 GB",
            (unsigned long long)extent.size, (unsigned long long)extent.address);
    *span = (struct wire_span){(uint32_t)extent.address, (uint32_t)extent.size};
    return true;
}

/* A mapping keeps the open file alive, and with it this lock. */
static bool lock(int fd, const char *path, struct error *err)
{
    return flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
           fail(err, ERR_UNAVAILABLE, "another tidld has %s and the cores; stop that one first",
                path);
}

static bool map_from(int fd, const char *path, struct region *region, struct error *err)
{
    struct wire_span span = region->span;
    struct stat file;
    region->emulated = fstat(fd, &file) == 0 && S_ISREG(file.st_mode);
    if (region->emulated && file.st_size < (off_t)span.address + span.size)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "%s ends before the shared region does; leave out --shared-region", path);
    void *mapping = mmap(NULL, span.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, span.address);
    if (mapping == MAP_FAILED)
        return fail(err, ERR_UNAVAILABLE,
                    "cannot map %s at %#lx from %s: %s; check that it is reserved with no-map",
                    text_of_size(span.size).text, (unsigned long)span.address, path,
                    strerror(errno));
    region->mapping = mapping;
    return true;
}

bool region_map(struct region *region, const char *root, struct wire_span span, struct error *err)
{
    *region = (struct region){span};
    struct sysfs_path path = sysfs_path("%s/dev/mem", root ? root : "");
    int fd = open(path.text, O_RDWR | O_SYNC | O_CLOEXEC);
    if (fd < 0)
        return fail(
            err, ERR_UNAVAILABLE,
            "cannot open %s: %s; it takes CAP_SYS_RAWIO and write access, see tidld --doctor",
            path.text, strerror(errno));
    bool mapped = lock(fd, path.text, err) && map_from(fd, path.text, region, err);
    close(fd);
    return mapped;
}

/* An open descriptor would give all of memory to a daemon that has dropped its rights. The page at
 * address 0 is not RAM, and is never touched. */
bool region_lock(struct region *region, const char *root, struct error *err)
{
    *region = (struct region){{0, PAGE_BYTES}};
    struct sysfs_path path = sysfs_path("%s/dev/mem", root ? root : "");
    int fd = open(path.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return true;
    void *mapping = mmap(NULL, PAGE_BYTES, PROT_NONE, MAP_SHARED, fd, 0);
    region->mapping = mapping == MAP_FAILED ? NULL : mapping;
    bool locked = region->mapping ? lock(fd, path.text, err)
                                  : fail_errno(err, errno, "cannot map %s", path.text);
    close(fd);
    return locked;
}

void region_unmap(struct region *region)
{
    if (region->mapping)
        munmap(region->mapping, region->span.size);
    region->mapping = NULL;
}

/*
 * Each access to the mapping is one whole, aligned block. memcpy would make unaligned ones, and
 * `volatile` keeps the compiler from calling it.
 */
typedef uint64_t block __attribute__((vector_size(16), may_alias));

static volatile block *block_at(const struct region *region, uint32_t address)
{
    return (volatile block *)(void *)(region->mapping + (address - region->span.address));
}

void region_write(const struct region *region, uint32_t address, const void *data, size_t size)
{
    volatile block *to = block_at(region, address);
    const uint8_t *from = data;
    for (; size >= sizeof(block); size -= sizeof(block), from += sizeof(block)) {
        block whole;
        memcpy(&whole, from, sizeof whole);
        *to++ = whole;
    }
    if (size) {
        block last = {0};
        memcpy(&last, from, size);
        *to = last;
    }
}

void region_read(const struct region *region, uint32_t address, void *data, size_t size)
{
    const volatile block *from = block_at(region, address);
    uint8_t *to = data;
    for (; size >= sizeof(block); size -= sizeof(block), to += sizeof(block)) {
        block whole = *from++;
        memcpy(to, &whole, sizeof whole);
    }
    if (size) {
        block last = *from;
        memcpy(to, &last, size);
    }
}

void region_barrier(void)
{
#if defined(__arm__) || defined(__aarch64__)
    /* The usual `dmb ish` orders only what the A15s see. */
    __asm__ volatile("dsb sy" ::: "memory");
#else
    __sync_synchronize();
#endif
}
