"""How well a segmenter was taught: its scores before and after, and the verdict on it."""

from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np
from scipy.signal import correlate

from bubbletool.foam.segment.finder import Finder
from bubbletool.foam.segment.lessons import Labelled
from bubbletool.foam.segment.methods import by_network
from bubbletool.foam.segment.settings import TeachingSettings
from bubbletool.metrics.labels import match_labels, pooled_scores
from bubbletool.verdict import Doubt, Verdict

#: Precision, recall and F1, by the pictures (`trained_on`, `held_out`) and the time (`before`, `after`).
TeachingScores = dict[str, dict[str, dict[str, Any]]]

LEARNT = 0.4  #: the least F1 on the pictures trained on
WORSE = 0.15  #: the loss of F1 that is no chance
BETTER_ALIGNED = 0.3  #: the gain of F1, on moving the labels, that shows them to be out of place
COMPARED = 1024  #: pixels across the part of a picture in which a shift is looked for

_TURNS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "upside down": np.flipud,
    "mirrored left to right": np.fliplr,
    "turned by 180°": np.flip,
    "transposed": np.transpose,
    "turned by 90° clockwise": np.rot90,
    "turned by 90° anticlockwise": lambda labels: np.rot90(labels, -1),
}


def _f1(found: np.ndarray, labels: np.ndarray, mask: np.ndarray | None) -> float:
    return float(np.nan_to_num(pooled_scores([match_labels(found, labels, mask)])["f1"]))


def _insides(labels: np.ndarray) -> np.ndarray:
    """In the middle of a picture, the bubbles without their outlines, less the mean."""
    top, left = (max(0, (side - COMPARED) // 2) for side in labels.shape)
    part = labels[top : top + COMPARED, left : left + COMPARED].astype(np.float32)
    on_outline = cv2.morphologyEx(part, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    inside = np.float32((part > 0) & ~on_outline)
    return np.asarray(inside - inside.mean())


def _shift(found: np.ndarray, labels: np.ndarray) -> tuple[int, int]:
    """How far right and down the labels lie from the bubbles that were found."""
    likeness = correlate(_insides(labels), _insides(found), method="fft")
    row, column = np.unravel_index(likeness.argmax(), likeness.shape)
    return int(column) - likeness.shape[1] // 2, int(row) - likeness.shape[0] // 2


def misalignment(found: np.ndarray, picture: Labelled) -> str | None:
    """In words, a turn or a shift without which the labels would fit the bubbles `found` far better."""
    labels = picture.found.labels
    best, words = _f1(found, labels, picture.mask) + BETTER_ALIGNED, None
    if best >= 1:
        return None
    trials = {name: turn(labels) for name, turn in _TURNS.items() if turn(labels).shape == labels.shape}
    right, down = _shift(found, labels)
    trials[f"shifted by {right} pixels in x and {down} in y"] = np.roll(labels, (-down, -right), (0, 1))
    for name, moved in trials.items():
        score = _f1(found, moved, picture.mask)
        if score > best:
            best, words = score, name
    return words


def _unlearnt(f1: float, steps: int) -> Doubt:
    cause = f"Its F1 is only {f1:.2f} on the very pictures that it was trained on."
    if steps < TeachingSettings.steps / 4:
        return Doubt(cause, f"--steps {steps} is probably too few. Leave it out.")
    return Doubt(
        f"{cause} The labels are probably of other frames, out of place, or given to only some bubbles.",
        "Lay each over its photograph and look. If only a part is labelled, give --mask.",
    )


def _doubts(scores: TeachingScores, steps: int) -> list[Doubt]:
    learnt = float(np.nan_to_num(scores["trained_on"]["after"]["f1"]))
    if learnt < LEARNT:
        return [_unlearnt(learnt, steps)]
    for part, both in scores.items():
        before, after = both["before"]["f1"], both["after"]["f1"]
        if after < before - WORSE:
            cause = f"Its F1 fell from {before:.2f} to {after:.2f} on the pictures {part.replace('_', ' ')}."
            return [Doubt(cause, "Check that all pictures are labelled alike, or keep the old segmenter.")]
    return []


def assess_teaching(
    before: Finder,
    after: Finder,
    pictures: Sequence[Labelled],
    names: Sequence[str],
    settings: TeachingSettings,
) -> tuple[TeachingScores, Verdict]:
    """The bubbles are found as `extract` would. The last `settings.holdout` pictures were not trained on."""
    count = len(pictures) - settings.holdout
    matches: dict[str, list[tuple[np.ndarray, int, int]]] = {"before": [], "after": []}
    misplaced: list[Doubt] = []
    for index, picture in enumerate(pictures):
        for when, finder in (("before", before), ("after", after)):
            found = by_network(picture.grey, finder).labels
            matches[when].append(match_labels(found, picture.found.labels, picture.mask))
            if when == "before" and index < count and not misplaced:
                fault = misalignment(found, picture)
                if fault:
                    cause = (
                        f"The labels of {names[index]} do not lie on its bubbles: they seem to be {fault}."
                    )
                    misplaced.append(Doubt(cause, "Save them with the photograph's own origin and axes."))
    parts = {"trained_on": slice(count)}
    if settings.holdout:
        parts["held_out"] = slice(count, None)
    scores = {
        part: {when: pooled_scores(each[which]) for when, each in matches.items()}
        for part, which in parts.items()
    }
    return scores, Verdict(tuple(misplaced or _doubts(scores, settings.steps)))
