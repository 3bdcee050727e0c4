"""What a reader is asked, and what it hands back: the parts of a result, to be loaded one at a time."""

import contextlib
import dataclasses
import errno
import itertools
import logging
import tempfile
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bubbletool.errors import InputError, RunError
from bubbletool.flow.dataset import Domain
from bubbletool.flow.read_options import ReadOptions
from bubbletool.flow.readers import names

log = logging.getLogger(__name__)

MAX_NODES = 20_000_000  #: at one time
MAX_TIMES = 100_000
MAX_VALUES = 500_000_000  #: nodes x times x fields held in memory at once
MAX_FILE_BYTES = 64 * 2**30
SPILL_BYTES = 2**27  #: what a Spill keeps in memory
ARRAY_OVERHEAD = 200  #: the bytes that an array takes besides its values
#: What `flock` gives on a file system without locks: some NFS mounts, Lustre, and Cray's (ENOTSUPP).
NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, 524)

#: Given the axis normal to the plane, the cell number and the (corner, 3) position of each corner on the
#: upper side of each cell.
Outline = Callable[[int], tuple[np.ndarray, np.ndarray]]


@dataclasses.dataclass
class Part:
    """Nodes at one time. Parts that share a time are joined."""

    values: dict[str, np.ndarray]  #: (node,) by role, the coordinates included
    cells: np.ndarray | None = None  #: (cell, corner), where the nodes are the corners of cells
    outline: Outline | None = None  #: where the nodes are the centres of cells


@dataclasses.dataclass
class Source:
    naming: names.Naming
    parts: list[tuple[float, Callable[[], Part]]]  #: the time of each, in any order, and how to load it
    timeless: bool = False  #: the file states no time, and 0 stands for it
    ours: bool = False  #: bubbletool wrote it, so its nodes may lie on a line and its phi may overshoot
    one_mesh: bool = False  #: all times have the same nodes, though their order and rounding may differ
    masked_as_zero: bool = False  #: the program writes a vector that it lacks as 0, 0
    attrs: dict[str, Any] = dataclasses.field(default_factory=dict)
    #: Given the two axes of the plane, in order, and its height along the third.
    domain: Callable[[tuple[int, ...], float], Domain] | None = None


class Spill:
    """Arrays set aside by key: in memory while they are few, and then in a temporary file."""

    def __init__(self, cleanup: contextlib.ExitStack) -> None:
        self._file = cleanup.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
        self._pieces: dict[Hashable, list[Any]] = defaultdict(list)
        self._held = 0

    def add(self, key: Hashable, array: np.ndarray) -> None:
        """Append to the last axis of what `key` holds."""
        if self._held + array.nbytes <= SPILL_BYTES:
            self._held += array.nbytes + ARRAY_OVERHEAD
            self._pieces[key].append(array.copy())
            return
        self._pieces[key].append((self._file.seek(0, 2), array.dtype, array.shape))
        try:
            np.ascontiguousarray(array).tofile(self._file)
        except OSError as error:
            raise RunError(
                f"{tempfile.gettempdir()} has no room for the data being read. Set TMPDIR to a larger disk."
            ) from error

    def _load(self, piece: Any) -> np.ndarray:
        if isinstance(piece, np.ndarray):
            return piece
        offset, dtype, shape = piece
        self._file.seek(offset)
        return np.fromfile(self._file, dtype, int(np.prod(shape))).reshape(shape)

    def get(self, key: Hashable) -> np.ndarray:
        pieces = [self._load(piece) for piece in self._pieces[key]]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=-1)


@dataclasses.dataclass
class Request:
    path: Path  #: for a dataset in memory, just a name for messages
    files: list[Path]  #: the numbered files of a folder, or else just the path
    options: ReadOptions
    cleanup: contextlib.ExitStack  #: closes what the reader leaves open for its parts
    positions_only: bool = False
    allow_line: bool = False

    def choose(self, variables: Mapping[str, str]) -> names.Naming:
        return names.choose(str(self.path), variables, self.options, self.positions_only)

    def check_size(self, nodes: int = 0, times: int = 0) -> None:
        for count, limit, what in ((nodes, MAX_NODES, "nodes at one time"), (times, MAX_TIMES, "times")):
            if count > limit:
                raise InputError(f"{self.path} has {count:,} {what}; the limit is {limit:,}. Export fewer.")

    def say_frames_are_numbered(self, count: int) -> None:
        if not self.options.time_step:
            log.info(
                "%s states no times, so its %d frames are numbered. --time-step spaces them.",
                self.path,
                count,
            )


def by_time(times: np.ndarray) -> Iterator[tuple[float, slice | np.ndarray]]:
    """Each time of a long table, and its rows in their order."""
    if not len(times):
        return
    is_sorted = (times[1:] >= times[:-1]).all()
    order = None if is_sorted else np.argsort(times, kind="stable")
    ordered = times if order is None else times[order]
    changes = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    for start, end in itertools.pairwise([0, *changes, len(times)]):
        yield ordered[start], slice(start, end) if order is None else order[start:end]


def as_decimals(times: np.ndarray) -> np.ndarray:
    """In double precision, by way of text: a single's 0.1 is 0.10000000149, which matches no other time."""
    return times.astype(str).astype(float)


def hdf5_locking(path: Path) -> dict[str, bool]:
    """The keywords with which h5py opens a file. HDF5 fails where the file system has no locks."""
    try:
        h5py.File(path, "r").close()
    except OSError as error:
        if error.errno in NO_LOCKS:
            return {"locking": False}
        if error.errno == errno.EAGAIN:
            raise InputError(
                f"{path} is being written by another program. Wait until it has finished."
            ) from None
    return {}


@contextlib.contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Round a call to another library's parser, which may raise anything at a damaged file."""
    try:
        yield
    except (InputError, RunError, MemoryError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:100]
        raise InputError(f"{path} is damaged, cut short or not {kind} ({cause}). Export it again.") from error
