"""A client of tidld, the inference daemon for TI's TDA2 and AM57x.

>>> with tidld.Client("tcp://127.0.0.1:5729") as client:
...     client.load("classifier", "my-package/")
...     print(client.infer("classifier", "cat.jpg").top(3))

The names below are the interface. The modules that define them are private.
"""

from ._client import Client
from ._errors import (
    BusyError,
    DeadlineExceededError,
    Error,
    InternalError,
    InvalidArgumentError,
    InvalidModelError,
    NotFoundError,
    TooLargeError,
    UnauthorizedError,
    UnavailableError,
    UnsupportedError,
)
from ._frames import Format, Frame, pictures
from ._records import (
    Core,
    CoreStats,
    GroupStats,
    GroupTiming,
    Info,
    Layer,
    LayerRange,
    LayerStats,
    Model,
    Picture,
    Region,
    Run,
    Stats,
    TensorInfo,
    Times,
    Timing,
    Versions,
)
from ._results import Box, Prediction, Result, Tensor

__version__ = "0.2.0"

__all__ = [
    "Box",
    "BusyError",
    "Client",
    "Core",
    "CoreStats",
    "DeadlineExceededError",
    "Error",
    "Format",
    "Frame",
    "GroupStats",
    "GroupTiming",
    "Info",
    "InternalError",
    "InvalidArgumentError",
    "InvalidModelError",
    "Layer",
    "LayerRange",
    "LayerStats",
    "Model",
    "NotFoundError",
    "Picture",
    "Prediction",
    "Region",
    "Result",
    "Run",
    "Stats",
    "Tensor",
    "TensorInfo",
    "Times",
    "Timing",
    "TooLargeError",
    "UnauthorizedError",
    "UnavailableError",
    "UnsupportedError",
    "Versions",
    "pictures",
]

# Tracebacks then show the public names.
for _kind in (Error, *Error.__subclasses__()):
    _kind.__module__ = __name__
