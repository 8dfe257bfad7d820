"""The options of a frame, and the arguments of `infer` that they become."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from ._errors import InvalidArgumentError

Format = Literal[
    "jpeg", "png", "pnm", "raw", "rgb", "bgr", "gray", "nv12", "nv21", "i420", "yuyv", "uyvy"
]

USUAL_THRESHOLD = 0.25
LOWEST_THRESHOLD = 0.01  # asked for by default, so that Result.boxes() can choose later


class Layout(TypedDict, total=False):
    format: Format | None
    size: tuple[int, int] | None
    stride: int | None
    strides: Sequence[int] | None
    offsets: Sequence[int] | None
    color: Mapping[str, str] | None


class Options(Layout, total=False):
    """What `infer`, `stream` and `submit` take. The names are the protocol's."""

    version: int | str | None
    deadline_ms: int | None
    trace: bool | Sequence[int]
    core: int | None
    camera: str | None
    priority: int | None
    latest: bool
    frame_id: int | None
    top: int | None
    threshold: float | None
    regions: Iterable[Sequence[float]] | None
    then: str | Mapping[str, Any] | None


_COMMON = ("deadline_ms", "core", "camera", "priority", "frame_id")


@dataclass(frozen=True)
class Prepared:
    given: Options
    layout: Layout
    common: dict[str, Any]  # the arguments that all of a frame's models share
    threshold: float | None  # None lets Result.boxes() choose
    retry_seconds: float

    def of_model(self, name: str, is_first: bool) -> dict[str, Any]:
        threshold = LOWEST_THRESHOLD if self.threshold is None else self.threshold
        arguments = {"model": name, "top": self.given.get("top"), "threshold": threshold}
        if is_first:
            then = self.given.get("then")
            arguments["then"] = {"model": then} if isinstance(then, str) else then and dict(then)  # type: ignore[assignment]
            arguments["version"] = self.given.get("version")
        return arguments


def _region(box: Sequence[float]) -> dict[str, float]:
    if len(box) != 4:
        raise InvalidArgumentError(f"a region is (x, y, width, height), not {box!r:.60}")
    return dict(zip(("x", "y", "width", "height"), box))


def prepare(options: Options) -> Prepared:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    plain: Mapping[str, Any] = options
    common = {key: plain.get(key) for key in _COMMON}
    trace, regions = options.get("trace"), options.get("regions")
    common["trace"] = [*trace] if isinstance(trace, Iterable) else trace or None
    common["regions"] = None if regions is None else [*map(_region, regions)]
    common["latest"] = options.get("latest") or None
    common["draw"] = True
    threshold = options.get("threshold")
    if threshold is None and (options.get("then") or options.get("camera")):
        threshold = USUAL_THRESHOLD  # weak boxes would also go to the second model or subscribers
    retry_seconds = 0 if options.get("latest") else (options.get("deadline_ms") or math.inf) / 1000
    layout: Any = {key: plain.get(key) for key in Layout.__annotations__}
    return Prepared(options, layout, common, threshold, retry_seconds)
