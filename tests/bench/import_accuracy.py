#!/usr/bin/env python3
"""Imports the public Caffe and ONNX models and prints how close each comes to float.

Calibration uses random crops of the test data's pictures. The comparison with float uses other
crops, mirrored. A model with layers outside TIDL's set is cut where the importer advises.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

ROOT = Path(__file__).resolve().parents[2]
PHOTOS = ("astronaut.ppm", "chelsea.ppm", "coffee.ppm", "rocket.ppm", "camera.pgm")
FACES = ("face_112.ppm", *PHOTOS)


@dataclass(frozen=True)
class Model:
    file: str
    flags: str
    pictures: tuple[str, ...] = PHOTOS


MTCNN = "--order rgb --mean 127.5 --scale 1/128"
ULTRAFACE = "--order rgb --mean 127 --scale 1/128"
SINET = "--order bgr --mean 102.89,111.252,126.912 --scale 1/16048,1/16019,1/16921"
MODELS = [
    Model("caffe/cifar10_m7.prototxt", "--order rgb --mean 125.3,122.9,113.8"),
    Model("caffe/mtcnn_pnet.prototxt", MTCNN, FACES),
    Model("caffe/mtcnn_rnet.prototxt", MTCNN, FACES),
    Model("caffe/landmark106.prototxt", "--mean 127.5 --scale 1/127.5", ("face_112.ppm",)),
    Model("caffe/wechat_qr_detect.prototxt", "--scale 1/255", ("qr_384.pgm", "camera.pgm")),
    Model("caffe/wechat_qr_sr.prototxt", "--scale 1/255", ("qr_384.pgm", *PHOTOS)),
    Model("caffe/ultraface_rfb320.prototxt", ULTRAFACE),
    Model("caffe/yufacedetectnet_v1.prototxt", "--mean 104,117,123"),
    Model("onnx/mnist_cntk.onnx", "--scale 1/255", ("digit7_28.pgm",)),
    Model("onnx/resnet8_fp16.onnx", "--preset none"),
    Model("onnx/mtcnn_rnet.onnx", MTCNN, FACES),
    Model("onnx/ultraface_rfb320.onnx", ULTRAFACE),
    Model("onnx/ultraface_slim320.onnx", ULTRAFACE),
    Model("onnx/fastestdet.onnx", "--order bgr --scale 1/255"),
    Model("onnx/sinet.onnx", SINET),
]


def write_crops(sources: list[Path], folder: Path, count: int, mirrored: bool) -> Path:
    """Each side of a crop is 60% to 100% of the picture's."""
    rng = random.Random(int(mirrored))
    folder.mkdir(parents=True)
    for i in range(count):
        picture = Image.open(sources[i % len(sources)])
        width, height = (round(side * rng.uniform(0.6, 1)) for side in picture.size)
        x, y = rng.randint(0, picture.width - width), rng.randint(0, picture.height - height)
        crop = picture.crop((x, y, x + width, y + height))
        (ImageOps.mirror(crop) if mirrored else crop).save(folder / f"{i}.ppm")
    return folder


def import_model(
    tidlctl: Path, data: Path, model: Model, work: Path, counts: tuple[int, int], *flags: str
) -> dict[str, Any]:
    """The importer's report, with "cut" added. `counts` is of crops to calibrate and compare on."""
    sources = [data / "models/pictures" / name for name in model.pictures]
    command: list[str | Path] = [tidlctl, "--json", "import", data / "models" / model.file]
    command += ["-o", work / "package", "--force", *model.flags.split(), *flags]
    command += ["--calibrate", write_crops(sources, work / "calibrate", counts[0], False)]
    command += ["--validate", write_crops(sources, work / "validate", counts[1], True)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    advice = re.search(r"--outputs '?([^\s'\"\\]+)", done.stderr + done.stdout)
    cut = done.returncode != 0 and advice is not None
    if cut and advice:
        command += ["--outputs", advice[1]]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{model.file}: {done.stdout}{done.stderr}")
    return {**json.loads(done.stdout), "cut": cut}


def table_row(model: Model, report: dict[str, Any]) -> str:
    outputs = report["outputs"]
    answers = report["answers"]
    cells = [
        f"`{model.file}`",
        f"{len(outputs)}{', cut' if report['cut'] else ''}",
        str(report["weight_bits"]),
        f"{max(output['error'] for output in outputs):.1%}",
        "passed" if report["verdict"]["passed"] else "**failed**",
        ", ".join(f"{a['same']} of {a['float']} {a['kind']}" for a in answers),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the models whose file has one of these")
    parser.add_argument("--calibrate", type=int, default=40, help="crops to calibrate on")
    parser.add_argument("--validate", type=int, default=20, help="crops to compare on")
    parser.add_argument("--weight-bits")
    args = parser.parse_args()
    tidlctl = Path(os.environ.get("TIDLD_BUILD", ROOT / "build")) / "bin/tidlctl"
    data = Path(os.environ.get("TIDLD_TEST_DATA", ROOT.parent / "shared"))
    flags = ["--weight-bits", args.weight_bits] if args.weight_bits else []
    print("| Model | Outputs | Weight bits | Error | Verdict | Same answers |")
    print("|---|---|---|---|---|---|")
    for model in MODELS:
        if not args.names or any(name in model.file for name in args.names):
            with tempfile.TemporaryDirectory() as work:
                counts = (args.calibrate, args.validate)
                report = import_model(tidlctl, data, model, Path(work), counts, *flags)
            print(table_row(model, report), flush=True)


if __name__ == "__main__":
    main()
