#include "board/ti_opencl/worker/library.h"

#include <dlfcn.h>
#include <string.h>

struct opencl cl;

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
            return fail(err, ERR_UNSUPPORTED,
                        "%s is not TI's OpenCL runtime, as it lacks %s; install TI's, or name it "
                        "with --ti-library",
                        file, functions[i].name);
        memcpy((char *)&cl + functions[i].offset, &address, sizeof address);
    }
    return true;
}

const char *opencl_load(const char *file, struct error *err)
{
    /* Where the first exists, the second is Debian's loader of other vendors' drivers. */
    const char *name = file ? file : "libTIOpenCL.so.1";
    void *library = dlopen(name, RTLD_NOW);
    const char *reason = dlerror();
    if (!library && !file) {
        /* The loader names the file that it lacks: the library, or one that the library needs. */
        if (strncmp(reason, name, strlen(name)) != 0) {
            error_set(err, ERR_NOT_FOUND, "cannot load %s: %s; install what it needs", name,
                      reason);
            return NULL;
        }
        name = "libOpenCL.so.1";
        library = dlopen(name, RTLD_NOW);
        reason = dlerror();
    }
    if (!library)
        error_set(err, ERR_NOT_FOUND,
                  "cannot load TI's OpenCL runtime: %s; use an image that has it, such as "
                  "Processor SDK 6.3, or name the file with --ti-library",
                  reason);
    return library && find_functions(library, name, err) ? name : NULL;
}

bool opencl_check(int32_t status, const char *call, struct error *err)
{
    return status == 0 ||
           fail(err, ERR_UNAVAILABLE, "%s failed with OpenCL error %d", call, (int)status);
}
