"""Following each bubble from frame to frame, and completing those that the view cuts."""

import dataclasses
import logging

import numpy as np
from scipy.spatial import KDTree

from bubbletool.errors import InputError
from bubbletool.infer.outline import Outline, as_pairs, dot

log = logging.getLogger(__name__)

#: Outlines are of one bubble if they overlap this much, as circles do that are a radius apart.
OVERLAP = 0.35
#: A bubble may be missed in this many frames running.
MAX_MISSED = 3
#: With less than this share of its outline in view, a bubble is taken to go on as it did.
LEAST_SEEN = 0.35
#: A completed outline may differ this many radii from its pattern.
MAX_MISFIT = 0.3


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
        joined = np.array(
            [[track.outlines[-1].overlap(each) > OVERLAP for each in outlines] for track in live], bool
        )
        joined = joined.reshape(len(live), len(outlines))
        for outline, parents in zip(outlines, joined.T, strict=True):
            if parents.sum() == 1 and joined[parents].sum() == 1:
                track = live[parents.argmax()]
                track.frames.append(index)
                track.outlines.append(outline)
                continue
            for parent in np.flatnonzero(parents):
                live[parent].ended = True
            tracks.append(Track([index], [outline], born=bool(parents.any())))
        live += [track for track in tracks[len(tracks) - len(outlines) :] if track.frames == [index]]
    return tracks


def _fitted(pattern: Outline, part: np.ndarray, shift: complex) -> tuple[Outline, complex]:
    """The pattern, moved from about `shift` to fit the observed points and then bent through them."""
    tree = KDTree(as_pairs(pattern.points))
    for _ in range(8):
        nearest = tree.query(as_pairs(part - shift))[1]
        normals = pattern.normals[nearest]
        gaps = dot(part - shift - pattern.points[nearest], normals)
        shift += complex(*np.linalg.lstsq(as_pairs(normals), gaps, rcond=0.05)[0])
    gaps = dot(part - shift - pattern.points[nearest], normals)
    if np.abs(gaps).max() > MAX_MISFIT * pattern.radius:
        raise InputError(
            "A bubble that the view cuts is unlike any whole one, so its hidden part cannot be guessed. Use "
            "the frames in which it is whole, or name the side that it touches: --boundary bottom=wall."
        )
    places = nearest + dot(part - shift - pattern.points[nearest], 1 / np.conj(pattern.steps[nearest]))
    count = len(pattern.points)
    bend = np.interp(np.arange(count), places, gaps, period=count)
    seen = np.isin(np.arange(count), nearest)
    return Outline(pattern.points + shift + bend * pattern.normals, seen), shift


def _circle_through(points: np.ndarray) -> Outline:
    offsets = points - points.mean()
    terms = np.column_stack([2 * as_pairs(offsets), np.ones(len(points))])
    x, y, rest = np.linalg.lstsq(terms, np.abs(offsets) ** 2)[0]
    circle = np.sqrt(rest + x**2 + y**2) * np.exp(2j * np.pi * np.arange(256) / 256)
    return Outline(points.mean() + complex(x, y) + circle)


def complete(track: Track) -> Track:
    """The track with each cut outline completed from the nearest whole one, or from a circle if none is."""
    outlines = track.outlines
    parts = [each.points if each.seen is None else each.points[each.seen] for each in outlines]
    done = {at: each for at, each in enumerate(outlines) if each.seen is None}
    patterns = dict(done)
    if not done:
        best = max(range(len(parts)), key=lambda at: len(parts[at]))
        if len(parts[best]) < 8:
            return Track([], [])
        patterns[best] = _circle_through(parts[best])
    sources = np.array(sorted(patterns))
    source_of = [int(sources[np.abs(sources - at).argmin()]) for at in range(len(outlines))]
    shifts = dict.fromkeys(patterns, 0j)
    for at in sorted(set(range(len(outlines))) - set(done), key=lambda at: abs(at - source_of[at])):
        pattern, towards = patterns[source_of[at]], int(np.sign(source_of[at] - at))
        steps = np.abs(outlines[at].steps[outlines[at].seen])
        if at + towards in shifts and steps.sum() > LEAST_SEEN * np.abs(pattern.steps).sum():
            done[at], shifts[at] = _fitted(Outline(pattern.evenly(256)), parts[at], shifts[at + towards])
    if done and all(each.seen is not None for each in outlines):
        log.warning("A bubble is never wholly in view. Its hidden part was taken to be round.")
    return dataclasses.replace(
        track,
        frames=[track.frames[at] for at in sorted(done)],
        outlines=[done[at] for at in sorted(done)],
        enters=outlines[0].seen is not None,
        leaves=outlines[-1].seen is not None,
    )
