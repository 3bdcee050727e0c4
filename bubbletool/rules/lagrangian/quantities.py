"""The named quantities of a bubble that a Lagrangian rule is made of. Rates are per minute."""

import dataclasses
import warnings

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from bubbletool.foam.table.fates import is_cut
from bubbletool.foam.table.power_diagram import contacts
from bubbletool.foam.table.timeline import INSTANT, last_frame, until
from bubbletool.rules.classical import has_wet_columns, wet_sides
from bubbletool.rules.films import run_ahead


@dataclasses.dataclass(frozen=True)
class Quantity:
    symbol: str
    latex: str
    meaning: str
    unit: str = ""  #: with {} for the unit of length


QUANTITIES = {
    "sides": Quantity("(n − 6)", "(n - 6)", "its sides, less six"),
    "expected_sides": Quantity(
        "(m − 6)",
        "(m - 6)",
        "its mean sides over the horizon as neighbours vanish and short films flip, less six",
    ),
    "side_change": Quantity("(m − n)", "(m - n)", "its mean sides over the horizon, less its sides now"),
    "wet_sides": Quantity("W", "W", "6nCr/√(3πA) of the wet law, with r averaged over the horizon"),
    "recent_sides": Quantity("Δn_past", r"\Delta n_\mathrm{past}", "its recent mean sides, less its sides"),
    "packing_sides": Quantity(
        "Δn_pack", r"\Delta n_\mathrm{pack}", "the sides that positions and sizes imply, less its sides"
    ),
    "side_contrast": Quantity("D", "D", "its neighbours with fewer sides, less those with more"),
    "short_films": Quantity("F", "F", "its films that are short enough to flip soon, counted softly"),
    "vanishing_neighbours": Quantity("V", "V", "its neighbours that are about to vanish, counted softly"),
    "index": Quantity(
        "I", "I", "its signed convolved index: from −1 among larger bubbles to 1 among smaller ones"
    ),
    "relative_size": Quantity("S", "S", "the logarithm of its area over its neighbours' mean area"),
    "recent_growth": Quantity("G", "G", "its recent growth beyond von Neumann's law and swelling", "{}²/min"),
    "swelling": Quantity(
        "E", "E", "its share, by perimeter, of the gas that the drying foam has lately gained", "{}²/min"
    ),
    "rim": Quantity("R", "R", "1 if it touches the open air"),
    "constant": Quantity("1", "1", "the same for every bubble"),
    "liquid_fraction": Quantity(
        "ε",
        r"\varepsilon",
        "wetness: the share of the foam's interior that is not gas, averaged over the horizon",
    ),
    "border_radius": Quantity(
        "r", "r", "wetness: the Plateau border radius, averaged over the horizon as the foam dries", "{}"
    ),
}
#: These scale other terms, and are no terms themselves.
WETNESS = ("liquid_fraction", "border_radius")
#: A rule has one of these at most, since their difference is `side_change`.
ALTERNATIVES = {"sides", "expected_sides"}
#: These need columns that not every table has.
OPTIONAL = {"wet_sides": ("circularity", "border_radius"), "border_radius": ("border_radius",)}
#: These are zero until a second frame has been seen.
RECENT = ("recent_sides", "recent_growth", "swelling")

#: What moves a bubble: the films, the whole raft's recent shrinking, and the rest of its recent drift.
MOVEMENTS = ("shift", "shrinkage", "drift")

MOST_FRAMES = 25  #: a longer memory is thinned to this many frames


def _recent(
    foam: pd.DataFrame, bubbles: pd.DataFrame, memory: float, names: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Minutes (frames,) and values (names, frames, bubbles) within the memory, but of two frames at least."""
    time = foam["time"].to_numpy()
    previous = time[max(np.searchsorted(time, time[-1]) - 1, 0)]
    window = foam.iloc[np.searchsorted(time, min(time[-1] - memory, previous) - INSTANT) :]
    times = window["time"].unique()
    times = times[:: -int(np.ceil(len(times) / MOST_FRAMES))][::-1]
    frame, bubble = (
        pd.Index(times).get_indexer(window["time"]),
        pd.Index(bubbles["track"]).get_indexer(window["track"]),
    )
    known = (frame >= 0) & (bubble >= 0) & ~is_cut(window)
    values = np.full((len(names), len(times), len(bubbles)), np.nan)
    values[:, frame[known], bubble[known]] = window[names].to_numpy(float)[known].T
    return times / 60, values


def _slope(minutes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The median slope between frames half the memory apart, which one bad frame does not move."""
    lag = max(len(minutes) // 2, 1)
    return np.nanmedian((values[lag:] - values[:-lag]) / (minutes[lag:] - minutes[:-lag])[:, None], axis=0)


def _neighbour_pairs(bubbles: pd.DataFrame, implied: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each bubble and each of its neighbours: the table's own, or else those `implied`."""
    if "neighbours" not in bubbles:
        return np.append(*implied.T), np.append(*implied.T[::-1])
    listed = pd.to_numeric(bubbles["neighbours"].str.split().explode(), errors="coerce")
    other = pd.Index(bubbles["track"]).get_indexer(listed)
    return listed.index.to_numpy()[other >= 0], other[other >= 0]


def signed_index(position: np.ndarray, perimeter: np.ndarray, spatial_range: float) -> np.ndarray:
    """GPRL Eq. 2 with each other bubble as a reference volume, divided by the same sum without signs."""
    pairs = KDTree(position).query_pairs(3 * spatial_range, output_type="ndarray")
    own, other = np.append(*pairs.T), np.append(*pairs.T[::-1])
    weight = (
        np.exp(-((position[own] - position[other]) ** 2).sum(axis=1) / (2 * spatial_range**2))
        * perimeter[other]
    )
    signed = np.bincount(own, np.where(perimeter[other] <= perimeter[own], weight, -weight), len(perimeter))
    return signed / np.maximum(np.bincount(own, weight, len(perimeter)), np.finfo(float).tiny)


def _movements(position: np.ndarray, shift: np.ndarray, drift: np.ndarray) -> dict[str, np.ndarray]:
    """Each of `MOVEMENTS` along each axis, as in `drift_x`."""
    drift, offset = np.nan_to_num(drift), position - position.mean(axis=0)
    shrinkage = offset * (offset * drift).sum() / (offset**2).sum()
    parts = zip(MOVEMENTS, (shift, shrinkage, drift - shrinkage), strict=True)
    return {f"{name}_{axis}": part[:, k] for name, part in parts for k, axis in enumerate("xy")}


def _mean_ahead(drying: float) -> float:
    """The mean over the horizon, as a share of its value now, of what falls by the factor exp(-drying)."""
    return float(-np.expm1(-drying) / drying) if drying > 0 else 1.0


def _liquid_fraction(foam: pd.DataFrame, now: float, minutes: np.ndarray, ahead: float) -> float:
    """Its mean over the horizon, if the foam goes on drying as it has through the frames at `minutes`."""
    earlier = [last_frame(until(foam, 60 * minute)) for minute in minutes[:-1][:: max(len(minutes) // 4, 1)]]
    fractions = [
        contacts(each[["x", "y"]].to_numpy(), each["area"].to_numpy()).liquid_fraction for each in earlier
    ]
    if not earlier or not np.min([*fractions, now]) > 0:
        return now
    times = [*(each["time"].iloc[0] / 60 for each in earlier), minutes[-1]]
    return now * _mean_ahead(
        -np.polyfit(np.subtract(times, minutes[-1]), np.log([*fractions, now]), 1)[0] * ahead
    )


def observe(foam: pd.DataFrame, horizon: float, memory: float, rate_constant: float) -> pd.DataFrame:
    """The quantities of each bubble in the last frame of `foam`, row for row with `last_frame`.

    `rate_constant` is von Neumann's, and `horizon` and `memory` are in seconds. Further columns serve the
    forecast of sides and positions: `final_sides`, and the `MOVEMENTS` along each axis.
    """
    bubbles, ahead = last_frame(foam), horizon / 60
    position, count = bubbles[["x", "y"]].to_numpy(), len(bubbles)
    area, perimeter, sides = bubbles[["area", "perimeter", "sides"]].to_numpy(float).T
    radius = np.sqrt(area.mean() / np.pi)
    found = contacts(position, area)
    outlook = run_ahead(found, position, area, sides, is_cut(bubbles), rate_constant * ahead)
    own, other = _neighbour_pairs(bubbles, found.pairs)

    def over_neighbours(values: np.ndarray) -> np.ndarray:
        return np.bincount(own, values, count)

    wet = ["border_radius"] if "border_radius" in foam else []
    minutes, past = _recent(foam, bubbles, memory, ["area", "sides", "x", "y", *wet])
    shortness = np.nan_to_num(np.exp(-((found.lengths / (0.6 * radius)) ** 2)))
    with warnings.catch_warnings(
        action="ignore", category=RuntimeWarning
    ):  # what is unknown is NaN, and then 0
        # Growth is added to the last area, so that area's noise is kept out of the recent growth.
        before = slice(-1 if len(minutes) > 2 else None)
        growth, recent_sides = _slope(minutes[before], past[0, before]), np.nanmean(past[1], axis=0)
        swelling = perimeter * np.nansum(growth) / perimeter[np.isfinite(growth)].sum()
        quantities = {
            "sides": sides - 6,
            "expected_sides": outlook.mean_sides - 6,
            "side_change": outlook.mean_sides - sides,
            "recent_sides": recent_sides - sides,
            "packing_sides": found.sides - sides,
            "side_contrast": over_neighbours(np.sign(sides[own] - sides[other])),
            "short_films": np.bincount(found.pairs.ravel(), np.repeat(shortness, 2), count),
            "vanishing_neighbours": over_neighbours(
                np.maximum(1 - outlook.final_area / area, 0.0)[other] ** 2
            ),
            "index": signed_index(position, perimeter, 2 * radius),
            "relative_size": np.log(area * np.bincount(own, minlength=count) / over_neighbours(area[other])),
            "recent_growth": growth - swelling - rate_constant * (recent_sides - 6),
            "swelling": swelling,
            "rim": bubbles["rim"].to_numpy(float),
            "constant": 1.0,
            "liquid_fraction": _liquid_fraction(foam, found.liquid_fraction, minutes, ahead),
            "final_sides": outlook.final_sides,
            **_movements(
                position,
                outlook.shift,
                np.column_stack([_slope(minutes, each) for each in past[2:4]]) * ahead,
            ),
        }
        if wet:
            drying = -np.nanmedian(_slope(minutes, np.log(past[4]))) * ahead
            border_radius = bubbles["border_radius"].fillna(bubbles["border_radius"].median())
            quantities["border_radius"] = border_radius * _mean_ahead(drying)
            if has_wet_columns(bubbles):
                quantities["wet_sides"] = wet_sides(bubbles.assign(border_radius=quantities["border_radius"]))
    return pd.DataFrame(quantities).astype(float).replace([np.inf, -np.inf], np.nan).fillna(0.0)
