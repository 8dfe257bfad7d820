#include "board/emu/driver.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "board/emu/faults.h"
#include "board/emu/relay.h"
#include "board/emu/simulated.h"
#include "board/emu/tree.h"
#include "board/firmware/firmware.h"
#include "board/firmware/platform.h"

enum { MAILBOX_FD = NODE_FD_COUNT };

void driver_init(struct driver *driver, const struct machine *machine, int number,
                 enum core_kind kind, int index)
{
    *driver = (struct driver){
        .processor = {machine, kind, machine_core_label(kind == CORE_EVE ? "ipu" : "dsp", index),
                      .index = index},
        .number = number,
        .folder = sysfs_path("%s/sys/class/remoteproc/remoteproc%d", machine->root, number),
        .mailbox = -1,
    };
}

static void show_state(const struct driver *driver)
{
    struct error err;
    const char *state = !driver->powered ? "offline" : driver->crashed ? "crashed" : "running";
    if (!tree_put(driver->folder.text, "state", state, &err))
        log_error("%s", err.message);
}

/* A mailbox that is full will wake the firmware anyway. */
static void post(const struct driver *driver, uint32_t word)
{
    send(driver->mailbox, &word, sizeof word, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void end_processes(struct driver *driver)
{
    if (driver->pid > 0) {
        processes_unlist(driver->processor.machine, driver->processor.label);
        for (int i = 0;
             driver->processor.kind == CORE_EVE && i < driver->processor.machine->counts[CORE_EVE];
             i++)
            processes_unlist(driver->processor.machine, machine_core_label("eve", i));
        kill(-driver->pid, SIGKILL);
        while (waitpid(-driver->pid, NULL, 0) > 0)
            continue;
        close(driver->mailbox);
    }
    driver->pid = 0;
    driver->mailbox = -1;
}

static void unmap(uint8_t **memory, size_t size)
{
    if (*memory)
        munmap(*memory, size);
    *memory = NULL;
}

void driver_power_off(struct driver *driver)
{
    end_processes(driver);
    if (driver->powered)
        nodes_close(&driver->nodes);
    unmap(&driver->processor.pool, BUS_POOL_BYTES);
    unmap(&driver->processor.trace, TRACE_SIZE);
    pool_free(&driver->file);
    driver->powered = driver->crashed = false;
}

static uint8_t *map_shared(int fd, size_t size)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* The firmware's log is the file itself. */
static bool map_memories(struct driver *driver, struct error *err)
{
    struct emulated *processor = &driver->processor;
    struct sysfs_path folder = sysfs_path("%s/sys/kernel/debug/remoteproc/remoteproc%d",
                                          processor->machine->root, driver->number);
    struct sysfs_path path = sysfs_path("%s/trace0", folder.text);
    if (!file_make_folder(folder.text, err))
        return false;
    int fd = open(path.text, O_RDWR | O_CREAT | O_TRUNC, 0644);
    bool mapped = (fd >= 0 && ftruncate(fd, TRACE_SIZE) == 0 &&
                   (processor->trace = map_shared(fd, TRACE_SIZE)) &&
                   (processor->pool = map_shared(-1, BUS_POOL_BYTES))) ||
                  fail_errno(err, errno, "cannot map its rings and %s", path.text);
    if (fd >= 0)
        close(fd);
    return mapped;
}

static bool read_table(struct driver *driver, const char *path, struct error *err)
{
    struct emulated *processor = &driver->processor;
    const struct machine *machine = processor->machine;
    if (machine->firmware && processor->kind == CORE_DSP)
        return simulated_read(&driver->file, path, &processor->program, &processor->table, err);
    processor->table = (struct resource_table)RESOURCE_TABLE(EMU_POOL_ADDRESS, BUS_POOL_BYTES);
    processor->table.shared.address = processor->table.shared.physical = machine->region.address;
    processor->table.shared.size = machine->region.size;
    return file_exists(path) || fail(err, ERR_NOT_FOUND, "there is no %s", path);
}

static _Noreturn void run_firmware(const struct emulated *processor)
{
    const struct machine *machine = processor->machine;
    if (processor->kind == CORE_EVE)
        relay_main(processor);
    if (machine->firmware)
        simulated_main(processor);
    firmware_main(&(struct firmware){&processor->table, machine->announced[CORE_DSP], machine->isa,
                                     faults_answer});
}

static bool power_on(struct driver *driver, struct error *err)
{
    struct emulated *processor = &driver->processor;
    const struct machine *machine = processor->machine;
    char firmware[256];
    sysfs_read(driver->folder.text, "firmware", firmware, sizeof firmware);
    struct sysfs_path path = sysfs_path("%s/lib/firmware/%s", machine->root, firmware);
    if (!read_table(driver, path.text, err))
        return false;

    driver->powered = true;
    if (!nodes_open(&driver->nodes, machine->root, driver->folder.text, driver->number, err) ||
        !map_memories(driver, err))
        return false;
    bus_open(&driver->bus, processor->pool, &processor->table);
    driver->pid = processes_start(processor, run_firmware, &driver->mailbox, err);
    if (driver->pid < 0)
        return false;
    post(driver, MAILBOX_ECHO_REQUEST);
    return true;
}

static void boot(struct driver *driver)
{
    struct error err;
    if (!power_on(driver, &err)) {
        log_warning("%s does not start: %s", driver->processor.label.text, err.message);
        driver_power_off(driver);
        driver->starts = 0;
    }
}

/* If this fails, the start stays counted, so that no later one has any effect. */
static void reboot_after_crash(struct driver *driver)
{
    int starts = driver->starts;
    driver_power_off(driver);
    boot(driver);
    driver->starts = starts;
}

/* The word `recover` reboots a crashed processor and leaves the setting as it was. */
static void apply_recovery(struct driver *driver)
{
    struct error err;
    char word[16];
    sysfs_read(driver->folder.text, "recovery", word, sizeof word);
    if (strcmp(word, "recover") != 0)
        return;
    if (!tree_put(driver->folder.text, "recovery", "disabled", &err))
        log_error("%s", err.message);
    if (driver->crashed) {
        reboot_after_crash(driver);
        show_state(driver);
    }
}

static void apply_state(struct driver *driver)
{
    static const char *const states[] = {"", "offline", "running", "crashed"};
    char word[16];
    sysfs_read(driver->folder.text, "state", word, sizeof word);
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (strcmp(word, states[i]) == 0)
            return;
    log_debug("%s: %s", driver->processor.label.text, word);
    if (strcmp(word, "start") == 0 && driver->starts++ == 0)
        boot(driver);
    /* Like all but the latest kernels, it does not stop a processor that has crashed. */
    else if (strcmp(word, "stop") == 0 && driver->powered && !driver->crashed &&
             --driver->starts == 0)
        driver_power_off(driver);
    show_state(driver);
}

void driver_apply_sysfs(struct driver *driver)
{
    apply_state(driver);
    apply_recovery(driver);
}

/* Without recovery the nodes stay, so that readers go on waiting and writes succeed. */
static void crash(struct driver *driver)
{
    char recovery[16];
    sysfs_read(driver->folder.text, "recovery", recovery, sizeof recovery);
    log_info("%s has crashed", driver->processor.label.text);
    if (strcmp(recovery, "disabled") == 0) {
        end_processes(driver);
        driver->crashed = true;
    } else {
        reboot_after_crash(driver);
    }
    show_state(driver);
}

static void serve_mailbox(struct driver *driver)
{
    uint32_t word;
    if (read(driver->mailbox, &word, sizeof word) != sizeof word || word == MAILBOX_CRASH) {
        crash(driver);
    } else if (word == RING_TO_HOST) {
        for (struct bus_message message; bus_receive(&driver->bus, &message);)
            nodes_deliver(&driver->nodes, &message);
    }
}

void driver_list_fds(const struct driver *driver, struct pollfd fds[DRIVER_FD_COUNT])
{
    for (int which = 0; which < NODE_FD_COUNT; which++)
        fds[which] = (struct pollfd){driver->powered ? driver->nodes.fds[which] : -1, POLLIN};
    fds[MAILBOX_FD] = (struct pollfd){driver->mailbox, POLLIN};
}

void driver_serve(struct driver *driver, const struct pollfd fds[DRIVER_FD_COUNT])
{
    /* Backwards, so that a file that has closed makes way for the next to be opened. */
    for (int which = NODE_FD_COUNT - 1; which >= 0; which--) {
        struct bus_message message;
        if (fds[which].revents && nodes_serve(&driver->nodes, which, &message) &&
            bus_send(&driver->bus, &message))
            post(driver, RING_FROM_HOST);
    }
    if (fds[MAILBOX_FD].revents)
        serve_mailbox(driver);
}
