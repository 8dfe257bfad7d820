#include "board/emu/processes.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "board/emu/faults.h"
#include "board/emu/simulated.h"
#include "board/emu/tree.h"
#include "board/firmware/firmware.h"
#include "board/firmware/trace.h"

enum { INHERITED_FDS = 256 }; /* more than the first process has open */

static _Noreturn void dsp_main(const struct emulated *dsp)
{
    const struct machine *machine = dsp->machine;
    firmware_main(
        &(struct firmware){&dsp->table, machine->announced[CORE_DSP], machine->isa, faults_answer});
}

static _Noreturn void eve_main(const struct emulated *eve)
{
    static struct service service;
    service.plans.isa = eve->machine->isa;
    trace_open(NULL, 0);
    for (;;) {
        uint8_t request[WIRE_MAX_BYTES];
        ssize_t size = read(PARENT_FD, request, sizeof request);
        if (size <= 0)
            _exit(0);
        struct wire_reply reply;
        size_t reply_size = faults_answer(&service, (struct bytes){request, (size_t)size}, &reply);
        if (reply_size)
            send(PARENT_FD, &reply, reply_size, MSG_NOSIGNAL);
    }
}

static _Noreturn void child_main(const struct emulated *processor, pid_t parent, int socket)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent || dup2(socket, PARENT_FD) < 0)
        _exit(1);
    for (int fd = PARENT_FD + 1; fd < INHERITED_FDS; fd++)
        close(fd);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_NAME, processor->label.text);
    platform_attach(processor);
    faults_watch(processor);
    if (!processor->pool)
        eve_main(processor);
    /* Both sides set the group, so that it exists whichever runs first. */
    setpgid(0, 0);
    if (processor->kind == CORE_EVE)
        relay_main(processor);
    if (processor->machine->firmware)
        simulated_main(processor);
    dsp_main(processor);
}

pid_t process_start(const struct emulated *processor, int *socket, struct error *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) != 0) {
        error_set_errno(err, errno, "cannot make a socket");
        return -1;
    }
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0)
        child_main(processor, parent, pair[1]);
    close(pair[1]);
    if (pid < 0) {
        error_set_errno(err, errno, "cannot start a process");
        close(pair[0]);
        return -1;
    }
    if (processor->pool)
        setpgid(pid, pid);
    *socket = pair[0];
    struct sysfs_path folder =
        sysfs_path("%s/cores/%s", processor->machine->root, processor->label.text);
    struct core_label number = machine_core_label("", pid);
    if (!tree_put(folder.text, "pid", number.text, err))
        log_warning("%s", err->message);
    return pid;
}

void process_unlist(const struct machine *machine, struct core_label label)
{
    struct sysfs_path path = sysfs_path("%s/cores/%s/pid", machine->root, label.text);
    unlink(path.text);
}
