"""A model's files, as the arguments of `model.load`."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from ._errors import InvalidArgumentError, InvalidModelError
from ._files import Content, read


def open_model(model: Content, param: Content | None, changes: dict[str, Any]) -> dict[str, Any]:
    """`meta`, `net` and `param`. The keys of `changes` replace those of the model.json."""
    folder = _package_folder(model)
    if folder and param is not None:
        raise InvalidArgumentError(f"{str(folder)!r} brings its own weights; leave out param")
    if folder:
        model, param = folder / "net.bin", folder / "param.bin"
    net = read(model)
    if param is None:
        raise InvalidArgumentError(
            "give a package's folder, or a net.bin and its param.bin; `tidlctl load` also takes "
            "TI's configs, and `tidlctl import` makes a package of a Caffe, ONNX or TFLite model"
        )
    is_net_of_package = isinstance(model, (str, os.PathLike)) and Path(model).name == "net.bin"
    path = Path(str(model)).with_name("model.json") if is_net_of_package else None
    meta: Any = changes or None
    if path and path.exists():
        meta = {**_parse(path), **changes} if changes else read(path)
    return {"meta": meta, "net": net, "param": read(param)}


def _package_folder(model: Content) -> Path | None:
    if not isinstance(model, (str, os.PathLike)):
        return None
    if os.path.isdir(model):
        return Path(model)
    return Path(model).parent if Path(model).name == "model.json" else None


def _parse(path: Path) -> dict[str, Any]:
    try:
        meta = json.loads(read(path).decode("utf-8-sig"))
    except UnicodeError:
        raise InvalidModelError(f"{str(path)!r} is not UTF-8; save it as UTF-8") from None
    except (ValueError, RecursionError) as fault:
        raise InvalidModelError(f"{str(path)!r} is not JSON: {fault}") from None
    if not isinstance(meta, dict):
        raise InvalidModelError(f"{str(path)!r} must hold a JSON object")
    return meta
