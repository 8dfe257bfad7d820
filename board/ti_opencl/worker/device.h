/* Finding the cores in TI's runtime, and running the firmware's kernels on one of them. */
#pragma once

#include "board/ti_opencl/ti_opencl.h"
#include "board/ti_opencl/worker/opencl.h"

enum { MAX_DEVICES = 16, MAX_ARGUMENTS = 5 };

struct ti_platform {
    struct ti_inventory inventory;
    cl_object eves[MAX_DEVICES];
    cl_object dsps; /* one device stands for them all */
};

/* Loads the runtime, as opencl_load does, and checks that it is one whose layouts we know. */
bool ti_platform_open(struct ti_platform *platform, const char *library, struct error *err);

struct ti_device {
    cl_object context, queue, program;
    uint32_t counter_khz; /* of the `cycles` that its kernels return */
};

/* Call ti_device_close even after a failure. */
bool ti_device_open(struct ti_device *device, const struct ti_platform *platform,
                    enum core_kind kind, int index, struct error *err);

void ti_device_close(struct ti_device *device);

enum argument_kind {
    ARGUMENT_BUFFER, /* memory from __malloc_ddr, or NULL */
    ARGUMENT_VALUE,
    ARGUMENT_LOCAL, /* has only a size */
};

struct argument {
    void *data;
    size_t size;
    enum argument_kind kind;
};

/* A kernel with its arguments set. A zeroed one can be released. */
struct ti_kernel {
    cl_object handle;
    cl_object buffers[MAX_ARGUMENTS];
};

bool ti_kernel_create(struct ti_kernel *kernel, const struct ti_device *device, const char *name,
                      const struct argument *arguments, size_t count, struct error *err);

/* Returns when the core has finished, which may be never. */
bool ti_kernel_run(const struct ti_kernel *kernel, const struct ti_device *device,
                   struct error *err);

void ti_kernel_release(struct ti_kernel *kernel);
