"""How each track ends: the one definition that events, training and scores share."""

import enum

import numpy as np
import pandas as pd

#: A bubble under this share of its frame's median area may be too small to be found.
SMALLEST = 0.15
#: A bubble may shrink this many times as fast as it last did, since it loses sides as it goes.
OWN_MARGIN = 2.0
#: Or this many times as fast as the median shrinking bubble: by von Neumann's law, three sides against five.
FOAM_MARGIN = 3.0


class Fate(enum.IntEnum):
    GOES_ON = 0  #: it is seen again, or this is the last frame
    VANISHED = 1  #: it was small enough to have shrunk away by the next frame
    LEFT = 2  #: the border of the view cut it
    LOST = 3  #: the tracker lost it, or it burst: what became of it is not known


def is_cut(bubbles: pd.DataFrame) -> np.ndarray:
    """Whether the border of the image cuts each bubble."""
    return bubbles["border"].to_numpy(bool) if "border" in bubbles else np.zeros(len(bubbles), bool)


def earlier_rows(foam: pd.DataFrame) -> np.ndarray:
    """For each row of a table in order of frames, the row of its track's last sighting before it, or -1."""
    track = foam["track"].to_numpy()
    order, earlier = np.argsort(track, kind="stable"), np.full(len(foam), -1)
    earlier[order[1:]] = np.where(track[order[1:]] == track[order[:-1]], order[:-1], -1)
    return earlier


def fates(foam: pd.DataFrame) -> np.ndarray:
    """The `Fate` of each row of a table without units, in order of frames. It need not have times."""
    clock, area = foam["time" if "time" in foam else "frame"].to_numpy(float), foam["area"].to_numpy(float)
    frame, times = pd.factorize(clock)
    earlier, cut = earlier_rows(foam), is_cut(foam)
    linked = earlier >= 0
    shrinking = np.zeros(len(foam))
    shrinking[linked] = (area[earlier] - area)[linked] / (clock - clock[earlier])[linked]
    usual = np.median(shrinking[shrinking > 0]) if (shrinking > 0).any() else 0.0
    reach = np.maximum(OWN_MARGIN * shrinking, FOAM_MARGIN * usual) * np.diff(times, append=times[-1])[frame]
    small = area <= reach + SMALLEST * pd.Series(area).groupby(frame).transform("median").to_numpy()
    speck = ~linked & (frame > 0)  # seen once: bubbles are not born
    fate = np.where(cut, Fate.LEFT, np.where(small & ~speck, Fate.VANISHED, Fate.LOST))
    fate[earlier[linked]] = fate[frame == frame[-1]] = Fate.GOES_ON
    return fate
