/* The files between simulate.c and dsp/run_network.c. Both ends are little-endian. */
#pragma once

#include "engine/model/net.h"

/* "job" holds this, then net.bin, param.bin and the frame. */
struct job {
    uint32_t net_bytes, param_bytes;
    uint32_t range;         /* enum range_mode */
    uint32_t keep_all;      /* give every tensor back, not only the network's outputs */
    int32_t profiled_layer; /* whose profile to print; 0 for the whole frame, -1 for none */
};

/* "report" holds this, then each tensor that is given back, padded to a multiple of 8 bytes. */
struct job_report {
    uint32_t plan_cycles, plan_bytes;
    struct {
        uint32_t cycles, issued;
        int32_t low, high;
    } layers[NET_MAX_LAYERS];
    int32_t qs[NET_MAX_TENSORS];
};
