"""Whether an extraction can be trusted, frame by frame, judged from its own results.

Each test gives a frame a ratio to its limit, so that a frame is doubted above 1.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bubbletool.foam.table.columns import SOUND
from bubbletool.foam.table.fates import earlier_rows, is_cut
from bubbletool.foam.tracking.detections import Detections, inverse, lengths
from bubbletool.foam.tracking.numbering import Tracks
from bubbletool.foam.tracking.survey import DIRECTIONS
from bubbletool.verdict import Doubt, Verdict

#: The share of a frame's tracks that may end, or start, for no reason that can be seen.
#: The shared rafts have under 0.005, and a tissue whose dim half is missed has 0.1.
BROKEN_TRACKS = 0.04
FEW = 3  #: so many broken tracks may be chance, unless they are half of the bubbles
MANY = 6  #: so many whole bubbles do not all come or go between two frames
NEAR_FRAMES = 10  #: those whose counts say what is typical of a frame
JUMP = 0.3  #: by which the log of a count may differ from the typical one, beyond the trend and chance
SCATTER = 6.0  #: or by this many times as much as it does in the median frame
DIP = 0.25  #: a foam that is fuller both before and after keeps at least this share of its bubbles
#: The share of what looks like bubbles that may be left without an outline.
UNEXPLAINED = 0.55
#: A step is out of line if it differs from those beside it by a radius and this share of them. A frame may
#: have this share of such steps.
OUT_OF_LINE, WILD_SHARE = 0.5, 0.2
#: Between steps that differ by under this share, and are over this share of a radius, less is out of line.
STEADY, JERK = 0.2, 0.2
CERTAIN = 1e3  #: the ratio of a test that says only yes or no

NO_BUBBLES, MISSED, JUMPS, BROKEN = "no bubbles", "bubbles missed", "count jumps", "tracks broken"
STEPS, REPEATED = "steps out of line", "repeated frame"
AMBIGUOUS = "the step needs --direction or --max-step"
INHERITED = "the segmenter failed its verdict"
_CORRECT = (
    "Check the outlines with --overlay. Leave out what is no bubble with --crop or --mask, correct them with "
    "--labels, or teach train-segmenter."
)
#: Each cause as a sentence, and its remedy.
_MEANINGS = {
    NO_BUBBLES: ("No bubbles were found.", _CORRECT),
    MISSED: ("Much that looks like bubbles has no outline.", _CORRECT),
    JUMPS: ("The count of bubbles is unlike that of the frames near it.", _CORRECT),
    STEPS: (
        "Steps are out of line with their tracks.",
        "If frames were dropped, give --times. If the links are wrong, give --direction or --max-step.",
    ),
    REPEATED: (
        "Frames repeat the one before, as in a film that was padded to a higher rate.",
        "Speeds are right if --interval is that of the padded film, and too low if it is the camera's.",
    ),
    BROKEN: (
        "Many tracks break.",
        "Watch them with --overlay. Pictures that are no series need --unrelated.",
    ),
}


def _count_jumps(count: np.ndarray, foam: bool) -> np.ndarray:
    """How far each count, none of which is 0, lies from those of the other frames near it."""
    frames = np.arange(len(count))
    width = min(NEAR_FRAMES + 1, len(count))
    if width < 3:
        return np.zeros(len(count))
    window = np.clip(frames - width // 2, 0, len(count) - width)[:, None] + np.arange(width)
    others = window[window != frames[:, None]].reshape(len(count), width - 1)
    level = np.log(count)
    near = level[others]

    # Theil and Sen's line follows a foam that coarsens, and the median follows a lasting change.
    first, second = np.triu_indices(width - 1, 1)
    slope = np.median((near[:, second] - near[:, first]) / (others[:, second] - others[:, first]), axis=1)
    on_line = np.median(near + slope[:, None] * (frames[:, None] - others), axis=1)
    median = np.median(near, axis=1)
    typical = np.clip(level, np.minimum(on_line, median), np.maximum(on_line, median))
    off = np.abs(level - typical)

    larger = np.maximum(count, np.exp(typical))
    beyond_chance = np.abs(count - np.exp(typical)) / (2 * np.sqrt(larger) + 1)
    allowed = JUMP + 2 * np.abs(slope)
    if not foam:  # free bubbles come and go by themselves
        allowed = np.maximum(allowed, SCATTER * np.median(np.abs(level - median)))
    judged = foam | (np.exp(typical) > FEW)
    return np.where(judged, np.minimum(off / allowed, beyond_chance), 0.0)


def _dips(count: pd.Series) -> pd.Series:
    """How far a foam's count falls below earlier and later ones. This finds long runs of bad frames."""
    smooth = count.rolling(NEAR_FRAMES // 2, center=True, min_periods=1).median()
    fullest = np.minimum(smooth.cummax(), smooth[::-1].cummax()[::-1])
    return DIP * fullest / count


def _wrongly_empty(count: pd.Series, table: pd.DataFrame, foam: bool) -> pd.Series:
    """A few bubbles may come into an empty view, or leave it. A foam or a swarm does not."""
    whole = pd.Series(~is_cut(table)).groupby(table["frame"].to_numpy()).sum().reindex(count.index)
    either_side = np.fmin(whole.ffill(), whole.bfill())
    return (count == 0) & (foam | (either_side >= MANY))


def _broken_tracks(count: pd.Series, table: pd.DataFrame, events: pd.DataFrame, exact: bool) -> pd.Series:
    def per_frame(frames: pd.Series) -> pd.Series:
        return frames.value_counts().reindex(count.index, fill_value=0)

    breakups = events[events["event"] == "breakup"]
    born = table[(earlier_rows(table) < 0) & ~is_cut(table) & (table["frame"] > table["frame"].iat[0])]
    born = born[~born["track"].isin(breakups["track"])]
    lost = per_frame(events["frame"][events["event"] == "lost"])
    # Bubbles do form, or come into focus, so a new track counts only against one that is lost.
    broken = (lost + np.minimum(lost, per_frame(born["frame"]))) / 2
    if not exact:
        # In photographs, frequent break-ups are one bubble outlined now whole and now in pieces.
        pieces = per_frame(breakups["frame"])
        broken += pieces.where(pieces > FEW, 0)
    before = count.shift(fill_value=count.iat[0])
    by_chance = np.minimum(FEW, (before + 0.5) / 2)
    return broken / np.maximum(BROKEN_TRACKS * before, by_chance)


def outline_doubts(
    count: pd.Series, unexplained: np.ndarray, table: pd.DataFrame, foam: bool, series: bool
) -> pd.DataFrame:
    """A column for each test of the outlines. `count` is of each frame's bubbles, by its number."""
    ratios = pd.DataFrame({NO_BUBBLES: 0.0, MISSED: unexplained / UNEXPLAINED}, count.index)
    if not series:
        ratios[NO_BUBBLES] = CERTAIN * ((count == 0) & (foam or count[count > 0].median() >= MANY))
    else:
        ratios[NO_BUBBLES] = CERTAIN * _wrongly_empty(count, table, foam)
        filled = count[count > 0]
        jumps = _dips(filled) if foam else pd.Series(0.0, filled.index)
        rest = filled[jumps <= 1]
        jumps.loc[rest.index] = _count_jumps(rest.to_numpy(), foam)
        ratios[JUMPS] = jumps.reindex(count.index, fill_value=0.0)
    return ratios


def _steps_out_of_line(table: pd.DataFrame) -> pd.Series:
    """By frame: the steps that are unlike those before and after them on their tracks."""
    whole = table[~is_cut(table)]
    found, earlier, frame = Detections.of(whole), earlier_rows(whole), whole["frame"].to_numpy()
    place = pd.factorize(frame)[0]
    clock = whole["time"].to_numpy() if "time" in whole else frame
    interval = np.median(np.diff(np.unique(clock))) if place.max(initial=0) else 1.0
    later = inverse(earlier, len(whole))
    stepped = (earlier >= 0) & (place - place[earlier] == 1)
    rows = np.flatnonzero(stepped & stepped[earlier] & (later >= 0) & stepped[later])
    if not len(rows):
        return pd.Series(dtype=float)
    elapsed = np.where(stepped, clock - clock[earlier], np.nan) / interval
    step = (found.at - found.at[earlier]) / elapsed[:, None]
    radius = found.radius[rows]

    def unlike_both(steps: np.ndarray) -> np.ndarray:
        now = steps[rows]
        return np.minimum(lengths(now - steps[earlier[rows]]), lengths(now - steps[later[rows]]))

    # All bubbles may jerk together, as when the camera is knocked.
    by_frame = pd.DataFrame(step).groupby(frame)
    common = by_frame.transform("median").where(by_frame.transform("count") > FEW).to_numpy()
    before, after = step[earlier[rows]], step[later[rows]]
    speed = (lengths(before) + lengths(after)) / 2
    wild = np.fmin(unlike_both(step), unlike_both(step - common)) > radius + OUT_OF_LINE * speed
    # But where they go steadily before and after, a frame is missing or its time is wrong.
    moving = speed > JERK * radius
    steady = moving & (lengths(before - after) < STEADY * speed)
    jerked = steady & (unlike_both(step) > OUT_OF_LINE * speed)

    counts = pd.DataFrame({"wild": wild, "jerked": jerked, "moving": moving, "all": True})
    counts = counts.groupby(frame[rows]).sum()
    by_chance = np.minimum(FEW, counts["all"] - 0.5)
    too_wild = counts["wild"] / np.maximum(WILD_SHARE * counts["all"], by_chance)
    return np.maximum(too_wild, counts["jerked"] / np.maximum(counts["moving"] / 2, by_chance))


def link_doubts(
    outlines: pd.DataFrame,
    count: pd.Series,
    table: pd.DataFrame,
    events: pd.DataFrame,
    tracks: Tracks,
    exact: bool,
) -> pd.DataFrame:
    """A column for each test of the links. `outlines` are the `outline_doubts`."""
    ratios = pd.DataFrame({BROKEN: _broken_tracks(count, table, events, exact)})
    if not exact and not tracks.repeated:
        ratios[STEPS] = _steps_out_of_line(table).reindex(count.index, fill_value=0.0)
    # A frame is not blamed for its links to one whose outlines are wrong.
    wrong = (outlines > 1).any(axis=1)
    ratios[wrong | wrong.shift(fill_value=False)] = 0.0
    ratios[REPEATED] = CERTAIN * count.index.isin(tracks.repeated)
    return ratios


def _two_steps(taken: np.ndarray, rival: np.ndarray) -> Doubt:
    def described(step: np.ndarray) -> str:
        way = max(DIRECTIONS, key=lambda name: step @ DIRECTIONS[name])
        return f"{lengths(step):.3g} pixels {way}"

    return Doubt(
        f"The bubbles are so alike that they may go {described(taken)} in a frame, as they were linked, "
        f"or {described(rival)}.",
        "Say which with --direction or --max-step.",
    )


def judge(
    ratios: pd.DataFrame, tracks: Tracks, inherited: Sequence[Doubt], exact: bool
) -> tuple[Verdict, pd.Series]:
    """The verdict, and for each frame "ok" or the cause for doubt. `inherited` are against the whole."""
    worst = ratios.max(axis=1)
    causes = ratios.idxmax(axis=1).where(worst > 1, SOUND)
    doubted = causes[worst[worst > 1].sort_values(ascending=False, kind="stable").index]
    doubts, remedies = list(inherited), set()
    if inherited:
        causes = causes.replace(SOUND, INHERITED)
    if tracks.rival_steps:
        doubts.append(_two_steps(*tracks.rival_steps))
        causes = causes.replace(SOUND, AMBIGUOUS)
    for cause in doubted.unique():
        sentence, remedy = _MEANINGS[cause]
        if exact:
            remedy = "Save the fields more often."
        frames = tuple(doubted.index[doubted == cause].tolist())
        doubts.append(Doubt(sentence, "" if remedy in remedies else remedy, frames=frames))
        remedies.add(remedy)
    return Verdict(tuple(doubts), len(ratios)), causes
