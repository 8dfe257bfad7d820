"""Instructions that an emulated Cortex-A15 executes: tidld's layers beside XNNPACK's, and the rest
of a frame's way through the daemon. They are counts and not cycles, and leave out the kernel's."""

import argparse
import atexit
import contextlib
import io
import os
import struct
import subprocess
from unittest import mock

import harness
import numpy as np
from networks import DATA, NAMES, WORK, network_files, print_table
from PIL import Image

ARM = harness.ROOT / "build-armhf"
COUNTER = WORK / f"counter-{os.getpid()}"

# XNNPACK picks its kernels by this file, which the emulator would pass on from the host.
CPUINFO = """processor : 0
model name : ARMv7 Processor rev 2 (v7l)
Features : half thumb fastmult vfp edsp neon vfpv3 tls vfpv4 idiva idivt vfpd32 lpae evtstrm
CPU implementer : 0x41
CPU architecture: 7
CPU variant : 0x2
CPU part : 0xc0f
CPU revision : 2
"""


def emulator():
    """The words that run an ARM program with its instructions counted."""
    root = WORK / "root"
    (root / "proc").mkdir(parents=True, exist_ok=True)
    (root / "proc" / "cpuinfo").write_text(CPUINFO)
    sysroot = subprocess.check_output([harness.ROOT / "deploy/cross/sysroot.sh"], text=True).strip()
    for folder in ("lib", "usr"):
        if not (root / folder).exists():
            (root / folder).symlink_to(f"{sysroot}/{folder}")
    COUNTER.write_bytes(bytes(16))
    atexit.register(COUNTER.unlink)
    os.environ["INSTRUCTION_COUNTER"] = str(COUNTER)
    plugin = harness.BUILD / "lib" / "libcount-instructions.so"
    return ["qemu-arm", "-cpu", "cortex-a15", "-L", root, "-plugin", plugin]


def lines_of(*words, feed=""):
    output = subprocess.check_output(words, input=feed, text=True)
    return [line.split() for line in output.splitlines()]


def xnnpack_counts(qemu, name, net):
    """They never change, so they are kept."""
    kept = WORK / f"{name}.xnnpack"
    if not kept.exists() or kept.stat().st_mtime < net.stat().st_mtime:
        rows = lines_of(*qemu, ARM / "tests/bin/bench-xnnpack", net)
        kept.write_text(" ".join(count for _, count in rows))
    return [int(count) for count in kept.read_text().split()]


def count_network(qemu, name, arguments):
    net, param, frames = network_files(name)
    words = [ARM / "tests/bin/bench-layers", net, param, "neon", arguments.range]
    layers = lines_of(*qemu, *words, *([frames] if frames else []), feed="1\n")[1:]
    theirs = xnnpack_counts(qemu, name, net)
    if arguments.layers:
        print(f"\n{name}: layer, type, input, output, window, non-zero MMAC, tidld, XNNPACK")
        for (index, kind, source, target, window, _, nonzero, ours), other in zip(layers, theirs):
            counts = "".join(f"{int(count) / 1e6:9.3f}" for count in (nonzero, ours, other))
            print(f"  {index:>3} {kind:15} {source:12} {target:12} {window:15}{counts}", flush=True)
    nonzero, ours = (sum(int(layer[column]) for layer in layers) for column in (-2, -1))
    totals = [f"{count / 1e6:.1f}" for count in (ours, sum(theirs))]
    return [*totals, f"{ours / sum(theirs):.2f}", f"{ours / nonzero:.2f}"]


def frames_to_send():
    picture = Image.open(DATA / "models" / "pictures" / "coffee.ppm").resize((1280, 720))
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", quality=85)
    noise, size = np.random.default_rng(1), {"width": 1280, "height": 720}
    return {
        "raw": {"format": "raw", "data": noise.bytes(3 * 224 * 224)},
        "720p NV12": {"format": "nv12", "data": noise.bytes(1280 * 720 * 3 // 2), **size},
        "720p YUYV": {"format": "yuyv", "data": noise.bytes(1280 * 720 * 2), **size},
        "720p BGR": {"format": "bgr", "data": picture.tobytes(), **size},
        "720p JPEG": {"format": "jpeg", "data": jpeg.getvalue()},
    }


def count_daemon(qemu):
    """With a network that only averages its 224x224 input, which takes 0.05 M instructions."""
    source, package = WORK / "average.prototxt", WORK / "average"
    source.write_text(
        'input: "data" input_shape { dim: 1 dim: 3 dim: 224 dim: 224 } layer { name: "mean" '
        'type: "Pooling" bottom: "data" top: "mean" '
        "pooling_param { pool: AVE global_pooling: true } }"
    )
    pictures = DATA / "models" / "pictures"
    harness.run(
        "tidlctl", "import", source, "-o", package, "--random-weights", "--calibrate", pictures
    )
    rows = {}
    with contextlib.ExitStack() as stack:
        with mock.patch.object(harness, "BUILD", ARM):
            flags = ("--cores", "cpu=1", "--store", "none")
            daemon = harness.Daemon(WORK / "a15.log", *flags, wrapper=qemu)
        stack.callback(daemon.stop)
        harness.run("tidlctl", "-s", daemon.url, "load", "net", package)
        client = daemon.connect()
        for name, frame in frames_to_send().items():
            counts = []
            for _ in range(6):
                client.call("infer", model="net", input=frame)
                counts.append(struct.unpack("<QQ", COUNTER.read_bytes()))
            instructions, calls = np.median(np.diff(counts, axis=0), axis=0)
            rows[name] = [f"{instructions / 1e6:.2f}", f"{calls:.0f}"]
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    names = (*NAMES, "daemon")
    parser.add_argument("names", nargs="*", default=names, metavar="NAME", help=", ".join(names))
    parser.add_argument("--range", choices=("stored", "frame"), default="stored")
    parser.add_argument("--layers", action="store_true", help="print each layer's count")
    arguments = parser.parse_args()
    qemu = emulator()
    rows = {n: count_network(qemu, n, arguments) for n in arguments.names if n != "daemon"}
    if rows:
        columns = ("Network", "tidld", "XNNPACK", "Ratio", "For each non-zero MAC")
        print_table("Millions of instructions for a frame", columns, rows)
    if "daemon" in arguments.names:
        columns = ("Frame", "Millions of instructions", "System calls")
        print_table("From the socket to a 224x224 tensor, and back", columns, count_daemon(qemu))


if __name__ == "__main__":
    main()
