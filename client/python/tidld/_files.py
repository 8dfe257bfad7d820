"""Reading the user's files, with this package's errors."""

import os
from pathlib import Path
from typing import Union

from ._errors import Error, InvalidArgumentError, NotFoundError

# The bytes themselves, or the file that holds them.
Content = Union[str, "os.PathLike[str]", bytes, bytearray, memoryview]


def unreadable(path: object, fault: Exception) -> Error:
    kind = NotFoundError if isinstance(fault, FileNotFoundError) else InvalidArgumentError
    return kind(f"cannot read {str(path)!r}: {getattr(fault, 'strerror', fault)}")


def read(content: Content) -> bytes:
    if isinstance(content, (bytes, bytearray, memoryview)):
        return bytes(content)
    if not isinstance(content, (str, os.PathLike)):
        raise InvalidArgumentError(f"expected a path or bytes, not {type(content).__name__}")
    try:
        return Path(content).read_bytes()
    except (OSError, ValueError) as fault:
        raise unreadable(content, fault) from fault
