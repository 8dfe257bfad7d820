#include "board/emu/processes.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "board/emu/faults.h"
#include "board/emu/tree.h"

enum { INHERITED_FDS = 256 }; /* more than the first process has open */

static void set_up_child(const struct emulated *processor, pid_t parent, int socket)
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
    /* Both sides set the group, so that it exists whichever runs first. */
    if (processor->pool)
        setpgid(0, 0);
}

pid_t processes_start(const struct emulated *processor, processor_main *run, int *socket,
                      struct error *err)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) != 0) {
        error_set_errno(err, errno, "cannot make a socket");
        return -1;
    }
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        set_up_child(processor, parent, pair[1]);
        run(processor);
        _exit(1);
    }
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

void processes_unlist(const struct machine *machine, struct core_label label)
{
    struct sysfs_path path = sysfs_path("%s/cores/%s/pid", machine->root, label.text);
    unlink(path.text);
}
