#include "board/ti_opencl/launcher.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "board/ti_opencl/child.h"
#include "board/ti_opencl/worker_socket.h"

#define WORKER_NAME "tidld-ti-worker"

/* For a worker whose daemon has died to end its task and give everything back. */
#define ORPHAN_GRACE_NS (60 * NS_PER_S)

/* One byte that carries a socket from one process to another. */
struct fd_message {
    char byte;
    struct iovec data;
    struct msghdr message;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct msghdr *prepare_message(struct fd_message *storage)
{
    *storage = (struct fd_message){
        .data = {&storage->byte, 1},
        .message = {.msg_iov = &storage->data,
                    .msg_iovlen = 1,
                    .msg_control = storage->control,
                    .msg_controllen = sizeof storage->control},
    };
    return &storage->message;
}

static bool send_socket(int through, int socket)
{
    struct fd_message storage;
    struct msghdr *message = prepare_message(&storage);
    struct cmsghdr *header = CMSG_FIRSTHDR(message);
    header->cmsg_len = CMSG_LEN(sizeof socket);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), &socket, sizeof socket);
    return sendmsg(through, message, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

static int receive_socket(int through)
{
    struct fd_message storage;
    struct msghdr *message = prepare_message(&storage);
    const struct cmsghdr *header =
        TEMP_FAILURE_RETRY(recvmsg(through, message, 0)) == 1 ? CMSG_FIRSTHDR(message) : NULL;
    int socket = -1;
    if (header && header->cmsg_type == SCM_RIGHTS)
        memcpy(&socket, CMSG_DATA(header), sizeof socket);
    return socket;
}

/* The daemon's side */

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

static bool make_sockets(int ends[2], struct error *err)
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ||
           fail_errno(err, errno, "cannot make a socket for a worker");
}

bool ti_launcher_open(struct ti_launcher *launcher, const struct ti_opencl_options *options,
                      struct error *err)
{
    int ends[2];
    if (!make_sockets(ends, err))
        return false;
    char room[PATH_MAX];
    const char *words[] = {worker_path(options, room), options->library ? options->library : "",
                           options->reclaim, NULL};
    *launcher = (struct ti_launcher){.socket = ends[0]};
    int failure = ti_child_spawn(&launcher->pid, words, ends[1]);
    close(ends[1]);
    if (!failure)
        return true;
    close(ends[0]);
    return fail(err, ERR_UNAVAILABLE,
                "cannot start %s: %s; install it beside tidld, or name it with --ti-worker",
                words[0], strerror(failure));
}

void ti_launcher_close(struct ti_launcher *launcher)
{
    close(launcher->socket);
    ti_child_finish(launcher->pid, KILL_TIMEOUT_NS);
}

int ti_launcher_start(const struct ti_launcher *launcher, struct error *err)
{
    int ends[2];
    if (!make_sockets(ends, err))
        return -1;
    bool sent = send_socket(launcher->socket, ends[1]);
    close(ends[1]);
    if (sent)
        return ends[0];
    close(ends[0]);
    error_set(err, ERR_UNAVAILABLE, "its " WORKER_NAME " (process %d) has ended; restart tidld",
              (int)launcher->pid);
    return -1;
}

int ti_launcher_finish(const struct ti_launcher *launcher, uint64_t grace_ns)
{
    uint64_t longest_ns = grace_ns + 2 * RECLAIM_TIMEOUT_NS + 4 * KILL_TIMEOUT_NS;
    struct worker_socket connection = {launcher->socket, clock_ns() + longest_ns};
    struct error ignored;
    int status;
    if (worker_socket_send(connection, &grace_ns, sizeof grace_ns, &ignored) &&
        worker_socket_receive(connection, &status, sizeof status, &ignored))
        return status;
    /* A late answer must not be taken for the next one. */
    shutdown(launcher->socket, SHUT_RDWR);
    return SIGKILL;
}

/* The launcher's side */

static bool wait_for_worker(pid_t worker, const char *reclaim)
{
    struct worker_socket daemon = {STDIN_FILENO, UINT64_MAX};
    struct error ignored;
    uint64_t grace_ns;
    if (!worker_socket_receive(daemon, &grace_ns, sizeof grace_ns, &ignored))
        grace_ns = ORPHAN_GRACE_NS;
    int status = worker < 0 ? W_EXITCODE(1, 0) : ti_child_finish(worker, grace_ns);
    if (worker > 0 && status != 0)
        ti_child_reclaim(reclaim);
    return worker_socket_send(daemon, &status, sizeof status, &ignored);
}

bool ti_launcher_serve(const char *reclaim)
{
    for (int socket; (socket = receive_socket(STDIN_FILENO)) >= 0;) {
        pid_t worker = fork();
        if (worker < 0)
            log_error("cannot start a worker: %s", strerror(errno));
        bool is_worker = worker == 0 && dup2(socket, STDIN_FILENO) == STDIN_FILENO;
        close(socket);
        if (worker == 0)
            return is_worker;
        if (!wait_for_worker(worker, reclaim))
            break;
    }
    return false;
}
