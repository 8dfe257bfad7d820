#!/usr/bin/env python3
"""Prints top-1 and confidence of imported classifiers, beside ONNX Runtime's per-channel int8.

With --spoilt it imports them from bad pictures and with few bits instead, and holds each verdict
against the real loss. Needs torch, timm, transformers and onnxruntime, and downloads the models.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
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
]
MEAN = np.array([123.675, 116.28, 103.53], np.float32)[:, None, None]
DEVIATION = np.array([58.395, 57.12, 57.375], np.float32)[:, None, None]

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


def feeds(frames: np.ndarray) -> Iterator[dict[str, np.ndarray]]:
    return ({"input": ((frame - MEAN) / DEVIATION)[None]} for frame in frames)


def score_in_runtime(model: Path, frames: np.ndarray, classes: list[int]) -> Score:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    logits = np.concatenate([session.run(None, feed)[0] for feed in feeds(frames)])
    best = 1 / np.exp(logits - logits.max(1, keepdims=True)).sum(1)
    return 100 * float((logits.argmax(1) == classes).mean()), float(best.mean())


def quantise_in_runtime(model: Path, frames: np.ndarray, work: Path) -> Path:
    class Reader:
        rest = feeds(frames)

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.rest, None)

    unsigned = quantization.QuantType.QUInt8
    path = work / "int8.onnx"
    quantization.quantize_static(model, path, Reader(), per_channel=True, activation_type=unsigned)
    return path


def tidlctl(*words: object) -> Any:
    command = [str(word) for word in (TIDLCTL, "--json", *words)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def score_import(model: Path, frames: np.ndarray, bits: int, work: Path) -> tuple[Score, bool]:
    """Also says whether the verdict was a pass."""
    frames.tofile(work / "frames.y")
    flags = ["--preset", "imagenet", "--weight-bits", bits, "--force"]
    report = tidlctl("import", model, "-o", work / "net", "--calibrate", work / "frames.y", *flags)
    score = tidlctl("eval", work / "net", PICTURES / "score.txt")
    return (100 * score["top1"], score["confidence"]), report["verdict"]["passed"]


def spoilt_imports(frames: np.ndarray) -> dict[str, tuple[np.ndarray, int]]:
    some = frames[::3]
    flat = np.broadcast_to(some.mean((2, 3), keepdims=True).astype(np.uint8), some.shape)
    sets = {"1 picture": frames[:1], "3 pictures": frames[::17], "dark": some // 8, "flat": flat}
    return {name: (own, 8) for name, own in sets.items()} | {
        f"{bits} bits": (some, bits) for bits in (5, 6)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=MODELS, help="timm's names, or Hugging Face's")
    parser.add_argument("--models", type=Path, default=ROOT / "build/models", help="keeps exports")
    parser.add_argument("--spoilt", action="store_true")
    args = parser.parse_args()
    args.models.mkdir(parents=True, exist_ok=True)
    calibration = np.stack([read_frame(path) for path in sorted(PICTURES.glob("calibrate/*"))])
    rows = [line.split() for line in (PICTURES / "score.txt").read_text().splitlines()]
    frames = np.stack([read_frame(PICTURES / path) for path, _ in rows])
    classes = [int(number) for _, number in rows]
    titles = ["tidlctl, 50 pictures", "tidlctl, 20 pictures", "ONNX Runtime int8, 50 pictures"]
    titles = list(spoilt_imports(calibration)) if args.spoilt else titles
    print(f"| Model | Float | {' | '.join(titles)} |\n|---|---|{'---|' * len(titles)}")
    for name in args.names:
        model = export(name, args.models)
        in_float = score_in_runtime(model, frames, classes)
        cells = ["{:.1f}%, {:.3f}".format(*in_float)]
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            if args.spoilt:
                for own, bits in spoilt_imports(calibration).values():
                    (top1, _), passed = score_import(model, own, bits, work)
                    loss = in_float[0] - top1
                    wrong = " **wrongly**" if (loss >= 5 if passed else loss < 1) else ""
                    cells.append(f"{-loss:+.1f}, {'passed' if passed else 'refused'}{wrong}")
            else:
                sets = (calibration, calibration[np.arange(20) * len(calibration) // 20])
                scores = [score_import(model, own, 8, work)[0] for own in sets]
                int8 = quantise_in_runtime(model, calibration, work)
                scores.append(score_in_runtime(int8, frames, classes))
                cells += ["{:.1f}%, {:.3f}".format(*score) for score in scores]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
