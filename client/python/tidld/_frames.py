"""Paths, bytes, arrays, PIL images and torch tensors, as the `input` of `infer`."""

from __future__ import annotations

import io
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Union

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidArgumentError
from ._files import Content, read, unreadable
from ._options import Layout
from ._shared import Block, SharedMemory


class _Image(Protocol):
    def getbands(self) -> Any: ...


class _Tensor(Protocol):
    def detach(self) -> Any: ...


Frame = Union[Content, NDArray[Any], _Image, _Tensor]
Frames = Union[Frame, Mapping[str, Frame]]  # by input, for a model with several

_SIGNATURES = {"jpeg": rb"\xff\xd8", "png": rb"\x89PNG", "pnm": rb"P[1-6][\s#]"}
_FOR_PILLOW = rb"BM|II[*+]\0|MM\0[*+]|GIF8|RIFF....WEBP|....ftyp(hei|avif)"
_SUFFIXES = (
    r"\.(jpe?g|jpe|jfif|png|p[pgnba]m|bmp|tiff?|webp|gif|hei[cf]|avif|jxl|jp2|tga|exr|hdr|dng|cr[23]"
    r"|nef|arw|psd)"
)
_LITTER = r"\..*|__MACOSX|@eaDir|@Recycle|@Recently-Snapshot|#recycle|#snapshot|\$RECYCLE\.BIN"
_CHANNELS = {"rgb": 3, "bgr": 3, "gray": 1, "yuyv": 2, "uyvy": 2, "nv12": 1, "nv21": 1, "i420": 1}
PLANAR = ("nv12", "nv21", "i420")


def pictures(folder: str | os.PathLike[str]) -> list[Path]:
    """The pictures of a folder, with frame2 before frame10, and then those of its subfolders."""

    def order(path: Path) -> tuple[list[Any], str]:
        parts = re.split(r"([0-9]+)", path.name)
        return [int(part) if i % 2 else part for i, part in enumerate(parts)], path.name

    def walk(parent: Path, above: frozenset[Path]) -> list[Path]:
        if parent.resolve() in above:  # a loop of symbolic links
            return []
        paths = sorted(
            (p for p in parent.iterdir() if not re.fullmatch(_LITTER, p.name)), key=order
        )
        found = [p for p in paths if re.fullmatch(_SUFFIXES, p.suffix.lower()) and not p.is_dir()]
        for child in filter(Path.is_dir, paths):
            found += walk(child, above | {parent.resolve()})
        return found

    try:
        return walk(Path(folder), frozenset())
    except OSError as fault:
        raise unreadable(folder, fault) from fault


def is_one_frame(frames: object) -> bool:
    """Whether iterating would give a frame's letters, bytes or rows, instead of frames."""
    if isinstance(frames, (str, os.PathLike, bytes, bytearray, memoryview, Mapping)):
        return True
    shape = getattr(frames, "shape", None)
    if shape is None or getattr(frames, "dtype", None) is None or _holds_paths(frames):
        return hasattr(frames, "getbands")
    # Three sides may also be a stack of grey pictures.
    return len(shape) < 3 or (len(shape) == 3 and (shape[2] <= 4 or shape[0] in (1, 3)))


def _holds_paths(array: Any) -> bool:
    return getattr(array.dtype, "kind", "") in ("O", "U")


@dataclass(frozen=True)
class Source:
    """Where a frame came from, and in a notebook a copy of it for showing the result."""

    path: str | None = None
    picture: dict[str, Any] | None = None


@dataclass(frozen=True)
class Encoded:
    arguments: dict[str, Any]
    block: Block | None
    source: Source


def encode(frame: Frames, layout: Layout, shared: SharedMemory, may_borrow: bool) -> Encoded:
    """Unless `may_borrow`, the caller may change the frame's memory afterwards."""
    if isinstance(frame, Mapping):
        inputs = [{"name": name, **to_input(each, layout)} for name, each in frame.items()]
        inputs = [{**each, "data": each["data"].tobytes()} for each in inputs]
        return Encoded({"inputs": inputs}, None, Source())
    given = to_input(frame, layout)
    data: NDArray[Any] = given["data"]
    is_shown = may_borrow and "ipykernel" in sys.modules
    source = Source(
        os.fspath(frame) if isinstance(frame, (str, os.PathLike)) else None,
        {**given, "data": data.copy()} if is_shown else None,
    )
    block = None if given["format"] in _SIGNATURES else shared.find(data.size)
    if block:
        held = np.frombuffer(block.memory, data.dtype, data.size)
        held.reshape(data.shape)[...] = data
    elif may_borrow or (isinstance(data.base, bytes) and not data.flags.writeable):
        held = data.ravel()
    else:
        held = data.flatten()
    given["data"] = held.view(np.uint8).data
    return Encoded({"input": given}, block, source)


def to_input(frame: Frame, layout: Layout) -> dict[str, Any]:
    """The protocol's `input`, with `data` last and as an array of single bytes."""
    format, size = layout.get("format"), layout.get("size")
    given: dict[str, Any] = {**layout}
    given.pop("size", None)
    if not isinstance(frame, np.ndarray):
        frame, format = _to_array(frame, format)
    if frame.ndim == 4 and len(frame) == 1:
        frame = frame[0]
    format = format or _format_of_array(frame)
    if frame.dtype != np.uint8 and not (frame.dtype == np.int8 and format == "raw"):
        raise InvalidArgumentError(
            f"the array holds {frame.dtype}; give pixels as uint8 from 0 to 255, since the model "
            "has its own mean and scale"
        )
    if format in _CHANNELS and frame.ndim > 1 and not (given.get("stride") or given.get("strides")):
        size = _size_of_array(frame, format, size)
    if format == "raw" and frame.ndim >= 3:  # a transposed array has the right length too
        given.update(shape=frame.shape[-3:], dtype="u8" if frame.dtype == np.uint8 else "s8")
    if (size is None) == (format in _CHANNELS) or (size is not None and len(size) != 2):
        raise InvalidArgumentError(
            f"size=(width, height) is needed for the formats {', '.join(_CHANNELS)} and for no "
            f"other; this frame has format={format!r} and size={size!r}"
        )
    given.update(zip(("width", "height"), size or ()), format=format, data=frame)
    return {key: value for key, value in given.items() if value is not None}


def _to_array(frame: Any, format: Any) -> tuple[NDArray[Any], Any]:
    if hasattr(frame, "getbands"):
        return _pixels_of_image(frame), None
    if hasattr(frame, "detach"):
        return _pixels_of_tensor(frame, format), format
    is_buffer = isinstance(frame, bytearray) or (
        isinstance(frame, memoryview) and frame.c_contiguous
    )
    data = frame if is_buffer else read(frame)
    is_path = isinstance(frame, (str, os.PathLike))
    name = repr(str(frame)) if is_path else "the frame"
    if not format and is_path and str(frame).lower().endswith(".y"):
        format = "raw"
    start = bytes(data[:16])
    format = format or next((f for f, sign in _SIGNATURES.items() if re.match(sign, start)), None)
    if format:
        return np.frombuffer(data, np.uint8), format
    if re.match(_FOR_PILLOW, start, re.DOTALL):
        return _pixels_of_image(open_image(data, name)), None
    raise InvalidArgumentError(
        f"{name} is no picture's file; for bare pixels give a format, such as 'raw' or 'nv12'"
    )


def pillow() -> Any:
    try:
        import PIL.Image
        import PIL.ImageDraw
        import PIL.ImageFont
        import PIL.ImageOps
    except ImportError:
        raise InvalidArgumentError("this needs Pillow: pip install 'tidld[pictures]'") from None
    return PIL


def open_image(data: Any, name: str) -> Any:
    library = pillow()
    try:
        image = library.Image.open(io.BytesIO(data))
        image.load()
    except (OSError, ValueError, SyntaxError, library.Image.DecompressionBombError) as fault:
        raise InvalidArgumentError(f"cannot decode {name}: {fault}") from None
    return image


def _pixels_of_image(image: Any) -> NDArray[Any]:
    """Upright, as the daemon would turn the image's file."""
    if image.getexif().get(0x0112, 1) != 1:
        image = pillow().ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        return np.asarray(np.asarray(image) >> 8, np.uint8)
    return np.asarray(image if image.mode in ("RGB", "L", "I", "F") else image.convert("RGB"))


def _pixels_of_tensor(tensor: Any, format: str | None) -> NDArray[Any]:
    """torchvision has pictures as (channels, height, width), in bytes or from 0 to 1."""
    tensor = tensor.detach().cpu()
    array: NDArray[Any] = (tensor.float() if tensor.is_floating_point() else tensor).numpy()
    if format == "raw":
        return array
    if array.ndim == 4 and len(array) == 1:
        array = array[0]
    if array.dtype.kind == "f" and array.size and 0 <= array.min() <= array.max() <= 1:
        array = np.rint(array * 255).astype(np.uint8)
    is_planar = array.ndim == 3 and len(array) in (1, 3) and array.shape[2] != 3
    return array.transpose(1, 2, 0) if is_planar else array


def _format_of_array(array: NDArray[Any]) -> Any:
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


def _size_of_array(
    array: NDArray[Any], format: str, given: tuple[int, int] | None
) -> tuple[int, int]:
    rows, width, *rest = array.shape
    if (rest or [1]) != [_CHANNELS[format]]:
        raise InvalidArgumentError(
            f"a {format} array has the shape (rows, width, {_CHANNELS[format]}), not {array.shape}"
        )
    size = (width, rows * 2 // 3 if format in PLANAR else rows)
    if given is not None and tuple(given) != size:
        raise InvalidArgumentError(f"the array is {size[0]}x{size[1]}; leave out size={given!r}")
    return size
