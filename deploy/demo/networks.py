"""The demo's two networks and how they are trained. Both take pixel / 255."""

from __future__ import annotations

from collections import OrderedDict
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

BATCH = 64
CLASSES = 10


def convolution(
    inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1
) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
    )


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.a = convolution(inputs, outputs, 3, stride)
        self.b = convolution(outputs, outputs, 3)
        self.skip = convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.b(torch.relu(self.a(x))) + self.skip(x))


class Separable(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.depthwise = convolution(inputs, inputs, 3, groups=inputs)
        self.pointwise = convolution(inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.relu6(self.pointwise(nn.functional.relu6(self.depthwise(x))))


def build(kind: str) -> nn.Module:
    layers: OrderedDict[str, nn.Module]
    if kind == "residual":
        features = 64
        layers = OrderedDict(
            stem=convolution(1, 16, 3),
            relu=nn.ReLU(),
            pool=nn.MaxPool2d(2),
            block1=Residual(16, 16, 1),
            block2=Residual(16, 32, 2),
            block3=Residual(32, features, 2),
        )
    else:
        # It shrinks by pooling: one of TI's releases gets depthwise layers of stride 2 wrong.
        features = 128
        layers = OrderedDict(
            stem=convolution(1, 24, 3, 2),
            relu=nn.ReLU6(),
            block1=Separable(24, 48),
            pool=nn.MaxPool2d(2),
            block2=Separable(48, 64),
            block3=Separable(64, 96),
            block4=Separable(96, features),
        )
    layers.update(
        mean=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten(), classify=nn.Linear(features, CLASSES)
    )
    return nn.Sequential(layers)


def as_input(pictures: NDArray[np.uint8]) -> Tensor:
    return (torch.from_numpy(pictures)[:, None] / 255).contiguous(memory_format=torch.channels_last)


def train(
    kind: str, pictures: NDArray[np.uint8], labels: NDArray[np.uint8], epochs: int
) -> nn.Module:
    torch.manual_seed(1)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    network = build(kind)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02)
    steps = len(pictures) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=epochs * steps)
    for epoch in range(epochs):
        total = 0.0
        for batch in torch.randperm(len(pictures))[: steps * BATCH].view(steps, BATCH).numpy():
            scores = network(as_input(pictures[batch]))
            loss = nn.functional.cross_entropy(scores, torch.from_numpy(labels[batch]).long())
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
            schedule.step()
            total += loss.item()
        print(f"epoch {epoch + 1}: loss {total / steps:.3f}", flush=True)
    return network.eval()


def top1(network: nn.Module, pictures: NDArray[np.uint8], labels: NDArray[np.uint8]) -> float:
    with torch.no_grad():
        answers = torch.cat([network(batch).argmax(1) for batch in as_input(pictures).split(BATCH)])
    return float(np.mean(answers.numpy() == labels))


def export(network: nn.Module, path: Path) -> None:
    assert isinstance(network, nn.Sequential)
    network.add_module("softmax", nn.Softmax(1))
    torch.onnx.export(
        network,
        (torch.zeros(1, 1, 28, 28),),
        str(path),
        input_names=["picture"],
        output_names=["probabilities"],
        opset_version=13,
        dynamo=False,
    )
