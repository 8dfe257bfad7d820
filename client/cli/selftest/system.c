#include "client/cli/selftest/system.h"

#include <stdio.h>
#include <string.h>

/* The shell's parent is tidlctl, and the daemon is installed beside it. */
#define DOCTOR                                                            \
    "tidlctl=$(readlink /proc/$PPID/exe); config=/etc/tidld/tidld.conf; " \
    "[ -r $config ] || config=; \"${tidlctl%/*}/tidld\" ${config:+--config $config} --doctor"

static const struct {
    const char *name, *command;
} sources[] = {
    {"doctor", DOCTOR},
    {"image", "cat /etc/os-release; cat /etc/dogtag 2>/dev/null"},
    {"kernel", "uname -srvm"},
    {"glibc", "getconf GNU_LIBC_VERSION"},
    {"systemd", "systemctl --version | head -n 1"},
    {"memory", "head -n 3 /proc/meminfo"},
    {"cpu_khz", "cat /sys/devices/system/cpu/cpu0/cpufreq/scaling_max_freq"},
    {"kernel_log", "dmesg | grep -iE 'remoteproc|rproc|rpmsg|iommu|cmem|mailbox' | tail -n 100"},
    {"service_log", "journalctl --quiet --no-pager --output=cat --unit=tidld --lines=100"},
};

bool selftest_is_local(const char *url)
{
    static const char *const starts[] = {"ipc://", "tcp://127.", "tcp://localhost:", "tcp://[::1]"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncmp(url, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

/* Complaints are kept with the output, since they too describe the system. */
static json_t *lines_of(const char *command)
{
    char script[512], line[2048];
    snprintf(script, sizeof script, "exec 2>&1; %s", command);
    FILE *pipe = popen(script, "re"); /* NOLINT(cert-env33-c): no part comes from outside */
    json_t *lines = json_array();
    while (pipe && fgets(line, sizeof line, pipe)) {
        line[strcspn(line, "\n")] = '\0';
        json_append(&lines, json_of_text(line));
    }
    if (pipe)
        pclose(pipe);
    return lines;
}

json_t *selftest_describe_system(void)
{
    json_t *system = json_object();
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        json_put(&system, sources[i].name, lines_of(sources[i].command));
    return system;
}
