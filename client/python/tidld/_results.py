"""What a frame gave: its tensors, read as classes, boxes or a mask."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Optional, Union

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidArgumentError, NotFoundError, malformed
from ._records import Model, Picture, TensorInfo, Timing

_BOX_ROW = 7  # picture, class, score and the corners


@dataclass(frozen=True)
class PackedTensor(TensorInfo):
    data: bytes


@dataclass(frozen=True)
class Answer:
    """The result of `infer`, as it is on the wire."""

    model: str
    version: int
    digest: str
    outputs: tuple[PackedTensor, ...]
    trace: tuple[PackedTensor, ...]
    timing: Timing
    picture: Optional[Picture]


@dataclass(frozen=True, eq=False)
class Tensor:
    """A layer's output. `data` has the network's own elements, as (channels, height, width)."""

    name: str
    layer: int
    id: int
    q: Optional[int]
    scale: float
    data: NDArray[Any] = field(repr=False)

    @property
    def values(self) -> NDArray[np.float32]:
        """The real values: `data * scale`."""
        return np.asarray(self.data.astype(np.float64) * self.scale, np.float32)


def unpack(packed: PackedTensor) -> Tensor:
    size = math.prod(packed.shape) * packed.dtype.itemsize
    if min(packed.shape) < 1 or size != len(packed.data):
        raise malformed(f"a tensor of {packed.dtype} {packed.shape} has {len(packed.data)} bytes")
    if packed.scale is None:
        raise malformed("a tensor has no scale")
    data = np.frombuffer(packed.data, packed.dtype).reshape(packed.shape).copy()
    return Tensor(packed.name, packed.layer, packed.id, packed.q, packed.scale, data)


@dataclass(frozen=True)
class Prediction:
    """A class. The score is NaN if the network ends in an ArgMax, which keeps none."""

    index: int
    label: str
    score: float


@dataclass(frozen=True)
class Box:
    """A detection, as left, top, right and bottom.

    `box` is in fractions of the network's input, and `pixels` lies within the upright picture.
    """

    index: int
    label: str
    score: float
    box: tuple[float, float, float, float]
    pixels: tuple[int, int, int, int]


@dataclass(frozen=True, eq=False)
class Result:
    """One frame's outputs. It needs no connection and can be pickled.

    Each method reads the first output that suits it, unless `output` gives a name or a position.
    """

    index: int  # the frame's position in its stream
    model: str
    version: int
    digest: str
    outputs: tuple[Tensor, ...]
    trace: tuple[Tensor, ...]
    timing: Timing
    picture: Optional[Picture]
    # None if the version was deleted or replaced before it could be described.
    _described: Optional[Model] = field(repr=False)

    def tensor(self, name: str) -> Tensor:
        """An output or a traced tensor."""
        tensors = {tensor.name: tensor for tensor in reversed(self.outputs + self.trace)}
        if name not in tensors:
            raise NotFoundError(f"there is no tensor {name!r} among {sorted(tensors)}")
        return tensors[name]

    def top(self, count: int = 5, *, output: Union[int, str, None] = None) -> list[Prediction]:
        """The best classes, best first; of equals, the lowest index."""
        tensor = self._choose(output, "vector of scores", _is_vector)
        elements, count = tensor.data.ravel(), max(count, 0)
        if self._is_argmax(tensor) and elements.size == 1:
            return [Prediction(int(elements[0]), self.label(int(elements[0])), math.nan)][:count]
        best = np.argsort(-elements.astype(np.float32), kind="stable")[:count].tolist()
        return [Prediction(i, self.label(i), float(elements[i]) * tensor.scale) for i in best]

    def boxes(self, threshold: float = 0.25, *, output: Union[int, str, None] = None) -> list[Box]:
        """A detector's boxes that score at least `threshold`."""
        boxes = []
        rows = self._choose(output, "list of boxes", _is_boxes).data.reshape(-1, _BOX_ROW)
        for picture, index, score, left, top, right, bottom in rows.tolist():
            if not (picture >= 0 and 0 <= index < 2**31):  # the end of the list
                break
            if score >= threshold:
                box = (left, top, right, bottom)
                pixels = (*self._to_pixels(left, top), *self._to_pixels(right, bottom))
                boxes.append(Box(int(index), self.label(int(index)), score, box, pixels))
        return boxes

    def mask(self, *, output: Union[int, str, None] = None) -> NDArray[Any]:
        """A segmenter's class for each cell, as (height, width). It covers `picture.region`."""
        data = self._choose(output, "mask", self._is_mask).data
        if len(data) == 1:
            return np.array(data[0], np.uint8)
        return np.array(
            len(data) - 1 - data[::-1].argmax(axis=0), np.min_scalar_type(len(data) - 1)
        )

    def label(self, index: int) -> str:
        """A class's name in the version that ran, or "class N" if it has none."""
        return self._described.label(index) if self._described else f"class {index}"

    def _choose(
        self, output: Union[int, str, None], wanted: str, suits: Callable[[Tensor], bool]
    ) -> Tensor:
        if output is None:
            candidates = self.outputs
        elif isinstance(output, str):
            candidates = (self.tensor(output),)
        elif -len(self.outputs) <= output < len(self.outputs):
            candidates = (self.outputs[output],)
        else:
            raise NotFoundError(f"there is no output {output} among {len(self.outputs)}")
        for tensor in candidates:
            if suits(tensor):
                return tensor
        shapes = ", ".join(f"{each.name!r} is {each.data.shape}" for each in candidates)
        raise InvalidArgumentError(f"there is no {wanted}: {shapes}; read Result.outputs instead")

    def _is_argmax(self, tensor: Tensor) -> bool:
        layers = self._described.layers if self._described else ()
        return any(layer.index == tensor.layer and layer.type == "ArgMax" for layer in layers)

    def _is_mask(self, tensor: Tensor) -> bool:
        if len(tensor.data) == 1:
            return self._is_argmax(tensor) or (not self._described and not _is_boxes(tensor))
        return tensor.data.size > len(tensor.data)

    def _to_pixels(self, across: float, down: float) -> tuple[int, int]:
        if self.picture:
            seen = self.picture.region
            x, y = seen.x + across * seen.width, seen.y + down * seen.height
            width, height = self.picture.width, self.picture.height
        else:
            inputs = self._described.inputs if self._described else ()
            _, height, width = inputs[0].shape if inputs else (1, 1, 1)
            x, y = across * width, down * height
        return _pixel_within(x, width), _pixel_within(y, height)


def _pixel_within(position: float, size: int) -> int:
    return int(min(position, size) + 0.5) if position > 0 else 0


def _is_boxes(tensor: Tensor) -> bool:
    return tensor.data.dtype.kind == "f" and tensor.data.shape[2] == _BOX_ROW


def _is_vector(tensor: Tensor) -> bool:
    channels, _, width = tensor.data.shape
    return not _is_boxes(tensor) and tensor.data.size in (channels, width)
