"""What a rule learns from: bubbles as seen at one time, each with what had become of it a horizon later."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bubbletool.errors import InputError
from bubbletool.foam.table.columns import source_name
from bubbletool.foam.table.fates import is_cut
from bubbletool.foam.table.timeline import INSTANT, duration_text, foam_at, last_frame, until
from bubbletool.subsets import even_subset


def start_times(foam: pd.DataFrame, horizon: float, history: float = 0.0) -> np.ndarray:
    """The frames with `history` seconds of the foam before them and `horizon` after them."""
    times = foam["time"].unique()
    usable = times[(times >= times[0] + history - INSTANT) & (times + horizon <= times[-1] + INSTANT)]
    if not len(usable):
        earliest_start = min(np.searchsorted(times, times[0] + history - INSTANT), len(times) - 1)
        needed = max(times[earliest_start] - times[0], history) + horizon
        raise InputError(
            f"{source_name(foam)} spans {duration_text(times[-1] - times[0])}, and a horizon of "
            f"{duration_text(horizon)} needs at least {duration_text(needed)}. "
            "Record for longer, or shorten --horizon."
        )
    return usable


def spread(times: np.ndarray, most: int) -> np.ndarray:
    return times[even_subset(len(times), most)]


def examples(foam: pd.DataFrame, times: Sequence[float] | np.ndarray, horizon: float) -> pd.DataFrame:
    """The bubbles at each time whose outcome is known: not cut by the border, and not lost by the tracker.

    `row` is the place in that frame. `rate` is the mean growth per minute, and `floor` the rate at which
    the bubble just vanishes. Columns named `later_...` are the outcome.
    """
    parts = []
    for time in times:
        seen = last_frame(until(foam, time)).drop(columns="neighbours", errors="ignore")
        later = foam_at(foam, time + horizon).loc[seen["track"]].reset_index()
        seen = seen.join(later[["x", "y", "area", "perimeter"]].add_prefix("later_")).assign(
            row=seen.index,
            rate=(later["area"] - seen["area"]) / (horizon / 60),
            floor=-seen["area"] / (horizon / 60),
        )
        parts.append(seen[~(is_cut(seen) | is_cut(later) | later["lost"])])
    return pd.concat(parts, ignore_index=True)
