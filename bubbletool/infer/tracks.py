"""Following each bubble from frame to frame, and completing those that the view cuts."""

import dataclasses

import numpy as np
from scipy.spatial import KDTree

from bubbletool.errors import InputError
from bubbletool.geometry.outlines import as_pairs
from bubbletool.infer.outline import Outline, dot

#: Outlines are of one bubble if they overlap this much, as circles do that are a radius apart.
OVERLAP = 0.35
#: A bubble may be missed in this many frames running.
MAX_MISSED = 3
#: With less than this share of its outline in view, a bubble is taken to go on as it did.
LEAST_SEEN = 0.35
#: A completed outline may differ this many radii from its pattern.
MAX_MISFIT = 0.3
#: A pattern has this many points, and is moved this many times to fit.
PATTERN_POINTS, FITTING_STEPS = 256, 8
#: It is not moved in a direction that the points fix less well than this share of the best.
LEAST_FIXED = 0.05
#: The fewest points that a circle is fitted to.
CIRCLE_POINTS = 8


@dataclasses.dataclass(eq=False)
class Track:
    """One bubble, from where it appears, merges or splits to where it next does."""

    frames: list[int]
    outlines: list[Outline]
    #: Whether it comes from other bubbles, and whether it becomes others.
    born: bool = False
    ended: bool = False
    #: Whether it comes from beyond the view, and whether it goes there.
    enters: bool = False
    leaves: bool = False


def link(frames: list[list[Outline]]) -> list[Track]:
    tracks: list[Track] = []
    live: list[Track] = []
    for index, outlines in enumerate(frames):
        live = [track for track in live if not track.ended and index - track.frames[-1] <= MAX_MISSED + 1]
        overlaps = [[track.outlines[-1].overlap(each) for each in outlines] for track in live]
        joined = np.reshape(overlaps, (len(live), len(outlines))) > OVERLAP
        new = []
        for outline, is_parent in zip(outlines, joined.T, strict=True):
            parents = [live[at] for at in np.flatnonzero(is_parent)]
            only_child = joined[is_parent].sum() == 1
            if only_child:
                parents[0].frames.append(index)
                parents[0].outlines.append(outline)
                continue
            for parent in parents:
                parent.ended = True
            new.append(Track([index], [outline], born=bool(parents)))
        tracks += new
        live += new
    return tracks


def _fitted(pattern: Outline, part: np.ndarray, shift: complex) -> tuple[Outline, complex]:
    """The pattern, moved from about `shift` to fit the observed points and then bent through them."""
    tree = KDTree(as_pairs(pattern.points))
    for _ in range(FITTING_STEPS):
        nearest = tree.query(as_pairs(part - shift))[1]
        normals = pattern.normals[nearest]
        gaps = dot(part - shift - pattern.points[nearest], normals)
        shift += complex(*np.linalg.lstsq(as_pairs(normals), gaps, rcond=LEAST_FIXED)[0])
    offsets = part - shift - pattern.points[nearest]
    gaps = dot(offsets, normals)
    if np.abs(gaps).max() > MAX_MISFIT * pattern.radius:
        raise InputError(
            "A bubble that the view cuts is unlike any whole one, so its hidden part cannot be guessed. Use "
            "the frames in which it is whole, or name the side that it touches: --boundary bottom=wall."
        )
    numbers = np.arange(len(pattern.points))
    places = nearest + (offsets / pattern.steps[nearest]).real  # between the pattern's points
    bend = np.interp(numbers, places, gaps, period=len(numbers))
    return Outline(pattern.points + shift + bend * pattern.normals, np.isin(numbers, nearest)), shift


def _circle_through(points: np.ndarray) -> Outline:
    offsets = points - points.mean()
    terms = np.column_stack([2 * as_pairs(offsets), np.ones(len(points))])
    x, y, rest = np.linalg.lstsq(terms, np.abs(offsets) ** 2)[0]
    circle = np.sqrt(rest + x**2 + y**2) * np.exp(2j * np.pi * np.arange(PATTERN_POINTS) / PATTERN_POINTS)
    return Outline(points.mean() + complex(x, y) + circle)


def complete(track: Track) -> Track:
    """The track with each cut outline completed from the nearest whole one, or from a circle if none is."""
    outlines = track.outlines
    done = {at: each for at, each in enumerate(outlines) if each.whole}
    parts = {at: each.points[each.seen] for at, each in enumerate(outlines) if not each.whole}
    patterns = dict(done)
    if not patterns:
        most_seen = max(parts, key=lambda at: len(parts[at]))
        if len(parts[most_seen]) < CIRCLE_POINTS:
            return Track([], [])
        patterns[most_seen] = _circle_through(parts[most_seen])
    sources = np.array(sorted(patterns))
    source_of = {at: int(sources[np.abs(sources - at).argmin()]) for at in parts}
    # Outwards from the patterns, so that each fit starts from where the one before it ended.
    shifts = dict.fromkeys(patterns, 0j)
    for at in sorted(parts, key=lambda at: abs(at - source_of[at])):
        pattern = patterns[source_of[at]]
        previous = at + int(np.sign(source_of[at] - at))
        length_seen = np.abs(outlines[at].steps[outlines[at].seen]).sum()
        if previous in shifts and length_seen > LEAST_SEEN * np.abs(pattern.steps).sum():
            even = Outline(pattern.evenly(PATTERN_POINTS))
            done[at], shifts[at] = _fitted(even, parts[at], shifts[previous])
    return dataclasses.replace(
        track,
        frames=[track.frames[at] for at in sorted(done)],
        outlines=[done[at] for at in sorted(done)],
        enters=not outlines[0].whole,
        leaves=not outlines[-1].whole,
    )
