#include "board/doctor/service.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/file.h"
#include "board/remoteproc/sysfs.h"

#define MARK "TIDLD_DOCTOR_IN_SERVICE"
#define UNIT "tidld-doctor.service"
#define UNIT_FOLDER "/run/systemd/system"
#define REPORT "/run/tidld-doctor.txt"

/*
 * It must not take the service's folders, which go when a unit stops. It may see other users'
 * processes, to find TI's daemons.
 */
static const char overrides[] = "\n[Service]\nType=oneshot\nRestart=no\nWatchdogSec=0\n"
                                "TimeoutStartSec=120\nRuntimeDirectory=\nStateDirectory=\n"
                                "ProtectProc=default\nEnvironment=" MARK "=1\n"
                                "StandardOutput=file:" REPORT "\nStandardError=inherit\n"
                                "ExecStart=\nExecStart=";

bool doctor_is_in_service(void)
{
    return getenv(MARK) != NULL;
}

/* Appends a fixed command's output. True if it succeeds. */
static bool run_command(const char *command, struct buffer *output)
{
    FILE *pipe = popen(command, "re"); /* NOLINT(cert-env33-c): no part comes from outside */
    char piece[4096];
    for (size_t size; pipe && (size = fread(piece, 1, sizeof piece, pipe));)
        buffer_append(output, piece, size);
    return pipe && pclose(pipe) == 0;
}

/* As one word of an ExecStart line, in which % and $ would be expanded. */
static void append_word(struct buffer *unit, const char *word)
{
    buffer_printf(unit, " \"");
    for (; *word; word++)
        buffer_printf(unit,
                      *word == '%'   ? "%%%%"
                      : *word == '$' ? "$$"
                                     : "\\x%02x",
                      (uint8_t)*word);
    buffer_printf(unit, "\"");
}

static bool write_unit(struct pool *pool, struct buffer *unit, const char *program)
{
    struct error ignored;
    struct bytes words;
    char folder[PATH_MAX];
    if (!file_read(pool, "/proc/self/cmdline", &words, &ignored))
        return false;
    buffer_printf(unit, "%s%s", overrides, program);
    const char *word = (const char *)words.data, *end = word + words.size;
    while ((word += strlen(word) + 1) < end)
        append_word(unit, word);
    if (getcwd(folder, sizeof folder) && !strpbrk(folder, "%\\\n"))
        buffer_printf(unit, "\nWorkingDirectory=-%s", folder);
    buffer_printf(unit, "\n");
    return buffer_check(unit, &ignored) &&
           file_write(UNIT_FOLDER "/" UNIT, (struct bytes){unit->data, unit->size}, &ignored);
}

static bool run_unit(struct pool *pool, FILE *out)
{
    struct buffer ignored = {0};
    unlink(REPORT);
    bool ready = run_command("systemctl daemon-reload && systemctl start " UNIT " 2>&1", &ignored);
    unlink(UNIT_FOLDER "/" UNIT);
    run_command("systemctl reset-failed " UNIT " 2>&1", &ignored);
    buffer_free(&ignored);

    struct bytes report = {0};
    file_read(pool, REPORT, &report, &(struct error){0});
    unlink(REPORT);
    if (report.size)
        fwrite(report.data, 1, report.size, out);
    else
        fputs("systemd cannot run a program as tidld.service; see 'journalctl -u " UNIT "'\n", out);
    return ready && report.size;
}

bool doctor_run_in_service(FILE *out, bool *ready)
{
    char program[PATH_MAX];
    if (geteuid() != 0 || doctor_is_in_service() || !file_is_folder(UNIT_FOLDER) ||
        !realpath("/proc/self/exe", program))
        return false;
    struct pool pool = {0};
    struct buffer unit = {0};
    bool possible = run_command("systemctl cat tidld.service 2>/dev/null", &unit) &&
                    strstr(buffer_text(&unit), sysfs_path("\nExecStart=%s ", program).text) &&
                    write_unit(&pool, &unit, program);
    if (possible)
        *ready = run_unit(&pool, out);
    buffer_free(&unit);
    pool_free(&pool);
    return possible;
}
