#include "tests/fuzz/rigs/service.h"

#include <stdlib.h>

#include "base/log.h"
#include "daemon/infer/observers.h"
#include "daemon/methods/methods.h"
#include "engine/sample/sample_nets.h"
#include "engine/sim/sim.h"
#include "proto/message.h"

static struct {
    uv_loop_t loop;
    struct mailbox mailbox;
    struct service_options options;
    struct service service;
    bool open;
    struct pool pool;
    struct net_files samples[SAMPLE_KIND_COUNT];
} rig;

static struct net_files sample_files(enum sample_kind kind)
{
    struct error err;
    if (!rig.samples[kind].net.data) {
        const struct net *net = sample_net(&rig.pool, kind, RIG_SIDE, 1, &err);
        REQUIRE_OK(net && net_write(&rig.pool, net, NET_LAYOUT_NEW, &rig.samples[kind], &err),
                   &err);
    }
    return rig.samples[kind];
}

static void start_cores(void)
{
    struct error err;
    log_open("fuzz", LOG_LEVEL_ERROR, false);
    REQUIRE(uv_loop_init(&rig.loop) == 0);
    REQUIRE_OK(mailbox_open(&rig.mailbox, &rig.loop, &err), &err);
    struct backend *backend = sim_open(&(struct sim_options){{1, 1, 1}, isa_best()}, &err);
    REQUIRE_OK(backend, &err);
    rig.options = (struct service_options){
        .limits = limits_default(),
        .backend = backend,
        .isa = isa_best(),
        .scheduler = scheduler_open(&(struct scheduler_options){{backend}}, &err),
        .mailbox = &rig.mailbox,
        .methods = methods,
    };
    REQUIRE_OK(rig.options.scheduler, &err);
    rig.options.limits.max_pixels = 1 << 16;
    rig.options.limits.max_memory = 64 << 20;
    rig.options.limits.max_store = 2 << 20;
}

static void load_classifier(void)
{
    struct writer call = {0}, answer = {0};
    message_begin_request(&call, 1, "model.load");
    writer_text(&call, "name", "m");
    writer_bin(&call, "net", sample_files(SAMPLE_CLASSIFIER).net);
    writer_bin(&call, "param", sample_files(SAMPLE_CLASSIFIER).param);
    message_end_request(&call);
    REQUIRE(rig_call(buffer_bytes(&call.out), &answer));
    writer_free(&call);
    writer_free(&answer);
}

struct service *rig_service(void)
{
    if (!rig.options.scheduler)
        start_cores();
    if (!rig.open) {
        struct error err;
        REQUIRE_OK(service_open(&rig.service, &rig.options, &err), &err);
        rig.open = true;
        load_classifier();
    }
    return &rig.service;
}

void rig_wait(const bool *done)
{
    /* No frame will come for a camera.watch, so it ends as at a stop. */
    rig.service.draining = !list_is_empty(&rig.service.watchers);
    observers_tick(&rig.service);
    rig.service.draining = false;
    while (!*done)
        uv_run(&rig.loop, UV_RUN_ONCE);
}

void rig_reset(void)
{
    if (!rig.open)
        return;
    service_close(&rig.service);
    REQUIRE(rig.service.budget.used == 0);
    rig.open = false;
}

static void expand_file(const msgpack_object *arguments, const char *key, bool is_net)
{
    msgpack_object *value = (msgpack_object *)unpack_find(arguments, key);
    if (!value || value->type != MSGPACK_OBJECT_STR || value->via.str.size != 1)
        return;
    struct net_files files = sample_files((uint8_t)value->via.str.ptr[0] % SAMPLE_KIND_COUNT);
    struct bytes file = is_net ? files.net : files.param;
    value->via.str = (msgpack_object_str){(uint32_t)file.size, (const char *)file.data};
}

struct waiting_call {
    struct call call;
    bool done;
};

static void note_done(struct call *call)
{
    struct waiting_call *waiting = CONTAINER_OF(call, struct waiting_call, call);
    REQUIRE(!waiting->done);
    waiting->done = true;
}

static bool start(struct call *call, struct bytes message, struct request *request)
{
    struct error *err = &call->error;
    struct bytes method;
    if (!document_read_within(&call->document, message, limits_for_scan(rig.service.limits), err) ||
        !message_read_request(&call->document.root, request, err) ||
        !unpack_bytes(request->method, NULL, &method, err))
        return false;
    expand_file(request->arguments, "net", true);
    expand_file(request->arguments, "param", false);
    if (!call_authorise(call, method, (struct bytes){0}) ||
        !call_read_arguments(call, value_of_msgpack(request->arguments)))
        return false;
    call_start(call);
    return true;
}

static void write_answer(struct call *call, uint32_t id, struct writer *answer)
{
    if (call->error.code != ERR_NONE) {
        REQUIRE_OK(call->error.code != ERR_INTERNAL, &call->error);
        message_write_error(answer, id, &call->error, call->reason);
        return;
    }
    uint8_t head[ANSWER_HEAD_MAX];
    buffer_append(&answer->out, head, message_answer_head(id, head));
    struct writer result = {0};
    call_encode(call, &(struct encoder){&result});
    writer_copy(&result, buffer_reserve(&answer->out, writer_size(&result)));
    answer->out.size += writer_size(&result);
    writer_free(&result);
}

const struct method *rig_call(struct bytes message, struct writer *answer)
{
    struct peer peer;
    peer_open(&peer, rig_service(), NULL);
    struct waiting_call waiting = {0};
    struct call *call = &waiting.call;
    struct request request = {0};
    call_init(call, &peer, note_done);
    if (!start(call, message, &request))
        call_finish(call, false);
    rig_wait(&waiting.done);

    write_answer(call, request.id, answer);
    const struct method *method = call->error.code == ERR_NONE ? call->method : NULL;
    call_release(call);
    REQUIRE(peer.held == 0);
    peer_close(&peer, "its call has ended");
    return method;
}
