#include "board/doctor/exam.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define SERVICE_USER "tidld"
#define MEMORY_GROUP "kmem" /* the service's SupplementaryGroups */

static void print_line(FILE *out, const char *label, const char *text)
{
    struct buffer line = {0};
    text_append_printable(&line, text);
    fprintf(out, "  %-8s %s\n", label, buffer_text(&line));
    buffer_free(&line);
}

void report(struct exam *exam, enum verdict verdict, const char *format, ...)
{
    static const char *const labels[] = {"ok", "warning", "PROBLEM"};
    char text[2048];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);

    char *fix = verdict == VERDICT_OK ? NULL : strstr(text, "; ");
    if (fix)
        *fix = '\0';
    print_line(exam->out, labels[verdict], text);
    if (fix)
        print_line(exam->out, "    fix:", fix + 2);
    exam->problems += verdict == VERDICT_PROBLEM;
}

struct sysfs_path board_path(const struct exam *exam, const char *format, ...)
{
    char path[PATH_MAX];
    va_list values;
    va_start(values, format);
    vsnprintf(path, sizeof path, format, values);
    va_end(values);
    return sysfs_path("%s%s", exam->root, path);
}

/* The text of a file on the board, or "". */
static const char *board_text(struct exam *exam, struct sysfs_path path)
{
    struct error ignored;
    struct bytes content;
    return file_read(&exam->pool, path.text, &content, &ignored) ? (const char *)content.data : "";
}

bool has_module(struct exam *exam, const char *name)
{
    struct sysfs_path file = sysfs_path("/%s.ko", name);
    return file_exists(board_path(exam, "/sys/module/%s", name).text) ||
           strstr(
               board_text(exam, board_path(exam, "/lib/modules/%s/modules.builtin", exam->release)),
               file.text) ||
           strstr(board_text(exam, board_path(exam, "/lib/modules/%s/modules.dep", exam->release)),
                  file.text);
}

bool is_running(const struct exam *exam, const char *program)
{
    struct pool pool = {0};
    struct error ignored;
    struct file_list processes;
    bool found = false;
    if (file_list_folder(&pool, board_path(exam, "/proc").text, &processes, &ignored)) {
        char name[32];
        for (size_t i = 0; !found && i < processes.count; i++)
            found = sysfs_read(processes.paths[i], "comm", name, sizeof name) &&
                    strcmp(name, program) == 0;
    }
    pool_free(&pool);
    return found;
}

void find_identity(struct exam *exam)
{
    struct identity *identity = &exam->identity;
    FILE *users = fopen(board_path(exam, "/etc/passwd").text, "re");
    for (const struct passwd *user; users && (user = fgetpwent(users));) {
        if (strcmp(user->pw_name, SERVICE_USER) == 0)
            *identity = (struct identity){true, user->pw_uid, {user->pw_gid, user->pw_gid}};
    }
    if (users)
        fclose(users);
    FILE *groups = fopen(board_path(exam, "/etc/group").text, "re");
    for (const struct group *group; groups && (group = fgetgrent(groups));) {
        if (strcmp(group->gr_name, MEMORY_GROUP) == 0)
            identity->groups[1] = group->gr_gid;
    }
    if (groups)
        fclose(groups);
}

static bool may_use(const struct identity *identity, const char *path)
{
    if (!identity->is_service)
        return access(path, R_OK | W_OK) == 0;
    struct stat file;
    if (stat(path, &file) != 0)
        return false;
    bool in_group = file.st_gid == identity->groups[0] || file.st_gid == identity->groups[1];
    mode_t needed = file.st_uid == identity->uid ? 0600 : in_group ? 0060 : 0006;
    return (file.st_mode & needed) == needed;
}

bool check_access(struct exam *exam, const char *path)
{
    if (may_use(&exam->identity, path))
        return true;
    report(exam, VERDICT_PROBLEM, "%s may not write %s; " FIX_PERMISSIONS,
           exam->identity.is_service ? "the user " SERVICE_USER : "this user", path);
    return false;
}

/* The service gets it from its unit. */
static bool lacks_raw_access(struct exam *exam)
{
    static const char key[] = "CapEff:";
    const char *line = strstr(board_text(exam, board_path(exam, "/proc/self/status")), key);
    return !exam->identity.is_service && line &&
           !(strtoull(line + strlen(key), NULL, 16) >> CAP_SYS_RAWIO & 1);
}

void check_memory_device(struct exam *exam)
{
    struct sysfs_path device = board_path(exam, "/dev/mem");
    const char *lockdown = board_text(exam, board_path(exam, "/sys/kernel/security/lockdown"));
    if (!file_exists(device.text))
        report(exam, VERDICT_PROBLEM, "there is no %s; use a kernel with CONFIG_DEVMEM",
               device.text);
    else if (lockdown[0] && !strstr(lockdown, "[none]"))
        report(exam, VERDICT_PROBLEM,
               "the kernel is locked down and refuses /dev/mem; boot it without lockdown=");
    else if (lacks_raw_access(exam))
        report(exam, VERDICT_PROBLEM,
               "this user lacks CAP_SYS_RAWIO, which /dev/mem takes; start tidld as its service, "
               "or as root");
    else if (check_access(exam, device.text))
        report(exam, VERDICT_OK, "%s may be opened", device.text);
}
