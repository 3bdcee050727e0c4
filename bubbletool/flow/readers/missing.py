"""What a file marks as not observed: by a flag beside the values, or by a number that stands for no data."""

import collections
import logging
import re

import numpy as np
import pandas as pd

from bubbletool.errors import InputError
from bubbletool.flow.readers.names import AXES, QUANTITIES, VELOCITY, listing
from bubbletool.flow.readers.source import Request, Source

log = logging.getLogger(__name__)

#: No flow reaches this in any unit. Basilisk writes 1e30 for no data, and NetCDF 9.969e36.
HUGE = 1e15
#: What programs and people write for no data, as "%.7g" spells it.
USUAL_MARKER = re.compile(
    r"-?(999+(\.9+)?|9\.99+e\+\d+|3276[78]|65535|2\.147484e\+09|1e\+(09|1\d))|-99(\.9+)?"
)
#: In ranges of a field's other values, a usual marker this far beyond them is certain, and this near is data.
CERTAIN_GAP, DATA_GAP = 10, 0.25
#: Any repeated velocity this many ranges beyond the others is in doubt.
STRAY_GAP = 1000
#: The bits of vtkGhostType: a hidden point, a cell that finer ones replace, and a hidden cell.
VTK_HIDDEN = 2 | 8 | 32
INSIGHT_NOWHERE = 9e9  #: the position of a rejected vector in a .v3d file


class Missing:
    """Turns what is not observed into NaN, a time at a time, and keeps count."""

    def __init__(self, source: Source, request: Request) -> None:
        self._labels, self._path = source.naming.labels, request.path
        stated = [text for text in request.options.missing if text.lower() != "none"]
        self._searching = len(stated) == len(request.options.missing) and not (
            source.ours and "format_version" in source.attrs
        )
        self._markers = pd.to_numeric(pd.Series(stated, dtype=str), errors="coerce").tolist()
        if np.isnan(self._markers).any():
            raise InputError(f"--missing is {listing(stated)}. Give a number, such as -9999, or none.")
        self._zeros = 0 in self._markers or (source.masked_as_zero and self._searching)
        self._markers = [marker for marker in self._markers if marker]
        self._counts: collections.Counter[str] = collections.Counter()
        self._fields: dict[str, dict[str, None]] = collections.defaultdict(dict)
        self._marked: dict[str, np.ndarray] = {}  #: by reason, at the time in hand
        self._nodes = 0

    def _flagged(self, values: dict[str, np.ndarray]) -> list[tuple[str, np.ndarray, tuple[str, ...]]]:
        """The reason, the nodes and the fields of each flag."""
        found: list[tuple[str, np.ndarray, tuple[str, ...]]] = []
        velocity = [values[role] for role in VELOCITY if role in values]
        still = np.all([each == 0 for each in velocity], axis=0) if self._zeros or "mask" in values else False
        for role, flags in values.items():
            if role == "mask":  # it may mark either side, so go by the side where nothing moves
                marked = (flags > 0) & still
                if (flags <= 0).any() and (marked != (flags > 0)).any() and np.all((flags > 0) | still):
                    marked = flags <= 0
            elif role in ("valid", "probed"):
                marked = flags <= 0
            elif role in ("flags", "rejected"):
                marked = flags > 0
            elif role == "ghost":
                marked = np.nan_to_num(flags).astype(int) & VTK_HIDDEN > 0
            else:
                continue
            fields = QUANTITIES if role in ("probed", "ghost") else (*VELOCITY, "psi", "vorticity")
            found.append((f"{self._labels[role]} marks them", marked, fields))
        if self._zeros and velocity:
            found.append(("the vector is exactly zero", np.asarray(still), VELOCITY))
        return found

    def _is_marker(self, value: float, values: np.ndarray, role: str, extreme: bool = True) -> bool:
        usual = bool(USUAL_MARKER.fullmatch(f"{value:.7g}"))
        if not usual and (role not in VELOCITY or abs(value) < 99):
            return False
        count, others = (values == value).sum(), values[(values != value) & ~np.isnan(values)]
        gap, spread = (np.abs(others - value).min(), np.ptp(others)) if len(others) else (np.inf, np.nan)
        if usual and (gap > CERTAIN_GAP * spread or (not len(others) and value < 0)):
            return True
        apart = not gap <= DATA_GAP * spread if extreme else count > 2
        if apart if usual else count > 1 and gap > STRAY_GAP * spread > 0:
            raise InputError(
                f"{self._path}: {self._labels[role]} is exactly {value:.10g} at {count:,} of the nodes. "
                f"Give --missing {value:.10g} if that means no data, or --missing none if it is measured."
            )
        return False

    def _blank(self, values: dict[str, np.ndarray], role: str, reason: str, marked: np.ndarray) -> None:
        if marked.any():
            values[role] = np.where(marked, np.nan, values[role])
            self._fields[reason][self._labels[role]] = None
            self._marked[reason] = self._marked.get(reason, False) | marked

    def _without_markers(self, values: dict[str, np.ndarray], role: str) -> None:
        for marker in self._markers:
            self._blank(values, role, f"they hold {marker:.7g}", values[role] == marker)
        while True:
            array = values[role]
            ends = [float(end.reduce(array, initial=np.nan)) for end in (np.fmin, np.fmax)]
            marker = max(ends, key=abs)
            if abs(marker) >= (HUGE if self._searching else np.inf):
                self._blank(values, role, f"they hold {marker:.4g}", np.abs(array) >= min(HUGE, abs(marker)))
                continue
            if not self._searching:
                return
            if ends[0] < -9999 < ends[1]:
                self._is_marker(-9999, array, role, extreme=False)
            ends.sort(key=abs, reverse=True)
            if not (found := next((end for end in ends if self._is_marker(end, array, role)), None)):
                return
            self._markers.append(float(f"{found:.10g}") if array.dtype == float else found)
            self._blank(values, role, f"they hold {found:.7g}", array == found)

    def removed(self, values: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The values of one time, by role, with NaN for those that are not observed."""
        values, roles = dict(values), [role for role in QUANTITIES if role in values]
        self._marked = {}
        for reason, marked, fields in self._flagged(values):
            for role in (role for role in roles if role in fields):
                self._blank(values, role, reason, marked)
        for role in roles:
            self._without_markers(values, role)
        for reason, marked in self._marked.items():
            self._counts[reason] += int(marked.sum())
            for axis in (axis for axis in AXES if axis in values):
                if (nowhere := marked & (np.abs(values[axis]) > INSIGHT_NOWHERE)).any():
                    values[axis] = np.where(nowhere, np.nan, values[axis])
        self._nodes += len(next(iter(values.values())))
        return values

    def report(self) -> None:
        for reason, count in self._counts.items():
            role = next((role for role, label in self._labels.items() if reason == f"{label} marks them"), "")
            if count == self._nodes and role in ("valid", "flags"):
                raise InputError(
                    f"{self._path}: {self._labels[role]} marks every vector as not observed. "
                    f"If it means something else, give --field {role}=none."
                )
            share, fields = f"{count:,} of {self._nodes:,}", ", ".join(self._fields[reason])
            log.warning("%s values of %s are not observed: %s.", share, fields, reason)
