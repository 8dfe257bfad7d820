/* What TI's stock firmware needs. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "board/doctor/checks.h"
#include "board/remoteproc/rproc.h"

#define FIX_IMAGE "use Processor SDK 6.1 to 6.3, or a BeagleBone AI image with TIDL"

static void check_cmem(struct doctor *doctor)
{
    struct sysfs_path device = doctor_board_path(doctor, "/dev/cmem"), node;
    struct extent extent;
    struct error ignored;
    if (!file_exists(device.text))
        doctor_report(doctor, VERDICT_PROBLEM, "there is no %s; %s", device.text,
                      doctor_has_module(doctor, "cmemk") ? "run 'modprobe cmemk'" : FIX_IMAGE);
    else if (!doctor_check_access(doctor, device.text))
        return;
    else if (sysfs_find(doctor_board_path(doctor, RESERVED_MEMORY).text, "cmem*@[89a-f]*", 0,
                        &node) &&
             region_read_node(&doctor->pool, node.text, &extent, &ignored))
        doctor_report(doctor, VERDICT_OK, "CMEM has %s for the cores' heaps",
                      text_of_size(extent.size).text);
    else
        doctor_report(
            doctor, VERDICT_WARNING,
            "the device tree reserves nothing for CMEM; boot with the tree that came with TI's "
            "image");
}

static void check_firmware(struct doctor *doctor, const struct rproc *rproc)
{
    char firmware[256], state[32], target[PATH_MAX];
    sysfs_read(rproc->path, "firmware", firmware, sizeof firmware);
    sysfs_read(rproc->path, "state", state, sizeof state);
    enum rproc_state now = rproc_state(rproc);
    if (strncmp(firmware, "tidld-", strlen("tidld-")) == 0)
        doctor_report(
            doctor, VERDICT_PROBLEM,
            "%s has tidld's own firmware; stop the tidld that uses remoteproc, and reboot",
            rproc->name);
    else if (!realpath(doctor_board_path(doctor, "/lib/firmware/%s", firmware).text, target))
        doctor_report(doctor, VERDICT_PROBLEM, "%s has no /lib/firmware/%s; " FIX_IMAGE,
                      rproc->name, firmware);
    else if (now != RPROC_RUNNING && now != RPROC_SUSPENDED)
        doctor_report(doctor, VERDICT_PROBLEM, "%s is %s; look for the reason in dmesg, and reboot",
                      rproc->name, state);
    else if (!strstr(file_name(target), "opencl"))
        doctor_report(
            doctor, VERDICT_WARNING,
            "%s runs %s, which may not be TI's OpenCL firmware; link /lib/firmware/%s to the "
            "file with opencl in its name, and reboot",
            rproc->name, file_name(target), firmware);
    else
        doctor_report(doctor, VERDICT_OK, "%s runs %s", rproc->name, file_name(target));
}

/* The DSPs compute, and IPU1 stands in front of the EVEs. */
static void check_processors(struct doctor *doctor)
{
    struct rproc_list list;
    struct error err;
    int found = 0;
    if (!rproc_list(&doctor->pool, doctor->root, &list, &err))
        list.count = 0;
    for (size_t i = 0; i < list.count; i++) {
        const char *name = list.items[i].name;
        if (strstr(name, ".dsp") || strcmp(name, IPU1_NAME) == 0) {
            check_firmware(doctor, &list.items[i]);
            found++;
        }
    }
    if (!found)
        doctor_report(doctor, VERDICT_PROBLEM, "the kernel lists no DSP and no IPU; " FIX_IMAGE);
}

static void check_runtime(struct doctor *doctor)
{
    const struct ti_opencl_options *options = &doctor->options->ti_opencl;
    /* The runtime opens the real devices, whatever the root, and exits if it cannot. */
    if (doctor->problems || (doctor->root[0] && !options->library)) {
        doctor_report(doctor, VERDICT_WARNING, "TI's runtime was not tried; %s",
                      doctor->problems ? "mend the problems above first" : "leave out --root");
        return;
    }
    struct ti_inventory inventory;
    struct error err;
    if (!ti_opencl_query(options, &inventory, &err)) {
        doctor_report(doctor, VERDICT_PROBLEM, "%s", err.message);
        return;
    }
    doctor_report(doctor, VERDICT_OK, "%s is TI OpenCL %s", inventory.library, inventory.version);
    for (enum core_kind kind = CORE_EVE; kind <= CORE_DSP; kind++) {
        if (inventory.cores[kind] > 0)
            doctor_report(doctor, VERDICT_OK, "it offers %s=%d at %u MHz", core_kind_name(kind),
                          (int)inventory.cores[kind], inventory.mhz[kind]);
    }
    if (inventory.cores[CORE_EVE] == 0)
        doctor_report(
            doctor, inventory.cores[CORE_DSP] ? VERDICT_WARNING : VERDICT_PROBLEM,
            "it offers no EVE; it does only on chips fused as AM5729 or AM5749, where the top "
            "byte at 0x4ae0c20c is 0x3e, 0x4e, 0x5f, 0x69 or 0xa6, so use the DSPs on others");
}

void doctor_check_ti_opencl(struct doctor *doctor)
{
    check_processors(doctor);
    check_cmem(doctor);
    doctor_check_memory_device(doctor);
    if (doctor_is_running(doctor, "ti-mctd"))
        doctor_report(doctor, VERDICT_OK, "ti-mctd runs");
    else
        doctor_report(doctor, VERDICT_PROBLEM,
                      "ti-mctd does not run; run 'systemctl enable --now ti-mct-daemon'");
    check_runtime(doctor);
}
