"""A result on its picture, with Pillow."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidArgumentError
from ._frames import PLANAR, open_image, pillow

if TYPE_CHECKING:
    from ._records import Region
    from ._results import Point, Result

_MASK_OPACITY = 0.5
_BAND_PIXELS = 1 << 16


def _bands(width: int, height: int) -> list[tuple[int, int]]:
    """Each step of Pillow's makes a new image, and a whole picture's fresh pages are slow."""
    rows = 2 * max(_BAND_PIXELS // 2 // max(width, 1), 1)
    return [(top, min(top + rows, height)) for top in range(0, height, rows)]


def _yuv_planes(given: dict[str, Any]) -> list[NDArray[np.uint8]]:
    """Views of Y, U and V, laid out as the protocol says."""
    format, width, height = given["format"], given["width"], given["height"]
    data, pairs = given["data"].ravel(), (width + 1) // 2
    strides, offsets = given.get("strides") or [given.get("stride")], given.get("offsets") or [0]

    def plane(start: int, rows: int, stride: int, columns: int, step: int) -> NDArray[np.uint8]:
        return np.ndarray((rows, columns), np.uint8, data, start, (stride, step))

    if format not in PLANAR:
        stride, (y, u, v) = strides[0] or 4 * pairs, (0, 1, 3) if format == "yuyv" else (1, 0, 2)
        chroma = [plane(offsets[0] + each, height, stride, pairs, 4) for each in (u, v)]
        return [plane(offsets[0] + y, height, stride, width, 2), *chroma]
    rows, first = (height + 1) // 2, strides[0] or width
    usual = (first + 1) // 2 if format == "i420" else max(first, 2 * pairs)  # as in V4L2
    _, second, third = [*strides, usual, usual][:3]
    u = offsets[1] if len(offsets) > 1 else offsets[0] + first * height
    if format == "i420":
        v = offsets[2] if len(offsets) > 2 else u + second * rows
        chroma = [plane(u, rows, second, pairs, 1), plane(v, rows, third, pairs, 1)]
    else:
        chroma = [plane(u + i, rows, second, pairs, 2) for i in ((0, 1), (1, 0))[format == "nv21"]]
    return [plane(offsets[0], height, first, width, 1), *chroma]


def _yuv_to_rgb(color: dict[str, str]) -> tuple[float, ...]:
    """For each of red, green and blue: the factors of Y, U and V, and an offset."""
    red, blue = (0.2126, 0.0722) if color.get("matrix") == "bt709" else (0.299, 0.114)
    black, luma, chroma = (0, 1, 2) if color.get("range") == "full" else (16, 255 / 219, 255 / 112)
    u, v, green = chroma * (1 - blue), chroma * (1 - red), 1 - red - blue
    rows = (0, v), (-u * blue / green, -v * red / green), (u, 0)
    return tuple(x for row in rows for x in (luma, *row, -luma * black - 128 * sum(row)))


def _picture(given: dict[str, Any]) -> Any:
    library, format = pillow().Image, given["format"]
    if format == "raw":
        raise InvalidArgumentError(
            "a raw frame is no picture; give draw() the one it was made from"
        )
    if "width" not in given:
        image = open_image(given["data"].tobytes(), "the frame")
        return pillow().ImageOps.exif_transpose(image).convert("RGB")
    size = width, height = given["width"], given["height"]
    try:
        if format in ("rgb", "bgr", "gray"):
            stride = given.get("stride") or given.get("strides", [0])[0]
            data = given["data"].ravel()[given.get("offsets", [0])[0] :]
            mode, packing = ("L", "L") if format == "gray" else ("RGB", format.upper())
            return library.frombytes(mode, size, data, "raw", packing, stride).convert("RGB")
        luma, *chroma = _yuv_planes(given)
    except (TypeError, ValueError):
        raise InvalidArgumentError(f"the bytes are too few for {width}x{height} {format}") from None
    image, matrix = library.new("RGB", size, None), _yuv_to_rgb(given.get("color", {}))
    step = 2 if format in PLANAR else 1
    for top, bottom in _bands(*size):
        y = library.fromarray(luma[top:bottom])
        covered, rows = (0, 0, width / 2, y.height / step), slice(top // step, -(-bottom // step))
        uv = [library.fromarray(c[rows]).resize(y.size, library.NEAREST, covered) for c in chroma]
        image.paste(library.merge("RGB", [y, *uv]).convert("RGB", matrix), (0, top))
    return image


def _caption(item: Any, is_probability: bool = True) -> str:
    if math.isnan(item.score):
        return str(item.label)
    return f"{item.label} {item.score:.0%}" if is_probability else f"{item.label} {item.score:.3g}"


@functools.lru_cache(maxsize=8)
def _font(size: int) -> Any:
    return pillow().ImageFont.load_default(size)


@functools.lru_cache(maxsize=1024)
def _word(text: str, size: int) -> Any:
    """Its letters as a mask. A video repeats a few words, and rendering one takes long."""
    width = math.ceil(_font(size).getlength(text)) + size // 3
    mask = pillow().Image.new("L", (width, size * 5 // 4))
    pillow().ImageDraw.Draw(mask).text((0, 0), text, 255, _font(size))
    return mask


class _Canvas:
    def __init__(self, image: Any) -> None:
        self.image = image
        self._pen = pillow().ImageDraw.Draw(image)
        self._line = max(1, round(min(image.size) / 240))
        self._colours: dict[str, list[int]] = {}

    def show(self, result: Result, position: int) -> None:
        meaning = result._meanings[position]
        self._colours = meaning.get("colours") or {}
        region = result.picture.region if result.picture else None
        x, y = (max(region.x, 0), max(region.y, 0)) if region else (0, 0)
        kind, lines = meaning.get("kind"), []
        if kind == "mask" and region:
            cells = pillow().Image.fromarray(result.mask(output=position))
            cells.putpalette([v for i in range(cells.getextrema()[1] + 1) for v in self._colour(i)])
            self._tint(cells.convert("RGB"), region)
            lines = [(_caption(each), each.index) for each in result.shares(output=position)[:5]]
        elif kind == "classes":
            is_probability = bool(meaning.get("probabilities"))
            lines = [(_caption(c, is_probability), c.index) for c in result.top(3, output=position)]
        elif all(each.get("kind") == "values" for each in result._meanings):
            lines = [("{min:.4g} to {max:.4g}, mean {mean:.4g}".format(**meaning["values"]), 0)]
        elif kind == "points":
            self._points(result.points(output=position))
        elif kind == "boxes":
            for box in reversed(result.boxes(output=position)):
                left, top, right, bottom = box.pixels
                corners = (left, top, max(left, right), max(top, bottom))
                self._pen.rectangle(corners, outline=self._colour(box.index), width=self._line)
                second = box.then.top(1) if box.then and box.then.kind == "classes" else []
                text = ": ".join([_caption(box), *(each.label for each in second)])
                self._text(left, top, text, box.index)
        for text, index in lines:
            y = self._text(x, y, text, index)

    def _tint(self, cells: Any, region: Region) -> None:
        library, left, top = pillow().Image, round(region.x), round(region.y)
        width, height = max(round(region.width), 1), round(region.height)
        for first, end in _bands(width, height):
            covered = (0, first * cells.height / height, cells.width, end * cells.height / height)
            tint = cells.resize((width, end - first), library.NEAREST, covered)
            place = (left, top + first, left + width, top + end)
            self.image.paste(library.blend(self.image.crop(place), tint, _MASK_OPACITY), place)

    def _colour(self, index: int) -> tuple[int, ...]:
        return tuple(self._colours.get(str(index), (0, 200, 0)))

    def _points(self, points: list[Point]) -> None:
        radius = 1 + self._line if len(points) <= 64 else self._line
        for x, y in (point.pixels for point in points):
            self._pen.ellipse((x - radius, y - radius, x + radius, y + radius), "white", "black")

    def _text(self, x: float, y: float, text: str, index: int) -> float:
        """Returns where the next line goes."""
        colour, left, top = self._colour(index), round(x) + 2, round(y)
        words = [_word(each, 8 + 4 * self._line) for each in text.split() or [""]]
        bottom = top + words[0].height
        self._pen.rectangle((left - 2, top, left + sum(w.width for w in words), bottom), colour)
        is_light = 3 * colour[0] + 6 * colour[1] + colour[2] > 1280
        for word in words:
            self._pen.bitmap((left, top), word, "black" if is_light else "white")
            left += word.width
        return float(bottom + 1)


def draw(given: dict[str, Any], result: Result) -> Any:
    canvas = _Canvas(_picture(given))
    for part in result.regions or (result,):
        for position in range(len(part.outputs)):
            canvas.show(part, position)
    return canvas.image
