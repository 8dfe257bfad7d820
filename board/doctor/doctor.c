#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "board/doctor/exam.h"

static const struct {
    const char *name;
    void (*examine)(struct exam *exam);
} backends[] = {
    {"ti-opencl", examine_for_ti_opencl},
    {"remoteproc", examine_for_remoteproc},
};

static void examine_chip(struct exam *exam)
{
    static const char family[] = "ti,dra7"; /* TDA2 and AM57x alike */
    struct sysfs_path tree = board_path(exam, "/sys/firmware/devicetree/base");
    char model[128];
    sysfs_read(tree.text, "model", model, sizeof model);
    struct bytes compatible;
    struct error ignored;
    if (file_read(&exam->pool, sysfs_path("%s/compatible", tree.text).text, &compatible,
                  &ignored) &&
        memmem(compatible.data, compatible.size, family, strlen(family)))
        report(exam, VERDICT_OK, "%s, Linux %s", model, exam->release);
    else
        report(exam, VERDICT_WARNING,
               "%s, Linux %s, is no TDA2 or AM57x; without a board, use --backend sim",
               model[0] ? model : "this machine", exam->release);
}

static void examine_system(struct exam *exam)
{
    fprintf(exam->out, "tidld " TIDLD_VERSION "\n");
    if (exam->emulated) {
        report(exam, VERDICT_OK, "%s is the root of tidld-emu", exam->root);
        return;
    }
    if (!sysfs_read(board_path(exam, "/proc/sys/kernel").text, "osrelease", exam->release,
                    sizeof exam->release))
        strcpy(exam->release, "unknown");
    examine_chip(exam);
    find_identity(exam);
    if (exam->identity.is_service)
        report(exam, VERDICT_OK, "permissions are checked for the service's user, tidld");
    else
        report(exam, VERDICT_WARNING,
               "there is no user tidld, so permissions are checked for you; to run the service, "
               "install it and run 'systemd-sysusers'");
}

/* Only the emulator has a plain file for /dev/mem and no /proc. */
static bool is_emulated(const struct exam *exam)
{
    struct stat memory;
    return stat(board_path(exam, "/dev/mem").text, &memory) == 0 && S_ISREG(memory.st_mode) &&
           !file_exists(board_path(exam, "/proc").text);
}

bool doctor_run(const struct doctor_options *options, FILE *out)
{
    struct exam exam = {.options = options, .root = options->root ? options->root : "", .out = out};
    if (exam.root[0] && !file_is_folder(exam.root)) {
        report(&exam, VERDICT_PROBLEM,
               "there is no folder %s; give --root a board's mounted root or tidld-emu's, or leave "
               "it out",
               exam.root);
        return false;
    }
    exam.emulated = is_emulated(&exam);
    examine_system(&exam);

    const char *only = exam.emulated ? "remoteproc" : NULL, *usable = NULL;
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        if (options->backend && strcmp(options->backend, backends[i].name) == 0)
            only = backends[i].name;
    }
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        if (only && strcmp(only, backends[i].name) != 0)
            continue;
        fprintf(out, "\nBackend %s\n", backends[i].name);
        exam.problems = 0;
        backends[i].examine(&exam);
        if (exam.problems == 0 && !usable)
            usable = backends[i].name;
    }
    if (usable)
        fprintf(out, "\nReady for --backend %s. Once it runs, try 'tidlctl selftest'.\n", usable);
    else
        fprintf(out, "\nNot ready for %s%s. Fix the problems from the top down.\n",
                only ? "--backend " : "either backend", only ? only : "");
    pool_free(&exam.pool);
    return usable != NULL;
}
