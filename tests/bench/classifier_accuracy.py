#!/usr/bin/env python3
"""Prints top-1 and confidence of imported classifiers, beside ONNX Runtime's per-channel int8.

With --spoilt it imports them from bad pictures and with few bits instead, and holds each verdict
against the real loss. Needs torch, timm, transformers and onnxruntime, and downloads the models.
Exports and ONNX Runtime's scores are kept for the next run.
"""

from __future__ import annotations

import argparse
import functools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnxruntime import quantization
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
TIDLCTL = Path(os.environ.get("TIDLD_BUILD", ROOT / "build")) / "bin/tidlctl"
PICTURES = Path(os.environ.get("TIDLD_TEST_DATA", ROOT.parent / "shared")) / "labelled/imagenet"
MODELS = [
    "resnet18.a1_in1k",
    "resnet50.a1_in1k",
    "microsoft/resnet-50",
    "mobilenetv2_100.ra_in1k",
    "efficientnet_lite0.ra_in1k",
    "mobilenetv4_conv_small.e2400_r224_in1k",
    "mobilenetv3_small_100.lamb_in1k",
    "mobilenetv3_large_100.ra_in1k",
    "efficientnet_b0.ra_in1k",
    "regnety_002.pycls_in1k",
]
MEAN = np.array([123.675, 116.28, 103.53], np.float32)[:, None, None]
DEVIATION = np.array([58.395, 57.12, 57.375], np.float32)[:, None, None]
CALIBRATION = sorted(PICTURES.glob("calibrate/*"))
MOST_LOSS_PASSED, LEAST_LOSS_REFUSED = 5, 1  # points of top-1

Score = tuple[float, float]  # top-1 in percent, and the mean top probability


def export(name: str, folder: Path) -> Path:
    path = folder / f"{name.replace('/', '_').split('.')[0]}.onnx"
    if path.exists():
        return path
    import timm
    import torch
    import transformers

    if "/" in name:
        loader = transformers.AutoModelForImageClassification
        network = loader.from_pretrained(name, return_dict=False)
    else:
        network = timm.create_model(name, pretrained=True)
    names = {"input_names": ["input"], "output_names": ["logits"]}
    picture = torch.zeros(1, 3, 224, 224)
    torch.onnx.export(network.eval(), (picture,), path, opset_version=17, dynamo=False, **names)
    return path


def read_frame(path: Path) -> np.ndarray:
    """The pictures have a shorter side of 256 already, so the recipe is only a crop."""
    picture = Image.open(path).convert("RGB")
    x, y = picture.width // 2 - 112, picture.height // 2 - 112
    return np.asarray(picture.crop((x, y, x + 224, y + 224))).transpose(2, 0, 1)


@functools.cache
def calibration_frames() -> np.ndarray:
    return np.stack([read_frame(path) for path in CALIBRATION])


def feed(frame: np.ndarray) -> dict[str, np.ndarray]:
    return {"input": ((frame - MEAN) / DEVIATION)[None]}


def score_in_runtime(model: Path) -> Score:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Without VNNI its 8-bit sums would saturate, and lose points that it keeps elsewhere.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model, options)
    rows = [line.split() for line in (PICTURES / "score.txt").read_text().splitlines()]
    logits = np.concatenate([session.run(None, feed(read_frame(PICTURES / p)))[0] for p, _ in rows])
    best = 1 / np.exp(logits - logits.max(1, keepdims=True)).sum(1)
    right = logits.argmax(1) == [int(number) for _, number in rows]
    return 100 * float(right.mean()), float(best.mean())


def score_int8_in_runtime(model: Path) -> Score:
    class Reader:
        rest = map(feed, calibration_frames())

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.rest, None)

    unsigned = quantization.QuantType.QUInt8
    with tempfile.TemporaryDirectory() as work:
        path = Path(work, "int8.onnx")
        quantization.quantize_static(
            model, path, Reader(), per_channel=True, activation_type=unsigned
        )
        return score_in_runtime(path)


def kept(measure: Callable[[Path], Score], model: Path) -> Score:
    path = model.with_suffix(f".{measure.__name__}-{onnxruntime.__version__}.json")
    if not path.exists():
        path.write_text(json.dumps(measure(model)))
    top1, confidence = json.loads(path.read_text())
    return top1, confidence


def tidlctl(*words: object) -> Any:
    command = [str(word) for word in (TIDLCTL, "--json", *words)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)}: {done.stdout}{done.stderr}")
    return json.loads(done.stdout)


def score_import(model: Path, files: list[Path], bits: int = 8) -> tuple[Score, bool]:
    """Also says whether the verdict was a pass."""
    with tempfile.TemporaryDirectory() as work:
        package = Path(work, "net")
        flags = ["--preset", "imagenet", "--weight-bits", bits, "--force"]
        report = tidlctl("import", model, "-o", package, *flags, "--calibrate", *files)
        score = tidlctl("eval", package, PICTURES / "score.txt")
    return (100 * score["top1"], score["confidence"]), report["verdict"]["passed"]


def spread(count: int) -> list[int]:
    return [i * len(CALIBRATION) // count for i in range(count)]


def healthy_cells(model: Path) -> list[str]:
    cells = []
    for count in (50, 20):
        score, passed = score_import(model, [CALIBRATION[i] for i in spread(count)])
        cells.append(describe(score) + ("" if passed else ", **refused**"))
    return [*cells, describe(kept(score_int8_in_runtime, model))]


def spoilt_imports() -> dict[str, tuple[np.ndarray, int]]:
    """The frames and the weights' bits of each."""
    frames = calibration_frames()
    some = frames[spread(20)]
    rng = np.random.default_rng(1)
    flat = np.broadcast_to(some.mean((2, 3), keepdims=True), some.shape)
    coarse = some.reshape(20, 3, 14, 16, 14, 16).mean((3, 5))
    sets = {
        "1 picture": frames[:1],
        "3 pictures": frames[spread(3)],
        "Dark": some // 8,
        "Flat": flat,
        "Flat with noise": flat + rng.normal(0, 2, some.shape),
        "Grey": np.broadcast_to(some.mean(1, keepdims=True), some.shape),
        "Mosaic": coarse.repeat(16, 2).repeat(16, 3),
        "One scene": frames[25] * rng.uniform(0.6, 1.3, (20, 1, 1, 1)),
        "Interleaved": some.transpose(0, 2, 3, 1),
    }
    in_8_bits = {name: (own.clip(0, 255).astype(np.uint8), 8) for name, own in sets.items()}
    return in_8_bits | {f"{bits} bits": (some, bits) for bits in (6, 5, 4)}


def spoilt_cells(model: Path) -> list[str]:
    cells = []
    for frames, bits in spoilt_imports().values():
        with tempfile.NamedTemporaryFile(suffix=".y") as file:
            frames.tofile(file.name)
            (top1, _), passed = score_import(model, [Path(file.name)], bits)
        loss = kept(score_in_runtime, model)[0] - top1
        wrong = loss >= MOST_LOSS_PASSED if passed else loss < LEAST_LOSS_REFUSED
        verdict = "passed" if passed else "refused"
        cells.append(f"{-loss:+.1f}, {f'**{verdict} wrongly**' if wrong else verdict}")
    return cells


def describe(score: Score) -> str:
    return "{:.1f}%, {:.3f}".format(*score)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=MODELS, help="timm's names, or Hugging Face's")
    parser.add_argument("--models", type=Path, default=ROOT / "build/models", help="keeps exports")
    parser.add_argument("--spoilt", action="store_true")
    args = parser.parse_args()
    if not CALIBRATION:
        sys.exit(f"there are no pictures in {PICTURES}/calibrate; set TIDLD_TEST_DATA")
    args.models.mkdir(parents=True, exist_ok=True)
    titles = ["tidlctl, 50 pictures", "tidlctl, 20 pictures", "ONNX Runtime int8, 50 pictures"]
    titles = list(spoilt_imports()) if args.spoilt else titles
    print(f"| Model | Float | {' | '.join(titles)} |\n|---|---|{'---|' * len(titles)}")
    for name in args.names:
        model = export(name, args.models)
        cells = spoilt_cells(model) if args.spoilt else healthy_cells(model)
        in_float = describe(kept(score_in_runtime, model))
        print(f"| `{name}` | {in_float} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
