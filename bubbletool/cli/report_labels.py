"""Printing the scores of one set of label images against another."""

from typing import Any

from bubbletool.cli import console

COLUMNS = ("precision", "recall", "f1", "matched", "predicted", "reference", "mean_iou")
MOST_IMAGES = 20  #: of more, only the pooled scores are printed


def print_scores(scores: dict[str, Any]) -> None:
    images = scores["images"] if 1 < len(scores["images"]) <= MOST_IMAGES else []
    rows = [[image["name"], *(image[key] for key in COLUMNS)] for image in images]
    rows.append([f"all ({len(scores['images'])})", *(scores[key] for key in COLUMNS)])
    title = f"Bubbles matched at an intersection over union above {scores['iou_threshold']:g}"
    console.table(title, ["image", *COLUMNS], rows)
