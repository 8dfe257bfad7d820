#!/usr/bin/env python3
"""Trains the demo's two networks on Fashion-MNIST and writes its pictures.

Needs Debian's dataset-fashion-mnist, and torch, onnx, numpy and pillow. Each network takes a few
minutes on one core.

    train.py residual | depthwise     writes NAME.onnx beside this file
    train.py pictures                 writes labels.txt, samples/ and calibration/
    train.py test-set FOLDER          writes the 10,000 test pictures, a folder for each label
"""

from __future__ import annotations

import argparse
import gzip
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from collections.abc import Iterable

HERE = Path(__file__).resolve().parent
DATA = Path("/usr/share/datasets/fashion-mnist")
LABELS = [
    "t-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "ankle-boot",
]
SIDE = 28
CALIBRATION_PICTURES = 40

Bytes = NDArray[np.uint8]


def read_split(split: str) -> tuple[Bytes, Bytes]:
    """The pictures and labels of "train" or "t10k"."""

    def read(kind: str, header: int) -> Bytes:
        content = gzip.decompress((DATA / f"{split}-{kind}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header).copy()

    return read("images-idx3", 16).reshape(-1, SIDE, SIDE), read("labels-idx1", 8)


def save_pictures(pictures: Iterable[tuple[Path, Bytes]]) -> None:
    from PIL import Image

    for path, pixels in pictures:
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)


def write_demo_pictures() -> None:
    """The first test picture of each class as samples, and training pictures to calibrate on."""
    (HERE / "labels.txt").write_text("".join(f"{label}\n" for label in LABELS))
    pictures, labels = read_split("t10k")
    save_pictures(
        (HERE / "samples" / f"{name}.png", pictures[labels == label][0])
        for label, name in enumerate(LABELS)
    )
    pictures, labels = read_split("train")
    save_pictures(
        (HERE / "calibration" / f"{name}-{i}.png", pictures[labels == label][i])
        for label, name in enumerate(LABELS)
        for i in range(CALIBRATION_PICTURES // len(LABELS))
    )


def write_test_set(folder: Path) -> None:
    pictures, labels = read_split("t10k")
    save_pictures(
        (folder / LABELS[label] / f"{i}.png", picture)
        for i, (picture, label) in enumerate(zip(pictures, labels))
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["residual", "depthwise", "pictures", "test-set"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args()
    if args.what == "pictures":
        write_demo_pictures()
    elif args.what == "test-set":
        if args.folder is None:
            parser.error("test-set needs a folder to write into")
        write_test_set(args.folder)
    else:
        import networks  # the only part that needs torch

        network = networks.train(args.what, *read_split("train"), args.epochs)
        print(f"top-1 on the test set: {networks.top1(network, *read_split('t10k')):.2%}")
        networks.export(network, HERE / f"{args.what}.onnx")


if __name__ == "__main__":
    main()
