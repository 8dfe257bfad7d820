/* What our own firmware needs. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "board/doctor/checks.h"
#include "board/doctor/firmware_file.h"
#include "board/remoteproc/choose.h"
#include "board/remoteproc/endpoint.h"

static bool kernel_is_at_least(const struct doctor *doctor, long major, long minor)
{
    char *rest;
    long found = strtol(doctor->release, &rest, 10);
    return found > major || (found == major && *rest && strtol(rest + 1, NULL, 10) >= minor);
}

static void check_rpmsg(struct doctor *doctor)
{
    const struct remoteproc_options *options = &doctor->options->remoteproc;
    /* From 5.18 on, the control node has a driver of its own. */
    bool by_char = options->rpmsg != RPMSG_SOCKET && doctor_has_module(doctor, "rpmsg_char") &&
                   (!kernel_is_at_least(doctor, 5, 18) || doctor_has_module(doctor, "rpmsg_ctrl"));
    bool by_socket = options->rpmsg != RPMSG_CHAR && doctor_has_module(doctor, "rpmsg_proto");
    if (!doctor_has_module(doctor, "virtio_rpmsg_bus"))
        doctor_report(doctor, VERDICT_PROBLEM,
                      "the kernel has no virtio_rpmsg_bus; use one with CONFIG_RPMSG_VIRTIO");
    else if (by_char && kernel_is_at_least(doctor, 5, 13))
        doctor_report(doctor, VERDICT_OK, "messages go through rpmsg_char");
    else if (by_socket)
        doctor_report(
            doctor, VERDICT_WARNING,
            "messages go through TI's sockets, taken to be family %d; if tidld cannot connect, "
            "set --rpmsg-family to this kernel's AF_RPMSG",
            rpmsg_socket_family(doctor->root, options->rpmsg_family));
    else if (by_char)
        doctor_report(
            doctor, VERDICT_WARNING,
            "before Linux 5.13, rpmsg_char works only in TI's kernels from 5.4 on; if tidld "
            "cannot connect, move to a newer kernel");
    else
        doctor_report(doctor, VERDICT_PROBLEM,
                      "programs have no way to rpmsg that --rpmsg allows; use a kernel with "
                      "CONFIG_RPMSG_CHAR and CONFIG_RPMSG_CTRL, or TI's with CONFIG_RPMSG_PROTO");

    struct sysfs_path node;
    if (sysfs_find(doctor_board_path(doctor, "/dev").text, "rpmsg_ctrl*", 0, &node))
        doctor_check_access(doctor, node.text);
}

/* The first node of reserved memory that overlaps the span, other than the shared region's own. */
static bool find_reservation(struct doctor *doctor, struct wire_span span, struct sysfs_path *node,
                             struct extent *extent)
{
    struct sysfs_path parent = doctor_board_path(doctor, RESERVED_MEMORY);
    struct error ignored;
    for (size_t i = 0; sysfs_find(parent.text, "*@*", i, node); i++) {
        if (strncmp(file_name(node->text), SHARED_REGION_NODE "@", sizeof SHARED_REGION_NODE) !=
                0 &&
            region_read_node(&doctor->pool, node->text, extent, &ignored) &&
            extent->address < (uint64_t)span.address + span.size &&
            span.address < extent->address + extent->size)
            return true;
    }
    return false;
}

/* The span stays empty if there is none. */
static void check_region(struct doctor *doctor, struct wire_span *span)
{
    const char *setting = doctor->options->remoteproc.shared_region;
    struct error err;
    struct sysfs_path node;
    struct extent extent;
    if (!region_locate(doctor->root, setting, span, &err)) {
        doctor_report(doctor, VERDICT_PROBLEM, "%s", err.message);
    } else if (find_reservation(doctor, *span, &node, &extent)) {
        /* Naming another owner's memory may be meant, as when it replaces CMEM. */
        doctor_report(
            doctor, setting ? VERDICT_WARNING : VERDICT_PROBLEM,
            "the shared region at %#x overlaps %s; make sure that nothing uses that, or move "
            "either in the device tree",
            span->address, file_name(node.text));
    } else {
        doctor_report(doctor, VERDICT_OK, "the shared region is %s at %#x",
                      text_of_size(span->size).text, span->address);
    }
}

static bool covers(struct extent outer, struct wire_span inner)
{
    return inner.address >= outer.address &&
           (uint64_t)inner.address + inner.size <= outer.address + outer.size;
}

static void check_firmware(struct doctor *doctor, const char *name, struct wire_span region)
{
    struct sysfs_path path = doctor_board_path(doctor, "/lib/firmware/%s", name), node;
    struct error err;
    struct bytes content;
    struct firmware_file file;
    if (!file_read(&doctor->pool, path.text, &content, &err)) {
        doctor_report(doctor, VERDICT_PROBLEM, "%s cannot be read; install the firmware there",
                      path.text);
        return;
    }
    if (!firmware_file_read(content, &file, &err)) {
        doctor_report(doctor, VERDICT_PROBLEM, "%s: %s", path.text, err.message);
        return;
    }
    struct extent shared = {file.table.shared.address, file.table.shared.size}, reserved;
    struct wire_span pool = {file.table.pool.address, file.table.pool.size};
    if (region.size && !covers(shared, region))
        doctor_report(doctor, VERDICT_PROBLEM,
                      "%s maps %#x:%#x, not the shared region; give board/firmware/build.sh the "
                      "region's address and size",
                      name, file.table.shared.address, file.table.shared.size);
    else if (!find_reservation(doctor, pool, &node, &reserved) ||
             !covers((struct extent){pool.address, pool.size},
                     (struct wire_span){(uint32_t)reserved.address, (uint32_t)reserved.size}))
        doctor_report(
            doctor, VERDICT_PROBLEM,
            "%s expects its pool at %#x:%#x, unlike the device tree; put the board's addresses "
            "in board/memory_map.h and build it again",
            name, pool.address, pool.size);
    else if (file.machine != ELF_MACHINE_C6000)
        doctor_report(doctor, VERDICT_WARNING,
                      "%s is not C6000 code; for a real DSP, build it with board/firmware/build.sh",
                      name);
    else
        doctor_report(doctor, VERDICT_OK, "%s fits this board's memory", name);
}

static void check_processor(struct doctor *doctor, const struct chosen_processor *chosen)
{
    const struct rproc *rproc = &chosen->rproc;
    if (!doctor_check_access(doctor, sysfs_path("%s/state", rproc->path).text) ||
        !doctor_check_access(doctor, sysfs_path("%s/firmware", rproc->path).text))
        return;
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

static void check_processors(struct doctor *doctor, struct wire_span region)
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
                check_firmware(doctor, choice.items[i].firmware, region);
        }
    }
}

void doctor_check_remoteproc(struct doctor *doctor)
{
    struct wire_span region = {0};
    if (!doctor->emulated)
        check_rpmsg(doctor);
    check_region(doctor, &region);
    doctor_check_memory_device(doctor);
    check_processors(doctor, region);
    if (doctor_is_running(doctor, "ti-mctd"))
        doctor_report(
            doctor, VERDICT_WARNING,
            "TI's OpenCL daemon runs, and expects its own firmware on the DSPs; run 'systemctl "
            "disable --now ti-mct-daemon'");
}
