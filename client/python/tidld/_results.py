"""What a frame gave: its tensors, and the classes, boxes, mask or points that the daemon found."""

import io
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Optional, Union

import numpy as np
from numpy.typing import NDArray

from . import _drawing
from ._errors import InvalidArgumentError, NotFoundError, malformed
from ._frames import Frame, Source, to_input
from ._options import USUAL_THRESHOLD, Layout
from ._records import Model, Picture, TensorInfo, Timing
from ._typed import read

if TYPE_CHECKING:
    from typing_extensions import Unpack

Output = Union[int, str, None]


@dataclass(frozen=True, eq=False)
class Tensor:
    """An output. `data` has the network's own elements, as (channels, height, width); after a
    float tail, it has the source model's values and shape."""

    name: str
    layer: Optional[int]
    id: Optional[int]
    q: Optional[int]
    scale: float
    data: NDArray[Any] = field(repr=False)

    @property
    def values(self) -> NDArray[np.float32]:
        """The real values: `data * scale`."""
        return np.asarray(self.data.astype(np.float64) * self.scale, np.float32)


@dataclass(frozen=True)
class Prediction:
    """A class. The score is NaN if the network ends in an ArgMax, which keeps none."""

    index: int
    label: str
    score: float


@dataclass(frozen=True)
class Point:
    """A key point, as x and y: `point` in fractions of the network's input, and `pixels`."""

    index: int
    label: str
    score: float
    point: tuple[float, float]
    pixels: tuple[float, float]


@dataclass(frozen=True)
class Box:
    """A detection, as left, top, right and bottom.

    `box` is in fractions of the network's input, and `pixels` lies within the upright picture.
    `then` is what the second model made of the box.
    """

    index: int
    label: str
    score: float
    box: tuple[float, float, float, float]
    pixels: tuple[int, int, int, int]
    then: Optional["Labelled"] = field(default=None, compare=False)


def _expect_maps(value: Any) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        raise malformed("expected a list of maps")
    return value


def _filled(item: dict[str, Any], score: str = "score", noun: str = "class") -> dict[str, Any]:
    label, value = item.get("label"), item.get(score)
    return {
        **item,
        "label": f"{noun} {item.get('index')}" if label is None else label,
        "score": math.nan if value is None else value,
    }


def _read_box(item: dict[str, Any]) -> Box:
    then = {"_meanings": _expect_maps(item["outputs"])} if item.get("outputs") else None
    return read(Box, {**_filled(item), "then": then})


@dataclass(frozen=True, eq=False)
class Labelled:
    """What outputs mean. Each method reads the first output of its kind, unless `output` gives a
    name or a position."""

    _meanings: tuple[dict[str, Any], ...] = field(repr=False)  # the outputs, without their data
    _threshold: Optional[float] = field(repr=False)  # that the frame was sent with

    @property
    def kind(self) -> Optional[str]:
        """ "classes", "boxes", "mask", "points" or "values"."""
        return next((each["kind"] for each in self._meanings if each.get("kind")), None)

    def top(self, count: int = 5, *, output: Output = None) -> list[Prediction]:
        """The best classes, best first; of equals, the lowest index."""
        classes = _expect_maps(self._choose(output, "classes").get("classes"))
        return [read(Prediction, _filled(each)) for each in classes[: max(count, 0)]]

    def boxes(self, threshold: Optional[float] = None, *, output: Output = None) -> list[Box]:
        """A detector's boxes that score at least `threshold`, best first. The default is the
        threshold that the frame was sent with, or else 0.25."""
        if threshold is None:
            threshold = USUAL_THRESHOLD if self._threshold is None else self._threshold
        if self._threshold is not None and threshold < self._threshold:
            raise InvalidArgumentError(
                f"the daemon left out boxes below {self._threshold}; send the frame with "
                f"threshold={threshold}"
            )
        boxes = []
        for item in _expect_maps(self._choose(output, "boxes").get("boxes")):
            score = item.get("score")
            if not isinstance(score, float) or score >= threshold:
                boxes.append(_read_box(item))
        return boxes

    def shares(self, *, output: Output = None) -> list[Prediction]:
        """A mask's classes, largest first, each with its share of the picture as its score."""
        shares = _expect_maps(self._choose(output, "mask").get("shares"))
        return [read(Prediction, _filled(each, "share")) for each in shares]

    def mask(self, *, output: Output = None) -> NDArray[Any]:
        """A segmenter's class for each cell, as (height, width). It covers `picture.region`."""
        meaning = self._choose(output, "mask")
        return _array(meaning.get("mask"), np.dtype("u1"), meaning.get("mask_shape"))

    def points(self, *, output: Output = None) -> list[Point]:
        """The key points of a model that gives no boxes."""
        points = _expect_maps(self._choose(output, "points").get("points"))
        return [read(Point, _filled(each, noun="point")) for each in points]

    def _choose(self, output: Output, kind: str) -> dict[str, Any]:
        candidates = [
            each
            for i, each in enumerate(self._meanings)
            if output in (None, i, i - len(self._meanings), each.get("name"))
        ]
        if not candidates and output is not None:
            raise NotFoundError(f"there is no output {output!r} among {len(self._meanings)}")
        for each in candidates:
            if each.get("kind") == kind:
                return each
        kinds = ", ".join(f"{each.get('name')!r} has {each.get('kind')}" for each in candidates)
        raise InvalidArgumentError(f"there is no output with {kind}: {kinds}")


@dataclass(frozen=True, eq=False)
class _Head:
    """The fields of a Result that are read from the answer as they are."""

    model: str
    version: int
    digest: str
    identity: str
    range: str
    camera: Optional[str]
    frame_id: Optional[int]
    timing: Timing


@dataclass(frozen=True, eq=False)
class Result(_Head, Labelled):
    """One frame's outputs. It needs no connection and can be pickled."""

    index: int  # the frame's position in its stream
    outputs: tuple[Tensor, ...]
    trace: tuple[Tensor, ...]
    picture: Optional[Picture]
    regions: tuple["Result", ...]  # one for each that was asked for
    _described: Optional[Model] = field(repr=False)
    _source: Optional[Source] = field(repr=False)

    def tensor(self, name: str) -> Tensor:
        """An output or a traced tensor."""
        tensors = {tensor.name: tensor for tensor in reversed(self.outputs + self.trace)}
        if name not in tensors:
            raise NotFoundError(f"there is no tensor {name!r} among {sorted(tensors)}")
        return tensors[name]

    def top(self, count: int = 5, *, output: Output = None) -> list[Prediction]:
        """As Labelled.top. Past the classes that the daemon listed, it goes on down the scores."""
        best = super().top(count, output=output)
        if len(best) >= count:
            return best
        meaning = self._choose(output, "classes")
        tensor = next(t for t, each in zip(self.outputs, self._meanings) if each is meaning)
        scores = tensor.data.ravel().astype(np.float64) * tensor.scale
        rest = np.argsort(-scores, kind="stable")[len(best) : count].tolist()
        return best + [Prediction(i, self.label(i), float(scores[i])) for i in rest]

    def label(self, index: int) -> str:
        """A class's name in the version that ran, or "class N" if it has none."""
        return self._described.label(index) if self._described else f"class {index}"

    def draw(self, frame: Optional[Frame] = None, **layout: "Unpack[Layout]") -> Any:
        """The frame as a PIL image, with the result on it. A file need not be given again."""
        kept = self._source or Source()
        frame = kept.path if frame is None and not kept.picture else frame
        given = kept.picture if frame is None else to_input(frame, layout)
        if given is None:
            raise InvalidArgumentError("give draw() the frame, which the result does not keep")
        return _drawing.draw(given, self)

    def _repr_png_(self) -> Optional[bytes]:
        try:
            image = self.draw()
        except (InvalidArgumentError, NotFoundError):  # the notebook then shows the text
            return None
        file = io.BytesIO()
        image.save(file, "png", compress_level=1)
        return file.getvalue()


def _array(data: Any, dtype: "np.dtype[Any]", shape: Any) -> NDArray[Any]:
    try:
        if min(shape, default=0) >= 0:
            return np.frombuffer(data, dtype).reshape(shape).copy()
    except (TypeError, ValueError):
        pass
    raise malformed(f"a tensor of {dtype} {shape!r:.60} does not fit its bytes")


def _read_tensor(packed: dict[str, Any]) -> Tensor:
    info = read(TensorInfo, packed)
    if info.scale is None:
        raise malformed("a tensor has no scale")
    data = _array(packed.get("data"), info.dtype, info.shape)
    return Tensor(info.name, info.layer, info.id, info.q, info.scale, data)


def read_result(
    answer: dict[str, Any],
    index: int,
    model: Optional[Model],
    source: Optional[Source],
    threshold: Optional[float],
) -> Result:
    head = vars(read(_Head, answer))

    def read_part(part: dict[str, Any], regions: tuple[Result, ...]) -> Result:
        outputs = _expect_maps(part.get("outputs"))
        return Result(
            _meanings=tuple({**each, "data": None} for each in outputs),
            index=index,
            outputs=tuple(map(_read_tensor, outputs)),
            trace=tuple(map(_read_tensor, _expect_maps(part.get("trace") or []))),
            picture=read(Picture, part["picture"]) if part.get("picture") else None,
            regions=regions,
            _described=model,
            _source=source,
            _threshold=threshold,
            **head,
        )

    parts = _expect_maps(answer.get("regions") or [])
    return read_part(answer, tuple(read_part(each, ()) for each in parts))
