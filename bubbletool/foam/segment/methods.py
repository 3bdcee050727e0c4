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
from bubbletool.foam.segment.judging import is_blotch, is_dust
from bubbletool.foam.segment.settings import Method, Polarity, SegmentSettings
from bubbletool.foam.segment.threshold import find_by_threshold
from bubbletool.foam.segmentation import Segmentation
from bubbletool.geometry.containment import encloses
from bubbletool.geometry.outlines import Outlines
from bubbletool.runtime import Hardware
from bubbletool.verdict import Verdict

CLEAN = 0.85  #: the share of a frame's edges that `cells` must explain
AGREEMENT = 0.975  #: the F1 between `cells` and the network at which `cells` may stand in for it
AS_GOOD = 0.99  #: and at which no other filter is tried
WIDTHS = (1.4, 0.7, 2.8)  #: of the filters that `cells` is tried with, in pixels
#: Two radii are alike within so many pixels, and this share.
ALIKE_PIXELS, ALIKE_SHARE = 0.75, 0.07
#: At this `unexplained` share the network knows that it misses bubbles. It must still have found `ENOUGH`.
MISSING, ENOUGH = 0.12, 20
MENDING_MARGIN = 24  #: the least pixels of context round a region that the network is asked about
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


def _at_centres(picture: np.ndarray, outlines: Outlines) -> np.ndarray:
    _, x, y = outlines.moments()
    rows = y.round().astype(int).clip(0, picture.shape[0] - 1)
    columns = x.round().astype(int).clip(0, picture.shape[1] - 1)
    return picture[rows, columns]


def _agreement(cells: Segmentation, network: Segmentation, mask: np.ndarray | None) -> float:
    """The F1 of two sets of outlines that should hardly differ: a match has the same place and size."""
    if mask is not None:
        cells, network = (found.select(_at_centres(mask, found.outlines)) for found in (cells, network))
    radius = np.sqrt(cells.outlines.moments()[0] / np.pi)
    radius_by_label = np.sqrt(np.append(0, network.outlines.moments()[0]) / np.pi)
    label = _at_centres(network.labels, cells.outlines)
    alike = np.abs(radius - radius_by_label[label]) < ALIKE_PIXELS + ALIKE_SHARE * radius
    matched = np.count_nonzero(np.unique(label[alike]))
    if network.unexplained > MISSING and len(network.outlines) >= ENOUGH:
        return matched / len(network.outlines)
    return 2 * matched / max(len(cells.outlines) + len(network.outlines), 1)


def _by_threshold(grey: np.ndarray, polarity: Polarity, settings: SegmentSettings) -> Segmentation:
    return find_by_threshold(
        grey, polarity == "bright", settings.enlarge, settings.median, settings.threshold
    )


def _threshold_plan(
    samples: Sequence[np.ndarray], polarities: list[Polarity], settings: SegmentSettings
) -> Plan:
    """With the polarity in which the recipe finds more outline."""

    def total_width(polarity: Polarity) -> float:
        found = (_by_threshold(grey, polarity, settings) for grey in samples)
        return sum(np.sqrt(one.outlines.moments()[0]).sum() for one in found)

    return Plan("threshold", polarities[0] if len(polarities) == 1 else max(polarities, key=total_width))


def _might_be_cells(grey: np.ndarray, polarity: Polarity, min_area: float) -> bool:
    if grey.size > LARGEST_TRIAL:
        return False
    rows, columns = (np.s_[max(0, side // 2 - GLANCE) : side // 2 + GLANCE] for side in grey.shape)
    return (
        _cells(grey[rows, columns], None, Plan("cells", polarity, WIDTHS[0]), min_area).explained > CLEAN / 2
    )


def _cells_plan(
    network: Plan,
    samples: Sequence[np.ndarray],
    mask: np.ndarray | None,
    polarities: list[Polarity],
    settings: SegmentSettings,
) -> Plan:
    """The form of `cells` that agrees best with the `network`, which stays if none agrees well enough."""
    forced = settings.method == "cells"

    @functools.cache
    def seen(index: int) -> Segmentation:
        assert network.finder is not None
        return network.finder.find(samples[index], network.survey, mask=mask)

    def agreement(trial: Plan) -> float:
        scores = []
        for index, grey in enumerate(samples):
            if not len(seen(index).outlines):  # a blank frame says nothing
                continue
            cells = _cells(grey, mask, trial, settings.min_area)
            if cells.explained < CLEAN and not forced:
                return 0.0
            scores.append(_agreement(cells.found, seen(index), mask))
        return float(np.mean(scores)) if scores else 0.0

    best = network
    highest = -1.0 if forced else AGREEMENT
    for width, polarity in itertools.product(WIDTHS, polarities):
        trial = dataclasses.replace(network, method="cells", polarity=polarity, width=width)
        score = agreement(trial)
        if score > highest:
            best, highest = trial, score
        if highest >= AS_GOOD:
            break
    return best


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
        return _threshold_plan(samples, polarities, settings)
    hardware = Hardware(settings.device, threads)
    finder, verdict = load_finder(settings.model, hardware, settings.despite_verdict)
    network = Plan("network", survey=finder.survey(samples), finder=finder, verdict=verdict)
    if settings.method != "cells":
        if settings.method == "network" or settings.model or settings.min_confidence:
            return network
        polarities = [one for one in polarities if _might_be_cells(samples[0], one, settings.min_area)]
    return _cells_plan(network, samples, mask, polarities, settings)


def _rated(found: Segmentation, grey: np.ndarray) -> tuple[Segmentation, np.ndarray]:
    """With every column that a photograph's bubbles have, and the contrast of each one's edge."""
    contrast, sharpness, support = rate_edges(grey, found.outlines)
    columns = {"confidence": support, "sharpness": sharpness.round(3), "hidden": np.zeros(len(support), bool)}
    return dataclasses.replace(found, columns=columns | found.columns), contrast


def _believed(found: Segmentation, grey: np.ndarray) -> Segmentation:
    """The network's bubbles, `_rated`, less those that are only dust or noise."""
    found, contrast = _rated(found, grey)
    if not len(contrast):
        return found
    area = found.outlines.moments()[0]
    unreal = is_dust(area, contrast, found.columns["confidence"])
    if grey.dtype == np.uint8:
        unreal |= is_blotch(area, contrast)
    return found.select(~unreal)


def _mended(found: Segmentation, grey: np.ndarray, region: np.ndarray, finder: Finder) -> Segmentation:
    """Add the network's bubbles in a region that is not convex, as two are when their film is broken."""
    left, top, width, height = cv2.boundingRect(region)
    margin = MENDING_MARGIN + max(width, height) // 2
    part = np.s_[max(0, top - margin) : top + height + margin, max(0, left - margin) : left + width + margin]
    corner = part[1].start, part[0].start
    seen = _believed(finder.find(grey[part]), grey[part])
    centres = np.column_stack(seen.outlines.moments()[1:]) + corner
    in_region = encloses(Outlines.of([region]).edges(), centres)
    seen = seen.select(in_region & (_at_centres(found.labels[part], seen.outlines) == 0))
    labels = np.zeros_like(found.labels)
    labels[part] = np.where(found.labels[part] == 0, seen.labels, 0)
    if len(seen.outlines) and found.air is not None:  # a region that holds bubbles is not the open air
        cv2.fillPoly(found.air.view(np.uint8), [region], (0,))
    return found.plus(Segmentation(seen.outlines.moved(seen.outlines.points + corner), labels))


def _find(grey: np.ndarray, mask: np.ndarray | None, plan: Plan, settings: SegmentSettings) -> Segmentation:
    if plan.finder is None:
        return _rated(_by_threshold(grey, plan.polarity, settings), grey)[0]
    if plan.method == "cells":
        cells = _cells(grey, mask, plan, settings.min_area)
        if cells.explained >= CLEAN or settings.method == "cells":
            found = cells.found
            for region in cells.doubtful:
                found = _mended(found, grey, region, plan.finder)
            return _rated(found, grey)[0]
    return _believed(plan.finder.find(grey, plan.survey, settings.min_confidence, mask), grey)


def segment(grey: np.ndarray, mask: np.ndarray | None, plan: Plan, settings: SegmentSettings) -> Segmentation:
    """The bubbles in a photograph that are within the limits on area, confidence and sharpness.

    Only the part inside `mask` is judged. The caller cuts the bubbles to it.
    """
    found = _find(grey, mask, plan, settings)
    areas = found.outlines.moments()[0] + 1e-6
    keep = (areas >= settings.min_area) & (areas <= (settings.max_area or np.inf))
    keep &= found.columns["sharpness"] >= settings.min_sharpness
    keep &= found.columns["confidence"] >= (settings.min_confidence or 0)
    return found.select(keep)


def by_network(grey: np.ndarray, finder: Finder) -> Segmentation:
    """What `extract` finds in one picture with this segmenter, and default settings."""
    plan = Plan("network", survey=finder.survey([grey]), finder=finder)
    return segment(grey, None, plan, SegmentSettings())
