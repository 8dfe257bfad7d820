"""The daemon's answers as typed records, with the protocol's names. None means not known.

The annotations are read at run time, so they are spelled as Python 3.9 can evaluate them.
"""

import functools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Optional

import numpy as np

if TYPE_CHECKING:
    DType = np.dtype[Any]
else:
    DType = np.dtype

Shape = tuple[int, int, int]  # channels, height, width


@dataclass(frozen=True)
class Core:
    id: int
    kind: str
    state: str
    restarts: int
    runs: int
    failures: int
    busy_us: float
    waiting: int


@dataclass(frozen=True)
class Info:
    """The daemon. `raw` is its whole answer, here and in the other records that have one."""

    version: str
    protocol: int
    backend: str
    isa: str
    capabilities: dict[str, bool]
    cores: tuple[Core, ...]
    limits: dict[str, int]
    uptime_us: float
    role: str
    raw: dict[str, Any] = field(repr=False, compare=False)


@dataclass(frozen=True)
class Versions:
    """A name, the version that it serves, and the one that a rollback would serve."""

    name: str
    active: Optional[int]
    previous: Optional[int]
    versions: tuple[int, ...]
    shadow: Optional[int] = None
    identities: Optional[tuple[str, ...]] = field(default=None, repr=False, compare=False)
    problem: Optional[str] = None  # why the active version cannot run


@dataclass(frozen=True)
class Listing:
    models: tuple[Versions, ...]


@dataclass(frozen=True)
class TensorInfo:
    """An input or output. `q` and `scale` are None where they depend on the frame."""

    name: str
    layer: Optional[int]  # None after a float tail, whose shapes have any length
    id: Optional[int]
    shape: tuple[int, ...]
    dtype: DType
    q: Optional[int]
    scale: Optional[float]


@dataclass(frozen=True)
class Layer:
    index: int
    name: str
    type: str
    group: int
    core: str
    shape: Shape
    dtype: DType
    inputs: tuple[int, ...]
    macs: int
    nonzero_macs: int
    estimated_board_us: Optional[float]


@dataclass(frozen=True)
class LayerRange:
    """Layers that run on one kind of core. Ranges with the same `group` run as one."""

    first: int
    last: int
    core: str
    group: Optional[int] = None


@dataclass(frozen=True)
class Difference:
    """How a loaded version differs from the one that was active: `what`, from `old` to `new`."""

    what: str
    old: Optional[str]
    new: Optional[str]


@dataclass(frozen=True)
class Model:
    """One version of a model."""

    name: str
    version: int
    active: Optional[int]
    digest: str
    identity: str
    range: str
    kind: str
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    frame_bytes: int
    layers: tuple[Layer, ...] = field(repr=False)
    groups: tuple[LayerRange, ...]
    warnings: tuple[str, ...]
    meta: dict[str, Any] = field(repr=False)
    preprocessing: str
    memory_bytes: int
    estimated_board_us: Optional[float]
    estimated_board_period_us: Optional[float]
    raw: dict[str, Any] = field(repr=False, compare=False)

    @property
    def changes(self) -> tuple[Difference, ...]:
        """Of a load."""
        changes = self.raw.get("changes") or ()
        return tuple(Difference(each["what"], each["from"], each["to"]) for each in changes)

    @functools.cached_property
    def labels(self) -> tuple[str, ...]:
        """The classes' names, by index; empty if the model has none."""
        names = self.raw.get("labels")
        names = names if isinstance(names, list) else []
        return tuple(name or f"class {index}" for index, name in enumerate(names))

    def label(self, index: int) -> str:
        """A class's name, or "class N" if it has none."""
        return self.labels[index] if 0 <= index < len(self.labels) else f"class {index}"


@dataclass(frozen=True)
class GroupTiming:
    core: str
    core_id: int
    queue_us: float
    run_us: float


@dataclass(frozen=True)
class Timing:
    """Where one frame's time went inside the daemon."""

    queue_us: float
    decode_us: float
    run_us: float
    tail_us: Optional[float]
    total_us: float
    groups: tuple[GroupTiming, ...]


@dataclass(frozen=True)
class Region:
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Picture:
    """The upright picture's size, and the part of it that the network saw, in pixels."""

    width: int
    height: int
    region: Region


@dataclass(frozen=True)
class Times:
    """Microseconds; each is None before the first frame."""

    mean: Optional[float]
    p50: Optional[float]
    p99: Optional[float]
    max: Optional[float]


@dataclass(frozen=True)
class LayerStats:
    index: int
    name: str
    type: str
    group: int
    core: str
    macs: int
    nonzero_macs: int
    q: Optional[int]
    saturated: Optional[float]
    time_us: Optional[Times]
    estimated_board_us: Optional[float]


@dataclass(frozen=True)
class GroupStats:
    group: int
    first: int
    last: int
    core: str
    runs: int
    macs: int
    nonzero_macs: int
    time_us: Times
    queue_us: Times
    estimated_board_us: Optional[float]


@dataclass(frozen=True)
class CoreStats:
    id: int
    kind: str
    state: str
    runs: int
    busy_us: float
    utilisation: Optional[float]
    time_us: Times
    queue_us: Times


@dataclass(frozen=True)
class Run:
    """One group of one frame on one core."""

    frame: int
    group: int
    core: str
    core_id: int
    start_us: float
    run_us: float


@dataclass(frozen=True)
class StageStats:
    """Work on the host, before or after the network."""

    runs: int
    time_us: Times
    queue_us: Times


@dataclass(frozen=True)
class CameraStats:
    name: str
    priority: int
    frames: int
    dropped: dict[str, int]
    fps: Optional[float]
    total_us: Times


@dataclass(frozen=True)
class ShadowStats:
    """The shadow beside the active version, on the same frames."""

    version: int
    active: Optional[int]
    share: float
    frames: int
    failed: int
    agreement: Optional[float]
    run_us: Optional[float]
    active_run_us: Optional[float]
    saturated: Optional[float]
    active_saturated: Optional[float]


@dataclass(frozen=True)
class Stats:
    """A version's figures since it was prepared or last reset."""

    model: str
    version: int
    elapsed_us: float
    simulated: bool
    frames: int
    dropped: dict[str, int]
    retries: int
    queue_us: Times
    run_us: Times
    total_us: Times
    layers: tuple[LayerStats, ...]
    groups: tuple[GroupStats, ...]
    cores: tuple[CoreStats, ...]
    decode: Optional[StageStats]
    tail: Optional[StageStats]
    winner_saturated: Optional[float]
    cameras: Optional[tuple[CameraStats, ...]]
    shadow: Optional[ShadowStats]
    timeline: Optional[tuple[Run, ...]] = field(repr=False)
    raw: dict[str, Any] = field(repr=False, compare=False)
