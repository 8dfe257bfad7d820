/* Finding the cores in TI's runtime, and running the firmware's kernels on one of them. */
#pragma once

#include "board/ti_opencl/ti_opencl.h"
#include "board/ti_opencl/worker/library.h"

enum { MAX_DEVICES = 16, MAX_ARGUMENTS = 5 };

struct platform {
    struct ti_inventory inventory;
    cl_object eves[MAX_DEVICES];
    cl_object dsps; /* one device stands for them all */
};

/* Loads the runtime, as opencl_load does, and checks that it is one whose layouts we know. */
bool platform_open(struct platform *platform, const char *library, struct error *err);

struct device {
    cl_object context, queue, program;
    uint32_t counter_khz; /* of the `cycles` that its kernels return */
};

/* Call device_close even after a failure. */
bool device_open(struct device *device, const struct platform *platform, enum core_kind kind,
                 int index, struct error *err);

void device_close(struct device *device);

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
struct cl_kernel {
    cl_object handle;
    cl_object buffers[MAX_ARGUMENTS];
};

bool kernel_create(struct cl_kernel *kernel, const struct device *device, const char *name,
                   const struct argument *arguments, size_t count, struct error *err);

/* Returns when the core has finished, which may be never. */
bool kernel_run(const struct cl_kernel *kernel, const struct device *device, struct error *err);

void kernel_release(struct cl_kernel *kernel);
