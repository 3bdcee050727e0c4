"""What a bubbles table leaves unsaid, from its positions and sizes: tracks, sides, the rim and a cut edge."""

import logging

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from bubbletool.errors import InputError
from bubbletool.foam.table.columns import (
    frame_rows,
    in_order,
    length_unit,
    source_name,
    with_units,
    without_units,
)
from bubbletool.foam.table.power_diagram import contacts
from bubbletool.foam.tracking.linking import link

log = logging.getLogger(__name__)

#: Two rows of a frame are one bubble if centres and radii differ by under this share of a radius.
SAME = 0.1
#: A side is straight if the foam is at least this share as wide within `EDGE_DEPTHS[0]` mean radii of
#: it as within `EDGE_DEPTHS[1]`. Chosen between simulated rafts, round and long, and crops of them.
STRAIGHT = 0.85
EDGE_DEPTHS = (2.0, 8.0)


def completed(table: pd.DataFrame, *, tracks: bool = True, sides: bool = True) -> pd.DataFrame:
    """A table from `read_tables`, with a perimeter, and with `tracks` and `sides` where it had none."""
    name, unit, foam = source_name(table), length_unit(table), without_units(table)
    if not {"x", "y"} <= set(foam):
        raise InputError(f"{name} has no columns x and y. Export those, or name them as in --column x=Left.")
    circle = 2 * np.sqrt(np.pi * foam["area"])
    foam["perimeter"] = foam["perimeter"].fillna(circle) if "perimeter" in foam else circle
    if "track" not in foam:
        foam = _one_row_a_bubble(foam, name)
    if "track" in foam:
        foam = _numbered(foam, name).sort_values(["frame", "track"], ignore_index=True)
    elif tracks:
        log.info("%s has no tracks, so bubbles are linked by position and size.", name)
        foam = link(foam.drop(columns="neighbours", errors="ignore"))
        foam = foam.sort_values(["frame", "track"], ignore_index=True)
    if sides:
        _add_contacts(foam, name)
    table = with_units(in_order(foam), unit)
    table.attrs["source"] = name
    return table


def _one_row_a_bubble(foam: pd.DataFrame, name: str) -> pd.DataFrame:
    """Without the rows that measure a bubble a second time."""
    position, radius = foam[["x", "y"]].to_numpy(), np.sqrt(foam["area"].to_numpy() / np.pi)
    # Along a third axis, the frames are too far apart to be confused.
    points = np.column_stack([position, 4 * radius.max() * foam["frame"].to_numpy()])
    kept = np.arange(len(foam))
    while len(kept) > 1:
        distances, neighbours = KDTree(points[kept]).query(points[kept], k=2)
        other = kept[neighbours[:, 1]]
        difference = np.maximum(distances[:, 1], np.abs(radius[other] - radius[kept]))
        again = (difference < SAME * radius[kept]) & (other <= kept)
        if not again.any():
            break
        kept = kept[~again]
    if len(kept) < len(foam):
        log.info("%s: %d rows measure a bubble twice, and count once.", name, len(foam) - len(kept))
    return foam.iloc[kept].reset_index(drop=True)


def _numbered(foam: pd.DataFrame, name: str) -> pd.DataFrame:
    """With whole track numbers, and a track of its own for each row that had none."""
    loose = foam["track"].isna()
    foam.loc[loose, "track"] = foam["track"].max() + 1 + np.arange(loose.sum())
    foam["track"] = foam["track"].astype(int)
    twice = foam.duplicated(["frame", "track"])
    if twice.any():
        frame, track = foam.loc[twice.idxmax(), ["frame", "track"]]
        raise InputError(
            f"{name}: track {track} is twice in frame {frame}. "
            "Keep one film in a table. Or remove one row, or the track column to link afresh."
        )
    return foam


def at_cut_edge(position: np.ndarray, area: np.ndarray, outermost: np.ndarray) -> np.ndarray:
    """Whether each bubble lies along a side of the view that cuts the foam.

    Such sides are straight and meet in a corner. A raft's own rim curves away, though a long one has two
    straight sides.
    """
    radius, usual = np.sqrt(area / np.pi), np.sqrt(area.mean() / np.pi)
    shallow, deep = (depth * usual for depth in EDGE_DEPTHS)
    if np.ptp(position, axis=0).min() <= deep / 2:
        return np.zeros(len(area), bool)
    reach = np.where(outermost, radius + shallow, radius)

    def by_straight_side(across: np.ndarray, along: np.ndarray) -> np.ndarray:
        found = np.zeros(len(area), bool)
        for depth in (across - across.min(), across.max() - across):
            if np.ptp(along[depth <= shallow]) >= STRAIGHT * np.ptp(along[depth <= deep]):
                found |= depth < reach
        return found

    x, y = position.T
    by_x, by_y = by_straight_side(x, y), by_straight_side(y, x)
    if by_x.any() and by_y.any():
        return by_x | by_y
    return np.zeros(len(area), bool)


def _add_contacts(foam: pd.DataFrame, name: str) -> None:
    if "sides" not in foam or "rim" not in foam or foam["sides"].isna().any():
        log.info("%s: missing sides and rim contact are estimated from positions and sizes.", name)
        position, area = foam[["x", "y"]].to_numpy(), foam["area"].to_numpy()
        sides, rim = np.zeros(len(foam)), np.zeros(len(foam), bool)
        for frame in frame_rows(foam):
            rows = frame.start + np.flatnonzero(area[frame] > 0)
            found = contacts(position[rows], area[rows])
            sides[rows], rim[rows] = found.sides, found.rim
        if {"sides", "rim", "border"}.isdisjoint(foam):
            cut = at_cut_edge(position, area, rim)
            if cut.any():
                log.info(
                    "%s ends in straight edges, so the bubbles along them count as cut by the view.", name
                )
                foam["border"] = cut
                rim &= ~cut
        foam["sides"] = foam["sides"].where(foam["sides"].notna(), sides) if "sides" in foam else sides
        foam["rim"] = foam.get("rim", rim)
    foam["sides"] = foam["sides"].round().astype(int)
