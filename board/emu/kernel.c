#include "board/emu/kernel.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/log.h"
#include "board/emu/driver.h"
#include "board/emu/tree.h"

enum { SIGNALS_FD, SYSFS_FD, OWN_FD_COUNT };

struct emulator {
    struct driver drivers[BACKEND_MAX_CORES];
    int count;
    struct pollfd fds[OWN_FD_COUNT + BACKEND_MAX_CORES * DRIVER_FD_COUNT];
};

static struct sysfs_path processor_name(enum core_kind kind, int index)
{
    if (kind == CORE_EVE)
        return sysfs_path(IPU1_NAME);
    return index == 0 ? sysfs_path(DSP1_NAME) : sysfs_path("%x.dsp", 0x40000000 + (index << 24));
}

static bool add_driver(struct emulator *emulator, const struct machine *machine,
                       enum core_kind kind, int index, struct error *err)
{
    int number = emulator->count++;
    struct sysfs_path name = processor_name(kind, index);
    driver_init(&emulator->drivers[number], machine, number, kind, index);
    return tree_add_processor(machine, number, name.text, err);
}

/* The DSPs are numbered backwards, as nothing on a board promises an order. */
static bool add_drivers(struct emulator *emulator, const struct machine *machine, struct error *err)
{
    if (machine->counts[CORE_EVE] && !add_driver(emulator, machine, CORE_EVE, 0, err))
        return false;
    for (int index = machine->counts[CORE_DSP] - 1; index >= 0; index--)
        if (!add_driver(emulator, machine, CORE_DSP, index, err))
            return false;
    if (!tree_show_processors(machine, err))
        return false;
    for (int i = 0; i < emulator->count; i++)
        if (inotify_add_watch(emulator->fds[SYSFS_FD].fd, emulator->drivers[i].folder.text,
                              IN_CLOSE_WRITE) < 0)
            return fail_errno(err, errno, "cannot watch %s", emulator->drivers[i].folder.text);
    return true;
}

static bool open_own_fds(struct emulator *emulator, struct error *err)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    emulator->fds[SIGNALS_FD] = (struct pollfd){signalfd(-1, &signals, 0), POLLIN};
    emulator->fds[SYSFS_FD] = (struct pollfd){inotify_init1(IN_NONBLOCK), POLLIN};
    return (emulator->fds[SIGNALS_FD].fd >= 0 && emulator->fds[SYSFS_FD].fd >= 0) ||
           fail_errno(err, errno, "cannot watch for signals and files");
}

static void apply_sysfs(struct emulator *emulator)
{
    char events[4096];
    while (read(emulator->fds[SYSFS_FD].fd, events, sizeof events) > 0)
        continue;
    for (int i = 0; i < emulator->count; i++)
        driver_apply_sysfs(&emulator->drivers[i]);
}

static void serve(struct emulator *emulator)
{
    struct pollfd *driver_fds = emulator->fds + OWN_FD_COUNT;
    apply_sysfs(emulator);
    while (!emulator->fds[SIGNALS_FD].revents) {
        for (int i = 0; i < emulator->count; i++)
            driver_list_fds(&emulator->drivers[i], driver_fds + i * DRIVER_FD_COUNT);
        if (poll(emulator->fds, OWN_FD_COUNT + (nfds_t)emulator->count * DRIVER_FD_COUNT, -1) < 0)
            continue;
        for (int i = 0; i < emulator->count; i++)
            driver_serve(&emulator->drivers[i], driver_fds + i * DRIVER_FD_COUNT);
        if (emulator->fds[SYSFS_FD].revents)
            apply_sysfs(emulator);
    }
}

bool emu_kernel_run(struct machine *machine, struct error *err)
{
    static struct emulator emulator;
    /* The EVEs of a dead IPU become our children, so that stopping it can wait for them. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGPIPE, SIG_IGN);
    if (!open_own_fds(&emulator, err) || !tree_create(machine, err))
        return false;
    bool ready = add_drivers(&emulator, machine, err);
    if (ready) {
        log_info("ready with eve=%d,dsp=%d; now run: tidld --backend remoteproc --root %s",
                 machine->counts[CORE_EVE], machine->counts[CORE_DSP], machine->root);
        serve(&emulator);
    }
    for (int i = 0; i < emulator.count; i++)
        driver_power_off(&emulator.drivers[i]);
    tree_remove(machine);
    return ready;
}
