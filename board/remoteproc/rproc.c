#include "board/remoteproc/rproc.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "board/protocol.h"
#include "board/remoteproc/sysfs.h"

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct rproc *)a)->name, ((const struct rproc *)b)->name);
}

bool rproc_list(struct pool *pool, const char *root, struct rproc_list *list, struct error *err)
{
    *list = (struct rproc_list){0};
    root = root ? root : "";
    struct sysfs_path folder = sysfs_path("%s/sys/class/remoteproc", root);
    if (!file_is_folder(folder.text))
        return true;
    struct file_list entries;
    if (!file_list_folder(pool, folder.text, &entries, err) ||
        !(list->items = POOL_NEW(pool, struct rproc, entries.count, err)))
        return false;
    for (size_t i = 0; i < entries.count; i++) {
        struct rproc *rproc = &list->items[list->count];
        *rproc = (struct rproc){root, entries.paths[i]};
        sysfs_read(rproc->path, "name", rproc->name, sizeof rproc->name);
        /* Older kernels have no `name`, but link to the device that bears it. */
        char device[PATH_MAX];
        struct sysfs_path link = sysfs_path("%s/device", rproc->path);
        if (!rproc->name[0] && realpath(link.text, device))
            strncat(rproc->name, file_name(device), sizeof rproc->name - 1);
        list->count += rproc->name[0] != '\0';
    }
    qsort(list->items, list->count, sizeof *list->items, by_name);
    return true;
}

/* The virtio device is the processor's grandchild, or in older kernels its child. */
bool rproc_find_on_bus(const struct rproc *rproc, const char *pattern, struct sysfs_path *found)
{
    struct sysfs_path deep = sysfs_path("*/virtio*/%s", pattern);
    struct sysfs_path shallow = sysfs_path("virtio*/%s", pattern);
    return sysfs_find(rproc->path, deep.text, 0, found) ||
           sysfs_find(rproc->path, shallow.text, 0, found);
}

static bool read_state(const struct rproc *rproc, enum rproc_state *state)
{
    static const char *const names[RPROC_UNKNOWN] = {"offline", "running", "crashed", "suspended"};
    char text[32];
    bool readable = sysfs_read(rproc->path, "state", text, sizeof text);
    for (*state = 0; *state < RPROC_UNKNOWN && strcmp(text, names[*state]) != 0;)
        ++*state;
    /* From Linux 5.13 on, the state of one that the boot loader started. */
    if (strcmp(text, "attached") == 0)
        *state = RPROC_RUNNING;
    return readable;
}

enum rproc_state rproc_state(const struct rproc *rproc)
{
    enum rproc_state state;
    read_state(rproc, &state);
    return state;
}

/* A kernel has acted by the time a write returns. The emulator takes a moment longer. */
static bool settled_state(const struct rproc *rproc, uint64_t deadline_ns, enum rproc_state *state,
                          struct error *err)
{
    for (;;) {
        if (!read_state(rproc, state))
            return fail_errno(err, errno, "cannot read %s/state", rproc->path);
        if (*state != RPROC_UNKNOWN)
            return true;
        if (clock_ns() > deadline_ns)
            return fail(err, ERR_DEADLINE_EXCEEDED, "%s/state names no known state%s", rproc->path,
                        rproc->root[0] ? "; check that tidld-emu is running" : "");
        clock_sleep_until(clock_ns() + NS_PER_MS);
    }
}

static bool fail_to_write(const struct rproc *rproc, const char *attribute, struct error *err)
{
    if (errno == EACCES || errno == EPERM || errno == EROFS)
        return fail(err, ERR_UNAVAILABLE,
                    "no permission to write %s/%s; tidld --doctor says how to grant it",
                    rproc->path, attribute);
    return fail_errno(err, errno, "cannot write %s/%s", rproc->path, attribute);
}

/* Before Linux 5.10 the recovery setting is only in debugfs. */
static struct sysfs_path recovery_folder(const struct rproc *rproc)
{
    struct sysfs_path attribute = sysfs_path("%s/recovery", rproc->path);
    if (file_exists(attribute.text))
        return sysfs_path("%s", rproc->path);
    return sysfs_path("%s/sys/kernel/debug/remoteproc/%s", rproc->root, file_name(rproc->path));
}

static bool check_firmware_exists(const struct rproc *rproc, const char *firmware,
                                  struct error *err)
{
    struct sysfs_path file = sysfs_path("%s/lib/firmware/%s", rproc->root, firmware);
    return file_exists(file.text) ||
           fail(err, ERR_NOT_FOUND, "%s is missing; install the firmware there", file.text);
}

/* Where the setting cannot be read, it could not be turned off either. */
static bool kernel_recovers(const struct rproc *rproc)
{
    char setting[16];
    sysfs_read(recovery_folder(rproc).text, "recovery", setting, sizeof setting);
    return strcmp(setting, "disabled") != 0;
}

/*
 * A stop frees rpmsg's buffers without waiting for the handler of a message, which then faults in
 * the kernel. So firmware that is booting, or that the kernel is about to reboot, is left to
 * announce its last channel, and the handler gets a few short sleeps in which to finish. Gives the
 * time that this took.
 */
static uint64_t await_last_message(const struct rproc *rproc)
{
    enum { LONGEST_WAIT_MS = 5000, CHECK_MS = 10, SLEEP_MS = 2, SLEEPS_FOR_HANDLER = 10 };
    struct sysfs_path found;
    uint64_t began_ns = clock_ns();
    while (clock_ns() < began_ns + LONGEST_WAIT_MS * NS_PER_MS) {
        enum rproc_state state = rproc_state(rproc);
        if (state == RPROC_RUNNING &&
            rproc_find_on_bus(rproc, "virtio*." CHANNEL_FOR_SOCKET ".*", &found)) {
            for (int i = 0; i < SLEEPS_FOR_HANDLER; i++)
                clock_sleep_until(clock_ns() + SLEEP_MS * NS_PER_MS);
            break;
        }
        bool will_announce = state == RPROC_CRASHED
                                 ? kernel_recovers(rproc)
                                 : state == RPROC_RUNNING && rproc_find_on_bus(rproc, "", &found);
        if (!will_announce)
            break;
        clock_sleep_until(clock_ns() + CHECK_MS * NS_PER_MS);
    }
    return clock_ns() - began_ns;
}

/*
 * Most kernels refuse to stop a crashed processor, so it is rebooted first. A recovery that finds
 * no firmware file would leave it unusable until the board reboots. Where we may not write the
 * setting, it was never turned off, and the kernel is about to recover by itself.
 */
static bool recover(const struct rproc *rproc, struct error *err)
{
    char firmware[256];
    sysfs_read(rproc->path, "firmware", firmware, sizeof firmware);
    if (!check_firmware_exists(rproc, firmware, err))
        return false;
    if (sysfs_write(recovery_folder(rproc).text, "recovery", "recover"))
        await_last_message(rproc);
    return true;
}

bool rproc_stop(const struct rproc *rproc, uint64_t deadline_ns, struct error *err)
{
    deadline_ns += await_last_message(rproc);
    for (int attempt = 0;; attempt++) {
        enum rproc_state state;
        if (!settled_state(rproc, deadline_ns, &state, err))
            return false;
        if (state == RPROC_OFFLINE)
            return true;
        if (attempt > 1 && clock_ns() > deadline_ns)
            return fail(
                err, ERR_DEADLINE_EXCEEDED, "it %s; close the programs that use it, or reboot",
                state == RPROC_SUSPENDED ? "is suspended and cannot be stopped" : "does not stop");
        if (attempt > 0)
            clock_sleep_until(clock_ns() + 5 * NS_PER_MS);
        if (attempt > 0 && state == RPROC_CRASHED && !recover(rproc, err))
            return false;
        /* It is refused while the processor is suspended or crashed, and once it is offline. */
        if (!sysfs_write(rproc->path, "state", "stop") && errno != EINVAL && errno != EBUSY)
            return fail_to_write(rproc, "state", err);
    }
}

/*
 * A processor reads as offline while the kernel is about to boot it: after its driver has loaded,
 * and in TI's kernels in the middle of a recovery. A write that comes after that boot gets EBUSY.
 */
static bool write_start(const struct rproc *rproc, const char *firmware, uint64_t deadline_ns,
                        struct error *err)
{
    for (;;) {
        bool selected = sysfs_write(rproc->path, "firmware", firmware);
        if (selected && sysfs_write(rproc->path, "state", "start"))
            return true;
        if (selected && errno == EINVAL)
            return fail(err, ERR_UNAVAILABLE,
                        "the kernel refuses %s as firmware; see dmesg, and tidld --doctor",
                        firmware);
        if (selected && errno == ENOENT)
            return check_firmware_exists(rproc, firmware, err) &&
                   fail_errno(err, ENOENT, "the kernel cannot load %s", firmware);
        if (errno != EBUSY || clock_ns() > deadline_ns)
            return fail_to_write(rproc, selected ? "state" : "firmware", err);
        clock_sleep_until(clock_ns() + 100 * NS_PER_MS);
        if (!rproc_stop(rproc, deadline_ns, err))
            return false;
    }
}

bool rproc_start(const struct rproc *rproc, const char *firmware, uint64_t deadline_ns,
                 struct error *err)
{
    enum rproc_state state;
    if (!write_start(rproc, firmware, deadline_ns, err) ||
        !settled_state(rproc, deadline_ns, &state, err))
        return false;
    if (state != RPROC_OFFLINE)
        return true;
    return check_firmware_exists(rproc, firmware, err) &&
           fail(err, ERR_UNAVAILABLE,
                "it stays offline when started, as after a recovery without its firmware file; "
                "reboot the board");
}

/* TI's older kernels have these names in the driver, not in the device tree. */
static const char *built_in_firmware(const struct rproc *rproc)
{
    static const char *const files[][2] = {{DSP1_NAME, "dra7-dsp1-fw.xe66"},
                                           {DSP2_NAME, "dra7-dsp2-fw.xe66"},
                                           {IPU1_NAME, "dra7-ipu1-fw.xem4"},
                                           {IPU2_NAME, "dra7-ipu2-fw.xem4"}};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (strcmp(rproc->name, files[i][0]) == 0)
            return files[i][1];
    return "";
}

struct rproc_settings rproc_usual_settings(const struct rproc *rproc, const char *our_firmware)
{
    struct rproc_settings now, at_boot = {.recovery = "enabled", .power = "auto"};
    sysfs_read(rproc->path, "firmware", now.firmware, sizeof now.firmware);
    sysfs_read(recovery_folder(rproc).text, "recovery", now.recovery, sizeof now.recovery);
    sysfs_read(rproc->path, "device/power/control", now.power, sizeof now.power);
    if (!sysfs_read(rproc->path, "device/of_node/firmware-name", at_boot.firmware,
                    sizeof at_boot.firmware))
        snprintf(at_boot.firmware, sizeof at_boot.firmware, "%s", built_in_firmware(rproc));
    /* Linux hides the file's name while it is attached to what the boot loader started. */
    bool hidden = strcmp(now.firmware, "unknown") == 0;
    return hidden || strcmp(now.firmware, our_firmware) == 0 ? at_boot : now;
}

bool rproc_keep_awake(const struct rproc *rproc)
{
    return sysfs_write(rproc->path, "device/power/control", "on");
}

void rproc_take(const struct rproc *rproc)
{
    if (!sysfs_write(recovery_folder(rproc).text, "recovery", "disabled"))
        log_debug("%s: the kernel's own recovery stays on: %s", rproc->name, strerror(errno));
    rproc_keep_awake(rproc);
}

void rproc_give_back(const struct rproc *rproc, const struct rproc_settings *before)
{
    struct sysfs_path recovery = recovery_folder(rproc);
    if (before->firmware[0])
        sysfs_write(rproc->path, "firmware", before->firmware);
    /* Turning it on would reboot one that could not be stopped, perhaps without its file. */
    if (before->recovery[0] && rproc_state(rproc) != RPROC_CRASHED)
        sysfs_write(recovery.text, "recovery", before->recovery);
    if (before->power[0])
        sysfs_write(rproc->path, "device/power/control", before->power);
}
