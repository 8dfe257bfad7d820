#include "board/ti_opencl/process.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

uint64_t ti_process_timeout_ns(const struct ti_opencl_options *options)
{
    return MAX((uint64_t)options->timeout_ms * NS_PER_MS, 15 * NS_PER_S);
}

uint64_t ti_process_grace_ns(const struct ti_process *process,
                             const struct ti_opencl_options *options)
{
    return process->replied ? ti_process_timeout_ns(options) : NS_PER_S;
}

bool ti_process_start(struct ti_process *process, const struct ti_opencl_options *options,
                      struct ti_inventory *inventory, struct error *err)
{
    process->connection.socket = ti_launcher_start(process->launcher, err);
    process->started = process->connection.socket >= 0;
    if (!process->started)
        return false;
    struct ti_reply reply = {0};
    uint64_t timeout_ns = ti_process_timeout_ns(options);
    if (!ti_process_ask(process, (struct ti_request){TI_QUERY}, timeout_ns, err) ||
        !ti_process_reply(process, &reply, err)) {
        int status = ti_process_stop(process, ti_process_grace_ns(process, options));
        if (reply.error.code != ERR_NONE)
            return false;
        /* The runtime exits if a core does not name its queue, but aborts without its daemons. */
        process->blames_core = err->code == ERR_DEADLINE_EXCEEDED || WIFEXITED(status);
        if (err->code == ERR_DEADLINE_EXCEEDED)
            return fail(err, ERR_DEADLINE_EXCEEDED,
                        "TI's OpenCL runtime does not start, as it waits for every core and a core "
                        "has hung; start tidld's service, which resets them, or reboot");
        return fail(
            err, ERR_UNAVAILABLE,
            "TI's OpenCL runtime gave up while starting; it needs its firmware to answer "
            "on every core, the daemons lad_dra7xx and ti-mctd, the cmemk module and /dev/mem, "
            "which 'tidld --doctor' checks");
    }
    *inventory = reply.inventory;
    inventory->library[sizeof inventory->library - 1] = '\0';
    inventory->version[sizeof inventory->version - 1] = '\0';
    return true;
}

bool ti_process_ask(struct ti_process *process, struct ti_request request, uint64_t timeout_ns,
                    struct error *err)
{
    process->connection.deadline_ns = clock_ns() + timeout_ns;
    process->replied = false;
    request.timeout_s = (uint32_t)(timeout_ns / NS_PER_S) + 10;
    return worker_socket_send(process->connection, &request, sizeof request, err);
}

bool ti_process_reply(struct ti_process *process, struct ti_reply *reply, struct error *err)
{
    if (!worker_socket_receive(process->connection, reply, sizeof *reply, err))
        return false;
    process->replied = true;
    if (reply->error.code == ERR_NONE)
        return true;
    if ((unsigned)reply->error.code >= ERROR_CODE_COUNT)
        return fail(err, ERR_UNAVAILABLE, "the worker sent nonsense");
    *err = reply->error;
    err->message[sizeof err->message - 1] = '\0';
    return false;
}

/* An idle worker says nothing, so anything to read is its end. */
bool ti_process_has_ended(const struct ti_process *process)
{
    return poll(&(struct pollfd){.fd = process->connection.socket, .events = POLLIN}, 1, 0) > 0;
}

/*
 * TI's daemon LAD dies if it answers a dead process, and a worker calls it on its way out. So one
 * that gets no time is killed before the closed socket can send it on that way.
 */
int ti_process_stop(struct ti_process *process, uint64_t grace_ns)
{
    if (!process->started)
        return 0;
    process->started = false;
    if (grace_ns)
        shutdown(process->connection.socket, SHUT_WR);
    int status = ti_launcher_finish(process->launcher, grace_ns);
    close(process->connection.socket);
    return status;
}

bool ti_opencl_query(const struct ti_opencl_options *options, struct ti_inventory *inventory,
                     bool *blames_core, struct error *err)
{
    struct ti_launcher launcher;
    *blames_core = false;
    if (!ti_launcher_open(&launcher, options, err))
        return false;
    struct ti_process process = {&launcher};
    bool answered = ti_process_start(&process, options, inventory, err);
    ti_process_stop(&process, ti_process_timeout_ns(options));
    ti_launcher_close(&launcher);
    *blames_core = process.blames_core;
    return answered;
}
