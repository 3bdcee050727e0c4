"""Precision, recall and F1 of one set of label images or masks against another."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bubbletool.errors import InputError
from bubbletool.foam.labels.label_images import read_labels
from bubbletool.foam.media import images
from bubbletool.foam.media.frames import Source, find_frames, paired
from bubbletool.outputs import PathLike

log = logging.getLogger(__name__)


def _counted(labels: np.ndarray, mask: np.ndarray | None, min_area: int) -> tuple[np.ndarray, np.ndarray]:
    """For each label its area, and whether it counts: it is large enough, with its centroid in the mask."""
    areas = np.bincount(labels.ravel())
    counted = areas >= max(min_area, 1)
    counted[0] = False
    if mask is not None:
        rows, columns = (
            np.bincount(labels.ravel(), place.ravel()) / np.maximum(areas, 1)
            for place in np.indices(labels.shape, np.int32)
        )
        counted &= mask[rows.round().astype(int), columns.round().astype(int)]
    return areas, counted


def match_labels(
    predicted: np.ndarray,
    true: np.ndarray,
    mask: np.ndarray | None = None,
    min_area: int = 10,
    iou: float = 0.5,
) -> tuple[np.ndarray, int, int]:
    """Each match's intersection over union, and the numbers of predicted and of true bubbles."""
    areas, counted = _counted(predicted, mask, min_area)
    true_areas, true_counted = _counted(true, mask, min_area)
    both = (predicted > 0) & (true > 0)
    pair_keys = predicted[both].astype(np.int64) * len(true_areas) + true[both]
    pair_keys, shared = np.unique(pair_keys, return_counts=True)
    ours, theirs = np.divmod(pair_keys, len(true_areas))
    overlap = shared / (areas[ours] + true_areas[theirs] - shared)
    matches = (overlap > iou) & counted[ours] & true_counted[theirs]
    return overlap[matches], int(counted.sum()), int(true_counted.sum())


def pooled_scores(matches: Sequence[tuple[np.ndarray, int, int]]) -> dict[str, Any]:
    """The scores of several results of `match_labels` together. What has no denominator is NaN."""
    overlaps = np.concatenate([match[0] for match in matches])
    matched = len(overlaps)
    predicted = sum(match[1] for match in matches)
    true = sum(match[2] for match in matches)
    ratios = {
        "precision": (matched, predicted),
        "recall": (matched, true),
        "f1": (2 * matched, predicted + true),
        "mean_iou": (float(overlaps.sum()), matched),
    }
    scores = {name: above / below if below else float("nan") for name, (above, below) in ratios.items()}
    return scores | {"matched": matched, "predicted": predicted, "reference": true}


def score_labels(
    prediction: Source,
    reference: Source,
    mask: PathLike | None = None,
    *,
    min_area: int = 10,
    iou: float = 0.5,
) -> dict[str, Any]:
    """Score label images or masks (files, folders or globs), pooled over the set and for each image.

    A bubble is a 4-connected region of at least `min_area` pixels whose centroid is in the white part of
    `mask`. Two match if their intersection over union is above `iou`.
    """
    if not 0.5 <= iou < 1:
        raise InputError(f"The intersection over union is {iou}. It must be at least 0.5 and below 1.")
    skip = [Path(mask)] if mask else []
    predictions, references = (find_frames(one, skip, series=False) for one in (prediction, reference))
    matches = []
    for predicted, true in zip(paired(references, predictions, "prediction"), references, strict=True):
        region = images.read_mask(mask, true.shape) if mask else None
        matches.append(match_labels(read_labels(predicted), read_labels(true), region, min_area, iou))
    if len(predictions) > len(references):
        log.info("Left out %d predicted images that have no reference.", len(predictions) - len(references))
    each = [{"name": true.name} | pooled_scores([one]) for true, one in zip(references, matches, strict=True)]
    return pooled_scores(matches) | {"iou_threshold": iou, "images": each}
