"""How alike two pictures are."""

from typing import Any

import numpy as np

from bubbletool.errors import InputError
from bubbletool.metrics.ssim import ssim_map


def _in_unit_range(image: np.ndarray) -> np.ndarray:
    return image / np.iinfo(image.dtype).max if image.dtype.kind == "u" else image


def score_images(image: np.ndarray, reference: np.ndarray) -> dict[str, Any]:
    """SSIM and errors of two grey pictures. As in MATLAB, an integer type's range counts as 0 to 1."""
    if image.shape != reference.shape:
        raise InputError(
            f"their sizes differ, {image.shape[::-1]} against {reference.shape[::-1]}. Crop them alike."
        )
    image, reference = _in_unit_range(image), _in_unit_range(reference)
    error = np.abs(image - reference)
    scores = {
        "ssim": ssim_map(image, reference).mean(),
        "mae": error.mean(),
        "rmse": np.sqrt((error**2).mean()),
        "max_error": error.max(),
    }
    return {"kind": "images", **{name: {"image": float(value)} for name, value in scores.items()}}
