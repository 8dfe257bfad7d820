/* What our own firmware needs. */
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "board/doctor/checks.h"
#include "board/doctor/firmware_file.h"
#include "board/remoteproc/choose.h"
#include "board/remoteproc/endpoint.h"
#include "board/remoteproc/region.h"

static void check_kernel(struct doctor *doctor)
{
    int release = doctor->linux_release;
    if (release && release < LINUX_RELEASE(4, 10))
        doctor_report(doctor, VERDICT_PROBLEM,
                      "before Linux 4.10, programs cannot start and stop processors; use TI's "
                      "4.19, or TI's or BeagleBoard's 5.10 or 6.1");
    else if (release >= LINUX_RELEASE(6, 8) && release <= LINUX_RELEASE(6, 12))
        doctor_report(doctor, VERDICT_WARNING,
                      "omap-iommu is reported broken from Linux 6.8 into 6.12; if the DSPs do not "
                      "boot, use TI's or BeagleBoard's 5.10 or 6.1");
}

static void check_rpmsg(struct doctor *doctor)
{
    const struct remoteproc_options *options = &doctor->options->remoteproc;
    /* No kernel before 5.4 makes a control node. From 5.18 on, that has a driver of its own. */
    bool by_char =
        options->rpmsg != RPMSG_SOCKET && doctor->linux_release >= LINUX_RELEASE(5, 4) &&
        doctor_has_module(doctor, "rpmsg_char") &&
        (doctor->linux_release < LINUX_RELEASE(5, 18) || doctor_has_module(doctor, "rpmsg_ctrl"));
    bool by_socket = options->rpmsg != RPMSG_CHAR && doctor_has_module(doctor, "rpmsg_proto");
    if (!doctor_has_module(doctor, "virtio_rpmsg_bus"))
        doctor_report(doctor, VERDICT_PROBLEM,
                      "the kernel has no virtio_rpmsg_bus; use one with CONFIG_RPMSG_VIRTIO");
    else if (by_char && doctor->linux_release >= LINUX_RELEASE(5, 13))
        doctor_report(doctor, VERDICT_OK, "messages go through rpmsg_char");
    else if (by_socket)
        doctor_report(doctor, VERDICT_OK, "messages go through TI's sockets, of family %d",
                      rpmsg_socket_family(doctor->root, options->rpmsg_family));
    else if (by_char)
        doctor_report(
            doctor, VERDICT_WARNING,
            "before Linux 5.13, rpmsg_char works only in TI's and BeagleBoard's kernels; if tidld "
            "cannot connect, move to a newer kernel");
    else
        doctor_report(
            doctor, VERDICT_PROBLEM,
            "programs have no way to rpmsg that --rpmsg allows; use TI's kernel with "
            "CONFIG_RPMSG_PROTO, or one from 5.4 on with CONFIG_RPMSG_CHAR, and from 5.18 "
            "on also CONFIG_RPMSG_CTRL");

    struct sysfs_path node;
    if (sysfs_find(doctor_board_path(doctor, "/dev").text, "rpmsg_ctrl*", 0, &node))
        doctor_check_access(doctor, node.text);
}

/* Above where U-Boot loads the kernel, and at the start of a cache span. 0 if none. */
static uint32_t find_free_address(const struct doctor *doctor)
{
    struct sysfs_path node;
    struct error ignored;
    for (struct extent extent = {SHARED_REGION_ADDRESS, SHARED_REGION_SIZE};
         extent.address + extent.size < UINT32_MAX; extent.address += CACHE_SPAN) {
        if (device_tree_is_ram(doctor->root, extent) &&
            !device_tree_find_overlap(doctor->root, extent, &node) &&
            firmware_file_check_layout(extent, (struct extent){0}, &ignored))
            return (uint32_t)extent.address;
    }
    return 0;
}

/* `old` is the node to remove first, or NULL. */
static void report_misplaced_region(struct doctor *doctor, const char *finding, const char *old)
{
    uint32_t address = find_free_address(doctor);
    if (!address) {
        doctor_report(
            doctor, VERDICT_PROBLEM,
            "%s, and no %s of RAM are free; shrink another reservation in the device tree", finding,
            text_of_size(SHARED_REGION_SIZE).text);
        return;
    }
    struct sysfs_path node = sysfs_path("/reserved-memory/" SHARED_REGION_NODE "@%x", address);
    doctor_report(doctor, VERDICT_PROBLEM,
                  "%s; set DTB to the device tree that the board boots, keep a copy, and run:\n"
                  "%s"
                  "fdtput -p -tx $DTB %s reg 0 %x 0 %x\n"
                  "fdtput $DTB %s no-map\n"
                  "Then reboot, and run 'tidld --fit-firmware' as root.",
                  finding, old ? sysfs_path("fdtput -r $DTB /reserved-memory/%s\n", old).text : "",
                  node.text, address, SHARED_REGION_SIZE, node.text);
}

/* False if there is none that can work. */
static bool check_region(struct doctor *doctor, struct extent *region)
{
    const char *setting = doctor->options->remoteproc.shared_region;
    struct error err;
    struct wire_span span;
    if (!region_locate(doctor->root, setting, &span, &err)) {
        if (err.code == ERR_NOT_FOUND)
            report_misplaced_region(doctor, "the device tree reserves no shared region", NULL);
        else
            doctor_report(doctor, VERDICT_PROBLEM, "%s", err.message);
        return false;
    }
    *region = (struct extent){span.address, span.size};
    struct sysfs_path other, finding, own = {""};
    bool overlaps = device_tree_find_overlap(doctor->root, *region, &other);
    if (!overlaps && device_tree_is_ram(doctor->root, *region)) {
        doctor_report(doctor, VERDICT_OK, "the shared region is %s at %#x",
                      text_of_size(span.size).text, span.address);
        return true;
    }
    finding = sysfs_path("the shared region at %#x %s%s", span.address,
                         overlaps ? "overlaps " : "is not all in RAM",
                         overlaps ? file_name(other.text) : "");
    /* Naming another owner's memory may be meant, as when it replaces CMEM. */
    if (setting && overlaps) {
        doctor_report(doctor, VERDICT_WARNING, "%s; make sure that nothing uses that",
                      finding.text);
        return true;
    }
    bool has_node = sysfs_find(doctor_board_path(doctor, RESERVED_MEMORY).text,
                               SHARED_REGION_NODE "@*", 0, &own);
    report_misplaced_region(doctor, finding.text, has_node ? file_name(own.text) : NULL);
    return false;
}

/* `region` is NULL if there is none to compare with. */
static void check_firmware(struct doctor *doctor, const struct chosen_processor *chosen,
                           const struct extent *region)
{
    struct error err;
    struct firmware_file file;
    struct extent pool;
    if (!firmware_file_read(&doctor->pool, chosen, &file, &err) ||
        !device_tree_find_pool(&chosen->rproc, &pool, &err) ||
        (region && !firmware_file_check_layout(*region, pool, &err)))
        doctor_report(doctor, VERDICT_PROBLEM, "%s", err.message);
    else if (region && !firmware_file_fits(&file, *region, pool))
        doctor_report(doctor, VERDICT_PROBLEM,
                      "%s has the shared region at %#x and its pool at %#x, or their sizes, unlike "
                      "this board; run 'tidld --fit-firmware' as root",
                      chosen->firmware, file.table.shared.address, file.table.pool.address);
    else if (file.machine != ELF_MACHINE_C6000)
        doctor_report(doctor, VERDICT_WARNING,
                      "%s is not C6000 code; install tidld's firmware again", chosen->firmware);
    else if (region)
        doctor_report(doctor, VERDICT_OK, "%s fits this board's memory", chosen->firmware);
}

static void check_processor(struct doctor *doctor, const struct chosen_processor *chosen)
{
    const struct rproc *rproc = &chosen->rproc;
    if (!doctor_check_control(doctor, rproc))
        return;
    if (file_exists(sysfs_path("%s/device/of_node/ti,late-attach", rproc->path).text))
        doctor_report(
            doctor, VERDICT_WARNING,
            "%s is started by the boot loader, as for Vision SDK, whose programs need it; "
            "keep those from starting, since tidld takes the core",
            rproc->name);
    char state[32], firmware[256];
    sysfs_read(rproc->path, "state", state, sizeof state);
    sysfs_read(rproc->path, "firmware", firmware, sizeof firmware);
    if (rproc_state(rproc) != RPROC_OFFLINE && strcmp(firmware, chosen->firmware) != 0)
        doctor_report(doctor, VERDICT_WARNING,
                      "%s is %s with %s, which tidld will stop; first end the programs that use it",
                      rproc->name, state, firmware);
    else
        doctor_report(doctor, VERDICT_OK, "%s is %s, and may be started and stopped", rproc->name,
                      state);
}

static void check_processors(struct doctor *doctor, const struct extent *region)
{
    struct remoteproc_options options = doctor->options->remoteproc;
    options.root = doctor->root;
    struct error err;
    struct rproc_list present;
    struct choice choice;
    if (rproc_list(&doctor->pool, doctor->root, &present, &err) && present.count == 0) {
        doctor_report(
            doctor, VERDICT_PROBLEM, "the kernel lists no remote processor; %s",
            doctor_has_module(doctor, "omap_remoteproc")
                ? "run 'modprobe omap_remoteproc', and check that the device tree enables the DSPs"
                : "use a kernel with CONFIG_OMAP_REMOTEPROC, which Debian's own lacks");
    } else if (!choose_processors(&doctor->pool, &options, &choice, &err)) {
        doctor_report(doctor, VERDICT_PROBLEM, "%s", err.message);
    } else {
        for (size_t i = 0; i < choice.count; i++) {
            check_processor(doctor, &choice.items[i]);
            if (!doctor->emulated)
                check_firmware(doctor, &choice.items[i], region);
        }
    }
}

void doctor_check_remoteproc(struct doctor *doctor)
{
    check_kernel(doctor);
    if (!doctor->emulated)
        check_rpmsg(doctor);
    struct extent region;
    bool has_region = check_region(doctor, &region);
    doctor_check_memory_device(doctor);
    check_processors(doctor, has_region ? &region : NULL);
    if (doctor_is_running(doctor, "ti-mctd"))
        doctor_report(
            doctor, VERDICT_WARNING,
            "TI's OpenCL daemon runs, and expects its own firmware on the DSPs; run 'systemctl "
            "disable --now ti-mct-daemon'");
}
