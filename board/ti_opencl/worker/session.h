/* One core running TI's TIDL kernels: the memory that it shares, and the group that it holds. */
#pragma once

#include "board/ti_opencl/worker/abi.h"
#include "board/ti_opencl/worker/device.h"
#include "board/ti_opencl/worker_socket.h"

/* A zeroed session is closed. */
struct ti_session {
    struct ti_device device;
    struct ti_claim claim;

    /* All in CMEM, and kept from one group to the next so that CMEM does not fragment. */
    uint8_t *param_heap, *network_heap;
    struct tidl_create *create;
    struct tidl_setup *setup;
    struct tidl_init *init;
    struct tidl_process *process; /* one for each context, of which we use the first */
    struct tidl_buf *trace;       /* TIDL_MAX_BUFS for each layer */

    bool loaded;
    struct ti_kernel process_kernel;
    uint32_t frames;
};

/* ERR_TOO_LARGE means that CMEM is full. Call ti_session_close even after a failure. */
bool ti_session_open(struct ti_session *session, const struct ti_platform *platform,
                     struct ti_claim claim, struct error *err);

void ti_session_close(struct ti_session *session);

/* Replaces the group that the core holds. After a failure it holds none. */
bool ti_session_load(struct ti_session *session, const struct ti_load *load, struct net_files files,
                     struct error *err);

/* Runs the frame that is in the network heap. */
bool ti_session_process(struct ti_session *session, uint64_t *run_ns, struct error *err);
