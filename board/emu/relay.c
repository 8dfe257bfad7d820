#include "board/emu/relay.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "board/emu/faults.h"
#include "board/emu/processes.h"
#include "board/firmware/crash.h"
#include "board/firmware/rpmsg.h"
#include "board/firmware/service.h"
#include "board/firmware/trace.h"

enum { IDLE_MS = 100 };

struct eve {
    pid_t pid;
    int socket; /* -1 once it is stopped */
    bool busy;
    struct wire_header asked;
};

struct relay {
    const struct emulated *ipu;
    struct rpmsg_device device;
    struct eve eves[WIRE_MAX_CORES];
    int count;
    uint32_t host; /* the address from which the last request came */
};

static _Noreturn void eve_main(const struct emulated *eve)
{
    static struct firmware_service service;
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

static void start_eve(struct relay *relay, int index)
{
    struct emulated processor = {relay->ipu->machine, CORE_EVE, machine_core_label("eve", index)};
    struct eve *eve = &relay->eves[index];
    struct error err;
    *eve = (struct eve){0};
    eve->pid = processes_start(&processor, eve_main, &eve->socket, &err);
    if (eve->pid < 0)
        crash_report(err.message);
}

static void stop_eve(struct relay *relay, int index)
{
    struct eve *eve = &relay->eves[index];
    if (eve->socket < 0)
        return;
    processes_unlist(relay->ipu->machine, machine_core_label("eve", index));
    kill(eve->pid, SIGKILL);
    waitpid(eve->pid, NULL, 0);
    close(eve->socket);
    eve->socket = -1;
}

static void refuse(struct relay *relay, const struct wire_header *asked, enum wire_status status,
                   const char *reason)
{
    struct wire_reply reply;
    service_begin_reply(asked, &reply);
    reply.header.status = status;
    snprintf(reply.reason, sizeof reply.reason, "%s", reason);
    rpmsg_send(&relay->device, relay->host, &reply, sizeof reply);
}

static void answer_itself(struct relay *relay, const struct wire_header *asked)
{
    const struct machine *machine = relay->ipu->machine;
    struct wire_reply reply;
    service_begin_reply(asked, &reply);
    if (asked->type == WIRE_RESET) {
        stop_eve(relay, (int)asked->core);
        start_eve(relay, (int)asked->core);
    } else {
        service_begin_hello(machine->region, &reply.hello);
        reply.hello.relay = 1;
        while (reply.hello.core_count < (uint32_t)relay->count)
            reply.hello.cores[reply.hello.core_count++] = machine->announced[CORE_EVE];
    }
    rpmsg_send(&relay->device, relay->host, &reply, wire_reply_size(&reply.header));
}

static void take_request(struct relay *relay, const struct rpmsg_request *request)
{
    struct wire_header asked;
    memcpy(&asked, request->data, sizeof asked);
    if (asked.magic != WIRE_MAGIC)
        return;
    relay->host = request->reply_to;
    if (asked.version != WIRE_VERSION || asked.core >= (uint32_t)relay->count) {
        refuse(relay, &asked, WIRE_BAD_REQUEST, "no such version or core");
    } else if (asked.type == WIRE_HELLO || asked.type == WIRE_RESET) {
        answer_itself(relay, &asked);
    } else {
        struct eve *eve = &relay->eves[asked.core];
        eve->asked = asked;
        eve->busy =
            send(eve->socket, request->data, request->size, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
        if (!eve->busy)
            refuse(relay, &asked, WIRE_CORE_LOST, "it crashed");
    }
}

/* A reply that the host could not tell from the relay's own would cost every EVE a restart. */
static void take_reply(struct relay *relay, int index)
{
    struct eve *eve = &relay->eves[index];
    struct wire_reply reply;
    ssize_t size = read(eve->socket, &reply, sizeof reply);
    if (size >= (ssize_t)sizeof reply.header && reply.header.magic == WIRE_MAGIC &&
        reply.header.version == WIRE_VERSION && reply.header.core == (uint32_t)index) {
        rpmsg_send(&relay->device, relay->host, &reply, (size_t)size);
    } else {
        log_info("eve%d has crashed", index);
        stop_eve(relay, index);
        struct wire_header unasked = {WIRE_MAGIC, WIRE_VERSION, WIRE_PING, (uint32_t)index};
        refuse(relay, eve->busy ? &eve->asked : &unasked, WIRE_CORE_LOST,
               size > 0 ? "it answered nonsense" : "it crashed");
    }
    eve->busy = false;
}

void relay_main(const struct emulated *ipu)
{
    struct relay relay = {ipu, .count = ipu->machine->counts[CORE_EVE]};
    for (int i = 0; i < relay.count; i++)
        start_eve(&relay, i);
    rpmsg_open(&relay.device, &ipu->table, ipu->machine->announced[CORE_EVE].clock_khz);
    for (;;) {
        for (struct rpmsg_request request; rpmsg_receive(&relay.device, &request);)
            take_request(&relay, &request);
        struct pollfd fds[WIRE_MAX_CORES + 1] = {{PARENT_FD, POLLIN}};
        for (int i = 0; i < relay.count; i++)
            fds[i + 1] = (struct pollfd){relay.eves[i].socket, POLLIN};
        poll(fds, (nfds_t)relay.count + 1, IDLE_MS);
        for (int i = 0; i < relay.count; i++)
            if (fds[i + 1].revents)
                take_reply(&relay, i);
    }
}
