#include "board/emu/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/file.h"

#define MARKER "tidld-emu.lock"
#define HIDDEN_CLASS "sys/class/.remoteproc"

static bool put_bytes(const char *folder, const char *name, struct bytes content, struct error *err)
{
    struct sysfs_path path = sysfs_path("%s/%s", folder, name);
    return file_make_folder(folder, err) && file_write(path.text, content, err);
}

bool tree_put(const char *folder, const char *name, const char *line, struct error *err)
{
    struct sysfs_path text = sysfs_path("%s\n", line);
    return put_bytes(folder, name, bytes_of_text(text.text), err);
}

/* The emulator deletes what it finds in these, so they must be its own. */
static bool claim_root(const char *root, struct error *err)
{
    static const char *const folders[] = {"sys", "dev", "lib", "cores"};
    struct sysfs_path marker = sysfs_path("%s/" MARKER, root);
    for (size_t i = 0; i < COUNT_OF(folders) && !file_exists(marker.text); i++) {
        struct sysfs_path folder = sysfs_path("%s/%s", root, folders[i]);
        if (file_exists(folder.text))
            return fail(err, ERR_INVALID_ARGUMENT,
                        "%s exists and is not an emulator's; give --root a new folder",
                        folder.text);
    }
    if (!file_make_folder(root, err))
        return false;
    int fd = open(marker.text, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0)
        return fail_errno(err, errno, "cannot create %s", marker.text);
    return flock(fd, LOCK_EX | LOCK_NB) == 0 ||
           fail(err, ERR_UNAVAILABLE,
                "another tidld-emu uses %s; stop it, or give --root a new folder", root);
}

/* The file is sparse. It never shrinks, so that a daemon's mapping outlasts the emulator. */
static bool map_memory(struct machine *machine, struct error *err)
{
    struct sysfs_path folder = sysfs_path("%s/dev", machine->root);
    struct sysfs_path path = sysfs_path("%s/mem", folder.text);
    if (!file_make_folder(folder.text, err))
        return false;
    struct wire_span region = machine->region;
    off_t end = (off_t)region.address + region.size;
    void *mapping = MAP_FAILED;
    int fd = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && (lseek(fd, 0, SEEK_END) >= end || ftruncate(fd, end) == 0))
        mapping = mmap(NULL, region.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, region.address);
    if (mapping == MAP_FAILED)
        error_set_errno(err, errno, "cannot make %s", path.text);
    if (fd >= 0)
        close(fd);
    machine->shared = mapping == MAP_FAILED ? NULL : mapping;
    return machine->shared != NULL;
}

static bool reserve_region(const struct machine *machine, struct error *err)
{
    struct wire_span region = machine->region;
    struct sysfs_path node =
        sysfs_path("%s/sys/firmware/devicetree/base/reserved-memory/" SHARED_REGION_NODE "@%x",
                   machine->root, region.address);
    const uint32_t cells[] = {0, __builtin_bswap32(region.address), 0,
                              __builtin_bswap32(region.size)};
    return put_bytes(node.text, "reg", (struct bytes){(const uint8_t *)cells, sizeof cells}, err) &&
           put_bytes(node.text, "no-map", (struct bytes){(const uint8_t *)"", 0}, err);
}

void tree_remove(const struct machine *machine)
{
    static const char *const folders[] = {"sys/class", "sys", "lib", "cores"};
    struct error ignored;
    struct sysfs_path path;
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        path = sysfs_path("%s/%s", machine->root, folders[i]);
        file_remove_tree(path.text, &ignored);
    }
    while (sysfs_find(machine->root, "dev/rpmsg*", 0, &path) && unlink(path.text) == 0)
        continue;
    if (machine->shared)
        madvise(machine->shared, machine->region.size, MADV_REMOVE);
}

bool tree_create(struct machine *machine, struct error *err)
{
    if (!claim_root(machine->root, err))
        return false;
    tree_remove(machine);
    return map_memory(machine, err) && reserve_region(machine, err);
}

static bool install_firmware(const struct machine *machine, const char *name, struct error *err)
{
    struct sysfs_path library = sysfs_path("%s/lib/firmware", machine->root);
    struct sysfs_path file = sysfs_path(FIRMWARE_FILE_FORMAT, name);
    if (!machine->firmware || strcmp(name, IPU1_NAME) == 0)
        return tree_put(library.text, file.text, "The code is in tidld-emu itself.", err);
    struct pool pool = {0};
    struct bytes content;
    struct sysfs_path source = sysfs_path("%s/%s", machine->firmware, file.text);
    bool copied = file_read(&pool, source.text, &content, err) &&
                  put_bytes(library.text, file.text, content, err);
    pool_free(&pool);
    return copied;
}

bool tree_add_processor(const struct machine *machine, int number, const char *name,
                        struct error *err)
{
    struct sysfs_path folder =
        sysfs_path("%s/" HIDDEN_CLASS "/remoteproc%d", machine->root, number);
    struct sysfs_path node = sysfs_path("%s/device/of_node", folder.text);
    return tree_put(folder.text, "name", name, err) &&
           tree_put(folder.text, "state", "offline", err) &&
           tree_put(folder.text, "recovery", "enabled", err) &&
           tree_put(folder.text, "firmware", "stock-firmware", err) &&
           tree_put(node.text, "firmware-name", "stock-firmware", err) &&
           install_firmware(machine, name, err);
}

bool tree_show_processors(const struct machine *machine, struct error *err)
{
    struct sysfs_path hidden = sysfs_path("%s/" HIDDEN_CLASS, machine->root);
    struct sysfs_path shown = sysfs_path("%s/sys/class/remoteproc", machine->root);
    return rename(hidden.text, shown.text) == 0 ||
           fail_errno(err, errno, "cannot create %s", shown.text);
}
