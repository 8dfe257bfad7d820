/* What our own firmware needs. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "board/doctor/exam.h"
#include "board/doctor/firmware_file.h"
#include "board/remoteproc/choose.h"

static bool kernel_is_at_least(const struct exam *exam, long major, long minor)
{
    char *rest;
    long found = strtol(exam->release, &rest, 10);
    return found > major || (found == major && *rest && strtol(rest + 1, NULL, 10) >= minor);
}

static void check_rpmsg(struct exam *exam)
{
    const struct remoteproc_options *options = &exam->options->remoteproc;
    /* From 5.18 on, the control node has a driver of its own. */
    bool by_char = options->rpmsg != RPMSG_SOCKET && has_module(exam, "rpmsg_char") &&
                   (!kernel_is_at_least(exam, 5, 18) || has_module(exam, "rpmsg_ctrl"));
    bool by_socket = options->rpmsg != RPMSG_CHAR && has_module(exam, "rpmsg_proto");
    if (!has_module(exam, "virtio_rpmsg_bus"))
        report(exam, VERDICT_PROBLEM,
               "the kernel has no virtio_rpmsg_bus; use one with CONFIG_RPMSG_VIRTIO");
    else if (by_char && kernel_is_at_least(exam, 5, 13))
        report(exam, VERDICT_OK, "messages go through rpmsg_char");
    else if (by_socket)
        report(exam, VERDICT_WARNING,
               "messages go through TI's sockets, taken to be family %d; if tidld cannot connect, "
               "set --rpmsg-family to this kernel's AF_RPMSG",
               options->rpmsg_family);
    else if (by_char)
        report(exam, VERDICT_WARNING,
               "before Linux 5.13, rpmsg_char works only in TI's kernels from 5.4 on; if tidld "
               "cannot connect, move to a newer kernel");
    else
        report(exam, VERDICT_PROBLEM,
               "programs have no way to rpmsg that --rpmsg allows; use a kernel with "
               "CONFIG_RPMSG_CHAR and CONFIG_RPMSG_CTRL, or TI's with CONFIG_RPMSG_PROTO");

    struct sysfs_path node;
    if (sysfs_find(board_path(exam, "/dev").text, "rpmsg_ctrl*", 0, &node))
        check_access(exam, node.text);
}

/* The first node of reserved memory that overlaps the span, other than the shared region's own. */
static bool find_reservation(struct exam *exam, struct wire_span span, struct sysfs_path *node,
                             struct extent *extent)
{
    struct sysfs_path parent = board_path(exam, RESERVED_MEMORY);
    struct error ignored;
    for (size_t i = 0; sysfs_find(parent.text, "*@*", i, node); i++) {
        if (strncmp(file_name(node->text), SHARED_REGION_NODE "@", sizeof SHARED_REGION_NODE) !=
                0 &&
            region_read_node(&exam->pool, node->text, extent, &ignored) &&
            extent->address < (uint64_t)span.address + span.size &&
            span.address < extent->address + extent->size)
            return true;
    }
    return false;
}

/* The span stays empty if there is none. */
static void check_region(struct exam *exam, struct wire_span *span)
{
    const char *setting = exam->options->remoteproc.shared_region;
    struct error err;
    struct sysfs_path node;
    struct extent extent;
    if (!region_locate(exam->root, setting, span, &err)) {
        report(exam, VERDICT_PROBLEM, "%s", err.message);
    } else if (find_reservation(exam, *span, &node, &extent)) {
        /* Naming another owner's memory may be meant, as when it replaces CMEM. */
        report(exam, setting ? VERDICT_WARNING : VERDICT_PROBLEM,
               "the shared region at %#x overlaps %s; make sure that nothing uses that, or move "
               "either in the device tree",
               span->address, file_name(node.text));
    } else {
        report(exam, VERDICT_OK, "the shared region is %s at %#x", text_of_size(span->size).text,
               span->address);
    }
}

static bool covers(struct extent outer, struct wire_span inner)
{
    return inner.address >= outer.address &&
           (uint64_t)inner.address + inner.size <= outer.address + outer.size;
}

static void check_firmware(struct exam *exam, const char *name, struct wire_span region)
{
    struct sysfs_path path = board_path(exam, "/lib/firmware/%s", name), node;
    struct error err;
    struct bytes content;
    struct firmware_file file;
    if (!file_read(&exam->pool, path.text, &content, &err)) {
        report(exam, VERDICT_PROBLEM, "%s cannot be read; install the firmware there", path.text);
        return;
    }
    if (!firmware_file_read(content, &file, &err)) {
        report(exam, VERDICT_PROBLEM, "%s: %s", path.text, err.message);
        return;
    }
    struct extent shared = {file.table.shared.address, file.table.shared.size}, reserved;
    struct wire_span pool = {file.table.pool.address, file.table.pool.size};
    if (region.size && !covers(shared, region))
        report(exam, VERDICT_PROBLEM,
               "%s maps %#x:%#x, not the shared region; give board/firmware/build.sh the "
               "region's address and size",
               name, file.table.shared.address, file.table.shared.size);
    else if (!find_reservation(exam, pool, &node, &reserved) ||
             !covers((struct extent){pool.address, pool.size},
                     (struct wire_span){(uint32_t)reserved.address, (uint32_t)reserved.size}))
        report(exam, VERDICT_PROBLEM,
               "%s expects its pool at %#x:%#x, unlike the device tree; put the board's addresses "
               "in board/memory_map.h and build it again",
               name, pool.address, pool.size);
    else if (file.machine != ELF_MACHINE_C6000)
        report(exam, VERDICT_WARNING,
               "%s is not C6000 code; for a real DSP, build it with board/firmware/build.sh", name);
    else
        report(exam, VERDICT_OK, "%s fits this board's memory", name);
}

static void check_processor(struct exam *exam, const struct chosen_processor *chosen)
{
    const struct rproc *rproc = &chosen->rproc;
    if (!check_access(exam, sysfs_path("%s/state", rproc->path).text) ||
        !check_access(exam, sysfs_path("%s/firmware", rproc->path).text))
        return;
    char state[32], firmware[256];
    sysfs_read(rproc->path, "state", state, sizeof state);
    sysfs_read(rproc->path, "firmware", firmware, sizeof firmware);
    if (rproc_state(rproc) != RPROC_OFFLINE && strcmp(firmware, chosen->firmware) != 0)
        report(exam, VERDICT_WARNING,
               "%s is %s with %s, which tidld will stop; first end the programs that use it",
               rproc->name, state, firmware);
    else
        report(exam, VERDICT_OK, "%s is %s, and may be started and stopped", rproc->name, state);
}

static void check_processors(struct exam *exam, struct wire_span region)
{
    struct remoteproc_options options = exam->options->remoteproc;
    options.root = exam->root;
    struct error err;
    struct rproc_list present;
    struct choice choice;
    if (rproc_list(&exam->pool, exam->root, &present, &err) && present.count == 0) {
        report(
            exam, VERDICT_PROBLEM, "the kernel lists no remote processor; %s",
            has_module(exam, "omap_remoteproc")
                ? "run 'modprobe omap_remoteproc', and check that the device tree enables the DSPs"
                : "use a kernel with CONFIG_OMAP_REMOTEPROC, which Debian's own lacks");
    } else if (!choose_processors(&exam->pool, &options, &choice, &err)) {
        report(exam, VERDICT_PROBLEM, "%s", err.message);
    } else {
        for (size_t i = 0; i < choice.count; i++) {
            check_processor(exam, &choice.items[i]);
            if (!exam->emulated)
                check_firmware(exam, choice.items[i].firmware, region);
        }
    }
}

void examine_for_remoteproc(struct exam *exam)
{
    struct wire_span region = {0};
    if (!exam->emulated)
        check_rpmsg(exam);
    check_region(exam, &region);
    check_memory_device(exam);
    check_processors(exam, region);
    if (is_running(exam, "ti-mctd"))
        report(exam, VERDICT_WARNING,
               "TI's OpenCL daemon runs, and expects its own firmware on the DSPs; run 'systemctl "
               "disable --now ti-mct-daemon'");
}
