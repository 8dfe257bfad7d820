#include "board/ti_opencl/process.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"

#define WORKER_NAME "tidld-ti-worker"

uint64_t ti_patience_ns(const struct ti_opencl_options *options)
{
    return MAX((uint64_t)options->timeout_ms * NS_PER_MS, 30 * NS_PER_S);
}

/*
 * Returns 0 or an errno. Unlike fork, this is safe among threads. The child prints to the daemon's
 * log, and has a process group of its own so that Ctrl-C reaches only the daemon.
 */
static int spawn(pid_t *pid, const char *program, const char *argument, int input)
{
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
    char *words[] = {(char *)program, (char *)argument, NULL};
    if (!failure)
        failure = posix_spawnp(pid, program, &files, &attributes, words, environ);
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

/* The wait status. A process stuck inside a driver cannot even be killed, and is left behind. */
static int finish(pid_t pid, uint64_t grace_ns)
{
    int status = SIGKILL;
    if (!has_ended(pid, grace_ns, &status)) {
        kill(pid, SIGKILL);
        if (!has_ended(pid, 5 * NS_PER_S, &status))
            log_warning("process %d is stuck in the kernel; reboot the board", (int)pid);
    }
    return status;
}

void ti_reclaim(const struct ti_opencl_options *options)
{
    pid_t pid;
    if (options->reclaim && spawn(&pid, options->reclaim, "-c", -1) == 0 &&
        finish(pid, ti_patience_ns(options)) != 0)
        log_warning("'%s -c' failed, so dead processes may still hold CMEM", options->reclaim);
}

static const char *worker_path(const struct ti_opencl_options *options, char path[PATH_MAX])
{
    if (options->worker)
        return options->worker;
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - sizeof WORKER_NAME);
    char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
    if (!slash)
        return WORKER_NAME;
    memcpy(slash + 1, WORKER_NAME, sizeof WORKER_NAME);
    return path;
}

static bool launch(struct ti_process *process, const struct ti_opencl_options *options,
                   struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail_errno(err, errno, "cannot make a socket for a worker");
    char room[PATH_MAX];
    const char *path = worker_path(options, room);
    pid_t pid;
    int failure = spawn(&pid, path, options->library, ends[1]);
    close(ends[1]);
    if (failure) {
        close(ends[0]);
        return fail(err, ERR_UNAVAILABLE,
                    "cannot start %s: %s; install it beside tidld, or name it with --ti-worker",
                    path, strerror(failure));
    }
    *process = (struct ti_process){pid, {.socket = ends[0]}};
    return true;
}

bool ti_process_start(struct ti_process *process, const struct ti_opencl_options *options,
                      struct ti_inventory *inventory, struct error *err)
{
    if (!launch(process, options, err))
        return false;
    struct ti_reply reply = {0};
    uint64_t timeout_ns = ti_patience_ns(options);
    if (!ti_process_ask(process, (struct ti_request){TI_SURVEY}, timeout_ns, err) ||
        !ti_process_reply(process, &reply, err)) {
        ti_process_stop(process, options, NS_PER_S);
        if (reply.error.code != ERR_NONE)
            return false;
        return fail(err, ERR_UNAVAILABLE,
                    "TI's OpenCL runtime %s while starting; it needs the cmemk module, the ti-mctd "
                    "service and the right to open /dev/mem, which 'tidld --doctor' checks",
                    err->code == ERR_DEADLINE_EXCEEDED ? "hung" : "gave up");
    }
    *inventory = reply.inventory;
    inventory->library[sizeof inventory->library - 1] = '\0';
    inventory->version[sizeof inventory->version - 1] = '\0';
    return true;
}

bool ti_process_ask(struct ti_process *process, struct ti_request request, uint64_t timeout_ns,
                    struct error *err)
{
    process->channel.deadline_ns = clock_ns() + timeout_ns;
    request.timeout_s = (uint32_t)(timeout_ns / NS_PER_S) + 10;
    return channel_send(process->channel, &request, sizeof request, err);
}

bool ti_process_reply(struct ti_process *process, struct ti_reply *reply, struct error *err)
{
    if (!channel_receive(process->channel, reply, sizeof *reply, err))
        return false;
    if (reply->error.code == ERR_NONE)
        return true;
    if ((unsigned)reply->error.code >= ERROR_CODE_COUNT)
        return fail(err, ERR_UNAVAILABLE, "the worker sent nonsense");
    return fail(err, reply->error.code, "%.*s", (int)sizeof reply->error.message - 1,
                reply->error.message);
}

int ti_process_stop(struct ti_process *process, const struct ti_opencl_options *options,
                    uint64_t grace_ns)
{
    if (!process->pid)
        return 0;
    close(process->channel.socket);
    int status = finish(process->pid, grace_ns);
    process->pid = 0;
    if (status != 0)
        ti_reclaim(options);
    return status;
}

bool ti_opencl_survey(const struct ti_opencl_options *options, struct ti_inventory *inventory,
                      struct error *err)
{
    struct ti_process process;
    if (!ti_process_start(&process, options, inventory, err))
        return false;
    ti_process_stop(&process, options, ti_patience_ns(options));
    return true;
}
