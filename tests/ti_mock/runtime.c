/* The OpenCL calls. A process may use one core, which is all that the backend needs. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/endian.h"
#include "tests/ti_mock/mock.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes" /* the callers find these by name */

enum type { FREE, PLATFORM, EVE, ALL_DSPS, DSP, CONTEXT, QUEUE, PROGRAM, KERNEL, MEMORY, EVENT };

struct object {
    enum type type;
    char name[32];          /* of a core or a kernel */
    struct object *device;  /* of a queue or a program */
    enum type devices;      /* of a context */
    struct argument memory; /* of a buffer */
    struct call call;       /* a kernel's arguments, and an event's task */
    bool waited;            /* of an event */
    struct object *buffers[MOST_ARGUMENTS];
};

static struct object objects[64];
static bool version_asked, queue_finished, leaving_abruptly;
static int core_lock = -1;
static off_t boots_at_start;

static struct object *create(enum type type, int32_t *status)
{
    if (status)
        *status = 0;
    for (size_t i = 0; i < COUNT_OF(objects); i++) {
        if (objects[i].type == FREE) {
            objects[i] = (struct object){type};
            return &objects[i];
        }
    }
    violation("OpenCL objects are leaking");
}

static int count_of(enum type type)
{
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(objects); i++)
        count += objects[i].type == type;
    return count;
}

static bool is(const struct object *object, enum type type)
{
    return object >= objects && object < objects + COUNT_OF(objects) && object->type == type;
}

#define EXPECT(object, type) \
    REQUIRE(is(object, type), "%s: " #object " is no live " #type, __func__)

static int32_t give(const void *value, size_t size, void *to, size_t room, size_t *size_out)
{
    REQUIRE(!to || room >= size, "%zu bytes of room for an answer of %zu", room, size);
    if (to)
        memcpy(to, value, size);
    if (size_out)
        *size_out = size;
    return 0;
}

static off_t count_boots(void)
{
    struct stat file;
    return stat(shared_path("boots").text, &file) == 0 ? file.st_size : 0;
}

static _Noreturn void give_up(void)
{
    leaving_abruptly = true;
    exit(1);
}

/* TI's runtime waits for an answer without a limit, and ends if any core has rebooted. */
static void ask_core(const char *core)
{
    while (access(shared_path("hung-%s", core).text, F_OK) == 0 && count_boots() == boots_at_start)
        usleep(10000);
    if (count_boots() != boots_at_start)
        give_up();
}

/* LAD dies of SIGPIPE when it answers a process that was killed in the middle of a call. */
static void call_lad(void)
{
    struct shared_path mark = shared_path("lad-call-%d", (int)getpid());
    int call_ms = setting("TI_MOCK_LAD_CALL_MS", 0);
    if (call_ms && symlink("open", mark.text) == 0) {
        usleep((useconds_t)call_ms * 1000);
        unlink(mark.text);
    }
}

/* The first call connects to LAD, asks the first DSP and each EVE for its clock, and takes signals.
 */
static void start_runtime(void)
{
    const char *lad = getenv("TI_MOCK_LAD");
    if (lad && access(lad, W_OK) != 0)
        abort();
    boots_at_start = count_boots();
    /* LAD waits 40 ms for a core to name its queue, and the runtime exits if one is missing. */
    glob_t dead = {0};
    bool any_dead = glob(shared_path("dead-*").text, 0, NULL, &dead) == 0;
    globfree(&dead);
    if (any_dead)
        give_up();
    ask_core("dsp1");
    for (char eve[] = "eve1"; eve[3] - '0' <= setting("TI_MOCK_EVES", 2); eve[3]++)
        ask_core(eve);
    /* NOLINTBEGIN(bugprone-signal-handler): TI's runtime does just this */
    signal(SIGINT, exit);
    signal(SIGABRT, exit);
    signal(SIGTERM, exit);
    /* NOLINTEND(bugprone-signal-handler) */
}

EXPORTED int32_t clGetPlatformIDs(uint32_t room, struct object **platforms, uint32_t *count)
{
    if (setting("TI_MOCK_NO_CMEM", 0))
        give_up();
    start_runtime();
    REQUIRE(room >= 1 && platforms, "clGetPlatformIDs without room");
    platforms[0] = create(PLATFORM, NULL);
    if (count)
        *count = 1;
    return 0;
}

EXPORTED int32_t clGetPlatformInfo(struct object *platform, uint32_t what, size_t room, void *to,
                                   size_t *size)
{
    EXPECT(platform, PLATFORM);
    REQUIRE(what == 0x901 || what == 0x902, "clGetPlatformInfo of %#x", what);
    char text[128] = "TI AM57x";
    const char *version = getenv("TI_MOCK_VERSION");
    if (what == 0x901)
        snprintf(text, sizeof text, "OpenCL 1.1 TI product version %s (mock)",
                 version ? version : "01.01.19.00");
    version_asked |= what == 0x901;
    return give(text, strlen(text) + 1, to, room, size);
}

static struct object *create_core(enum type type, int index)
{
    struct object *core = create(type, NULL);
    snprintf(core->name, sizeof core->name, "%s%d", type == EVE ? "eve" : "dsp", index + 1);
    return core;
}

EXPORTED int32_t clGetDeviceIDs(struct object *platform, uint64_t type, uint32_t room,
                                struct object **devices, uint32_t *count)
{
    EXPECT(platform, PLATFORM);
    REQUIRE(version_asked, "devices are listed before the version is checked");
    REQUIRE(type == 16, "devices of type %#x are listed, not the custom ones", (unsigned)type);
    int eves = setting("TI_MOCK_EVES", 2);
    REQUIRE((int)room > eves, "clGetDeviceIDs without room");
    *count = 0;
    if (setting("TI_MOCK_DSPS", 2) > 0)
        devices[(*count)++] = create_core(ALL_DSPS, 0);
    for (int i = 0; i < eves; i++)
        devices[(*count)++] = create_core(EVE, i);
    return *count ? 0 : -1;
}

EXPORTED int32_t clGetDeviceInfo(struct object *device, uint32_t what, size_t room, void *to,
                                 size_t *size)
{
    bool eve = is(device, EVE);
    REQUIRE(eve || is(device, ALL_DSPS), "clGetDeviceInfo of no device");
    if (what == 0x1000)
        return give(&(uint64_t){eve ? 16 : 16 | 8}, 8, to, room, size);
    if (what == 0x1002)
        return give(&(uint32_t){eve ? 1 : setting("TI_MOCK_DSPS", 2)}, 4, to, room, size);
    REQUIRE(what == 0x100c, "clGetDeviceInfo of %#x", what);
    return give(&(uint32_t){eve ? EVE_MHZ : DSP_MHZ}, 4, to, room, size);
}

EXPORTED int32_t clCreateSubDevices(struct object *device, const intptr_t *how, uint32_t room,
                                    struct object **devices, uint32_t *count)
{
    EXPECT(device, ALL_DSPS);
    int dsps = setting("TI_MOCK_DSPS", 2);
    REQUIRE(dsps > 1, "a single DSP is divided");
    REQUIRE(how[0] == 0x1086 && how[1] == 1 && how[2] == 0,
            "not divided equally into single cores");
    REQUIRE((int)room >= dsps, "clCreateSubDevices without room");
    for (int i = 0; i < dsps; i++)
        devices[i] = create_core(DSP, i);
    if (count)
        *count = dsps;
    return 0;
}

EXPORTED struct object *clCreateContext(const intptr_t *properties, uint32_t count,
                                        struct object **devices, void *notify, void *data,
                                        int32_t *status)
{
    enum type expected = setting("TI_MOCK_DSPS", 2) > 1 ? DSP : ALL_DSPS;
    REQUIRE(!properties && !notify && !data && count > 0, "clCreateContext's arguments");
    for (uint32_t i = 0; i < count; i++)
        REQUIRE(is(devices[i], expected), "clCreateContext is for single DSPs");
    struct object *context = create(CONTEXT, status);
    context->devices = expected;
    return context;
}

EXPORTED struct object *clCreateContextFromType(const intptr_t *properties, uint64_t type,
                                                void *notify, void *data, int32_t *status)
{
    REQUIRE(!properties && !notify && !data && type == 16, "clCreateContextFromType's arguments");
    struct object *context = create(CONTEXT, status);
    context->devices = EVE;
    return context;
}

EXPORTED struct object *clCreateCommandQueue(struct object *context, struct object *device,
                                             uint64_t properties, int32_t *status)
{
    EXPECT(context, CONTEXT);
    REQUIRE(is(device, context->devices), "a queue for a device outside its context");
    REQUIRE(properties == 3, "a queue without profiling and out-of-order execution");
    REQUIRE(count_of(QUEUE) == 0, "a second queue");
    core_lock = open(shared_path("core-%s", device->name).text, O_CREAT | O_RDWR, 0600);
    REQUIRE(flock(core_lock, LOCK_EX | LOCK_NB) == 0, "two processes use %s", device->name);
    struct object *queue = create(QUEUE, status);
    queue->device = device;
    return queue;
}

EXPORTED struct object *clCreateProgramWithBuiltInKernels(struct object *context, uint32_t count,
                                                          struct object **devices,
                                                          const char *names, int32_t *status)
{
    EXPECT(context, CONTEXT);
    REQUIRE(count_of(QUEUE) == 1, "the program comes before the queue");
    REQUIRE(count == 1 && is(devices[0], context->devices), "a program for another device");
    REQUIRE(!strcmp(names, "ocl_tidl_setup;ocl_tidl_initialize;ocl_tidl_process;ocl_tidl_cleanup"),
            "the built-in kernels are not '%s'", names);
    struct object *program = create(PROGRAM, status);
    program->device = devices[0];
    return program;
}

EXPORTED struct object *clCreateKernel(struct object *program, const char *name, int32_t *status)
{
    EXPECT(program, PROGRAM);
    REQUIRE(strncmp(name, "ocl_tidl_", 9) == 0, "there is no kernel %s", name);
    struct object *kernel = create(KERNEL, status);
    snprintf(kernel->name, sizeof kernel->name, "%s", name + 9);
    kernel->device = program->device;
    return kernel;
}

EXPORTED struct object *clCreateBuffer(struct object *context, uint64_t flags, size_t size,
                                       void *start, int32_t *status)
{
    EXPECT(context, CONTEXT);
    REQUIRE(flags == (1 | 8), "a buffer's flags are %#x", (unsigned)flags);
    REQUIRE(size > 0 && cmem_holds(start, size), "a buffer of %zu bytes outside CMEM", size);
    cmem_wrap(start, 1);
    struct object *buffer = create(MEMORY, status);
    buffer->memory = (struct argument){BUFFER, start, size};
    return buffer;
}

EXPORTED int32_t clSetKernelArg(struct object *kernel, uint32_t index, size_t size,
                                const void *value)
{
    EXPECT(kernel, KERNEL);
    REQUIRE(index < MOST_ARGUMENTS, "%s has no argument %u", kernel->name, index);
    struct argument *argument = &kernel->call.arguments[index];
    if (!value) {
        *argument = (struct argument){LOCAL, .size = size};
    } else if (strcmp(kernel->name, "process") == 0 && index == 3) {
        REQUIRE(size == 4, "the context's index has %zu bytes", size);
        *argument = (struct argument){VALUE, .value = load_le32(value)};
    } else {
        REQUIRE(size == sizeof(void *), "a buffer's handle has %zu bytes", size);
        struct object *buffer = kernel->buffers[index] = *(struct object *const *)value;
        REQUIRE(!buffer || is(buffer, MEMORY), "argument %u is no buffer", index);
        *argument = buffer ? buffer->memory : (struct argument){NULL_BUFFER};
    }
    return 0;
}

EXPORTED int32_t clEnqueueTask(struct object *queue, struct object *kernel, uint32_t wait_count,
                               struct object **wait_for, struct object **event)
{
    EXPECT(queue, QUEUE);
    EXPECT(kernel, KERNEL);
    REQUIRE(kernel->device == queue->device, "the kernel is another device's");
    REQUIRE(wait_count == 0 && !wait_for && event, "clEnqueueTask's arguments");
    REQUIRE(count_of(EVENT) == 0, "the last task's event was not released");
    for (int i = 0; i < MOST_ARGUMENTS; i++)
        REQUIRE(!kernel->buffers[i] || is(kernel->buffers[i], MEMORY), "a released buffer is used");
    *event = create(EVENT, NULL);
    (*event)->call = kernel->call;
    (*event)->call.kernel = kernel->name;
    (*event)->call.core = queue->device->name;
    queue_finished = false;
    return 0;
}

static void take_fault(struct call *call)
{
    char order[64] = "";
    struct shared_path path = shared_path("fault-%s", call->core);
    size_t length = strlen(call->kernel);
    if (readlink(path.text, order, sizeof order - 1) < 0 ||
        strncmp(order, call->kernel, length) != 0 || order[length] != ':')
        return;
    char *lasting = strstr(order, ":always");
    if (lasting)
        *lasting = '\0';
    else
        unlink(path.text);
    snprintf(call->fault, sizeof call->fault, "%s", order + length + 1);
    /* The kernel reboots a lost DSP, which then waits at a barrier for the other to boot too. */
    if (strcmp(call->fault, "hang") == 0 || strcmp(call->fault, "lost") == 0) {
        char mark[64];
        snprintf(mark, sizeof mark, "hung-%s", call->core);
        append_line(mark, "");
    }
    if (strcmp(call->fault, "lost") == 0)
        append_line("boots", "");
    if (strcmp(call->fault, "crash") == 0)
        abort();
    if (strcmp(call->fault, "exit") == 0)
        give_up();
}

/* Linux suspends a processor after ten idle seconds. What that does to a loaded group is unknown.
 */
static void require_awake(const char *core)
{
    const char *name = core[0] == 'e'   ? "58820000.ipu"
                       : core[3] == '1' ? "40800000.dsp"
                                        : "41000000.dsp";
    FILE *control = fopen(shared_path("sys/devices/%s/power/control", name).text, "r");
    char word[8] = "";
    REQUIRE(!control || (fgets(word, sizeof word, control) && strncmp(word, "on", 2) == 0),
            "%s may be suspended with a group in it", name);
    if (control)
        fclose(control);
}

/* The task runs only now, so results that are read before the wait are wrong. */
EXPORTED int32_t clWaitForEvents(uint32_t count, struct object **events)
{
    REQUIRE(count == 1 && is(events[0], EVENT) && !events[0]->waited, "a wait for no task");
    struct call *call = &events[0]->call;
    char line[80];
    snprintf(line, sizeof line, "%s %s", call->core, call->kernel);
    append_line("calls", line);
    take_fault(call);
    ask_core(call->core);
    require_awake(call->core);
    firmware_execute(call);
    events[0]->waited = true;
    return 0;
}

EXPORTED int32_t clFinish(struct object *queue)
{
    EXPECT(queue, QUEUE);
    queue_finished = true;
    return 0;
}

static int32_t destroy(struct object *object)
{
    object->type = FREE;
    return 0;
}

EXPORTED int32_t clReleaseEvent(struct object *event)
{
    EXPECT(event, EVENT);
    REQUIRE(event->waited, "an event is released before its wait");
    return destroy(event);
}

EXPORTED int32_t clReleaseMemObject(struct object *buffer)
{
    EXPECT(buffer, MEMORY);
    cmem_wrap(buffer->memory.data, -1);
    return destroy(buffer);
}

EXPORTED int32_t clReleaseKernel(struct object *kernel)
{
    EXPECT(kernel, KERNEL);
    REQUIRE(strcmp(kernel->name, "process") != 0 || !firmware_holds_a_group(),
            "the process kernel is released before cleanup");
    return destroy(kernel);
}

EXPORTED int32_t clReleaseCommandQueue(struct object *queue)
{
    EXPECT(queue, QUEUE);
    REQUIRE(!firmware_holds_a_group(), "the queue is released before cleanup");
    REQUIRE(count_of(KERNEL) + count_of(MEMORY) == 0, "the queue goes before kernels and buffers");
    REQUIRE(queue_finished, "the queue is released before clFinish");
    close(core_lock);
    return destroy(queue);
}

EXPORTED int32_t clReleaseProgram(struct object *program)
{
    EXPECT(program, PROGRAM);
    REQUIRE(count_of(QUEUE) == 0, "the program is released before the queue");
    return destroy(program);
}

EXPORTED int32_t clReleaseContext(struct object *context)
{
    EXPECT(context, CONTEXT);
    REQUIRE(count_of(QUEUE) + count_of(PROGRAM) == 0, "the context is not released last");
    return destroy(context);
}

__attribute__((destructor)) static void check_nothing_is_left(void)
{
    REQUIRE(leaving_abruptly || (count_of(CONTEXT) == 0 && cmem_blocks() == 0),
            "the process ends with %d contexts and %zu blocks of CMEM", count_of(CONTEXT),
            cmem_blocks());
    if (count_of(PLATFORM))
        call_lad();
}
