/* The arguments of the TIDL kernels in TI's firmware, from OpenCL 01.01.19.00 on. */
#pragma once

#include "engine/model/net_file.h"

enum {
    TIDL_MAX_BUFS = 16, /* inputs of a group, outputs of a group, and outputs of a layer */
    TIDL_BORDER = 4,    /* around every plane */
    TIDL_CONTEXTS = 2,
    TIDL_L1_BYTES = 8192,
    TIDL_L2_BYTES = 131072,
    TIDL_L3_BYTES = 327680,
};

enum tidl_status {
    TIDL_OK = 0,
    TIDL_ERROR = -1,
    TIDL_NO_HEAP = -2,
    TIDL_NO_HEAP_RECORDS = -3,
    TIDL_PROCESS_FAILED = -4,
    TIDL_OTHER_LAYOUT = -5,
    TIDL_INIT_FAILED = -6,
};

enum tidl_reuse { TIDL_REUSE_NONE, TIDL_REUSE_SOME };

#define TIDL_UNUSED_BUF UINT32_C(0xffffffff)

struct tidl_create {
    uint32_t unused[2];
    uint8_t net[NET_FILE_SIZE_NEW];
    int32_t core_id, group_id;
    int32_t l1_bytes, l2_bytes, l3_bytes;
    int32_t history_early, history_late, margin;
    int32_t reuse;
};

struct tidl_setup {
    uint32_t nonzero_percent, param_heap;
    uint64_t cycles;
    int32_t status;
    uint32_t log_level, create_size, net_offset;
};

/* Where a tensor lies in the network heap. Its channels' planes are stacked, each with a border. */
struct tidl_buf {
    uint32_t id, rois, channels, height, width;
    uint32_t offset, plane_height, plane_width, context_size;
    int32_t q, min, max;
};

struct tidl_init {
    uint32_t network_heap, l2_bytes, l1_bytes;
    int32_t status;
    uint64_t cycles;
    uint32_t log_level, contexts;
    uint32_t input_count, output_count, base_address;
    struct tidl_buf inputs[TIDL_MAX_BUFS], outputs[TIDL_MAX_BUFS];
};

struct tidl_process {
    uint32_t frame, bytes_written;
    uint64_t cycles;
    int32_t status;
    uint32_t log_level;
    int32_t q[TIDL_MAX_BUFS]; /* the inputs' on the way in, the outputs' on the way back */
    uint8_t padding[40];
};

_Static_assert(sizeof(struct tidl_create) == 484428 && sizeof(struct tidl_setup) == 32 &&
                   sizeof(struct tidl_buf) == 48 && sizeof(struct tidl_init) == 1584 &&
                   sizeof(struct tidl_process) == 128,
               "these are the firmware's sizes");
