/*
 * A strict stand-in for TI's OpenCL runtime and the TIDL kernels of its firmware. It shares no
 * declaration with the backend: constants and offsets are written out as numbers. It computes with
 * the engine, and aborts on any call that is out of order or has a wrong size or value.
 *
 * $TI_MOCK_DIR is the state that processes on one board share:
 *   violations   a line for each abort; a test passes only if this file does not exist
 *   calls        a line for each kernel run, such as "eve1 setup"
 *   cmem-PID     a link to the number of bytes that the process holds, or held when it died
 *   fault-CORE   a link to KERNEL:FAULT, obeyed once unless :always follows
 *   hung-CORE    the core answers nobody, until the test's kernel removes this at a reset
 *   dead-CORE    the same, but not even to a search for its queue, as after an abort on the core
 *   lad-call-PID the process is in a call to LAD, or was when it died, which ends LAD
 *   boots        grows with each reboot of a core, which cuts off every connected process
 *   sys/         if it exists, the kernel's processors, which must be kept awake
 *
 * The faults: the process may `crash` or `exit`, and the core may `hang`, give an `error` or, if it
 * is a DSP, be `lost` to an MMU fault. For initialize, `outside` and `shape` describe an output
 * wrongly.
 *
 * The board, with the defaults: TI_MOCK_EVES=2, TI_MOCK_DSPS=2, TI_MOCK_CMEM_MB=384,
 * TI_MOCK_VERSION=01.01.19.00, and TI_MOCK_FREEZE=100, the history weight that freezes the ranges
 * (0, 100, or -1 for neither); TI_MOCK_DSP_FREEZE gives the DSPs another.
 * With TI_MOCK_NO_CMEM=1 the runtime exits at its first call,
 * and it aborts there if TI_MOCK_LAD names a pipe that it may not write.
 * TI_MOCK_LAD_CALL_MS is how long a process talks to LAD as it exits.
 * TI_MOCK_MISCOMPUTES, TI_MOCK_REFUSES, TI_MOCK_DIES_OF and TI_MOCK_DRIFTS, whose range no weight
 * freezes, each name a layer type by its number.
 * A layer takes one millisecond of cycles.
 */
#pragma once

#include "engine/run/plan.h"

#define EXPORTED __attribute__((visibility("default")))

enum { EVE_MHZ = 650, DSP_MHZ = 750, MOST_ARGUMENTS = 5 };

_Noreturn void violation(const char *format, ...) PRINTF_LIKE(1, 2);
#define REQUIRE(condition, ...) ((condition) ? (void)0 : violation(__VA_ARGS__))

int setting(const char *name, int otherwise);

struct shared_path {
    char text[1024];
};
struct shared_path shared_path(const char *format, ...) PRINTF_LIKE(1, 2);

void append_line(const char *file, const char *line);

/* Whether these bytes lie in one block from __malloc_ddr. */
bool cmem_holds(const void *start, size_t size);

/* Counts the buffers that wrap a block, which must not be freed meanwhile. */
void cmem_wrap(const void *start, int change);

size_t cmem_blocks(void);

enum argument_form { UNSET, BUFFER, NULL_BUFFER, VALUE, LOCAL };

struct argument {
    enum argument_form form;
    uint8_t *data;
    size_t size;
    uint32_t value;
};

struct call {
    const char *kernel; /* without "ocl_tidl_" */
    const char *core;   /* such as "eve1" */
    struct argument arguments[MOST_ARGUMENTS];
    char fault[32];
};

/* The firmware's side of a task. */
void firmware_execute(struct call *call);

bool firmware_holds_a_group(void);

/* The group on this process's core. */
struct loaded_group {
    struct pool pool;
    struct net *net;
    struct layer_set layers;
    int layer_count;
    bool keeps_all; /* buffer reuse is 0 */
    bool on_dsp;
    int history[2], margin, frames;
    uint8_t *heap;
    uint32_t context_size;
    uint32_t offsets[NET_MAX_TENSORS]; /* 0 for a tensor that is not in the heap */
    int inputs[16], outputs[16];
    int input_count, output_count;
    struct tensor_slot slots[NET_MAX_TENSORS];
    const struct plan *plans[2]; /* by range mode */
    uint8_t *arena;
};

/* Lays the tensors out and plans the group. False if the heap is too small. */
bool group_place(struct loaded_group *group, size_t heap_size);

/* Writes a tensor's 48-byte Buf. */
void group_describe(const struct loaded_group *group, int index, uint8_t *buf);

/* `qs` are the 16 words that carry the inputs' Qs in and the outputs' back. */
void group_compute(struct loaded_group *group, uint32_t context, uint8_t *qs);
