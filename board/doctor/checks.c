#include "board/doctor/checks.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "board/doctor/service.h"
#include "board/privilege.h"

#define SERVICE_USER "tidld"
#define MEMORY_GROUP "kmem" /* the service's SupplementaryGroups */

static void print_line(FILE *out, const char *label, const char *text)
{
    struct buffer line = {0};
    text_append_printable(&line, text);
    fprintf(out, "  %-8s %s\n", label, buffer_text(&line));
    buffer_free(&line);
}

void doctor_report(struct doctor *doctor, enum doctor_verdict verdict, const char *format, ...)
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
    print_line(doctor->out, labels[verdict], text);
    char *lines = fix ? fix + 2 : NULL;
    for (const char *label = "    fix:"; lines; label = "")
        print_line(doctor->out, label, strsep(&lines, "\n"));
    doctor->problems += verdict == VERDICT_PROBLEM;
}

struct sysfs_path doctor_board_path(const struct doctor *doctor, const char *format, ...)
{
    char path[PATH_MAX];
    va_list values;
    va_start(values, format);
    vsnprintf(path, sizeof path, format, values);
    va_end(values);
    return sysfs_path("%s%s", doctor->root, path);
}

/* The text of a file on the board, or "". */
static const char *board_text(struct doctor *doctor, struct sysfs_path path)
{
    struct error ignored;
    struct bytes content;
    return file_read(&doctor->pool, path.text, &content, &ignored) ? (const char *)content.data
                                                                   : "";
}

bool doctor_has_module(struct doctor *doctor, const char *name)
{
    struct sysfs_path file = sysfs_path("/%s.ko", name);
    return file_exists(doctor_board_path(doctor, "/sys/module/%s", name).text) ||
           strstr(board_text(doctor, doctor_board_path(doctor, "/lib/modules/%s/modules.builtin",
                                                       doctor->release)),
                  file.text) ||
           strstr(board_text(doctor, doctor_board_path(doctor, "/lib/modules/%s/modules.dep",
                                                       doctor->release)),
                  file.text);
}

bool doctor_is_running(const struct doctor *doctor, const char *program)
{
    struct pool pool = {0};
    struct error ignored;
    struct file_list processes;
    bool found = false;
    if (file_list_folder(&pool, doctor_board_path(doctor, "/proc").text, &processes, &ignored)) {
        char name[32];
        for (size_t i = 0; !found && i < processes.count; i++)
            found = sysfs_read(processes.paths[i], "comm", name, sizeof name) &&
                    strcmp(name, program) == 0;
    }
    pool_free(&pool);
    return found;
}

void doctor_find_identity(struct doctor *doctor)
{
    struct identity *identity = &doctor->identity;
    identity->judged = doctor_is_in_service() ? JUDGED_SERVICE : JUDGED_CALLER;
    if (identity->judged == JUDGED_SERVICE || (!doctor->root[0] && geteuid() == 0))
        return;
    FILE *users = fopen(doctor_board_path(doctor, "/etc/passwd").text, "re");
    for (const struct passwd *user; users && (user = fgetpwent(users));) {
        if (strcmp(user->pw_name, SERVICE_USER) == 0)
            *identity =
                (struct identity){JUDGED_SERVICE_USER, user->pw_uid, {user->pw_gid, user->pw_gid}};
    }
    if (users)
        fclose(users);
    FILE *groups = fopen(doctor_board_path(doctor, "/etc/group").text, "re");
    for (const struct group *group; groups && (group = fgetgrent(groups));) {
        if (strcmp(group->gr_name, MEMORY_GROUP) == 0)
            identity->groups[1] = group->gr_gid;
    }
    if (groups)
        fclose(groups);
}

bool doctor_has_device(const char *path)
{
    return stat(path, &(struct stat){0}) == 0;
}

bool doctor_may_use(const struct doctor *doctor, const char *path)
{
    const struct identity *identity = &doctor->identity;
    if (identity->judged != JUDGED_SERVICE_USER) {
        int fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
        return fd >= 0 && close(fd) == 0;
    }
    struct stat file;
    if (stat(path, &file) != 0)
        return false;
    bool in_group = file.st_gid == identity->groups[0] || file.st_gid == identity->groups[1];
    mode_t needed = file.st_uid == identity->uid ? 0600 : in_group ? 0060 : 0006;
    return (file.st_mode & needed) == needed;
}

bool doctor_check_access(struct doctor *doctor, const char *path)
{
    if (doctor_may_use(doctor, path))
        return true;
    doctor_report(doctor, VERDICT_PROBLEM, "%s may not write %s; " FIX_PERMISSIONS,
                  doctor->identity.judged == JUDGED_CALLER ? "this user" : "the service", path);
    return false;
}

bool doctor_check_control(struct doctor *doctor, const struct rproc *rproc)
{
    static const char *const attributes[] = {"state", "firmware", "recovery",
                                             "device/power/control"};
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        struct sysfs_path path = sysfs_path("%s/%s", rproc->path, attributes[i]);
        if (file_exists(path.text) && !doctor_check_access(doctor, path.text))
            return false;
    }
    return true;
}

void doctor_check_memory_device(struct doctor *doctor)
{
    struct sysfs_path device = doctor_board_path(doctor, "/dev/mem");
    const char *lockdown =
        board_text(doctor, doctor_board_path(doctor, "/sys/kernel/security/lockdown"));
    if (!doctor_has_device(device.text))
        doctor_report(doctor, VERDICT_PROBLEM, "there is no %s; use a kernel with CONFIG_DEVMEM",
                      device.text);
    else if (lockdown[0] && !strstr(lockdown, "[none]"))
        doctor_report(doctor, VERDICT_PROBLEM,
                      "the kernel is locked down and refuses /dev/mem; boot it without lockdown=");
    else if (!doctor->root[0] && doctor->identity.judged != JUDGED_SERVICE_USER &&
             !privilege_is_held(CAP_SYS_RAWIO))
        doctor_report(doctor, VERDICT_PROBLEM,
                      "CAP_SYS_RAWIO, which /dev/mem takes, is missing; start tidld as root, or as "
                      "its service with the unit's capabilities");
    else if (doctor_check_access(doctor, device.text))
        doctor_report(doctor, VERDICT_OK, "%s may be opened", device.text);
}
