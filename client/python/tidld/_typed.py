"""Builds a record from an answer, holding each field to its annotation."""

from __future__ import annotations

import dataclasses
import functools
import typing
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ._errors import malformed

Record = TypeVar("Record")
_Reader = Callable[[Any], Any]

_DTYPES: dict[str, np.dtype[Any]] = {
    "u8": np.dtype("u1"),
    "s8": np.dtype("i1"),
    "f32": np.dtype("<f4"),
}


def read(kind: type[Record], answer: Any) -> Record:
    """Unknown keys are ignored, and a field called `raw` gets the whole map."""
    try:
        record: Record = _reader(typing.cast(Any, kind))(answer)
    except ValueError as fault:
        raise malformed(str(fault)) from None
    return record


def _expect(value: Any, *kinds: type) -> Any:
    if type(value) not in kinds:
        raise ValueError(f"expected {kinds[0].__name__} and got {type(value).__name__}")
    return value


def _read_dtype(value: Any) -> np.dtype[Any]:
    if _expect(value, str) not in _DTYPES:
        raise ValueError(f"{value!r:.20} is no known dtype")
    return _DTYPES[value]


@functools.cache
def _reader(kind: Any) -> _Reader:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:
        return lambda value: value
    if kind is float:
        return lambda value: float(_expect(value, float, int))
    if kind is np.dtype or origin is np.dtype:
        return _read_dtype
    if origin is typing.Union:
        present = _reader(parts[0])
        return lambda value: None if value is None else present(value)
    if origin is tuple:
        return _tuple_reader(_reader(parts[0]), None if parts[-1] is ... else len(parts))
    if origin is dict:
        item = _reader(parts[1])
        return lambda value: {key: item(each) for key, each in _expect(value, dict).items()}
    if dataclasses.is_dataclass(kind):
        return _record_reader(kind)
    return lambda value: _expect(value, kind)


def _tuple_reader(item: _Reader, length: int | None) -> _Reader:
    def read_tuple(value: Any) -> tuple[Any, ...]:
        if len(_expect(value, list)) != length and length is not None:
            raise ValueError(f"expected {length} items and got {len(value)}")
        return tuple(map(item, value))

    return read_tuple


def _record_reader(kind: Any) -> _Reader:
    readers = {name: _reader(hint) for name, hint in typing.get_type_hints(kind).items()}

    def read_record(value: Any) -> Any:
        _expect(value, dict)
        fields = {}
        for name, reader in readers.items():
            try:
                fields[name] = value if name == "raw" else reader(value.get(name))
            except ValueError as fault:
                raise ValueError(f"{name}: {fault}") from None
        return kind(**fields)

    return read_record
