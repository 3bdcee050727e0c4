"""Scores of a forecast of a foam, and of one measured table of bubbles against another."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from bubbletool.errors import InputError
from bubbletool.foam.table.columns import frame_rows, length_unit, require_times, source_name, without_units
from bubbletool.foam.table.fates import is_cut
from bubbletool.foam.table.timeline import INSTANT, duration_text, foam_at
from bubbletool.metrics.perimeter_grid import PAPER_CELL, PerimeterGrid, grid_scores

#: The column of a forecast that holds each baseline's area.
BASELINES = {"no_change": "seen_area", "von_neumann": "von_neumann_area", "wet_law": "wet_law_area"}


@dataclasses.dataclass(frozen=True)
class Comparison:
    """A forecast for one time beside what happened. Column names have no units."""

    forecast: pd.DataFrame
    real: pd.DataFrame  #: every bubble that exists at that time
    scored: pd.DataFrame  #: the forecast's rows whose outcome is known
    outcome: pd.DataFrame  #: row for row with `scored`

    def grid(self, unit: str, cell_size: float | None = None) -> PerimeterGrid:
        """Cells of the paper's size if that suits the bubbles, and otherwise of their mean diameter."""
        sizes = pd.concat([self.real["area"], self.forecast.get("seen_area", self.forecast["area"])])
        diameter = 2 * np.sqrt(sizes.mean() / np.pi) or 1.0
        suits = unit == "mm" and 1 / 4 < diameter / PAPER_CELL < 4
        seen = [as_baseline(self.forecast, "seen_area")] if "seen_x" in self.forecast else []
        cell = cell_size or (PAPER_CELL if suits else float(f"{diameter:.2g}"))
        return PerimeterGrid.around(cell, self.forecast, self.real, *seen)


def score_bubbles(
    prediction: pd.DataFrame, reference: pd.DataFrame, cell_size: float | None = None
) -> dict[str, Any]:
    """Score two tables from `read_bubbles`; `kind` in the result is "forecast" or "measurement".

    Their track numbers need not be related. `cell_size` is that of the grid for a forecast.
    """
    unit = common_unit(prediction, reference)
    first, second = without_units(prediction), without_units(reference)
    if not _is_forecast(first, second):
        return _score_measurement(first, second, unit)
    comparisons = [compare(first.iloc[rows], second) for rows in frame_rows(first)]
    return score_forecasts(comparisons, unit, cell_size)


def _is_forecast(table: pd.DataFrame, reference: pd.DataFrame) -> bool:
    """Ours says so. Another tool's is one frame, with the track numbers of a longer reference."""
    if "seen_time" in table:
        return True
    is_one_frame = table["frame"].nunique() == 1 and reference["frame"].nunique() > 1
    return is_one_frame and "time" in reference and _same_tracks(table, reference)


def common_unit(prediction: pd.DataFrame, reference: pd.DataFrame) -> str:
    if length_unit(prediction) != length_unit(reference):
        raise InputError(
            f"{source_name(prediction)} is in {length_unit(prediction)} and {source_name(reference)} in "
            f"{length_unit(reference)}. Give --pixel-size."
        )
    return length_unit(reference)


def match(bubbles: pd.DataFrame, real: pd.DataFrame) -> np.ndarray:
    """The row of `real` that is each bubble, or -1: mutually nearest centres, less than a radius apart."""
    if bubbles.empty or real.empty:
        return np.full(len(bubbles), -1)
    ours, theirs = bubbles[["x", "y"]].to_numpy(), real[["x", "y"]].to_numpy()
    distance, nearest = KDTree(theirs).query(ours)
    mutual = KDTree(ours).query(theirs)[1][nearest] == np.arange(len(ours))
    return np.where(mutual & (np.pi * distance**2 < real["area"].to_numpy()[nearest]), nearest, -1)


def _covers(reference: pd.DataFrame, time: float) -> bool:
    return bool(reference["time"].iloc[0] - INSTANT <= time <= reference["time"].iloc[-1] + INSTANT)


def _same_tracks(bubbles: pd.DataFrame, reference: pd.DataFrame) -> bool:
    """Whether one frame's track numbers are the reference's: most lie within a diameter of their twins."""
    real = foam_at(reference, bubbles["time"].iloc[0]).reindex(bubbles["track"]).dropna(subset="x")
    offset = bubbles.set_index("track").loc[real.index, ["x", "y"]] - real[["x", "y"]]
    squared_diameter = 4 * real["last_area"].mean() / np.pi
    return len(real) > 0 and bool((offset**2).sum(axis=1).median() < squared_diameter)


def compare(forecast: pd.DataFrame, reference: pd.DataFrame) -> Comparison:
    """Follow each forecast bubble through the reference's own tracks, unless it is cut or lost."""
    time = forecast["time"].iloc[0]
    require_times(reference)
    if not _covers(reference, time):
        start, end = map(duration_text, reference["time"].iloc[[0, -1]])
        raise InputError(
            f"The forecast is for {duration_text(time)}, and {source_name(reference)} "
            f"runs from {start} to {end}. Forecast a time within that, with --seen-until and --horizon."
        )
    later = foam_at(reference, time)
    later["unknown"] = is_cut(later) | later["lost"]
    real = later[later["area"] > 0]
    scored = forecast[~is_cut(forecast) & (forecast.get("seen_area", 1) > 0)]
    if "seen_time" in forecast and _covers(reference, forecast["seen_time"].iloc[0]):
        seen = foam_at(reference, forecast["seen_time"].iloc[0]).query("area > 0")
        rows = match(as_baseline(scored, "seen_area"), seen)
        scored, outcome = scored[rows >= 0], later.loc[seen.index[rows[rows >= 0]]]
    elif _same_tracks(forecast, reference):
        outcome = later[["x", "y", "area", "perimeter"]].assign(unknown=1.0 * later["unknown"])
        outcome = outcome.reindex(scored["track"], fill_value=0.0)
    else:
        raise InputError(
            f"{source_name(reference)} has other track numbers than the forecast, and not the time that the "
            "forecast starts from. Score against a table that has both times."
        )
    whole = outcome["unknown"].to_numpy() == 0
    if not whole.any():
        raise InputError(
            f"No whole bubble of the forecast is in {source_name(reference)}. Check that it is the same foam."
        )
    return Comparison(forecast, real, scored[whole], outcome[whole])


def as_baseline(forecast: pd.DataFrame, area: str) -> pd.DataFrame:
    """The bubbles where they were seen and of the shape they had, with the areas in the column `area`."""
    growth = (forecast[area] / forecast["seen_area"]).fillna(0.0)
    return forecast.assign(
        x=forecast["seen_x"],
        y=forecast["seen_y"],
        area=forecast[area],
        perimeter=forecast["seen_perimeter"] * growth**0.5,
    )


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _errors(bubbles: pd.DataFrame, real: pd.DataFrame) -> dict[str, float | None]:
    """Mean absolute errors, row for row. A bubble that is gone has no position."""
    names = ["area", "perimeter", "x", "y"]
    area, perimeter, x, y = np.abs(bubbles[names].to_numpy(float) - real[names].to_numpy(float)).T
    exists = real["area"].to_numpy() > 0
    return {
        "area": _share(area.sum(), len(area)),
        "perimeter": _share(perimeter.sum(), len(area)),
        "position": _share(np.hypot(x, y)[exists].sum(), exists.sum()),
    }


def score_forecasts(
    comparisons: Sequence[Comparison], unit: str, cell_size: float | None = None
) -> dict[str, Any]:
    """Scores pooled over forecasts, each beside those of the baselines that the forecasts carry."""
    scored, outcome = pd.concat(c.scored for c in comparisons), pd.concat(c.outcome for c in comparisons)
    real_area = outcome["area"].to_numpy()
    grids = [comparison.grid(unit, cell_size) for comparison in comparisons]

    def on_grid(forecasts: list[pd.DataFrame]) -> dict[str, Any]:
        each = [
            grid_scores(grid.perimeters(forecast), grid.perimeters(comparison.real))
            for grid, forecast, comparison in zip(grids, forecasts, comparisons, strict=True)
        ]
        means = pd.DataFrame(each).mean().to_dict()
        return {"ssim": {"perimeter": means.pop("ssim")}, "grid": means}

    def scores(area: str | None) -> dict[str, Any]:
        """Those of the forecast, or of the baseline whose areas are in the column `area`."""
        bubbles, forecasts = scored, [comparison.forecast for comparison in comparisons]
        if area:
            bubbles = as_baseline(bubbles, area)
            forecasts = [as_baseline(forecast, area) for forecast in forecasts]
        said, gone = bubbles["area"].to_numpy() == 0, real_area == 0
        vanishing = {
            "precision": _share((said & gone).sum(), said.sum()),
            "recall": _share((said & gone).sum(), gone.sum()),
        }
        return {"mae": _errors(bubbles, outcome), "vanishing": vanishing, **on_grid(forecasts)}

    result = {
        "kind": "forecast",
        "unit": unit,
        "bubbles": len(scored),
        "vanished": int((real_area == 0).sum()),
    }
    result |= {"cell_size": grids[0].cell, **scores(None)}
    if "area_low" in scored:
        result["coverage"] = float(
            ((scored["area_low"] <= real_area) & (real_area <= scored["area_high"])).mean()
        )
    baselines = {
        name: scores(area)
        for name, area in BASELINES.items()
        if area in scored and scored[area].notna().all()
    }
    return result | {"baselines": baselines | {"empty": on_grid([c.forecast.iloc[:0] for c in comparisons])}}


def _common_frames(first: pd.DataFrame, reference: pd.DataFrame) -> list[pd.DataFrame]:
    """The bubbles of the frames that both tables have: by time, or by number if either has no times."""
    tables, names = [first, reference], f"{source_name(first)} and {source_name(reference)}"
    numbers = [table["frame"].unique() for table in tables]
    timed = all("time" in table for table in tables)
    keys = [table["time"].round(6) if timed else table["frame"] for table in tables]
    if not timed and {numbers[0][0], numbers[1][0]} == {0, 1} and len(numbers[0]) == len(numbers[1]):
        keys = [key - key.iat[0] for key in keys]  # Fiji counts from 1
    shared = np.intersect1d(*(key.unique() for key in keys))
    # Clocks that differ still agree now and then, by chance.
    by_chance = len(np.intersect1d(*numbers)) / 2 if timed else 0
    if len(shared) <= by_chance:
        raise InputError(
            f"{names} have too few {'times' if timed else 'frames'} in common. Check how each was made."
        )
    return [table[key.isin(shared)] for table, key in zip(tables, keys, strict=True)]


def _score_measurement(first: pd.DataFrame, reference: pd.DataFrame, unit: str) -> dict[str, Any]:
    """Pair the bubbles of the frames that both tables have."""
    if not (first["area"].any() and reference["area"].any()):
        raise InputError(
            f"{source_name(first)} or {source_name(reference)} has only bubbles of area 0. Check the export."
        )
    ours, theirs = _common_frames(first[first["area"] > 0], reference[reference["area"] > 0])
    partner = np.full(len(ours), -1)
    for rows, real_rows in zip(frame_rows(ours), frame_rows(theirs), strict=True):
        nearest = match(ours.iloc[rows], theirs.iloc[real_rows])
        partner[rows] = np.where(nearest >= 0, nearest + real_rows.start, -1)
    found = ours[partner >= 0].reset_index(drop=True)
    real = theirs.iloc[partner[partner >= 0]].reset_index(drop=True)
    whole = ~is_cut(found) & ~is_cut(real)
    # A link is right if two consecutive sightings of a real bubble bear one track number.
    earlier = found["track"].groupby(real["track"]).shift()
    return {
        "kind": "measurement",
        "unit": unit,
        "frames": ours["frame"].nunique(),
        "bubbles": len(found),
        "detection": {
            "precision": _share(len(found), len(ours)),
            "recall": _share(len(found), len(theirs)),
            "f1": _share(2 * len(found), len(ours) + len(theirs)),
        },
        "mae": _errors(found[whole], real[whole]),
        "median_relative_error": {
            name: float((found[name] / real[name] - 1)[whole].abs().median())
            for name in ("area", "perimeter")
        },
        "agreement": {
            "sides": _share((found["sides"] == real["sides"])[whole].sum(), whole.sum()),
            "rim": _share((found["rim"] == real["rim"])[whole].sum(), whole.sum()),
            "links": _share((earlier == found["track"]).sum(), earlier.notna().sum()),
        },
    }
