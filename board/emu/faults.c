#include "board/emu/faults.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/rng.h"
#include "base/text.h"
#include "board/emu/tree.h"
#include "board/firmware/crash.h"

/* A frame that has been run properly, and is about to be answered. */
struct answer {
    struct wire_request request;
    struct wire_reply *reply;
    size_t size;
};

struct fault {
    const char *name, *help;
    void (*apply)(struct answer *answer);
};

static const struct emulated *self;
static struct sysfs_path own_folder;

static void crash(struct answer *answer)
{
    (void)answer;
    if (self->kind == CORE_DSP)
        crash_report("as it was told to");
    _exit(1);
}

static void hang(struct answer *answer)
{
    (void)answer;
    for (;;)
        pause();
}

static uint8_t *shared_at(uint32_t address)
{
    return self->machine->shared + (address - self->machine->region.address);
}

static void flip_byte(uint32_t address)
{
    *shared_at(address) ^= 0x10;
}

static void wrong(struct answer *answer)
{
    const struct wire_frame *frame = &answer->request.frame;
    const struct wire_slot *slots = (void *)shared_at(frame->input.address);
    for (size_t t = 0; t < frame->input.size / sizeof *slots; t++) {
        if (slots[t].address - frame->result.address < frame->result.size) {
            flip_byte(slots[t].address);
            return;
        }
    }
}

static void garbage(struct answer *answer)
{
    answer->size = sizeof *answer->reply;
    rng_fill(&(struct rng){answer->request.header.sequence}, (uint8_t *)answer->reply,
             answer->size);
}

static void cut_short(struct answer *answer)
{
    answer->size--;
}

static void stale(struct answer *answer)
{
    answer->reply->header.sequence += UINT32_MAX / 2;
}

static void claim_impossible_time(struct answer *answer)
{
    answer->reply->ran.cycles.high = UINT32_MAX;
}

static void scribble(struct answer *answer)
{
    flip_byte(answer->request.group.net.address);
    crash(answer);
}

static const struct fault faults[] = {
    {"crash", "crashes before it replies", crash},
    {"hang", "never replies", hang},
    {"wrong", "leaves a wrong byte in an output", wrong},
    {"garbage", "replies with random bytes", garbage},
    {"short", "replies with a byte too few", cut_short},
    {"stale", "replies to another request", stale},
    {"cycles", "claims an impossible time", claim_impossible_time},
    {"scribble", "damages the model in shared memory, then crashes", scribble},
};

static const struct fault *fault_named(char *name)
{
    name = text_trim(name);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (strcasecmp(name, faults[i].name) == 0)
            return &faults[i];
    return NULL;
}

void faults_print_help(FILE *out)
{
    fprintf(out, "\nFaults, each for the core's next frame:\n");
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        fprintf(out, "  %-9s %s\n", faults[i].name, faults[i].help);
}

bool faults_order(const char *root, const char *order, struct error *err)
{
    struct sysfs_path copy = sysfs_path("%s", order);
    char *name = copy.text;
    const char *core = strsep(&name, "=");
    const struct fault *fault = name ? fault_named(name) : NULL;
    if (!fault)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "'%s' names no fault; write it as dsp0=crash, and see --help for the others",
                    order);
    struct sysfs_path folder = sysfs_path("%s/cores/%s", root, core);
    bool computes = strncmp(core, "eve", 3) == 0 || strncmp(core, "dsp", 3) == 0;
    if (!computes || strchr(core, '/') || !file_is_folder(folder.text))
        return fail(err, ERR_NOT_FOUND,
                    "no EVE or DSP '%s' has run under %s; start tidld first, and see %s/cores",
                    core, root, root);
    return tree_put(folder.text, "fault", fault->name, err);
}

void faults_watch(const struct emulated *core)
{
    self = core;
    own_folder = sysfs_path("%s/cores/%s", core->machine->root, core->label.text);
}

/* An empty file is still being written. */
static const struct fault *take_fault(void)
{
    char name[32];
    if (!sysfs_read(own_folder.text, "fault", name, sizeof name) || !name[0])
        return NULL;
    struct sysfs_path path = sysfs_path("%s/fault", own_folder.text);
    unlink(path.text);
    const struct fault *fault = fault_named(name);
    if (fault)
        log_info("%s %s", self->label.text, fault->help);
    else
        log_warning("%s names no fault '%s'; see tidld-emu --help", path.text, name);
    return fault;
}

size_t faults_apply(struct bytes request, struct wire_reply *reply, size_t size)
{
    struct answer answer = {.reply = reply, .size = size};
    if (!answer.size || reply->header.type != WIRE_RUN || reply->header.status != WIRE_OK)
        return answer.size;
    const struct fault *fault = take_fault();
    if (fault) {
        memcpy(&answer.request, request.data, sizeof answer.request);
        fault->apply(&answer);
    }
    return answer.size;
}

size_t faults_answer(struct firmware_service *service, struct bytes request,
                     struct wire_reply *reply)
{
    return faults_apply(request, reply, service_answer(service, request, reply));
}
