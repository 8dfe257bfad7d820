#!/usr/bin/env python3
"""Trains the test data's RegNetX-200MF briefly on Fashion-MNIST, and writes it as ONNX.

A deep residual network with real weights, for docs/importing.md. Needs torch.

    python train_regnet.py OUT        writes OUT/regnet.onnx, and the test pictures by class
    tidlctl import OUT/regnet.onnx -o OUT/package --scale 1/255 --calibrate deploy/demo/calibration
    tidlctl eval OUT/regnet.onnx OUT/test --model OUT/package
    tidlctl eval OUT/package OUT/test
"""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

import torch
from torch import Tensor, nn

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "deploy/demo"))
from train import read_split  # noqa: E402

STEPS, BATCH = 200, 32


def number(layer: str, key: str, default: int) -> int:
    found = re.search(rf"{key}: (\d+)", layer)
    return int(found[1]) if found else default


class Network(nn.Module):
    """The prototxt's layers with a BatchNorm after each convolution, and a classifier."""

    def __init__(self, prototxt: str) -> None:
        super().__init__()
        self.wiring: list[tuple[list[str], str]] = []
        self.layers = nn.ModuleList()
        channels = {"data": 3}
        for layer in prototxt.split("layer {")[1:]:
            bottoms, top = (
                re.findall(r'bottom: "(.*?)"', layer),
                re.findall(r'top: "(.*?)"', layer)[0],
            )
            inputs = channels[bottoms[0]]
            outputs = channels[top] = number(layer, "num_output", inputs)
            self.wiring.append((bottoms, top))
            if '"Convolution"' in layer:
                kernel, stride = number(layer, "kernel_size", 1), number(layer, "stride", 1)
                pad, groups = number(layer, "pad", 0), number(layer, "group", 1)
                convolution = nn.Conv2d(inputs, outputs, kernel, stride, pad, groups=groups)
                self.layers.append(nn.Sequential(convolution, nn.BatchNorm2d(outputs)))
            else:
                self.layers.append(nn.ReLU() if '"ReLU"' in layer else nn.Identity())
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(outputs, 10))

    def forward(self, x: Tensor) -> Tensor:
        blobs = {"data": x}
        for ((first, *others), top), layer in zip(self.wiring, self.layers):
            x = blobs[top] = layer(sum((blobs[name] for name in others), blobs[first]))
        return self.head(x)


def write_test_pictures(folder: Path) -> None:
    for i, (picture, label) in enumerate(zip(*read_split("t10k"))):
        path = folder / f"{label}/{i}.pgm"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"P5 28 28 255\n" + picture.tobytes())


def main() -> None:
    out = Path(sys.argv[1])
    write_test_pictures(out / "test")
    data = Path(os.environ.get("TIDLD_TEST_DATA", ROOT.parent / "shared"))
    torch.manual_seed(1)
    torch.set_num_threads(1)
    network = Network((data / "cases/2-residual.prototxt").read_text())
    pictures, labels = map(torch.from_numpy, read_split("train"))
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.002, total_steps=STEPS)
    for batch in torch.randperm(len(pictures))[: STEPS * BATCH].view(STEPS, BATCH):
        grey = nn.functional.interpolate(pictures[batch, None] / 255, 32, mode="bilinear")
        scores = network(grey.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last))
        optimiser.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(scores, labels[batch].long()))
        optimiser.step()
        schedule.step()
    example = (torch.zeros(1, 3, 32, 32),)
    torch.onnx.export(network.eval(), example, out / "regnet.onnx", opset_version=13, dynamo=False)


if __name__ == "__main__":
    main()
