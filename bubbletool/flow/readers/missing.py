"""What a file marks as not observed: by a flag beside the values, or by a number that stands for no data."""

import collections
import logging
import re

import numpy as np
import pandas as pd

from bubbletool.errors import InputError
from bubbletool.flow.readers.names import AXES, QUANTITIES, STRESS_ROLES, VELOCITY, listing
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
SMALLEST_MARKER = 99  #: in size
#: This marker is looked for among the other values too, since a pressure may well pass it.
COMMONEST_MARKER = -9999
#: What a flag of a vector takes with it.
OF_THE_VECTOR = (*VELOCITY, *STRESS_ROLES, "psi", "vorticity")
#: The bits of vtkGhostType: a hidden point, a cell that finer ones replace, and a hidden cell.
VTK_HIDDEN = 2 | 8 | 32
INSIGHT_NOWHERE = 9e9  #: the position of a rejected vector in a .v3d file


def _masked(mask: np.ndarray, still: np.ndarray) -> np.ndarray:
    """A mask may mark either side, so go by the side where nothing moves."""
    marked = mask > 0
    marks_the_flow = not marked.all() and not still[marked].all() and still[~marked].all()
    return mask <= 0 if marks_the_flow else marked & still


class Missing:
    """Turns what is not observed into NaN, a time at a time, and keeps count."""

    def __init__(self, source: Source, request: Request) -> None:
        self._labels, self._path = source.naming.labels, request.path
        stated = [text for text in request.options.missing if text.lower() != "none"]
        markers = pd.to_numeric(pd.Series(stated, dtype=str), errors="coerce").tolist()
        if np.isnan(markers).any():
            raise InputError(f"--missing is {listing(stated)}. Give a number, such as -9999, or none.")
        all_are_measured = len(stated) < len(request.options.missing)
        we_wrote_it = source.ours and "format_version" in source.attrs
        self._searching = not all_are_measured and not we_wrote_it
        self._zeros_are_missing = 0 in markers or (source.masked_as_zero and self._searching)
        self._markers = [marker for marker in markers if marker != 0]
        self._counts: collections.Counter[str] = collections.Counter()
        self._fields: dict[str, dict[str, None]] = collections.defaultdict(dict)
        self._marked: dict[str, np.ndarray] = {}  #: by reason, at the time in hand
        self._nodes = 0

    def _flagged(self, values: dict[str, np.ndarray]) -> list[tuple[str, np.ndarray, tuple[str, ...]]]:
        """The reason, the nodes and the fields of each flag."""
        found: list[tuple[str, np.ndarray, tuple[str, ...]]] = []
        velocity = [values[role] for role in VELOCITY if role in values]
        still = np.empty(0, bool)
        if velocity and (self._zeros_are_missing or "mask" in values):
            still = np.all([component == 0 for component in velocity], axis=0)
        for role, flags in values.items():
            if role == "mask" and velocity:
                marked = _masked(flags, still)
            elif role in ("valid", "probed"):
                marked = flags <= 0
            elif role in ("flags", "rejected"):
                marked = flags > 0
            elif role == "ghost":
                marked = (np.nan_to_num(flags).astype(int) & VTK_HIDDEN) > 0
            else:
                continue
            fields = QUANTITIES if role in ("probed", "ghost") else OF_THE_VECTOR
            found.append((f"{self._labels[role]} marks them", marked, fields))
        if self._zeros_are_missing and velocity:
            found.append(("the vector is exactly zero", still, (*VELOCITY, *STRESS_ROLES)))
        return found

    def _is_marker(self, value: float, values: np.ndarray, role: str, is_extreme: bool = True) -> bool:
        """Whether a value surely stands for no data. One that may do so is an error."""
        is_usual = bool(USUAL_MARKER.fullmatch(f"{value:.7g}"))
        if not is_usual and (role not in VELOCITY or abs(value) < SMALLEST_MARKER):
            return False
        count = (values == value).sum()
        others = values[(values != value) & ~np.isnan(values)]
        if not len(others):
            if is_usual and value < 0:
                return True
            in_doubt = is_usual
        else:
            gap, spread = np.abs(others - value).min(), np.ptp(others)
            if is_usual and gap > CERTAIN_GAP * spread:
                return True
            if not is_usual:
                in_doubt = count > 1 and gap > STRAY_GAP * spread > 0
            elif is_extreme:
                in_doubt = gap > DATA_GAP * spread
            else:
                in_doubt = count > 2
        if in_doubt:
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
        # Taking one marker out may show another.
        while self._blank_an_extreme(values, role):
            pass

    def _blank_an_extreme(self, values: dict[str, np.ndarray], role: str) -> bool:
        """Take out the least or the greatest value if it is a marker, and say whether one was."""
        array = values[role]
        low, high = (float(end.reduce(array, initial=np.nan)) for end in (np.fmin, np.fmax))
        extremes = sorted((low, high), key=abs, reverse=True)
        limit = HUGE if self._searching else np.inf
        if abs(extremes[0]) >= limit:
            self._blank(values, role, f"they hold {extremes[0]:.4g}", np.abs(array) >= HUGE)
            return True
        if not self._searching:
            return False
        if low < COMMONEST_MARKER < high:
            self._is_marker(COMMONEST_MARKER, array, role, is_extreme=False)
        for extreme in extremes:
            if self._is_marker(extreme, array, role):
                self._markers.append(float(f"{extreme:.10g}") if array.dtype == float else extreme)
                self._blank(values, role, f"they hold {extreme:.7g}", array == extreme)
                return True
        return False

    def removed(self, values: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The values of one time, by role, with NaN for those that are not observed."""
        values = dict(values)
        roles = [role for role in QUANTITIES if role in values]
        self._marked = {}
        for reason, marked, fields in self._flagged(values):
            for role in roles:
                if role in fields:
                    self._blank(values, role, reason, marked)
        for role in roles:
            self._without_markers(values, role)
        for reason, marked in self._marked.items():
            self._counts[reason] += int(marked.sum())
            for axis in values.keys() & AXES:
                nowhere = marked & (np.abs(values[axis]) > INSIGHT_NOWHERE)
                if nowhere.any():
                    values[axis] = np.where(nowhere, np.nan, values[axis])
        self._nodes += len(next(iter(values.values())))
        return values

    def report(self) -> None:
        for role in self._labels.keys() & ("valid", "flags"):
            if self._counts[f"{self._labels[role]} marks them"] == self._nodes:
                raise InputError(
                    f"{self._path}: {self._labels[role]} marks every vector as not observed. "
                    f"If it means something else, give --field {role}=none."
                )
        for reason, count in self._counts.items():
            share, fields = f"{count:,} of {self._nodes:,}", ", ".join(self._fields[reason])
            log.warning("%s values of %s are not observed: %s.", share, fields, reason)
