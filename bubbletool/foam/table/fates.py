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
    order = np.argsort(track, kind="stable")
    same_track = track[order[1:]] == track[order[:-1]]
    earlier = np.full(len(foam), -1)
    earlier[order[1:]] = np.where(same_track, order[:-1], -1)
    return earlier


def fates(foam: pd.DataFrame) -> np.ndarray:
    """The `Fate` of each row of a table without units, in order of frames. It need not have times."""
    clock = foam["time" if "time" in foam else "frame"].to_numpy(float)
    area = foam["area"].to_numpy(float)
    frame, times = pd.factorize(clock)
    earlier = earlier_rows(foam)
    linked = earlier >= 0

    shrinking = np.zeros(len(foam))
    shrinking[linked] = (area[earlier] - area)[linked] / (clock - clock[earlier])[linked]
    usual = np.median(shrinking[shrinking > 0]) if (shrinking > 0).any() else 0.0
    to_next_frame = np.diff(times, append=times[-1])[frame]
    may_lose = np.maximum(OWN_MARGIN * shrinking, FOAM_MARGIN * usual) * to_next_frame
    too_small = SMALLEST * pd.Series(area).groupby(frame).transform("median").to_numpy()
    speck = ~linked & (frame > 0)  # seen once: bubbles are not born

    fate = np.full(len(foam), Fate.LOST)
    fate[(area <= may_lose + too_small) & ~speck] = Fate.VANISHED
    fate[is_cut(foam)] = Fate.LEFT
    fate[earlier[linked]] = Fate.GOES_ON
    fate[frame == frame[-1]] = Fate.GOES_ON
    return fate
