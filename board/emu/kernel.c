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

struct kernel {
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

static bool add_driver(struct kernel *kernel, const struct machine *machine, enum core_kind kind,
                       int index, struct error *err)
{
    int number = kernel->count++;
    struct sysfs_path name = processor_name(kind, index);
    driver_init(&kernel->drivers[number], machine, number, kind, index);
    return tree_add_processor(machine, number, name.text, err);
}

/* The DSPs are numbered backwards, as nothing on a board promises an order. */
static bool add_drivers(struct kernel *kernel, const struct machine *machine, struct error *err)
{
    if (machine->counts[CORE_EVE] && !add_driver(kernel, machine, CORE_EVE, 0, err))
        return false;
    for (int index = machine->counts[CORE_DSP] - 1; index >= 0; index--)
        if (!add_driver(kernel, machine, CORE_DSP, index, err))
            return false;
    if (!tree_show_processors(machine, err))
        return false;
    for (int i = 0; i < kernel->count; i++)
        if (inotify_add_watch(kernel->fds[SYSFS_FD].fd, kernel->drivers[i].folder.text,
                              IN_CLOSE_WRITE) < 0)
            return fail_errno(err, errno, "cannot watch %s", kernel->drivers[i].folder.text);
    return true;
}

static bool open_own_fds(struct kernel *kernel, struct error *err)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    kernel->fds[SIGNALS_FD] = (struct pollfd){signalfd(-1, &signals, 0), POLLIN};
    kernel->fds[SYSFS_FD] = (struct pollfd){inotify_init1(IN_NONBLOCK), POLLIN};
    return (kernel->fds[SIGNALS_FD].fd >= 0 && kernel->fds[SYSFS_FD].fd >= 0) ||
           fail_errno(err, errno, "cannot watch for signals and files");
}

static void obey_sysfs(struct kernel *kernel)
{
    char events[4096];
    while (read(kernel->fds[SYSFS_FD].fd, events, sizeof events) > 0)
        continue;
    for (int i = 0; i < kernel->count; i++)
        driver_obey_sysfs(&kernel->drivers[i]);
}

static void serve(struct kernel *kernel)
{
    struct pollfd *driver_fds = kernel->fds + OWN_FD_COUNT;
    obey_sysfs(kernel);
    while (!kernel->fds[SIGNALS_FD].revents) {
        for (int i = 0; i < kernel->count; i++)
            driver_list_fds(&kernel->drivers[i], driver_fds + i * DRIVER_FD_COUNT);
        if (poll(kernel->fds, OWN_FD_COUNT + (nfds_t)kernel->count * DRIVER_FD_COUNT, -1) < 0)
            continue;
        for (int i = 0; i < kernel->count; i++)
            driver_serve(&kernel->drivers[i], driver_fds + i * DRIVER_FD_COUNT);
        if (kernel->fds[SYSFS_FD].revents)
            obey_sysfs(kernel);
    }
}

bool kernel_run(struct machine *machine, struct error *err)
{
    static struct kernel kernel;
    /* The EVEs of a dead IPU become our children, so that stopping it can wait for them. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGPIPE, SIG_IGN);
    if (!open_own_fds(&kernel, err) || !tree_create(machine, err))
        return false;
    bool ready = add_drivers(&kernel, machine, err);
    if (ready) {
        log_info("ready with eve=%d,dsp=%d; now run: tidld --backend remoteproc --root %s",
                 machine->counts[CORE_EVE], machine->counts[CORE_DSP], machine->root);
        serve(&kernel);
    }
    for (int i = 0; i < kernel.count; i++)
        driver_power_off(&kernel.drivers[i]);
    tree_remove(machine);
    return ready;
}
