#include "board/ti_opencl/worker/opencl.h"

#include <dlfcn.h>
#include <string.h>

struct opencl opencl;

static bool find_functions(void *library, const char *file, struct error *err)
{
#define OPENCL_ROW(result, name, ...) {#name, offsetof(struct opencl, name)},
    static const struct {
        const char *name;
        size_t offset;
    } functions[] = {OPENCL_FUNCTIONS(OPENCL_ROW)};
#undef OPENCL_ROW

    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        void *address = dlsym(library, functions[i].name);
        if (!address)
            return fail(err, ERR_UNSUPPORTED, "%s is not TI's, as it lacks %s", file,
                        functions[i].name);
        memcpy((char *)&opencl + functions[i].offset, &address, sizeof address);
    }
    return true;
}

static bool load(const char *file, struct error *err)
{
    void *library = dlopen(file, RTLD_NOW);
    return library ? find_functions(library, file, err) : fail(err, ERR_NOT_FOUND, "%s", dlerror());
}

const char *opencl_load(const char *file, struct error *err)
{
    /* On Debian the second is the loader of other vendors' drivers, so both reasons are given. */
    static const char on_debian[] = "libTIOpenCL.so.1", in_sdk[] = "libOpenCL.so.1";
    struct error first, second = {0};
    if (load(file ? file : on_debian, &first))
        return file ? file : on_debian;
    if (!file && load(in_sdk, &second))
        return in_sdk;
    error_set(err, first.code,
              "cannot load TI's OpenCL runtime: %s%s%s; use an image that has it, such as "
              "Processor SDK 6.3, or name the file with --ti-library",
              first.message, file ? "" : ", and ", second.message);
    return NULL;
}

bool opencl_check(int32_t status, const char *call, struct error *err)
{
    return status == 0 ||
           fail(err, ERR_UNAVAILABLE, "%s failed with OpenCL error %d", call, (int)status);
}
