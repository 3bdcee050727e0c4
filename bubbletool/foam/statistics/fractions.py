"""The share of the picture that gas covers, and the share of the vessel that it fills."""

import dataclasses
from functools import partial

import numpy as np
import pandas as pd

from bubbletool.errors import InputError
from bubbletool.foam.statistics.intervals import Sample, quotient
from bubbletool.foam.statistics.results import Statistics
from bubbletool.foam.statistics.sightings import Sightings, middle
from bubbletool.foam.statistics.view import extents, view_box
from bubbletool.foam.table.columns import frame_rows
from bubbletool.foam.table.fates import earlier_rows, is_cut
from bubbletool.foam.table.power_diagram import contacts
from bubbletool.quantity import Quantity
from bubbletool.subsets import even_subset

FILL_A_VIEW = 20  #: fewer bubbles do not show how large the view is
DIAGRAM_ROWS = 30_000  #: rows whose cells are estimated from a power diagram


def _estimated_cells(seen: Sightings) -> np.ndarray:
    """Each bubble's share of a foam's interior, in some frames; NaN for the rest."""
    cells, spans = np.full(len(seen.rows), np.nan), list(frame_rows(seen.rows))
    count = max(len(spans) * DIAGRAM_ROWS // len(cells), 1)
    for index in even_subset(len(spans), count):
        rows = middle(seen.rows.iloc[spans[index]], DIAGRAM_ROWS)
        cells[rows.index] = contacts(rows[["x", "y"]].to_numpy(), rows["area"].to_numpy()).cell_areas
    return cells


def _view_area(seen: Sightings) -> float | None:
    if given := seen.settings.view_size():
        return given[0] * given[1]
    if "view_area" in seen.rows and seen.rows["view_area"].notna().any():
        return float(seen.rows["view_area"].median())
    if "cell_area" in seen.rows:  # the cells make up the view, and more where bubbles overlap
        return float(seen.rows.groupby("frame")["cell_area"].sum().min()) or None
    if seen.placed and (seen.bubbles or 0) >= FILL_A_VIEW:
        return float(np.ptp(view_box(seen.rows, extents(seen.rows)), axis=0).prod())
    return None


def _share_of_cells(area: np.ndarray, cells: np.ndarray, sample: Sample) -> Quantity:
    return dataclasses.replace(sample, weight=cells).mean(quotient(area, cells)).within(0, 1)


def _sum_in_a_frame(parts: np.ndarray, frames: int, sample: Sample) -> Quantity:
    """Of a sample with a group for each of so many `frames`, or with one for all."""
    each = parts * sample.groups / frames
    every = dataclasses.replace(sample, weight=np.ones(len(parts)))
    return every.around(sample.total(each), each, every.shares()).within(0, 1)


def _count_empty_frames(result: Statistics, seen: Sightings, name: str) -> None:
    if seen.empty_frames and name in result.values and not seen.is_foam:
        filled = len(seen.frames) / (len(seen.frames) + len(seen.empty_frames))
        result.add(name, result.values[name].times(filled))


def add_gas_fraction(result: Statistics, seen: Sightings) -> None:
    """The share of the foam, or of the view, that gas covers. The parts of cut bubbles count."""
    area = seen.rows["area"].to_numpy()
    if "cell_area" in seen.rows or (seen.is_foam and seen.placed):
        cells = seen.rows["cell_area"].to_numpy() if "cell_area" in seen.rows else _estimated_cells(seen)
        fraction = partial(_share_of_cells, area, np.nan_to_num(cells).clip(0))
    elif view := _view_area(seen):
        fraction = partial(_sum_in_a_frame, area * seen.stands_for / view, len(seen.frames))
    else:
        return
    seen.record(result, "gas_fraction", fraction)
    _count_empty_frames(result, seen, "gas_fraction")
    result.facts["gas_fraction_of"] = "volume" if seen.is_simulated and not seen.is_planar else "area"


def _volumes_in_view(seen: Sightings, volume: np.ndarray) -> np.ndarray:
    """A cut bubble is as thick as when it was whole. A hidden one counts at its next sighting."""
    if not seen.is_film:
        return volume
    area, cut = seen.rows["area"].to_numpy(), is_cut(seen.rows)
    thickness = pd.Series(np.where(cut, np.nan, volume / area))
    when_whole = thickness.groupby(seen.rows["track"]).transform("median").to_numpy()
    volume = np.where(cut & ~np.isnan(when_whole), area * when_whole, volume)
    earlier, frame = earlier_rows(seen.rows), seen.by_frame.group
    return volume * np.where(earlier >= 0, frame - frame[earlier], 1)


def check_depth(seen: Sightings) -> None:
    if seen.is_planar or seen.is_simulated:
        raise InputError(
            f"{seen.name} is a solver's, so its gas_fraction is its void fraction. Leave out --depth."
        )
    if seen.is_foam:
        raise InputError(
            f"{seen.name} is a foam, which is sized by area. Leave out --depth, or give --kind dispersed."
        )
    if seen.unit != "mm":
        raise InputError(f"{seen.name} is in pixels, and --depth is in mm. Give --pixel-size.")


def add_void_fraction(result: Statistics, seen: Sightings, depth: float) -> None:
    """The share of the volume in view that the bubbles fill."""
    view = _view_area(seen)
    if view is None:
        raise InputError(f"{seen.name} does not show how large the view is. With --depth, give --view too.")
    assert seen.volume is not None
    parts = _volumes_in_view(seen, seen.volume) * seen.stands_for / (view * depth)
    seen.record(result, "void_fraction", partial(_sum_in_a_frame, parts, len(seen.frames)))
    _count_empty_frames(result, seen, "void_fraction")
