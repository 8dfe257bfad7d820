#include "board/ti_opencl/worker/device.h"

#include <string.h>

#define PLATFORM_NAME "TI AM57x"
#define VERSION_FOLLOWS "TI product version "
#define OLDEST_VERSION "01.01.19.00" /* its numbers have two digits, so versions sort as text */
#define KERNEL_NAMES "ocl_tidl_setup;ocl_tidl_initialize;ocl_tidl_process;ocl_tidl_cleanup"

static bool check_platform(cl_object id, struct ti_inventory *inventory, struct error *err)
{
    char name[256] = "", version[256] = "";
    if (!OPENCL_CALL(err, clGetPlatformInfo, id, CL_PLATFORM_NAME, sizeof name - 1, name, NULL) ||
        !OPENCL_CALL(err, clGetPlatformInfo, id, CL_PLATFORM_VERSION, sizeof version - 1, version,
                     NULL))
        return false;
    if (strcmp(name, PLATFORM_NAME) != 0)
        return fail(err, ERR_UNSUPPORTED,
                    "the OpenCL platform is '%s', and only '" PLATFORM_NAME
                    "' has TIDL; use another --backend",
                    name);
    const char *number = strstr(version, VERSION_FOLLOWS);
    number = number ? number + strlen(VERSION_FOLLOWS) : "";
    snprintf(inventory->version, sizeof inventory->version, "%.*s",
             (int)strspn(number, "0123456789."), number);
    if (strcmp(inventory->version, OLDEST_VERSION) < 0)
        return fail(err, ERR_UNSUPPORTED,
                    "TI's runtime is '%s', and those before " OLDEST_VERSION
                    " take other arguments; move to Processor SDK 6.1 or later",
                    version);
    return true;
}

static bool add_device(struct ti_platform *platform, cl_object device, struct error *err)
{
    uint64_t type;
    uint32_t units, mhz;
    if (!OPENCL_CALL(err, clGetDeviceInfo, device, CL_DEVICE_TYPE, sizeof type, &type, NULL) ||
        !OPENCL_CALL(err, clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units,
                     &units, NULL) ||
        !OPENCL_CALL(err, clGetDeviceInfo, device, CL_DEVICE_MAX_CLOCK_FREQUENCY, sizeof mhz, &mhz,
                     NULL))
        return false;
    struct ti_inventory *inventory = &platform->inventory;
    if (type & CL_DEVICE_TYPE_ACCELERATOR) {
        platform->dsps = device;
        inventory->cores[CORE_DSP] = (int32_t)MIN(units, MAX_DEVICES);
        inventory->mhz[CORE_DSP] = mhz;
    } else {
        platform->eves[inventory->cores[CORE_EVE]++] = device;
        inventory->mhz[CORE_EVE] = mhz;
    }
    return true;
}

bool ti_platform_open(struct ti_platform *platform, const char *library, struct error *err)
{
    *platform = (struct ti_platform){0};
    const char *name = opencl_load(library, err);
    if (!name)
        return false;
    snprintf(platform->inventory.library, sizeof platform->inventory.library, "%s", name);

    cl_object id, devices[MAX_DEVICES];
    uint32_t count = 0;
    if (!OPENCL_CALL(err, clGetPlatformIDs, 1, &id, NULL) ||
        !check_platform(id, &platform->inventory, err))
        return false;
    int32_t status = opencl.clGetDeviceIDs(id, CL_DEVICE_TYPE_CUSTOM, MAX_DEVICES, devices, &count);
    if (status == CL_DEVICE_NOT_FOUND)
        return true;
    if (!opencl_check(status, "clGetDeviceIDs", err))
        return false;
    for (uint32_t i = 0; i < MIN(count, MAX_DEVICES); i++) {
        if (!add_device(platform, devices[i], err))
            return false;
    }
    return true;
}

static bool open_dsp_context(struct ti_device *device, const struct ti_platform *platform,
                             int index, cl_object *core, struct error *err)
{
    static const intptr_t one_core_each[] = {CL_DEVICE_PARTITION_EQUALLY, 1, 0};
    cl_object cores[MAX_DEVICES] = {platform->dsps};
    uint32_t count = (uint32_t)platform->inventory.cores[CORE_DSP];
    if (count > 1 &&
        !OPENCL_CALL(err, clCreateSubDevices, platform->dsps, one_core_each, count, cores, NULL))
        return false;
    *core = cores[index];
    int32_t status;
    device->context = opencl.clCreateContext(NULL, count, cores, NULL, NULL, &status);
    return opencl_check(status, "clCreateContext", err);
}

static bool open_eve_context(struct ti_device *device, const struct ti_platform *platform,
                             int index, cl_object *core, struct error *err)
{
    *core = platform->eves[index];
    int32_t status;
    device->context =
        opencl.clCreateContextFromType(NULL, CL_DEVICE_TYPE_CUSTOM, NULL, NULL, &status);
    return opencl_check(status, "clCreateContextFromType", err);
}

bool ti_device_open(struct ti_device *device, const struct ti_platform *platform,
                    enum core_kind kind, int index, struct error *err)
{
    if (index >= platform->inventory.cores[kind])
        return fail(err, ERR_UNAVAILABLE, "TI's runtime no longer offers this core");
    /* An EVE counts on its scalar core, which runs at half the clock. */
    device->counter_khz = platform->inventory.mhz[kind] * (kind == CORE_EVE ? 500 : 1000);

    cl_object core;
    if (!(kind == CORE_EVE ? open_eve_context : open_dsp_context)(device, platform, index, &core,
                                                                  err))
        return false;
    int32_t status;
    device->queue = opencl.clCreateCommandQueue(
        device->context, core, CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
        &status);
    if (!opencl_check(status, "clCreateCommandQueue", err))
        return false;
    device->program =
        opencl.clCreateProgramWithBuiltInKernels(device->context, 1, &core, KERNEL_NAMES, &status);
    return opencl_check(status, "clCreateProgramWithBuiltInKernels", err);
}

void ti_device_close(struct ti_device *device)
{
    if (device->queue) {
        opencl.clFinish(device->queue);
        opencl.clReleaseCommandQueue(device->queue);
    }
    if (device->program)
        opencl.clReleaseProgram(device->program);
    if (device->context)
        opencl.clReleaseContext(device->context);
    *device = (struct ti_device){0};
}

static bool set_argument(struct ti_kernel *kernel, const struct ti_device *device, uint32_t index,
                         struct argument argument, struct error *err)
{
    if (argument.kind != ARGUMENT_BUFFER)
        return OPENCL_CALL(err, clSetKernelArg, kernel->handle, index, argument.size,
                           argument.data);
    cl_object *buffer = &kernel->buffers[index];
    int32_t status = 0;
    if (argument.data)
        *buffer = opencl.clCreateBuffer(device->context, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR,
                                        argument.size, argument.data, &status);
    return opencl_check(status, "clCreateBuffer", err) &&
           OPENCL_CALL(err, clSetKernelArg, kernel->handle, index, sizeof *buffer, buffer);
}

bool ti_kernel_create(struct ti_kernel *kernel, const struct ti_device *device, const char *name,
                      const struct argument *arguments, size_t count, struct error *err)
{
    int32_t status;
    *kernel = (struct ti_kernel){opencl.clCreateKernel(device->program, name, &status)};
    bool ok = opencl_check(status, "clCreateKernel", err);
    for (uint32_t i = 0; ok && i < count; i++)
        ok = set_argument(kernel, device, i, arguments[i], err);
    if (!ok)
        ti_kernel_release(kernel);
    return ok;
}

bool ti_kernel_run(const struct ti_kernel *kernel, const struct ti_device *device,
                   struct error *err)
{
    cl_object event;
    if (!OPENCL_CALL(err, clEnqueueTask, device->queue, kernel->handle, 0, NULL, &event))
        return false;
    bool finished = OPENCL_CALL(err, clWaitForEvents, 1, &event);
    opencl.clReleaseEvent(event);
    return finished;
}

void ti_kernel_release(struct ti_kernel *kernel)
{
    for (int i = 0; i < MAX_ARGUMENTS; i++) {
        if (kernel->buffers[i])
            opencl.clReleaseMemObject(kernel->buffers[i]);
    }
    if (kernel->handle)
        opencl.clReleaseKernel(kernel->handle);
    *kernel = (struct ti_kernel){0};
}
