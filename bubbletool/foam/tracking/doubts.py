"""Whether an extraction can be trusted, frame by frame, judged from its own results."""

import dataclasses

import numpy as np
import pandas as pd

from bubbletool.foam.table.columns import SOUND
from bubbletool.foam.table.fates import earlier_rows

#: The share of a frame's tracks that may end, or start, for no reason that can be seen.
#: The shared rafts have under 0.005, and a tissue whose dim half is missed has 0.1.
BROKEN_TRACKS = 0.04
FEW = 3  #: so many broken tracks may be chance, unless they are half of the bubbles
JUMP = 0.25  #: the share by which the count may change between frames, beyond events and chance
#: The share of what looks like bubbles that may be left without an outline. Of the labelled photographs, only
#: the set with an F1 of 0.4, and one picture with a dense cluster, have more.
UNEXPLAINED = 0.1
NAMED = 5  #: frames that the verdict names

NO_BUBBLES, LOST, JUMPS, MISSED = "no bubbles", "tracks broken", "count jumps", "bubbles missed"
_MEANINGS = {
    NO_BUBBLES: "no bubbles were found",
    MISSED: "much that looks like bubbles has no outline",
    JUMPS: "the count jumps",
    LOST: "many tracks break",
}


@dataclasses.dataclass(frozen=True)
class Verdict:
    frames: list[str]  #: for each frame, "ok" or the cause for doubt
    worst: list[int]  #: the numbers of the frames to look at, the worst first

    @property
    def sound(self) -> bool:
        return not self.worst

    def __str__(self) -> str:
        if self.sound:
            return "no sign of failure."
        doubted = sum(cause != SOUND for cause in self.frames)
        causes = [f"{text} ({n})" for cause, text in _MEANINGS.items() if (n := self.frames.count(cause))]
        return (
            f"the extraction has failed in {doubted} of {len(self.frames)} frames: {'; '.join(causes)}. "
            f"Look at frame{'s' * (len(self.worst) > 1)} {', '.join(map(str, self.worst))}."
        )


def _series_doubts(
    count: pd.Series, table: pd.DataFrame, events: pd.DataFrame, exact: bool
) -> dict[str, pd.Series]:
    def per_frame(frames: pd.Series) -> pd.Series:
        return frames.value_counts().reindex(count.index, fill_value=0)

    def of_kind(*kinds: str) -> pd.DataFrame:
        return events[events["event"].isin(kinds)]

    born = table[(earlier_rows(table) < 0) & ~table["border"] & (table["frame"] > table["frame"].iat[0])]
    born = born[~born["track"].isin(of_kind("breakup")["track"])]
    # Bubbles do form, or come into focus, so a new track counts only against one that is lost.
    lost = per_frame(of_kind("lost")["frame"])
    # In photographs, frequent break-ups are one bubble outlined now whole and now in pieces.
    pieces = per_frame(of_kind("breakup")["frame"])
    broken = (lost + np.minimum(lost, per_frame(born["frame"]))) / 2 + pieces * (not exact) * (pieces > FEW)
    before = count.shift(fill_value=count.iat[0])
    ended = per_frame(of_kind("vanish", "rupture", "merge")["frame"])
    change = (count - before + ended - pieces).abs()
    larger = np.maximum(count, before)
    return {
        JUMPS: (change / np.maximum(JUMP * larger, 2 * np.sqrt(larger) + 1)).where(before > 0, 0.0),
        LOST: broken / np.maximum(BROKEN_TRACKS * before, np.minimum(FEW, before / 2 + 0.25)),
    }


def judge(
    count: pd.Series, unexplained: np.ndarray, table: pd.DataFrame, events: pd.DataFrame | None, exact: bool
) -> Verdict:
    """`count` is of each frame's bubbles, by its number. `events` is None for pictures that are no series.

    `exact` outlines miss no bubble, so only their tracks are judged. Each doubt is a ratio to its limit.
    """
    # A few bubbles may come into an empty view, or leave it; a foam does not.
    alone = events is not None and count[count > 0].median() <= FEW
    doubts = pd.DataFrame(
        {
            NO_BUBBLES: (count == 0) * (0.0 if alone else 1e3),
            MISSED: np.asarray(unexplained) / UNEXPLAINED,
            **({} if events is None else _series_doubts(count, table, events, exact)),
        }
    )
    doubts = doubts[[LOST]] if exact else doubts
    worst = doubts.max(axis=1)
    causes = doubts.idxmax(axis=1).where(worst > 1, SOUND)
    return Verdict(causes.tolist(), worst[worst > 1].nlargest(NAMED).index.tolist())
