#!/usr/bin/env python3
"""Plants faults in a sound package, and counts how often `tidlctl diff` names layer and cause."""

from __future__ import annotations

import argparse
import json
import os
import random
import shutil
import struct
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
HEADER, RECORD, OUTPUT = 32, 1892, 1044
CONVOLUTION, INNER_PRODUCT, BATCH_NORM, DECONVOLUTION = 1, 6, 8, 11
CAUSES = ("clipping", "low-q", "weights", "bias", "preprocessing", "channel-order")

Finding = tuple[int, str]  # a layer and a cause


@dataclass(frozen=True)
class Trial:
    planted: Finding
    named: Finding | None


@dataclass(frozen=True)
class Convolution:
    layer: int
    start: int  # in param.bin
    weights: int
    biases: int


def convolutions(net: bytes) -> list[Convolution]:
    """Those of a plain TI file with 8-bit weights."""
    found, start = [], 0
    for layer in range(struct.unpack_from("<i", net)[0]):
        words = struct.unpack_from("<472i", net, HEADER + layer * RECORD)
        if words[50] in (CONVOLUTION, DECONVOLUTION):
            weights = words[9] * words[10] // words[11] * words[12] * words[13]
            found.append(Convolution(layer, start, weights, words[10]))
            start += weights + 2 * words[10]
        elif words[50] == INNER_PRODUCT:
            start += (words[9] + 2) * words[10]
        elif words[50] == BATCH_NORM:
            start += words[8] * (4 if words[24] == 1 else 3)
    return found


def plant(package: Path, cause: str, largest: dict[int, float], rng: random.Random) -> int:
    """Spoils one convolution of a package in place, and returns its layer."""
    net, param = (bytearray((package / f"{name}.bin").read_bytes()) for name in ("net", "param"))
    victim = rng.choice(convolutions(bytes(net)))
    record = HEADER + victim.layer * RECORD
    numbers = np.random.default_rng(rng.getrandbits(32))
    if cause in ("clipping", "low-q"):
        # Relative to what the pictures reach, since ranges leave more or less room to spare.
        factor = rng.uniform(0.08, 0.25) if cause == "clipping" else rng.uniform(25, 60)
        ends = struct.unpack_from("<2i", net, record + OUTPUT + 16)
        scaled = (int(end * factor * min(largest[victim.layer], 1)) for end in ends)
        struct.pack_into("<2i", net, record + OUTPUT + 16, *scaled)
    elif cause == "weights":
        numbers.shuffle(np.frombuffer(param, np.uint8, victim.weights, victim.start))
    else:
        biases = np.frombuffer(param, "<i2", victim.biases, victim.start + victim.weights)
        biases[:] = 0 if rng.random() < 0.5 else numbers.permutation(biases)
    (package / "net.bin").write_bytes(net)
    (package / "param.bin").write_bytes(param)
    return victim.layer


def run_trials(
    tidlctl: Path, source: Path, package: Path, pictures: Path, work: Path, count: int
) -> list[Trial]:
    """The first trial plants nothing, and so must find nothing: its finding is (-1, "none")."""

    def diff(tested: Path, *flags: str) -> tuple[Finding, dict[int, float]]:
        words = [tidlctl, "--json", "diff", source, tested, "--input", pictures, *flags]
        report = json.loads(subprocess.run(list(map(str, words)), capture_output=True).stdout)
        fault = report["first_fault"]
        largest = {row["layer"]: row["range_used"] for row in report["layers"]}
        return ((fault["layer"], fault["cause"]) if fault else (-1, "none")), largest

    meta = json.loads((package / "model.json").read_text())
    del meta["digests"]  # or the spoilt files would be refused
    colour = struct.unpack_from("<i", (package / "net.bin").read_bytes(), HEADER + OUTPUT + 40)
    causes = CAUSES if colour == (3,) else CAUSES[:-1]
    healthy, largest = diff(package)
    trials, rng = [Trial((-1, "none"), healthy)], random.Random(1)
    for number in range(count):
        cause = causes[number % len(causes)]
        spoilt = Path(shutil.copytree(package, work / "spoilt", dirs_exist_ok=True))
        (spoilt / "model.json").write_text(json.dumps(meta))
        layer, flags = 0, []
        if cause == "channel-order":
            flags = ["--order", "bgr" if meta["preprocess"]["order"] == "rgb" else "rgb"]
        elif cause == "preprocessing":
            flags = rng.choice([["--mean", "60"], ["--scale", "1/128"], ["--scale", "1"]])
        else:
            layer = plant(spoilt, cause, largest, rng)
        trials.append(Trial((layer, cause), diff(spoilt, *flags)[0]))
    return trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("package", type=Path, help="a plain TI network with 8-bit weights")
    parser.add_argument("pictures", type=Path, help="a few that it was not calibrated on")
    parser.add_argument("--trials", type=int, default=100)
    args = parser.parse_args()
    tidlctl = Path(os.environ.get("TIDLD_BUILD", ROOT / "build")) / "bin/tidlctl"
    with tempfile.TemporaryDirectory() as work:
        trials = run_trials(
            tidlctl, args.source, args.package, args.pictures, Path(work), args.trials
        )
    for trial in trials:
        if trial.named != trial.planted:
            print(f"planted {trial.planted}, named {trial.named}")
    right = Counter(trial.planted[1] for trial in trials[1:] if trial.named == trial.planted)
    print(f"{right.total()} of {args.trials} named: {dict(right)}")


if __name__ == "__main__":
    main()
