/* tidld-emu: stands in for a board's cores, in the folder that the daemon's --root names. */
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/log.h"
#include "base/options.h"
#include "board/emu/faults.h"
#include "board/emu/kernel.h"
#include "board/emu/simulated.h"
#include "board/remoteproc/sysfs.h"

enum { EXIT_FAILED = 1, EXIT_USAGE = 2, EVE_KHZ = 650000, DSP_KHZ = 750000, MEGABYTE = 1 << 20 };

struct kind_settings {
    double ns_per_mac;
    struct text_list lacks;
};

struct settings {
    const char *root, *cores, *isa, *firmware;
    size_t region_size;
    struct kind_settings eve, dsp;
    struct text_list faults;
    int log_level;
    bool profile, watchdog, help, version;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec specs[] = {
    {"root", OPTION_TEXT, FIELD(root), "DIR",
     "a folder for the emulated /sys, /dev and /lib/firmware"},
    {"cores", OPTION_TEXT, FIELD(cores), "COUNTS", "how many EVEs and DSPs"},
    {"firmware", OPTION_TEXT, FIELD(firmware), "FOLDER",
     "run each DSP's real firmware from there on a C66x simulator, which counts its cycles", 1},
    {"profile", OPTION_FLAG, FIELD(profile), NULL,
     "with --firmware, write the last frame's or load's cycles and stalls to "
     "DIR/cores/CORE/profile"},
    {"watchdog", OPTION_FLAG, FIELD(watchdog), NULL,
     "with --firmware, run the DSPs' watchdog timers as TI's example firmware leaves them"},
    {"region-size", OPTION_SIZE, FIELD(region_size), "BYTES",
     "of the shared region; a board has 80M", MEGABYTE, 1024 * MEGABYTE},
    {"isa", OPTION_TEXT, FIELD(isa), "NAME", "the PC's kernels that the cores compute with"},
    {"eve-ns-per-mac", OPTION_REAL, FIELD(eve.ns_per_mac), "NS", "the speed that EVEs announce", 0,
     10000},
    {"dsp-ns-per-mac", OPTION_REAL, FIELD(dsp.ns_per_mac), "NS", "the speed that DSPs announce", 0,
     10000},
    {"eve-lacks", OPTION_LIST, FIELD(eve.lacks), "TYPE", "a layer type that EVEs do not announce"},
    {"dsp-lacks", OPTION_LIST, FIELD(dsp.lacks), "TYPE", "a layer type that DSPs do not announce"},
    {"fault", OPTION_LIST, FIELD(faults), "CORE=FAULT",
     "tell the emulator that runs under DIR to misbehave, and exit"},
    {"log-level", OPTION_CHOICE, FIELD(log_level), "LEVEL", "how much to log",
     .choices = log_level_names},
    {"version", OPTION_FLAG, FIELD(version), NULL, "print the version"},
    {"help", OPTION_FLAG, FIELD(help), NULL, "print this text", .letter = 'h'},
    {0},
};

static const struct settings defaults = {
    .cores = "eve=2,dsp=2",
    .isa = "auto",
    .region_size = 512 * MEGABYTE,
    .eve.ns_per_mac = 1,
    .dsp.ns_per_mac = 12, /* as the firmware at 750 MHz */
    .log_level = LOG_LEVEL_INFO,
};

static void print_help(void)
{
    struct settings shown = defaults;
    printf("Usage: tidld-emu --root DIR [--cores eve=2,dsp=2] [--firmware FOLDER]\n"
           "       tidld-emu --root DIR --fault CORE=FAULT\n\n"
           "Runs tidld's firmware in processes of its own, over real shared memory, for\n"
           "tidld --backend remoteproc --root DIR\n");
    options_print_help(stdout, (struct option_set[]){{specs, &shown, "Options"}, {0}});
    faults_print_help(stdout);
}

static bool describe_kind(enum core_kind kind, const struct kind_settings *settings,
                          struct wire_core *core, struct error *err)
{
    *core = (struct wire_core){kind, ALL_LAYER_TYPES, kind == CORE_EVE ? EVE_KHZ : DSP_KHZ,
                               (uint32_t)MAX(settings->ns_per_mac * 1000, 1)};
    for (int i = 0; i < settings->lacks.count; i++) {
        enum layer_type type = 0;
        while (type < LAYER_TYPE_COUNT &&
               strcasecmp(settings->lacks.items[i], layer_type_name(type)) != 0)
            type++;
        if (type == LAYER_TYPE_COUNT)
            return fail(err, ERR_INVALID_ARGUMENT,
                        "'%s' is no layer type; write it as tidlctl show does, such as %s",
                        settings->lacks.items[i], layer_type_name(LAYER_SOFTMAX));
        core->layer_types &= ~LAYER_TYPE_BIT(type);
    }
    return true;
}

/* The board reserves the region that the first DSP's firmware maps. */
static bool check_firmware(struct pool *pool, const struct settings *settings,
                           struct machine *machine, struct error *err)
{
    static const char *const names[] = {DSP1_NAME, DSP2_NAME};
    if (machine->counts[CORE_DSP] < 1 || machine->counts[CORE_DSP] > (int)COUNT_OF(names))
        return fail(err, ERR_INVALID_ARGUMENT,
                    "--firmware is for one or two DSPs; give --cores dsp=2");
    if (settings->region_size != defaults.region_size || settings->dsp.lacks.count ||
        settings->dsp.ns_per_mac != defaults.dsp.ns_per_mac)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "real firmware has its own region, speed and layers; leave out --region-size "
                    "and the --dsp- options");
    for (int i = machine->counts[CORE_DSP] - 1; i >= 0; i--) {
        struct sysfs_path path =
            sysfs_path("%s/" FIRMWARE_FILE_FORMAT, settings->firmware, names[i]);
        struct c66x_program program;
        struct resource_table table;
        if (!file_exists(path.text))
            return fail(err, ERR_NOT_FOUND,
                        "there is no %s; cmake --build build --target firmware puts it in "
                        "build/firmware",
                        path.text);
        if (!simulated_read(pool, path.text, &program, &table, err))
            return false;
        machine->region = (struct wire_span){table.shared.address, table.shared.size};
    }
    return true;
}

/* A count of `cpu` cores is accepted, so that the daemon's --cores can be given here too. */
static bool describe_machine(struct pool *pool, const struct settings *settings,
                             struct machine *machine, struct error *err)
{
    *machine = (struct machine){
        settings->root, .firmware = settings->firmware, .profiles = settings->profile,
        .has_watchdogs = settings->watchdog,
        .region = {EMU_REGION_ADDRESS, (uint32_t)ROUND_UP(settings->region_size, MEGABYTE)}};
    if (!core_counts_parse(settings->cores, machine->counts, err))
        return false;
    if (machine->counts[CORE_EVE] > WIRE_MAX_CORES ||
        machine->counts[CORE_EVE] + machine->counts[CORE_DSP] == 0)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "--cores %s will not do; ask for an EVE or a DSP, and at most %d EVEs",
                    settings->cores, WIRE_MAX_CORES);
    if (settings->profile && !settings->firmware)
        return fail(err, ERR_INVALID_ARGUMENT, "only the simulator profiles; give --firmware too");
    if (settings->watchdog && !settings->firmware)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "only the simulator has timers; give --firmware too");
    return (!settings->firmware || check_firmware(pool, settings, machine, err)) &&
           (machine->isa = isa_named(settings->isa, err)) &&
           describe_kind(CORE_EVE, &settings->eve, &machine->announced[CORE_EVE], err) &&
           describe_kind(CORE_DSP, &settings->dsp, &machine->announced[CORE_DSP], err);
}

static int run(struct pool *pool, struct command_line line, struct error *err)
{
    struct settings settings = defaults;
    struct text_list operands = {0};
    if (!options_parse(pool, (struct option_set[]){{specs, &settings}, {0}}, line, &operands, err))
        return EXIT_USAGE;
    if (settings.help || settings.version) {
        settings.help ? print_help() : (void)printf("tidld-emu %s\n", TIDLD_VERSION);
        return 0;
    }
    if (operands.count || !settings.root || !settings.root[0]) {
        error_set(err, ERR_INVALID_ARGUMENT,
                  "it takes --root DIR and no operands; see tidld-emu --help");
        return EXIT_USAGE;
    }
    for (int i = 0; i < settings.faults.count; i++)
        if (!faults_order(settings.root, settings.faults.items[i], err))
            return err->code == ERR_INVALID_ARGUMENT ? EXIT_USAGE : EXIT_FAILED;
    if (settings.faults.count)
        return 0;

    struct machine machine;
    if (!describe_machine(pool, &settings, &machine, err))
        return EXIT_USAGE;
    log_open("tidld-emu", settings.log_level, true);
    return emu_kernel_run(&machine, err) ? 0 : EXIT_FAILED;
}

int main(int argc, char **argv)
{
    struct pool pool = {0};
    struct error err;
    log_open("tidld-emu", LOG_LEVEL_INFO, false);
    int status = run(&pool, (struct command_line){argv + 1, argc - 1}, &err);
    if (status)
        log_error("%s", err.message);
    pool_free(&pool);
    return status;
}
