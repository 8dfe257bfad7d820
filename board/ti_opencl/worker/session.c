#include "board/ti_opencl/worker/session.h"

#include <string.h>

#include "base/text.h"

static void *allocate(size_t size, bool *ok)
{
    void *memory = *ok ? opencl.__malloc_ddr(size) : NULL;
    *ok = memory != NULL;
    return memory;
}

bool ti_session_open(struct ti_session *session, const struct ti_platform *platform,
                     struct ti_claim claim, struct error *err)
{
    session->claim = claim;
    if (!ti_device_open(&session->device, platform, claim.kind, claim.index, err))
        return false;
    bool ok = true;
    session->network_heap = allocate(claim.network_heap, &ok);
    session->param_heap = allocate(claim.param_heap, &ok);
    session->create = allocate(sizeof *session->create, &ok);
    session->setup = allocate(sizeof *session->setup, &ok);
    session->init = allocate(sizeof *session->init, &ok);
    session->process = allocate(TIDL_CONTEXTS * sizeof *session->process, &ok);
    session->trace = allocate(NET_MAX_TI_LAYERS * TIDL_MAX_BUFS * sizeof *session->trace, &ok);
    return ok || fail(err, ERR_TOO_LARGE, "CMEM has no room for this core's heaps");
}

static bool run_once(const struct ti_session *session, const char *name,
                     const struct argument *arguments, size_t count, struct error *err)
{
    struct ti_kernel kernel;
    bool ran = ti_kernel_create(&kernel, &session->device, name, arguments, count, err) &&
               ti_kernel_run(&kernel, &session->device, err);
    ti_kernel_release(&kernel);
    return ran;
}

static bool unload(struct ti_session *session, struct error *err)
{
    bool ok = !session->loaded || run_once(session, "ocl_tidl_cleanup", NULL, 0, err);
    session->loaded = false;
    ti_kernel_release(&session->process_kernel);
    return ok;
}

void ti_session_close(struct ti_session *session)
{
    struct error ignored;
    unload(session, &ignored);
    ti_device_close(&session->device);
    void *blocks[] = {session->network_heap, session->param_heap, session->create, session->setup,
                      session->init,         session->process,    session->trace};
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        if (blocks[i])
            opencl.__free_ddr(blocks[i]);
    }
    *session = (struct ti_session){0};
}

static bool lacks_heap(int32_t status)
{
    return status == TIDL_NO_HEAP || status == TIDL_NO_HEAP_RECORDS;
}

static bool check_status(int32_t status, const char *step, struct error *err)
{
    if (status == TIDL_OTHER_LAYOUT)
        return fail(err, ERR_UNSUPPORTED,
                    "TI's firmware expects another layout of net.bin; install the firmware and the "
                    "runtime of one Processor SDK from 6.1 to 6.3");
    return status == TIDL_OK ||
           fail(err, ERR_UNSUPPORTED,
                "TI's firmware refused the group with error %d from %s; run 'tidlctl check' on the "
                "model, or move the group to another kind of core",
                (int)status, step);
}

static void fill_create(struct tidl_create *create, const struct ti_load *load, struct bytes net)
{
    memset(create->unused, 0, sizeof create->unused);
    memcpy(create->net, net.data, sizeof create->net);
    create->core_id = create->group_id = load->group_id;
    create->l1_bytes = TIDL_L1_BYTES;
    create->l2_bytes = TIDL_L2_BYTES;
    create->l3_bytes = TIDL_L3_BYTES;
    create->history_early = load->history.early;
    create->history_late = load->history.late;
    create->margin = load->history.margin;
    create->reuse = load->trace ? TIDL_REUSE_NONE : TIDL_REUSE_SOME;
}

/*
 * Unpacks the weights into the parameter heap. The file has to be in CMEM for that, and the network
 * heap is idle until the next step.
 */
static bool set_up(struct ti_session *session, struct bytes param, struct error *err)
{
    if (param.size > session->claim.network_heap)
        return fail(err, ERR_TOO_LARGE,
                    "param.bin has %s, and must fit the network heap of %s while it is read; raise "
                    "--ti-network-heap",
                    text_of_size(param.size).text, text_of_size(session->claim.network_heap).text);
    memcpy(session->network_heap, param.data, param.size);
    *session->setup = (struct tidl_setup){.nonzero_percent = 100,
                                          .param_heap = session->claim.param_heap,
                                          .create_size = sizeof *session->create,
                                          .net_offset = offsetof(struct tidl_create, net)};
    struct argument arguments[] = {
        {session->create, sizeof *session->create},
        {session->network_heap, MAX(param.size, 1)},
        {session->param_heap, session->claim.param_heap},
        {session->setup, sizeof *session->setup},
    };
    bool ran = run_once(session, "ocl_tidl_setup", arguments, COUNT_OF(arguments), err);
    memset(session->network_heap, 0, param.size);
    if (ran && lacks_heap(session->setup->status))
        return fail(err, ERR_TOO_LARGE,
                    "the weights (%s in param.bin) do not fit the parameter heap of %s once "
                    "unpacked; raise --ti-param-heap",
                    text_of_size(param.size).text, text_of_size(session->claim.param_heap).text);
    return ran && check_status(session->setup->status, "setup", err);
}

static bool initialize(struct ti_session *session, bool trace, struct error *err)
{
    struct tidl_init *init = session->init;
    *init = (struct tidl_init){.network_heap = session->claim.network_heap,
                               .l2_bytes = TIDL_L2_BYTES,
                               .l1_bytes = TIDL_L1_BYTES,
                               .contexts = TIDL_CONTEXTS};
    struct argument arguments[] = {
        {session->create, sizeof *session->create},
        {session->param_heap, session->claim.param_heap},
        {session->network_heap, session->claim.network_heap},
        {init, sizeof *init},
        /* A DSP's L2 heap is all of its local memory. An EVE takes this as a null buffer. */
        {NULL, session->claim.kind == CORE_DSP ? TIDL_L2_BYTES : 4, ARGUMENT_LOCAL},
    };
    if (!run_once(session, "ocl_tidl_initialize", arguments, COUNT_OF(arguments), err))
        return false;
    if (lacks_heap(init->status))
        return fail(err, ERR_TOO_LARGE,
                    "the tensors%s do not fit the network heap of %s; raise --ti-network-heap, "
                    "with fewer --cores if CMEM is short",
                    trace ? " of a trace, which keeps them all," : "",
                    text_of_size(session->claim.network_heap).text);
    session->loaded = init->status == TIDL_OK;
    return check_status(init->status, "initialize", err);
}

static bool create_process_kernel(struct ti_session *session, const struct ti_load *load,
                                  struct error *err)
{
    size_t trace_count = (size_t)load->layer_count * TIDL_MAX_BUFS;
    for (size_t i = 0; i < trace_count; i++)
        session->trace[i] = (struct tidl_buf){.id = TIDL_UNUSED_BUF};
    memset(session->process, 0, TIDL_CONTEXTS * sizeof *session->process);
    uint32_t context = 0;
    struct argument arguments[] = {
        {session->process, TIDL_CONTEXTS * sizeof *session->process},
        {session->network_heap, session->claim.network_heap},
        {load->trace ? session->trace : NULL, trace_count * sizeof *session->trace},
        {&context, sizeof context, ARGUMENT_VALUE},
    };
    return ti_kernel_create(&session->process_kernel, &session->device, "ocl_tidl_process",
                            arguments, COUNT_OF(arguments), err);
}

bool ti_session_load(struct ti_session *session, const struct ti_load *load, struct net_files files,
                     struct error *err)
{
    if (!unload(session, err))
        return false;
    fill_create(session->create, load, files.net);
    session->frames = 0;
    return set_up(session, files.param, err) && initialize(session, load->trace, err) &&
           create_process_kernel(session, load, err);
}

bool ti_session_process(struct ti_session *session, uint64_t *run_ns, struct error *err)
{
    struct tidl_process *process = session->process;
    process->frame = session->frames++;
    process->status = TIDL_OK;
    if (!ti_kernel_run(&session->process_kernel, &session->device, err))
        return false;
    if (process->status != TIDL_OK)
        return fail(err, ERR_UNAVAILABLE, "TI's firmware failed the frame with error %d",
                    (int)process->status);
    *run_ns = process->cycles * 1000000 / MAX(session->device.counter_khz, 1);
    return true;
}
