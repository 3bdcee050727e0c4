"""A foam at or up to a given time. Tables here are in order of time, with no units in their names."""

import numpy as np
import pandas as pd

from bubbletool.foam.table.fates import Fate, fates

#: Times that differ by less than this many seconds are the same.
INSTANT = 1e-6


def duration_text(seconds: float) -> str:
    return f"{seconds / 60:.4g} min" if abs(seconds) >= 60 else f"{seconds:.4g} s"


def until(foam: pd.DataFrame, time: float) -> pd.DataFrame:
    return foam.iloc[: np.searchsorted(foam["time"].to_numpy(), time + INSTANT)]


def last_frame(foam: pd.DataFrame) -> pd.DataFrame:
    """The bubbles that the last frame has, numbered from 0."""
    frame = foam.iloc[np.searchsorted(foam["time"].to_numpy(), foam["time"].iloc[-1]) :]
    return frame[frame["area"] > 0].reset_index(drop=True)


def foam_at(foam: pd.DataFrame, time: float) -> pd.DataFrame:
    """Each bubble seen by `time` as it then is, indexed by track.

    A track is interpolated between frames and across gaps. One that has ended has area and perimeter 0
    from the next frame on, and keeps its last position; `last_area` is its area when last seen. `lost` says
    that it ended without vanishing, so that what became of it is not known.
    """
    past = until(foam.assign(lost=np.isin(fates(foam), (Fate.LEFT, Fate.LOST))), time)
    future = foam.iloc[len(past) :]
    before = past.drop_duplicates("track", keep="last").set_index("track")
    state = ["time", "x", "y", "area", "perimeter"]
    after = future.drop_duplicates("track").set_index("track")[state].reindex(before.index)
    frames = np.append(foam["time"].unique(), np.inf)
    next_frame = frames[np.searchsorted(frames, before["time"], side="right")]
    after = after.fillna(before[state].assign(time=next_frame, area=0.0, perimeter=0.0))

    # The share of the way from the sighting before to that after.
    elapsed = time - before["time"]
    share = (elapsed / (after["time"] - before["time"])).clip(0, 1)
    share[elapsed <= INSTANT] = 0.0
    share[after["time"] <= time + INSTANT] = 1.0
    moved = {name: before[name] * (1 - share) + after[name] * share for name in state if name != "time"}
    return before.assign(**moved, time=time, last_area=before["area"], lost=before["lost"] & (share > 0))
