#include "board/ti_opencl/child.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "board/privilege.h"

#define TI_RECLAIM_PROGRAM "ti-mct-heap-check"

int ti_child_spawn(pid_t *pid, const char *const words[], int input)
{
    const char *program = words[0];
    /* Not every posix_spawn reports a missing program. */
    if (strchr(program, '/') && access(program, X_OK) != 0)
        return errno;
    sigset_t no_signals;
    sigemptyset(&no_signals);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &no_signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    int failure = input < 0 ? 0 : posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
    if (!failure)
        failure = posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    if (!failure)
        failure = posix_spawnp(pid, program, &files, &attributes, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

static bool has_ended(pid_t pid, uint64_t within_ns, int *status)
{
    uint64_t deadline = clock_ns() + within_ns;
    while (waitpid(pid, status, WNOHANG) == 0) {
        if (clock_ns() >= deadline)
            return false;
        clock_sleep_until(clock_ns() + 2 * NS_PER_MS);
    }
    return true;
}

int ti_child_finish(pid_t pid, uint64_t grace_ns)
{
    int status = SIGKILL;
    if (!has_ended(pid, grace_ns, &status)) {
        kill(pid, SIGKILL);
        if (!has_ended(pid, KILL_TIMEOUT_NS, &status))
            log_warning("process %d is stuck in the kernel; reboot the board", (int)pid);
    }
    return status;
}

void ti_child_reclaim(const char *program)
{
    if (!program && !privilege_is_held(CAP_KILL)) {
        log_warning("without CAP_KILL, " TI_RECLAIM_PROGRAM
                    " would free the memory of other users' "
                    "programs, so dead processes keep their CMEM; run tidld as its service");
        return;
    }
    const char *words[] = {program ? program : TI_RECLAIM_PROGRAM, "-c", NULL};
    pid_t pid = 0;
    if (ti_child_spawn(&pid, words, -1) == 0 && ti_child_finish(pid, RECLAIM_TIMEOUT_NS) != 0)
        log_warning("'%s -c' failed, so dead processes may still hold CMEM", words[0]);
}
