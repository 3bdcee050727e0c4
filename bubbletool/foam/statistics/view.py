"""The view in which bubbles were seen, and the correction for those that its border cuts."""

import numpy as np
import pandas as pd

from bubbletool.foam.table.fates import is_cut

#: No bubble counts for more than this many times as much as a tiny one, however nearly it fills the view.
MOST_WEIGHT = 10.0


def extents(foam: pd.DataFrame) -> np.ndarray:
    """(rows, 2) each bubble's width and height: its ellipse's where the table has one, else its diameter."""
    across = np.repeat(2 * np.sqrt(foam[["area"]].to_numpy() / np.pi), 2, axis=1)
    if not {"major", "minor", "angle"} <= set(foam):
        return across
    major, minor = foam["major"].to_numpy() ** 2, foam["minor"].to_numpy() ** 2
    excess_along_x = (major - minor) * np.cos(np.radians(foam["angle"].to_numpy())) ** 2
    ellipse = np.sqrt(np.column_stack([minor + excess_along_x, major - excess_along_x]))
    return np.where(np.isnan(ellipse), across, ellipse)


def view_box(foam: pd.DataFrame, sizes: np.ndarray) -> np.ndarray:
    """(low and high, x and y) the box round the whole bubbles, and the gap that so many leave round that."""
    whole = ~is_cut(foam)
    count = foam["track"][whole].nunique() if "track" in foam else whole.sum()
    box = np.empty((2, 2))
    for axis, name in enumerate("xy"):
        centre, half = foam[name].to_numpy()[whole], sizes[whole, axis] / 2
        gap = np.ptp(centre) / max(count - 1, 2)
        box[:, axis] = (centre - half).min() - gap, (centre + half).max() + gap
    return box


def _cutting_sides(box: np.ndarray, centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(x and y) how many of the two sides of the `box` are the nearest to one of these cut bubbles."""
    clearance = np.hstack([centres - sizes / 2 - box[0], box[1] - centres - sizes / 2])
    cuts_some = np.bincount(clearance.argmin(axis=1), minlength=4) > 0
    return cuts_some.reshape(2, 2).sum(axis=0)


def border_weights(foam: pd.DataFrame, view: np.ndarray | None) -> np.ndarray:
    """For each row, 1 over the chance that a bubble of its size lies whole in the view; 0 if it is cut.

    This is the correction of Miles (1974) and Lantuéjoul (1978). Unless the width and height are given as
    `view`, they are those of `view_box`, and a side counts only if it cuts some bubble: a wall cuts none.
    """
    cut, sizes = is_cut(foam), extents(foam)
    open_sides = np.full(2, 2)
    if view is None:
        box = view_box(foam, sizes)
        open_sides = _cutting_sides(box, foam[["x", "y"]].to_numpy()[cut], sizes[cut])
        view = box[1] - box[0]
    chance_x, chance_y = np.maximum(1 - sizes * (open_sides / 2 / view), 0).T
    return np.where(cut, 0.0, 1 / np.maximum(chance_x * chance_y, 1 / MOST_WEIGHT))


def followed_weights(rows: pd.DataFrame, by_chance: np.ndarray) -> np.ndarray:
    """The `border_weights` for a film, whose tracks tell which bubbles were cut and for how long.

    A bubble's whole sightings stand for its own cut ones in which it was at least half in view. Chance is
    left to stand for the bubbles that were never seen whole.
    """
    cut, track = is_cut(rows), rows["track"]
    when_whole = rows["area"].where(~cut).groupby(track).transform("median")
    never_whole = when_whole.isna().sum() / cut.sum()
    half_in_view = pd.Series(cut & (rows["area"] >= when_whole / 2)).groupby(track).transform("sum")
    whole = pd.Series(~cut, rows.index).groupby(track).transform("sum").clip(lower=1)
    weights = 1 + (half_in_view / whole).to_numpy() + never_whole * (by_chance - 1)
    return np.where(cut, 0.0, np.minimum(weights, MOST_WEIGHT))


def without_still(rows: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """The rows of the bubbles that do not stand `still`, and how many do. The view keeps its size."""
    if "still" not in rows or rows["still"].all() or not rows["still"].any():
        return rows, 0
    still = rows["still"].to_numpy(bool)
    count = rows["track"][still].nunique() if "track" in rows else int(still.sum())
    kept = rows[~still]
    if "cell_area" in rows:
        view, left = (part.groupby("frame")["cell_area"].sum() for part in (rows, kept))
        kept = kept.assign(cell_area=kept["cell_area"] * kept["frame"].map(view / left))
    return kept.reset_index(drop=True), count
