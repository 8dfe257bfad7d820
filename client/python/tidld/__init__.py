"""A client of tidld, the inference daemon for TI's TDA2 and AM57x.

>>> with tidld.Client("tcp://127.0.0.1:5729") as client:
...     client.load("classifier", "my-package/")
...     print(client.infer("classifier", "cat.jpg").top(3))

The names below are the interface. The modules that define them are private.
"""

from ._async import AsyncClient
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
from ._frames import Frame, pictures
from ._options import Format, Options
from ._pipeline import Pipeline
from ._records import (
    CameraStats,
    Core,
    CoreStats,
    Difference,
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
    ShadowStats,
    StageStats,
    Stats,
    TensorInfo,
    Times,
    Timing,
    Versions,
)
from ._results import Box, Labelled, Point, Prediction, Result, Tensor

__version__ = "0.2.0"

__all__ = [
    "AsyncClient",
    "Box",
    "BusyError",
    "CameraStats",
    "Client",
    "Core",
    "CoreStats",
    "DeadlineExceededError",
    "Difference",
    "Error",
    "Format",
    "Frame",
    "GroupStats",
    "GroupTiming",
    "Info",
    "InternalError",
    "InvalidArgumentError",
    "InvalidModelError",
    "Labelled",
    "Layer",
    "LayerRange",
    "LayerStats",
    "Model",
    "NotFoundError",
    "Options",
    "Picture",
    "Pipeline",
    "Point",
    "Prediction",
    "Region",
    "Result",
    "Run",
    "ShadowStats",
    "StageStats",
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
