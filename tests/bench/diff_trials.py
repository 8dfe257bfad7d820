#!/usr/bin/env python3
"""Plants faults in a sound package, and counts how often `tidlctl diff` names layer and cause."""

from __future__ import annotations

import argparse
import itertools
import json
import os
import random
import shutil
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
HEADER, RECORD, OUTPUT = 32, 1892, 1044
CONVOLUTION, INNER_PRODUCT, BATCH_NORM, DECONVOLUTION = 1, 6, 8, 11
TABLE, CHANNEL_PRODUCT, STRIDED_SLICE, NORMALIZE = 128, 129, 131, 132
CAUSES = ("clipping", "low-q", "weights", "bias", "preprocessing", "channel-order")

LEAST_HARM = 0.05

Finding = tuple[int, str]  # a layer and a cause
NO_FAULT = (-1, "none")


@dataclass(frozen=True)
class Trial:
    planted: Finding
    named: Finding


@dataclass(frozen=True)
class Convolution:
    layer: int
    start: int  # in param.bin
    weights: int
    width: int  # of a weight, in bytes
    biases: int


def convolutions(net: bytes, param_size: int) -> list[Convolution]:
    found, start = [], 0
    layers, width = struct.unpack_from("<2i", net)
    for layer in range(layers):
        words = struct.unpack_from("<472i", net, HEADER + layer * RECORD)
        if words[50] in (CONVOLUTION, DECONVOLUTION):
            weights = words[9] * words[10] // words[11] * words[12] * words[13]
            found.append(Convolution(layer, start, weights, width, words[10]))
            start += weights * width + 2 * words[10]
        elif words[50] == INNER_PRODUCT:
            start += (words[9] * width + 2) * words[10]
        elif words[50] == BATCH_NORM:
            start += words[8] * (width * (2 if words[24] == 1 else 1) + 2)
        elif words[50] in (TABLE, CHANNEL_PRODUCT, STRIDED_SLICE, NORMALIZE):
            start += 4 * (words[0] + (words[2] * words[3] if words[50] == TABLE else 0))
    if start != param_size:
        raise ValueError("param.bin holds values of a layer that is not known here")
    return found


def plant(package: Path, cause: str, largest: dict[int, float], rng: random.Random) -> int:
    """Spoils one convolution of a package in place, and returns its layer."""
    net, param = (bytearray((package / f"{name}.bin").read_bytes()) for name in ("net", "param"))
    listed = convolutions(bytes(net), len(param))
    victim = rng.choice([each for each in listed if each.layer in largest])
    record = HEADER + victim.layer * RECORD
    numbers = np.random.default_rng(rng.getrandbits(32))
    if cause in ("clipping", "low-q"):
        # Relative to what the pictures reach, since ranges leave more or less room to spare.
        factor = rng.uniform(0.08, 0.25) if cause == "clipping" else rng.uniform(25, 60)
        ends = struct.unpack_from("<2i", net, record + OUTPUT + 16)
        scaled = (int(end * factor * min(largest[victim.layer], 1)) for end in ends)
        struct.pack_into("<2i", net, record + OUTPUT + 16, *scaled)
    elif cause == "weights":
        numbers.shuffle(np.frombuffer(param, f"<u{victim.width}", victim.weights, victim.start))
    else:
        start = victim.start + victim.weights * victim.width
        biases = np.frombuffer(param, "<i2", victim.biases, start)
        biases[:] = 0 if rng.random() < 0.5 else numbers.permutation(biases)
    (package / "net.bin").write_bytes(net)
    (package / "param.bin").write_bytes(param)
    return victim.layer


def run_trials(
    tidlctl: Path, source: Path, package: Path, pictures: Path, work: Path, count: int
) -> list[Trial]:
    """Each picture and the folder as they are, and then `count` faults on one of those."""

    def diff(tested: Path, given: Path, *flags: str) -> tuple[Finding, dict[int, Any]]:
        words = [tidlctl, "--json", "diff", source, tested, "--input", given, *flags]
        report = json.loads(subprocess.run(list(map(str, words)), capture_output=True).stdout)
        fault = report["first_fault"]
        rows = {row["layer"]: row for row in report["layers"]}
        return ((fault["layer"], fault["cause"]) if fault else NO_FAULT), rows

    meta = json.loads((package / "model.json").read_text())
    del meta["digests"]  # or the spoilt files would be refused
    colour = struct.unpack_from("<i", (package / "net.bin").read_bytes(), HEADER + OUTPUT + 40)
    causes = CAUSES if colour == (3,) else CAUSES[:-1]
    inputs = [*sorted(pictures.iterdir()), pictures]
    healthy = [diff(package, given) for given in inputs]
    trials, rng = [Trial(NO_FAULT, named) for named, _ in healthy], random.Random(1)
    for cause in itertools.cycle(causes):
        if len(trials) == len(inputs) + count:
            break
        which = rng.randrange(len(inputs))
        spoilt = Path(shutil.copytree(package, work / "spoilt", dirs_exist_ok=True))
        (spoilt / "model.json").write_text(json.dumps(meta))
        layer, flags = 0, []
        if cause == "channel-order":
            flags = ["--order", "bgr" if meta["preprocess"]["order"] == "rgb" else "rgb"]
        elif cause == "preprocessing":
            flags = rng.choice([["--mean", "60"], ["--scale", "1/100"], ["--scale", "1/400"]])
        else:
            used = {layer: row["range_used"] for layer, row in healthy[which][1].items()}
            layer = plant(spoilt, cause, used, rng)
        named, rows = diff(spoilt, inputs[which], *flags)
        # Some change nothing, such as zeros for biases that were tiny, and do not count.
        if named != NO_FAULT or rows[layer]["added"] >= LEAST_HARM:
            trials.append(Trial((layer, cause), named))
    return trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("package", type=Path, help="imported from it")
    parser.add_argument("pictures", type=Path, help="a folder of a few that it has not seen")
    parser.add_argument("--trials", type=int, default=100)
    args = parser.parse_args()
    tidlctl = Path(os.environ.get("TIDLD_BUILD", ROOT / "build")) / "bin/tidlctl"
    with tempfile.TemporaryDirectory() as work:
        trials = run_trials(
            tidlctl, args.source, args.package, args.pictures, Path(work), args.trials
        )
    wrong = [trial for trial in trials if trial.named != trial.planted]
    for trial in wrong:
        print(f"planted {trial.planted}, named {trial.named}")
    alarms = sum(trial.planted == NO_FAULT for trial in wrong)
    print(
        f"{args.trials - len(wrong) + alarms} of {args.trials} named;",
        f"{alarms} alarms in {len(trials) - args.trials} healthy runs",
    )


if __name__ == "__main__":
    main()
