"""A result on its picture, with Pillow."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ._errors import InvalidArgumentError
from ._frames import PLANAR, open_image, pillow

if TYPE_CHECKING:
    from ._results import Point, Result

_MASK_OPACITY = 128


def _picture(given: dict[str, Any]) -> Any:
    """Of a camera's YUV frame, the brightness alone."""
    library, format = pillow(), given["format"]
    if format == "raw":
        raise InvalidArgumentError(
            "a raw frame is no picture; give draw() the one it was made from"
        )
    data = given["data"].tobytes()
    if "width" not in given:
        return library.ImageOps.exif_transpose(open_image(data, "the frame")).convert("RGB")
    layouts = {"rgb": ("RGB", "RGB"), "bgr": ("RGB", "BGR"), "yuyv": ("L", "L;16B")}
    layouts.update(dict.fromkeys(("gray", *PLANAR), ("L", "L")), uyvy=("L", "L;16"))
    mode, packing = layouts[format]
    stride = given.get("stride") or given.get("strides", [0])[0]
    size, start = (given["width"], given["height"]), given.get("offsets", [0])[0]
    return library.Image.frombytes(mode, size, data[start:], "raw", packing, stride).convert("RGB")


def _caption(item: Any, is_probability: bool = True) -> str:
    if math.isnan(item.score):
        return str(item.label)
    return f"{item.label} {item.score:.0%}" if is_probability else f"{item.label} {item.score:.3g}"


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
            cells = cells.resize((round(region.width), round(region.height)), 0)  # nearest
            cells.putpalette(np.array([self._colour(i) for i in range(256)], np.uint8).tobytes())
            opacity = pillow().Image.new("L", cells.size, _MASK_OPACITY)
            self.image.paste(cells.convert("RGB"), (round(region.x), round(region.y)), opacity)
            lines = [(_caption(each), each.index) for each in result.shares(output=position)[:5]]
        elif kind == "classes":
            is_probability = bool(meaning.get("probabilities"))
            lines = [(_caption(c, is_probability), c.index) for c in result.top(3, output=position)]
        elif kind == "values":
            lines = [("{min:.4g} to {max:.4g}, mean {mean:.4g}".format(**meaning["values"]), 0)]
        elif kind == "points":
            self._points(result.points(output=position))
        elif kind == "boxes":
            for box in reversed(result.boxes(output=position)):
                left, top, right, bottom = box.pixels
                corners = (left, top, max(left, right), max(top, bottom))
                self._pen.rectangle(corners, outline=self._colour(box.index), width=self._line)
                self._points(box.points)
                second = box.then.top(1) if box.then and box.then.kind == "classes" else []
                text = ": ".join([_caption(box), *(each.label for each in second)])
                self._text(left, top, text, box.index)
        for text, index in lines:
            y = self._text(x, y, text, index)

    def _colour(self, index: int) -> tuple[int, ...]:
        return tuple(self._colours.get(str(index), (0, 200, 0)))

    def _points(self, points: tuple[Point, ...] | list[Point]) -> None:
        radius = 1 + self._line
        for x, y in (point.pixels for point in points):
            self._pen.ellipse((x - radius, y - radius, x + radius, y + radius), "white", "black")

    def _text(self, x: float, y: float, text: str, index: int) -> float:
        """Returns where the next line goes."""
        colour, size = self._colour(index), 8 + 4 * self._line
        _, _, right, bottom = self._pen.textbbox((x + 2, y), text + "|", font_size=size)
        self._pen.rectangle((x, y, right, bottom + 1), colour)
        is_light = 3 * colour[0] + 6 * colour[1] + colour[2] > 1280
        self._pen.text((x + 2, y), text, "black" if is_light else "white", font_size=size)
        return float(bottom + 2)


def draw(given: dict[str, Any], result: Result) -> Any:
    canvas = _Canvas(_picture(given))
    for part in result.regions or (result,):
        for position in range(len(part.outputs)):
            canvas.show(part, position)
    return canvas.image
