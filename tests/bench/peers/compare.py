"""tidld against ONNX Runtime and OpenVINO on the same networks, one thread each, taking turns."""

import argparse
import contextlib
import csv
import hashlib
import os
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "system"))
import contestants
from float_export import Exporter
from harness import BUILD, ROOT, Daemon, Model, run

DATA = Path(os.environ.get("TIDLD_TEST_DATA", ROOT.parent / "shared"))
WORK = BUILD / "bench-peers"
TI_MODELS = ("j11_v2_dense", "j11_v2", "squeeze1_1", "jdetnet", "jseg21")
IMPORTED = {"mobilenet": "3-mobilenet.prototxt", "residual": "2-residual.prototxt"}
COLUMNS = ("tidld", "tidld frame", "ORT f32", "ORT int8", "OpenVINO int8")


def network_files(name):
    """net.bin, param.bin, and a file that starts with a frame or else None."""
    if name in IMPORTED:
        package = WORK / name
        source, pictures = DATA / "cases" / IMPORTED[name], DATA / "models" / "pictures"
        run("tidlctl", "import", source, "-o", package, "--random-weights", "--calibrate", pictures)
        return package / "net.bin", package / "param.bin", None
    with open(DATA / "tidl" / "expected" / "index.tsv") as index:
        row = next(row for row in csv.DictReader(index, delimiter="\t") if row["name"] == name)
    return tuple(DATA / "tidl" / row[key] for key in ("net", "param", "input"))


class Served:
    """One simulated core of a daemon with its statistics on. Its time is the answer's run_us."""

    def __init__(self, model, isa, range_mode):
        self.daemon = Daemon(WORK / f"{range_mode}.log", "--cores", "cpu=1", "--isa", isa)
        self.client = self.daemon.connect()
        self.client.load("net", model, range=range_mode, groups="auto")
        self.frame = model.frame

    def times(self, count):
        answers = (self.client.infer("net", self.frame) for _ in range(count))
        return [answer["timing"]["run_us"] / 1e3 for answer in answers]

    def real_output(self, layer):
        (tensor,) = self.client.infer("net", self.frame, trace=[layer])["trace"]
        elements = np.frombuffer(tensor["data"], "i1" if tensor["dtype"] == "s8" else "u1")
        return elements * tensor["scale"]

    def peak_megabytes(self):
        return contestants.peak_megabytes(self.daemon.process.pid)

    def close(self):
        self.daemon.stop()


def open_field(name, isa, stack):
    net, param, frames = network_files(name)
    exporter = Exporter(net, param)
    size = int(np.prod(exporter.input["shape"]))
    frame = frames.read_bytes()[:size] if frames else np.random.default_rng(1).bytes(size)
    model = Model(net.parent, net.read_bytes(), param.read_bytes(), frame)
    exported, real_input = exporter.model().SerializeToString(), exporter.real_input(frame)
    source = WORK / f"{name}-{hashlib.sha256(exported).hexdigest()[:8]}.onnx"
    source.write_bytes(exported)
    for_ort, for_openvino = (
        contestants.prepare(quantiser, source, source.with_suffix(suffix), real_input)
        for quantiser, suffix in (
            (contestants.quantise_for_onnxruntime, ".int8.onnx"),
            (contestants.quantise_for_openvino, ".xml"),
        )
    )
    openers = (
        lambda: Served(model, isa, "stored"),
        lambda: Served(model, isa, "frame"),
        lambda: contestants.Peer(contestants.open_onnxruntime, source, real_input),
        lambda: contestants.Peer(contestants.open_onnxruntime, for_ort, real_input),
        lambda: contestants.Peer(contestants.open_openvino, for_openvino, real_input),
    )
    field = {
        column: stack.enter_context(contextlib.closing(opener()))
        for column, opener in zip(COLUMNS, openers)
    }

    for column in ("ORT int8", "OpenVINO int8"):
        in_int8 = field[column].in_int8
        print(f"  {column}: {sum(in_int8)} of {len(in_int8)} convolutions on int8 kernels")
        assert sum(in_int8) >= 0.9 * len(in_int8) > 0, "that is no int8 run"
    ours = field["tidld frame"].real_output(exporter.producer(exporter.outputs[0]))
    theirs = field["ORT f32"].outputs[0].ravel().astype(float)
    cosine = ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs)
    print(f"  the first output's cosine with the float export: {cosine:.3f}")
    assert cosine > 0.9, "the export is another network"
    return field


def race(field, seconds):
    """Each contestant's median ms in every round. A turn's first frame only warms the caches."""
    once = sum(min(contestant.times(3)) for contestant in field.values())
    rounds = max(int(seconds * 1e3 / (4 * once)), 5)
    turns = [[np.median(each.times(4)[1:]) for each in field.values()] for _ in range(rounds)]
    return dict(zip(field, np.array(turns).T))


def ratio(ours, theirs):
    low, middle, high = np.percentile(ours / theirs, [25, 50, 75])
    return f"{middle:.2f} ({low:.2f}-{high:.2f})"


def print_layers(served, peak):
    print("  layer  type             MMAC  non-zero       us  % of peak  counting zeros")
    for row in served.client.call("stats", model="net")["layers"]:
        if not (row["time_us"] and row["time_us"]["p50"]):
            continue
        time = row["time_us"]["p50"]
        macs = (row["nonzero_macs"] or 0, row["macs"] or 0)
        shares = [f"{count / time / 10 / peak:.0f}" if count else "" for count in macs]
        print(
            f"  {row['index']:5}  {row['type']:14} {macs[1] / 1e6:6.1f}  {macs[0] / 1e6:8.1f}"
            f" {time:8.0f}  {shares[0]:>9}  {shares[1]:>14}"
        )


def print_table(title, columns, rows):
    print(f"\n{title}\n\n| Network | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=[*TI_MODELS, *IMPORTED])
    parser.add_argument("--isa", choices=("auto", "avx2"), default="auto", help="for OpenVINO too")
    parser.add_argument("--seconds", type=float, default=10, help="of timing for each network")
    arguments = parser.parse_args()
    if arguments.isa == "avx2":
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    WORK.mkdir(exist_ok=True)
    peak = float(run("bench-peak", arguments.isa).stdout)
    print(f"This core's peak: {peak} GMAC/s")

    times, ratios, memory = {}, {}, {}
    for name in arguments.networks:
        print(f"\n{name}", flush=True)
        with contextlib.ExitStack() as stack:
            field = open_field(name, arguments.isa, stack)
            turns = race(field, arguments.seconds)
            print_layers(field["tidld"], peak)
            memory[name] = [f"{each.peak_megabytes():.0f}" for each in field.values()]
        times[name] = [f"{np.median(column):.2f}" for column in turns.values()]
        ratios[name] = [ratio(turns["tidld"], turns[peer]) for peer in COLUMNS[2:]]
        ratios[name].append(ratio(turns["tidld frame"], turns["tidld"]))
    print_table("Median ms", COLUMNS, times)
    print_table("tidld's time over theirs, with quartiles", (*COLUMNS[2:], "frame/stored"), ratios)
    print_table("Peak resident MB; the peers' includes Python", COLUMNS, memory)


if __name__ == "__main__":
    main()
