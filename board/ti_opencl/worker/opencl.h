/* TI's OpenCL runtime, loaded by name, so that building needs none of its files. */
#pragma once

#include "base/error.h"

/* Every OpenCL object is an opaque pointer. */
typedef void *cl_object;

enum {
    CL_DEVICE_NOT_FOUND = -1,
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE = 1 << 0,
    CL_QUEUE_PROFILING_ENABLE = 1 << 1,
    CL_MEM_READ_WRITE = 1 << 0,
    CL_MEM_USE_HOST_PTR = 1 << 3,
    CL_DEVICE_TYPE_ACCELERATOR = 1 << 3,
    CL_DEVICE_TYPE_CUSTOM = 1 << 4,
    CL_PLATFORM_VERSION = 0x0901,
    CL_PLATFORM_NAME = 0x0902,
    CL_DEVICE_TYPE = 0x1000,
    CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
    CL_DEVICE_MAX_CLOCK_FREQUENCY = 0x100c,
    CL_DEVICE_PARTITION_EQUALLY = 0x1086,
};

/* X(result, name, parameters...). The last two are TI's, and allocate from CMEM. */
#define OPENCL_FUNCTIONS(X)                                                                        \
    X(int32_t, clGetPlatformIDs, uint32_t, cl_object *, uint32_t *)                                \
    X(int32_t, clGetPlatformInfo, cl_object, uint32_t, size_t, void *, size_t *)                   \
    X(int32_t, clGetDeviceIDs, cl_object, uint64_t, uint32_t, cl_object *, uint32_t *)             \
    X(int32_t, clGetDeviceInfo, cl_object, uint32_t, size_t, void *, size_t *)                     \
    X(int32_t, clCreateSubDevices, cl_object, const intptr_t *, uint32_t, cl_object *, uint32_t *) \
    X(cl_object, clCreateContext, const intptr_t *, uint32_t, const cl_object *, void *, void *,   \
      int32_t *)                                                                                   \
    X(cl_object, clCreateContextFromType, const intptr_t *, uint64_t, void *, void *, int32_t *)   \
    X(cl_object, clCreateCommandQueue, cl_object, cl_object, uint64_t, int32_t *)                  \
    X(cl_object, clCreateProgramWithBuiltInKernels, cl_object, uint32_t, const cl_object *,        \
      const char *, int32_t *)                                                                     \
    X(cl_object, clCreateKernel, cl_object, const char *, int32_t *)                               \
    X(cl_object, clCreateBuffer, cl_object, uint64_t, size_t, void *, int32_t *)                   \
    X(int32_t, clSetKernelArg, cl_object, uint32_t, size_t, const void *)                          \
    X(int32_t, clEnqueueTask, cl_object, cl_object, uint32_t, const cl_object *, cl_object *)      \
    X(int32_t, clWaitForEvents, uint32_t, const cl_object *)                                       \
    X(int32_t, clFinish, cl_object)                                                                \
    X(int32_t, clReleaseEvent, cl_object)                                                          \
    X(int32_t, clReleaseMemObject, cl_object)                                                      \
    X(int32_t, clReleaseKernel, cl_object)                                                         \
    X(int32_t, clReleaseCommandQueue, cl_object)                                                   \
    X(int32_t, clReleaseProgram, cl_object)                                                        \
    X(int32_t, clReleaseContext, cl_object)                                                        \
    X(void *, __malloc_ddr, size_t)                                                                \
    X(void, __free_ddr, void *)

struct opencl {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is declared here */
#define OPENCL_POINTER(result, name, ...) result (*name)(__VA_ARGS__);
    OPENCL_FUNCTIONS(OPENCL_POINTER)
#undef OPENCL_POINTER
};

extern struct opencl opencl;

/* Fills `opencl` from the file, or if that is NULL from one of the usual names. Returns the name.
 */
const char *opencl_load(const char *file, struct error *err);

/* Whether `status` is success. If not, the error is ERR_UNAVAILABLE and names the call. */
bool opencl_check(int32_t status, const char *call, struct error *err);

#define OPENCL_CALL(err, name, ...) opencl_check(opencl.name(__VA_ARGS__), #name, err)
