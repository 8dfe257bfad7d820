/*
 * tidld-ti-worker LIBRARY [RECLAIM]: a launcher for the daemon that started it, and in each of its
 * children a worker, which drives one core through TI's runtime. LIBRARY is empty for the usual.
 */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "board/privilege.h"
#include "board/ti_opencl/launcher.h"
#include "board/ti_opencl/worker/tensors.h"

enum { CLEANUP_TIMEOUT_S = 30, ORPHAN_PAUSE_S = 1 };

static const struct worker_socket to_daemon = {STDIN_FILENO, UINT64_MAX};

struct worker {
    const char *library;
    struct ti_platform platform;
    struct ti_session session;
    struct ti_reply reply;
    struct buffer inputs, outputs; /* a frame's; they keep their memory */
};

/*
 * The end comes when the daemon shuts the socket, after its last frame. TI's runtime puts
 * handlers in place of these, which exit in mid-frame and wait for the cores on the way.
 */
static void set_signals(void)
{
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGABRT, SIG_DFL);
}

static void empty(struct buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

static bool receive(struct buffer *into, size_t size, struct error *err)
{
    empty(into);
    if (buffer_reserve(into, size))
        return worker_socket_receive(to_daemon, into->data, size, err);
    error_no_memory(err, size);
    return false;
}

static bool load(struct worker *worker, const struct ti_load *request, struct error *err)
{
    struct buffer both = {0};
    bool ok = receive(&both, (size_t)NET_FILE_SIZE_NEW + request->param_bytes, err);
    if (ok) {
        struct net_files files = {{both.data, NET_FILE_SIZE_NEW},
                                  {both.data + NET_FILE_SIZE_NEW, request->param_bytes}};
        ok = ti_session_load(&worker->session, request, files, err);
    }
    buffer_free(&both);
    return ok;
}

static bool run(struct worker *worker, uint32_t port_count, struct error *err)
{
    static struct ti_port items[NET_MAX_TENSORS];
    struct ports ports = {items, MIN(port_count, NET_MAX_TENSORS)};
    if (!worker_socket_receive(to_daemon, items, ports.count * sizeof items[0], err))
        return false;
    size_t input_bytes = 0;
    for (uint32_t i = 0; i < ports.count; i++)
        input_bytes += items[i].role == TI_INPUT ? items[i].bytes : 0;
    return receive(&worker->inputs, input_bytes, err) &&
           ti_tensors_put(&worker->session, ports, worker->inputs.data, err) &&
           ti_session_process(&worker->session, &worker->reply.run_ns, err) &&
           ti_tensors_get(&worker->session, ports, &worker->outputs, err);
}

static bool handle_request(struct worker *worker, const struct ti_request *request,
                           struct error *err)
{
    switch (request->type) {
    case TI_QUERY:
        if (!ti_platform_open(&worker->platform, worker->library, err))
            return false;
        set_signals();
        worker->reply.inventory = worker->platform.inventory;
        return true;
    case TI_CLAIM:
        return ti_session_open(&worker->session, &worker->platform, request->claim, err);
    case TI_LOAD:
        return load(worker, &request->load, err);
    case TI_RUN:
        return run(worker, request->port_count, err);
    }
    return fail(err, ERR_UNAVAILABLE, "the worker is of another release than the daemon");
}

static bool serve_one(struct worker *worker)
{
    struct error err;
    struct ti_request request;
    if (!worker_socket_receive(to_daemon, &request, sizeof request, &err))
        return false;
    worker->reply = (struct ti_reply){0};
    empty(&worker->outputs);
    alarm(request.timeout_s);
    bool done = handle_request(worker, &request, &worker->reply.error);
    alarm(0);
    return worker_socket_send(to_daemon, &worker->reply, sizeof worker->reply, &err) &&
           (!done
                ? worker->reply.error.code != ERR_UNAVAILABLE
                : worker_socket_send(to_daemon, worker->outputs.data, worker->outputs.size, &err));
}

/* The daemon may yet kill this process, and a kill while the runtime exits would end LAD too. */
static void wait_for_end_of_input(void)
{
    char dropped[4096];
    while (TEMP_FAILURE_RETRY(read(STDIN_FILENO, dropped, sizeof dropped)) > 0)
        continue;
}

/* A living daemon shuts only its sending side. After a dead one, systemd kills what is left. */
static void pause_if_orphaned(void)
{
    if (poll(&(struct pollfd){.fd = STDIN_FILENO}, 1, 0) > 0)
        sleep(ORPHAN_PAUSE_S);
}

int main(int argc, char **argv)
{
    struct stat input;
    log_open("tidld-ti-worker", LOG_LEVEL_WARNING, false);
    if (argc < 2 || fstat(STDIN_FILENO, &input) != 0 || !S_ISSOCK(input.st_mode)) {
        log_error("this is a part of tidld; run 'tidld --backend ti-opencl'");
        return 2;
    }
    set_signals();
    if (!ti_launcher_serve(argv[2]))
        return 0;
    struct error err;
    if (!privilege_drop(CAP_KILL, &err)) {
        log_error("%s", err.message);
        return 1;
    }

    static struct worker worker;
    worker.library = argv[1][0] ? argv[1] : NULL;
    while (serve_one(&worker))
        continue;
    wait_for_end_of_input();
    alarm(CLEANUP_TIMEOUT_S);
    ti_session_close(&worker.session);
    buffer_free(&worker.inputs);
    buffer_free(&worker.outputs);
    pause_if_orphaned();
    return 0;
}
