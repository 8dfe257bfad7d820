"""A model's files, as the arguments of `model.load`."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from ._errors import InvalidArgumentError, InvalidModelError
from ._files import Content, read


def open_model(model: Content, param: Content | None) -> tuple[bytes, bytes, dict[str, Any]]:
    """The net, the param and the meta."""
    folder = _package_folder(model)
    if folder and param is not None:
        raise InvalidArgumentError(f"{str(folder)!r} brings its own weights; leave out param")
    if folder:
        return read(folder / "net.bin"), read(folder / "param.bin"), _read_meta(folder)
    net = read(model)
    if param is None:
        raise InvalidArgumentError(
            "give a package's folder, or a net.bin and its param.bin; `tidlctl load` also takes "
            "TI's configs, and `tidlctl import` makes a package of a Caffe or ONNX model"
        )
    return net, read(param), {}


def _package_folder(model: Content) -> Path | None:
    if not isinstance(model, (str, os.PathLike)):
        return None
    if os.path.isdir(model):
        return Path(model)
    return Path(model).parent if Path(model).name == "model.json" else None


def _read_meta(folder: Path) -> dict[str, Any]:
    path = folder / "model.json"
    if not path.exists():
        return {}
    try:
        meta = json.loads(read(path))  # given bytes, it copes with a BOM and with UTF-16
    except (ValueError, RecursionError) as fault:
        raise InvalidModelError(f"{str(path)!r} is not JSON: {fault}") from None
    if not isinstance(meta, dict):
        raise InvalidModelError(f"{str(path)!r} must hold a JSON object")
    return meta
