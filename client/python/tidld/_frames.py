"""Paths, bytes and arrays, as the `input` of `infer`."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Union

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidArgumentError
from ._files import Content, read, unreadable
from ._records import Model

Frame = Union[Content, NDArray[Any]]
Format = Literal["jpeg", "png", "pnm", "raw", "rgb", "bgr", "gray", "nv12", "yuyv"]

_SIGNATURES = {"jpeg": rb"\xff\xd8", "png": rb"\x89PNG", "pnm": rb"P[1-6][\s#]"}
_SUFFIXES = {".jpg", ".jpeg", ".png", ".ppm", ".pgm", ".pnm"}
_CHANNELS = {"rgb": 3, "bgr": 3, "gray": 1, "yuyv": 2, "nv12": 1}


def pictures(folder: str | os.PathLike[str]) -> list[Path]:
    """The JPEG, PNG, PPM and PGM files of a folder, with frame2 before frame10."""

    def order(path: Path) -> tuple[list[Any], str]:
        parts = re.split(r"([0-9]+)", path.name)
        return [int(part) if i % 2 else part for i, part in enumerate(parts)], path.name

    try:
        found = [path for path in Path(folder).iterdir() if path.suffix.lower() in _SUFFIXES]
    except OSError as fault:
        raise unreadable(folder, fault) from fault
    return sorted((p for p in found if not p.name.startswith(".") and not p.is_dir()), key=order)


@dataclass(frozen=True)
class Origin:
    """What to remember of a frame until its answer comes."""

    path: str | None = None
    planes: tuple[tuple[int, ...], np.dtype[Any]] | None = None

    @classmethod
    def of(cls, frame: Frame, format: str) -> Origin:
        if isinstance(frame, np.ndarray) and format == "raw" and frame.ndim >= 3:
            return cls(planes=(frame.shape[-3:], frame.dtype))
        return cls(os.fspath(frame) if isinstance(frame, (str, os.PathLike)) else None)

    def check(self, model: Model) -> None:
        """The daemon sees only a raw frame's length, which a transposed array also has."""
        if self.planes is None or len(model.inputs) != 1:
            return
        (shape, dtype), wanted = self.planes, model.inputs[0]
        if shape != wanted.shape or dtype != wanted.dtype:
            raise InvalidArgumentError(
                f"{model.name} takes raw frames of {wanted.dtype} {wanted.shape}, as (channels, "
                f"height, width), and this array is {dtype} {shape}"
            )


def encode(frame: Frame, format: str | None, size: tuple[int, int] | None) -> dict[str, Any]:
    if isinstance(frame, np.ndarray):
        format = format or _format_of_array(frame)
        _check_elements(frame, format)
        if format in _CHANNELS and frame.ndim > 1:
            size = _size_of_array(frame, format, size)
        data = frame.tobytes()
    elif hasattr(frame, "__array_interface__"):
        raise InvalidArgumentError("make an array of it first: numpy.asarray(image.convert('RGB'))")
    else:
        data = read(frame)
        format = format or _format_of_content(frame, data)
    if (size is None) == (format in _CHANNELS) or (size is not None and len(size) != 2):
        raise InvalidArgumentError(
            f"size=(width, height) is needed for the formats {', '.join(_CHANNELS)} and for no "
            f"other; this frame has format={format!r} and size={size!r}"
        )
    return {"format": format, **dict(zip(("width", "height"), size or ())), "data": data}


def _format_of_content(frame: Content, data: bytes) -> str:
    is_path = isinstance(frame, (str, os.PathLike))
    if is_path and str(frame).lower().endswith(".y"):
        return "raw"
    for format, signature in _SIGNATURES.items():
        if re.match(signature, data):
            return format
    raise InvalidArgumentError(
        f"{repr(str(frame)) if is_path else 'the frame'} is no JPEG, PNG, PPM or PGM; "
        "for bare pixels give a format, such as 'raw' or 'nv12'"
    )


def _format_of_array(array: NDArray[Any]) -> str:
    if array.ndim == 2 or (array.ndim == 3 and array.shape[2] == 1 and array.shape[1] > 1):
        return "gray"
    if array.ndim == 3 and array.shape[2] == 3:
        return "rgb"
    if array.ndim == 3 and array.shape[2] != 4:
        return "raw"
    raise InvalidArgumentError(
        f"an array of shape {array.shape} is not (height, width), (height, width, 3) or (channels, "
        "height, width); drop an alpha channel, give a batch to stream(), or name the format"
    )


def _check_elements(array: NDArray[Any], format: str) -> None:
    if array.dtype != np.uint8 and not (array.dtype == np.int8 and format == "raw"):
        raise InvalidArgumentError(
            f"the array holds {array.dtype}; give pixels as uint8 from 0 to 255, since the model "
            "has its own mean and scale"
        )


def _size_of_array(
    array: NDArray[Any], format: str, given: tuple[int, int] | None
) -> tuple[int, int]:
    rows, width, *rest = array.shape
    if (rest or [1]) != [_CHANNELS[format]]:
        raise InvalidArgumentError(
            f"a {format} array has the shape (rows, width, {_CHANNELS[format]}), not {array.shape}"
        )
    size = (width, rows * 2 // 3 if format == "nv12" else rows)
    if given is not None and tuple(given) != size:
        raise InvalidArgumentError(f"the array is {size[0]}x{size[1]}; leave out size={given!r}")
    return size
