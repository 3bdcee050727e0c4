"""Working out how to find the bubbles of a series, and finding them in one frame."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from bubbletool.errors import InputError
from bubbletool.foam.segment.cells import Cells, find_cells
from bubbletool.foam.segment.edges import rate_edges
from bubbletool.foam.segment.finder import Finder, Survey, load_finder
from bubbletool.foam.segment.merging import CERTAIN
from bubbletool.foam.segment.settings import SURE, Method, Polarity, SegmentSettings
from bubbletool.foam.segment.threshold import find_by_threshold
from bubbletool.foam.segmentation import Segmentation
from bubbletool.runtime import Hardware
from bubbletool.verdict import Verdict

CLEAN = 0.85  #: the share of a frame's edges that `cells` must explain
AGREEMENT = 0.975  #: the F1 between `cells` and the network at which `cells` may stand in for it
AS_GOOD = 0.99  #: and at which no other filter is tried
WIDTHS = (1.4, 0.7, 2.8)  #: of the filters that `cells` is tried with, in pixels
BLOTCH_LEVELS, BLOTCH_AREA = 5, 150  #: JPEG turns noise into spots of fewer grey levels and pixels than these
FAINTEST = 0.12  #: the share of the usual contrast that a doubtful bubble's edge must have
MISSING = 0.1  #: the `unexplained` share at which the network knows that it misses bubbles
GLANCE = 160  #: pixels each way from the middle, in which most pictures already rule `cells` out
LARGEST_TRIAL = 16e6  #: pixels; `cells` needs several copies of a frame


@dataclasses.dataclass(frozen=True)
class Plan:
    """The settings that were given or worked out."""

    method: Method
    polarity: Polarity = "auto"
    width: float | None = None
    survey: Survey | None = None
    finder: Finder | None = None
    verdict: Verdict = dataclasses.field(default_factory=Verdict)  #: on the segmenter, if it was taught

    def __str__(self) -> str:
        if self.polarity == "auto":
            return f"--method {self.method}"
        return f"--method {self.method} --polarity {self.polarity}"

    def record(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "polarity": self.polarity,
            "width": self.width,
            "zooms": self.survey and self.survey.zooms,
        }


def _cells(grey: np.ndarray, mask: np.ndarray | None, plan: Plan, min_area: float) -> Cells:
    image = cv2.normalize(grey, grey.copy(), 0, 255, cv2.NORM_MINMAX, cv2.CV_32F)
    return find_cells(255 - image if plan.polarity == "dark" else image, plan.width or 1, min_area, mask)


def _agreement(ours: Segmentation, theirs: Segmentation, mask: np.ndarray | None) -> float:
    """The F1 of two sets of outlines that should hardly differ: a match has the same place and size."""
    (area, x, y), their_area = ours.outlines.moments(), np.append(0, theirs.outlines.moments()[0])
    counted, their_counted = (np.ones(len(one.outlines), bool) for one in (ours, theirs))
    if mask is not None:
        counted, their_counted = (_at(mask, *one.outlines.moments()[1:]) for one in (ours, theirs))
    match = _at(theirs.labels, x, y)
    alike = np.abs(np.sqrt(area / np.pi) - np.sqrt(their_area[match] / np.pi)) < 0.75 + 0.04 * np.sqrt(area)
    matched = np.count_nonzero(np.unique(match[alike & counted]))
    if theirs.unexplained > MISSING and their_counted.sum() >= 20:  # they know that they miss some
        return matched / their_counted.sum()
    return 2 * matched / max(counted.sum() + their_counted.sum(), 1)


def _at(picture: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return picture[
        tuple(
            part.round().astype(int).clip(0, side - 1)
            for part, side in zip((y, x), picture.shape, strict=True)
        )
    ]


def _by_threshold(grey: np.ndarray, polarity: Polarity, settings: SegmentSettings) -> Segmentation:
    return find_by_threshold(
        grey, polarity == "bright", settings.enlarge, settings.median, settings.threshold
    )


def make_plan(
    samples: Sequence[np.ndarray],
    mask: np.ndarray | None,
    settings: SegmentSettings,
    threads: int | None = None,
) -> Plan:
    """What the sample photographs call for, where the settings leave it open."""
    polarities: list[Polarity] = ["bright", "dark"] if settings.polarity == "auto" else [settings.polarity]
    if settings.model and settings.method not in ("auto", "network"):
        raise InputError(f"--model is for the network, not for --method {settings.method}. Leave one out.")
    if settings.method == "threshold":

        def widths(polarity: Polarity) -> float:
            return sum(
                np.sqrt(_by_threshold(grey, polarity, settings).outlines.moments()[0]).sum()
                for grey in samples
            )

        return Plan("threshold", polarities[0] if len(polarities) == 1 else max(polarities, key=widths))
    finder, verdict = load_finder(
        settings.model, Hardware(settings.device, threads), settings.despite_verdict
    )
    plan = Plan("network", survey=finder.survey(samples), finder=finder, verdict=verdict)
    forced = settings.method == "cells"
    if not forced:
        if settings.method == "network" or settings.model or settings.min_confidence:
            return plan
        middle = samples[0][
            tuple(np.s_[max(0, side // 2 - GLANCE) : side // 2 + GLANCE] for side in samples[0].shape)
        ]
        polarities = [
            one
            for one in polarities
            if _cells(middle, None, Plan("cells", one, WIDTHS[0]), settings.min_area).explained > CLEAN / 2
        ]
        if not polarities or samples[0].size > LARGEST_TRIAL:
            return plan

    @functools.cache
    def seen(index: int) -> Segmentation:
        return finder.find(samples[index], plan.survey)

    def agreement(trial: Plan) -> float:
        scores = []
        for index, grey in enumerate(samples):
            if not len(seen(index).outlines):  # a blank frame says nothing
                continue
            cells = _cells(grey, mask, trial, settings.min_area)
            if cells.explained < CLEAN and not forced:
                return 0.0
            scores.append(_agreement(cells.found, seen(index), mask))
        return float(np.mean(scores or [0]))

    best, highest = plan, -1.0 if forced else AGREEMENT
    for width, polarity in itertools.product(WIDTHS, polarities):
        trial = Plan("cells", polarity, width, plan.survey, finder)
        if highest < AS_GOOD and (score := agreement(trial)) > highest:
            best, highest = trial, score
    return best


def _mended(found: Segmentation, grey: np.ndarray, region: np.ndarray, finder: Finder) -> Segmentation:
    """Add the network's bubbles in a region that is not convex, as two are when their film is broken."""
    left, top, width, height = cv2.boundingRect(region)
    margin = 24 + max(width, height) // 2
    part = np.s_[max(0, top - margin) : top + height + margin, max(0, left - margin) : left + width + margin]
    corner = part[1].start, part[0].start
    seen = finder.find(grey[part])
    centres = np.column_stack(seen.outlines.moments()[1:]) + corner
    seen = seen.select(
        np.array([cv2.pointPolygonTest(region, centre, False) > 0 for centre in centres.tolist()], bool)
    )
    seen = seen.select(_at(found.labels[part], *seen.outlines.moments()[1:]) == 0)
    labels = np.zeros_like(found.labels)
    labels[part] = seen.labels * (found.labels[part] == 0)
    if len(seen.outlines) and found.air is not None:  # a region that holds bubbles is not the open air
        cv2.fillPoly(found.air.view(np.uint8), [region], (0,))
    return found.plus(Segmentation(seen.outlines.moved(seen.outlines.points + corner), labels))


def _find(grey: np.ndarray, mask: np.ndarray | None, plan: Plan, settings: SegmentSettings) -> Segmentation:
    if plan.finder is None:
        return _by_threshold(grey, plan.polarity, settings)
    if plan.method == "cells":
        cells = _cells(grey, mask, plan, settings.min_area)
        if cells.explained >= CLEAN or settings.method == "cells":
            found = cells.found
            for region in cells.doubtful:
                found = _mended(found, grey, region, plan.finder)
            return found
    return plan.finder.find(grey, plan.survey, settings.min_confidence or SURE)


def segment(grey: np.ndarray, mask: np.ndarray | None, plan: Plan, settings: SegmentSettings) -> Segmentation:
    """The bubbles in a photograph, within the mask and the limits on area, confidence and sharpness."""
    found = _find(grey, mask, plan, settings)
    from_network = "confidence" in found.columns
    contrast, sharpness, support = rate_edges(grey, found.outlines)
    columns = {"confidence": support, "sharpness": sharpness.round(3), "hidden": np.zeros(len(support), bool)}
    found = dataclasses.replace(found, columns=columns | found.columns)
    if from_network and len(contrast):
        unreal = (contrast < FAINTEST * np.median(contrast)) & (found.columns["confidence"] < CERTAIN)
        if grey.dtype == np.uint8:
            unreal |= (contrast < BLOTCH_LEVELS) & (found.outlines.moments()[0] < BLOTCH_AREA)
        found = found.select(~unreal)
    areas = found.outlines.moments()[0] + 1e-6
    keep = (areas >= settings.min_area) & (areas <= (settings.max_area or np.inf))
    keep &= found.columns["sharpness"] >= settings.min_sharpness
    return found.select(keep & (found.columns["confidence"] >= (settings.min_confidence or 0)))


def by_network(grey: np.ndarray, finder: Finder) -> Segmentation:
    """What `extract` finds in one picture with this segmenter, and default settings."""
    plan = Plan("network", survey=finder.survey([grey]), finder=finder)
    return segment(grey, None, plan, SegmentSettings())
