"""tidld against OpenVINO and ONNX Runtime on the same networks, one thread each, taking turns."""

import argparse
import contextlib
import hashlib
import os
import subprocess

import numpy as np
import runtimes
from networks import DATA, NAMES, SOURCES, WORK, network_files, print_table

# isort: split
from float_export import Exporter
from harness import Daemon, Model, program, run

OPENVINO = "OpenVINO int8"
PICTURES = ("astronaut", "chelsea", "coffee", "rocket")


class Engine:
    """tidld's engine in a process of its own, with statistics on as in the daemon."""

    def __init__(self, files, isa, range_mode):
        net, param, frames = files
        words = [program("bench-layers"), net, param, isa, range_mode, frames]
        self.process = subprocess.Popen(
            words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )

    def times(self, count):
        print(count, file=self.process.stdin)
        return [int(ns) / 1e6 for ns in self.process.stdout.readline().split()]

    def peak_megabytes(self):
        return runtimes.peak_megabytes(self.process.pid)

    def close(self):
        self.layers = [line.split() for line in self.process.communicate()[0].splitlines()]


def check_export(exporter, exported, model, real_input):
    import onnxruntime

    daemon = Daemon(WORK / "daemon.log", "--cores", "cpu=1")
    try:
        client = daemon.connect()
        client.load("net", model, range="frame", groups="auto")
        layer = exporter.producer(exporter.outputs[0])
        (tensor,) = client.infer("net", model.frame, trace=[layer])["trace"]
    finally:
        daemon.stop()
    ours = np.frombuffer(tensor["data"], "i1" if tensor["dtype"] == "s8" else "u1").astype(float)
    theirs = onnxruntime.InferenceSession(exported).run(None, {"input": real_input})[0].ravel()
    cosine = ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs.astype(float))
    assert cosine > 0.9, f"the export is another network: its output's cosine is {cosine:.3f}"


def with_pictures(name, files):
    """The network's files, with real frames, on which the time of mode `frame` depends."""
    net, param, own = files
    source = Exporter(net, param).input
    channels, height, width = source["shape"]
    frames = [own.read_bytes()[: channels * height * width]] if own else []
    for picture in PICTURES:
        content = (DATA / "models" / "pictures" / f"{picture}.ppm").read_bytes()
        columns, rows = map(int, content.split(maxsplit=3)[1:3])
        pixels = np.frombuffer(content[-3 * rows * columns :], "u1").reshape(rows, columns, 3)
        scaled = pixels[np.arange(height) * rows // height][:, np.arange(width) * columns // width]
        flip = 0x80 if source["dtype"] == "s8" else 0
        frames.append((scaled[..., ::-1].transpose(2, 0, 1) ^ flip).tobytes())
    path = WORK / f"{name}.frames"
    path.write_bytes(b"".join(frames))
    return net, param, path


def float_model(name, files):
    """An ONNX file for the peers, and an input for it."""
    net, param, frames = files
    exporter = Exporter(net, param)
    size = int(np.prod(exporter.input["shape"]))
    frame = frames.read_bytes()[:size]
    real_input = exporter.real_input(frame)
    has_onnx = name in SOURCES and SOURCES[name].suffix == ".onnx"
    content = SOURCES[name].read_bytes() if has_onnx else exporter.model().SerializeToString()
    path = WORK / f"{name}-{hashlib.sha256(content).hexdigest()[:8]}.onnx"
    if not (path.exists() or has_onnx):
        model = Model(net.parent, net.read_bytes(), param.read_bytes(), frame)
        check_export(exporter, content, model, real_input)
    path.write_bytes(content)
    return path, real_input


def open_runtimes(name, arguments, stack):
    files = with_pictures(name, network_files(name))
    source, real_input = float_model(name, files)

    def peer(opener, quantiser=None, suffix=".onnx"):
        path = runtimes.prepare(quantiser, source, source.with_suffix(suffix), real_input)
        return runtimes.Peer(opener, path, real_input)

    openers = {
        "tidld": lambda: Engine(files, arguments.isa, "stored"),
        "tidld frame": lambda: Engine(files, arguments.isa, "frame"),
        OPENVINO: lambda: peer(runtimes.open_openvino, runtimes.quantise_for_openvino, ".xml"),
    }
    if arguments.onnxruntime:
        openers["ORT f32"] = lambda: peer(runtimes.open_onnxruntime)
        openers["ORT int8"] = lambda: peer(
            runtimes.open_onnxruntime, runtimes.quantise_for_onnxruntime, ".int8.onnx"
        )
    opened = {key: stack.enter_context(contextlib.closing(make())) for key, make in openers.items()}
    for column in (column for column in opened if column.endswith("int8")):
        in_int8 = opened[column].in_int8
        assert sum(in_int8) >= 0.9 * len(in_int8) > 0, f"{column} left convolutions in float"
    return opened


def take_turns(opened, seconds):
    """Each runtime's median ms in every round. A turn's first frame only warms the caches."""
    once = sum(min(each.times(3)) for each in opened.values())
    rounds = max(int(seconds * 1e3 / (4 * once)), 5)
    turns = [[np.median(each.times(4)[1:]) for each in opened.values()] for _ in range(rounds)]
    return dict(zip(opened, np.array(turns).T))


def ratio(ours, theirs):
    low, middle, high = np.percentile(ours / theirs, [25, 50, 75])
    return f"{middle:.2f} ({low:.2f}-{high:.2f})"


def print_layers(name, engine, peak):
    print(f"\n{name}: layer, type, input, output, window, us, % of peak, and that counting zeros")
    for index, kind, source, target, window, macs, nonzero, ns in engine.layers:
        shares = [f"{int(n) / int(ns) * 100 / peak:.0f}" * (n != "0") for n in (nonzero, macs)]
        print(
            f"  {index:>3} {kind:15} {source:12} {target:12} {window:15} {int(ns) / 1e3:7.1f}"
            f" {shares[0]:>4} {shares[1]:>4}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=NAMES, help=", ".join(NAMES))
    parser.add_argument("--isa", choices=("auto", "avx2"), default="auto", help="for OpenVINO too")
    parser.add_argument("--seconds", type=float, default=5, help="of timing for each network")
    parser.add_argument("--onnxruntime", action="store_true", help="time ONNX Runtime too")
    parser.add_argument("--layers", action="store_true", help="print each layer's time")
    arguments = parser.parse_args()
    if arguments.isa == "avx2":
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    peak = float(run("bench-peak", arguments.isa).stdout)
    print(f"This core's peak: {peak} GMAC/s", flush=True)

    times, ratios, memory = {}, {}, {}
    for name in arguments.networks:
        with contextlib.ExitStack() as stack:
            opened = open_runtimes(name, arguments, stack)
            turns = take_turns(opened, arguments.seconds)
            memory[name] = [f"{each.peak_megabytes():.0f}" for each in opened.values()]
        if arguments.layers:
            print_layers(name, opened["tidld"], peak)
        peers = list(opened)[2:]
        times[name] = [f"{np.median(column):.3f}" for column in turns.values()]
        ratios[name] = [ratio(turns["tidld"], turns[peer]) for peer in peers]
        ratios[name].append(ratio(turns["tidld frame"], turns["tidld"]))
    print_table("Median ms of processor time", ("Network", *opened), times)
    print_table(
        "tidld's time over theirs, with quartiles", ("Network", *peers, "frame/stored"), ratios
    )
    print_table("Peak resident MB; the peers' includes Python", ("Network", *opened), memory)


if __name__ == "__main__":
    main()
