/* What TI's stock firmware needs. */
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "board/doctor/checks.h"
#include "board/memory_map.h"
#include "board/privilege.h"
#include "board/ti_opencl/processors.h"

#define FIX_IMAGE "use Processor SDK 6.1 to 6.3, or a BeagleBone AI image with TIDL"

#define DROP_IN "/etc/systemd/system/tidld.service.d/ti-opencl.conf"
#define LAD_PIPE "/tmp/LAD/LADCMDS"

/* At its start, for the EVEs' firmware and OpenMP. */
enum { CMEM_KEPT_BY_TI = 32 << 20 };

static void check_cmem(struct doctor *doctor)
{
    struct sysfs_path device = doctor_board_path(doctor, "/dev/cmem"), node;
    struct extent extent;
    struct error ignored;
    if (!doctor_has_device(device.text))
        doctor_report(doctor, VERDICT_PROBLEM, "there is no %s; run 'modprobe cmemk'", device.text);
    else if (!doctor_check_access(doctor, device.text))
        return;
    else if (sysfs_find(doctor_board_path(doctor, RESERVED_MEMORY).text, "cmem*@[89a-fA-F]*", 0,
                        &node) &&
             device_tree_read_extent(node.text, &extent, &ignored) && extent.size > CMEM_KEPT_BY_TI)
        doctor_report(doctor, VERDICT_OK, "CMEM has %s for the cores' heaps",
                      text_of_size(extent.size - CMEM_KEPT_BY_TI).text);
    else
        doctor_report(
            doctor, VERDICT_WARNING,
            "the device tree reserves nothing for CMEM; boot with the tree that came with TI's "
            "image");
}

static void check_firmware(struct doctor *doctor, const struct rproc *rproc)
{
    char firmware[256], state[32];
    sysfs_read(rproc->path, "firmware", firmware, sizeof firmware);
    sysfs_read(rproc->path, "state", state, sizeof state);
    struct sysfs_path file = doctor_board_path(doctor, "/lib/firmware/%s", firmware);
    enum rproc_state now = rproc_state(rproc);
    /* TI's runtime needs the IPU only on a chip with EVEs, and trying it will show that. */
    enum doctor_verdict if_down =
        strcmp(rproc->name, IPU1_NAME) == 0 ? VERDICT_WARNING : VERDICT_PROBLEM;
    if (strncmp(firmware, "tidld-", strlen("tidld-")) == 0)
        doctor_report(
            doctor, VERDICT_PROBLEM,
            "%s has tidld's own firmware; stop the tidld that uses remoteproc, and reboot",
            rproc->name);
    else if (!file_exists(file.text))
        doctor_report(doctor, if_down, "%s has no /lib/firmware/%s; " FIX_IMAGE, rproc->name,
                      firmware);
    else if (now != RPROC_RUNNING && now != RPROC_SUSPENDED)
        doctor_report(doctor, if_down, "%s is %s; look for the reason in dmesg, and reboot",
                      rproc->name, state);
    else if (!ti_processor_has_opencl(rproc))
        doctor_report(doctor, VERDICT_WARNING,
                      "%s runs %s, which is not TI's OpenCL firmware; put that back in "
                      "/lib/firmware, and reboot",
                      rproc->name, firmware);
    else if (doctor_check_control(doctor, rproc))
        doctor_report(doctor, VERDICT_OK, "%s runs TI's OpenCL firmware, and may be reset",
                      rproc->name);
}

static void check_processors(struct doctor *doctor)
{
    struct rproc_list list;
    ti_processors_list(&doctor->pool, doctor->root, TI_ALL_KINDS, &list, &(struct error){0});
    for (size_t i = 0; i < list.count; i++)
        check_firmware(doctor, &list.items[i]);
    if (!list.count)
        doctor_report(doctor, VERDICT_PROBLEM, "the kernel lists no DSP and no IPU; " FIX_IMAGE);
}

/* The service shows by its CAP_KILL that it has the settings, whatever file they came from. */
static bool check_service_settings(struct doctor *doctor)
{
    enum judged judged = doctor->identity.judged;
    if (judged == JUDGED_SERVICE_USER ? file_exists(doctor_board_path(doctor, DROP_IN).text)
                                      : doctor->root[0] || privilege_is_held(CAP_KILL))
        return true;
    if (judged == JUDGED_CALLER)
        doctor_report(doctor, VERDICT_WARNING,
                      "without CAP_KILL, a dead worker's CMEM stays taken; start tidld as its "
                      "service, or as root");
    else
        doctor_report(doctor, VERDICT_PROBLEM,
                      "the service's sandbox shuts out TI's runtime; run the archive's 'install "
                      "--backend ti-opencl', or copy share/tidld/ti-opencl.conf to " DROP_IN
                      " and run 'systemctl daemon-reload'");
    return judged == JUDGED_CALLER;
}

static void check_daemons(struct doctor *doctor, bool may_reach_them)
{
    if (doctor_is_running(doctor, "ti-mctd"))
        doctor_report(doctor, VERDICT_OK, "ti-mctd runs");
    else
        doctor_report(doctor, VERDICT_PROBLEM,
                      "ti-mctd does not run; run 'systemctl enable --now ti-mct-daemon'");

    /* The service opens LAD's folder to its user as it starts, so its mode now tells nothing. */
    bool can_try = may_reach_them && doctor->identity.judged != JUDGED_SERVICE_USER;
    if (!doctor_is_running(doctor, "lad_dra7xx"))
        doctor_report(doctor, VERDICT_PROBLEM,
                      "TI's IPC daemon, lad_dra7xx, does not run; restart ti-ipc-dra7xx, or in the "
                      "Processor SDK tiipclad-daemon, with systemctl");
    else if (can_try && !doctor_may_use(doctor, doctor_board_path(doctor, LAD_PIPE).text))
        doctor_report(doctor, VERDICT_PROBLEM,
                      "lad_dra7xx cannot be reached through " LAD_PIPE "; run 'chmod 755 /tmp/LAD' "
                      "as root, or if the file is missing restart that daemon");
    else
        doctor_report(doctor, VERDICT_OK, "lad_dra7xx runs%s",
                      can_try ? ", and can be reached" : "");
}

static void check_runtime(struct doctor *doctor)
{
    const struct ti_opencl_options *options = &doctor->options->ti_opencl;
    /* The runtime opens the real devices, whatever the root, and exits if it cannot. */
    bool has_rights =
        doctor->root[0] ? options->library != NULL : doctor->identity.judged != JUDGED_SERVICE_USER;
    if (doctor->problems || !has_rights) {
        doctor_report(doctor, VERDICT_WARNING, "TI's runtime was not tried; %s",
                      doctor->problems ? "mend the problems above first"
                                       : "run this as root on the board");
        return;
    }
    struct ti_inventory inventory;
    struct error err;
    if (!ti_opencl_query(options, &inventory, &(bool){false}, &err)) {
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
    /* On an image without TI's runtime, each further finding would only say so again. */
    if (!doctor_has_module(doctor, "cmemk") &&
        !doctor_has_device(doctor_board_path(doctor, "/dev/cmem").text)) {
        doctor_report(doctor, VERDICT_PROBLEM,
                      "this image lacks TI's cmemk, and so its runtime; " FIX_IMAGE);
        return;
    }
    bool has_settings = check_service_settings(doctor);
    check_processors(doctor);
    if (has_settings)
        check_cmem(doctor);
    doctor_check_memory_device(doctor);
    check_daemons(doctor, has_settings);
    check_runtime(doctor);
}
