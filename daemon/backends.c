#include "daemon/backends.h"

#include <sched.h>

#include "board/doctor/doctor.h"
#include "board/privilege.h"
#include "engine/sim/sim.h"

#define SIM_CORES "eve=2,dsp=2,cpu=1"

struct opening {
    const struct backend_settings *settings;
    const struct isa *isa;
    const int *cores; /* by kind; NULL without --cores */
};

int backends_host_processors(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

static struct backend *open_sim(const struct opening *opening, struct error *err)
{
    struct sim_options options = {.isa = opening->isa,
                                  .pace = opening->settings->pace,
                                  .processors = backends_host_processors()};
    const char *cores = opening->settings->cores;
    return core_counts_parse(cores ? cores : SIM_CORES, options.cores, err) &&
                   privilege_drop_all(err)
               ? sim_open(&options, err)
               : NULL;
}

static struct backend *open_remoteproc(const struct opening *opening, struct error *err)
{
    struct remoteproc_options options = opening->settings->remoteproc;
    options.root = opening->settings->root;
    options.cores = opening->cores;
    return remoteproc_open(&options, err);
}

static struct backend *open_ti_opencl(const struct opening *opening, struct error *err)
{
    struct ti_opencl_options options = opening->settings->ti_opencl;
    options.root = opening->settings->root;
    options.cores = opening->cores;
    return ti_opencl_open(&options, err);
}

/* X(name, open, whether its cores are a board's). A board's backend leaves `cpu` cores out. */
#define BACKENDS(X)                        \
    X("sim", open_sim, false)              \
    X("remoteproc", open_remoteproc, true) \
    X("ti-opencl", open_ti_opencl, true)

#define NAME(name, open, is_board) name,
#define ROW(name, open, is_board) {open, is_board},
static const char *const backend_names[] = {BACKENDS(NAME) NULL};
static const struct {
    struct backend *(*open)(const struct opening *opening, struct error *err);
    bool is_board;
} rows[] = {BACKENDS(ROW)};

/* Those of any processor, as one file may serve several machines. */
static const char *const isa_names[] = {"auto", "ref", "avx2", "avx512", "neon", NULL};

static bool check_cores(const char *text, struct error *err)
{
    return core_counts_parse(text, (int[CORE_KIND_COUNT]){0}, err);
}

#define FIELD(name) offsetof(struct backend_settings, name)

static const struct option_spec core_options[] = {
    {"backend", OPTION_CHOICE, FIELD(backend), "NAME", "what runs the layers",
     .choices = backend_names},
    {"cores", OPTION_TEXT, FIELD(cores), "COUNTS",
     "how many of each kind; the simulator has " SIM_CORES " and a board all its own and cpu=1",
     .min = 1, .check = check_cores},
    {"isa", OPTION_CHOICE, FIELD(isa), "NAME", "the host's kernels", .choices = isa_names},
    {"pace", OPTION_FLAG, FIELD(pace), NULL,
     "make simulated EVEs and DSPs take their estimated time on a board"},
    {"root", OPTION_TEXT, FIELD(root), "DIR",
     "where a board's /sys, /dev and /lib/firmware are, as for tidld-emu"},
    {0},
};

struct backend_settings backend_settings_default(void)
{
    return (struct backend_settings){.remoteproc = REMOTEPROC_DEFAULTS,
                                     .ti_opencl = TI_OPENCL_DEFAULTS};
}

void backend_option_sets(struct backend_settings *settings,
                         struct option_set sets[BACKEND_OPTION_SETS])
{
    sets[0] = (struct option_set){core_options, settings, "Cores"};
    sets[1] = remoteproc_option_set(&settings->remoteproc);
    sets[2] = ti_opencl_option_set(&settings->ti_opencl);
}

bool backends_examine(const struct backend_settings *settings, FILE *out)
{
    struct doctor_options options = {backend_names[settings->backend], settings->root,
                                     settings->remoteproc, settings->ti_opencl};
    options.remoteproc.root = settings->root;
    return doctor_run(&options, out);
}

bool backends_fit_firmware(const struct backend_settings *settings, FILE *out, struct error *err)
{
    struct remoteproc_options options = settings->remoteproc;
    options.root = settings->root;
    return doctor_fit_firmware(&options, out, err);
}

bool backends_open(struct backends *backends, const struct backend_settings *settings,
                   struct error *err)
{
    *backends = (struct backends){.isa = isa_named(isa_names[settings->isa], err)};
    if (!backends->isa)
        return fail_within(err, "--isa");
    int cores[CORE_KIND_COUNT] = {[CORE_CPU] = 1};
    if (settings->cores && !core_counts_parse(settings->cores, cores, err))
        return fail_within(err, "--cores");
    bool is_board = rows[settings->backend].is_board;
    if (is_board && settings->pace)
        return fail(err, ERR_INVALID_ARGUMENT, "--pace is for --backend sim; leave it out");

    struct opening opening = {settings, backends->isa, settings->cores ? cores : NULL};
    backends->chosen = rows[settings->backend].open(&opening, err);
    if (!backends->chosen || !is_board || cores[CORE_CPU] == 0)
        return backends->chosen;
    backends->host = sim_open(&(struct sim_options){{[CORE_CPU] = cores[CORE_CPU]},
                                                    backends->isa,
                                                    .processors = backends_host_processors()},
                              err);
    return backends->host;
}

void backends_close(struct backends *backends)
{
    if (backends->host)
        backends->host->ops->close(backends->host);
    if (backends->chosen)
        backends->chosen->ops->close(backends->chosen);
    *backends = (struct backends){0};
}
