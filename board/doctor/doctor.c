#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "board/doctor/checks.h"
#include "board/doctor/service.h"

static const struct {
    const char *name;
    void (*examine)(struct doctor *doctor);
} backends[] = {
    {"ti-opencl", doctor_check_ti_opencl},
    {"remoteproc", doctor_check_remoteproc},
};

static void examine_chip(struct doctor *doctor)
{
    static const char family[] = "ti,dra7"; /* TDA2 and AM57x alike */
    struct sysfs_path tree = doctor_board_path(doctor, DEVICE_TREE);
    char model[128];
    sysfs_read(tree.text, "model", model, sizeof model);
    struct bytes compatible;
    struct error ignored;
    if (file_read(&doctor->pool, sysfs_path("%s/compatible", tree.text).text, &compatible,
                  &ignored) &&
        memmem(compatible.data, compatible.size, family, strlen(family)))
        doctor_report(doctor, VERDICT_OK, "%s, Linux %s", model, doctor->release);
    else
        doctor_report(doctor, VERDICT_WARNING,
                      "%s, Linux %s, is no TDA2 or AM57x; without a board, use --backend sim",
                      model[0] ? model : "this machine", doctor->release);
}

static void examine_system(struct doctor *doctor)
{
    fprintf(doctor->out, "tidld " TIDLD_VERSION "\n");
    if (doctor->emulated) {
        doctor_report(doctor, VERDICT_OK, "%s is the root of tidld-emu", doctor->root);
        return;
    }
    if (!sysfs_read(doctor_board_path(doctor, "/proc/sys/kernel").text, "osrelease",
                    doctor->release, sizeof doctor->release))
        strcpy(doctor->release, "unknown");
    doctor->linux_release = sysfs_linux_release(doctor->root);
    examine_chip(doctor);
    doctor_find_identity(doctor);
    if (doctor->identity.judged == JUDGED_SERVICE)
        doctor_report(doctor, VERDICT_OK, "this runs with the service's user, rights and sandbox");
    else if (doctor->identity.judged == JUDGED_CALLER)
        doctor_report(doctor, VERDICT_OK, "rights are tried for this user, not for a service");
    else
        doctor_report(doctor, VERDICT_WARNING,
                      "the service's rights are only judged from the modes of files; run this as "
                      "root on the board, to try them inside its sandbox");
}

/* Only the emulator has a plain file for /dev/mem and no /proc. */
static bool is_emulated(const struct doctor *doctor)
{
    struct stat memory;
    return stat(doctor_board_path(doctor, "/dev/mem").text, &memory) == 0 &&
           S_ISREG(memory.st_mode) && !file_exists(doctor_board_path(doctor, "/proc").text);
}

bool doctor_run(const struct doctor_options *options, FILE *out)
{
    bool ready;
    if (!options->root && doctor_run_in_service(out, &ready))
        return ready;
    struct doctor doctor = {
        .options = options, .root = options->root ? options->root : "", .out = out};
    if (doctor.root[0] && !file_is_folder(doctor.root)) {
        doctor_report(
            &doctor, VERDICT_PROBLEM,
            "there is no folder %s; give --root a board's mounted root or tidld-emu's, or leave "
            "it out",
            doctor.root);
        return false;
    }
    doctor.emulated = is_emulated(&doctor);
    examine_system(&doctor);

    const char *only = doctor.emulated ? "remoteproc" : NULL, *usable = NULL;
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        if (options->backend && strcmp(options->backend, backends[i].name) == 0)
            only = backends[i].name;
    }
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        if (only && strcmp(only, backends[i].name) != 0)
            continue;
        fprintf(out, "\nBackend %s\n", backends[i].name);
        doctor.problems = 0;
        backends[i].examine(&doctor);
        if (doctor.problems == 0 && !usable)
            usable = backends[i].name;
    }
    if (usable)
        fprintf(out, "\nReady for --backend %s. Once it runs, try 'tidlctl selftest'.\n", usable);
    else
        fprintf(out, "\nNot ready for %s%s. Fix the problems from the top down.\n",
                only ? "--backend " : "either backend", only ? only : "");
    pool_free(&doctor.pool);
    return usable != NULL;
}
