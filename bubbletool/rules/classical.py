"""The baselines: von Neumann's law and its generalisation to wet foams. Rates are per minute."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bubbletool.errors import InputError
from bubbletool.foam.table.columns import source_name
from bubbletool.foam.table.fates import is_cut
from bubbletool.foam.table.growth import estimate, fit_growth, rate_constant, stretches
from bubbletool.foam.table.power_diagram import contacts
from bubbletool.foam.table.timeline import last_frame
from bubbletool.rules.films import MECHANICS, Mechanics, run_ahead
from bubbletool.rules.recent import border_radius_ahead
from bubbletool.rules.settings import RuleSettings

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Law:
    rate_constant: float  #: K₀, area per minute
    low: float  #: its 95% confidence interval
    high: float
    gap: float | None = None  #: H of the wet law, given or fitted
    frozen: bool = False  #: whether K₀ was fitted to forecasts that keep the last frame's sides and wetness
    #: The gas's growth over that of its cell, out to the middle of the films, where K₀ is of the cells.
    gas_share: float = 1.0

    @property
    def gas_rate(self) -> float:
        """K₀ of the areas that are forecast."""
        return self.rate_constant * self.gas_share


def has_wet_columns(bubbles: pd.DataFrame) -> bool:
    return {"circularity", "border_radius"} <= set(bubbles)


def wet_sides(bubbles: pd.DataFrame) -> np.ndarray:
    """6nCr/√(3πA) of GPRL Eq. 6."""
    curved = 6 * bubbles["sides"] * bubbles["circularity"] * bubbles["border_radius"]
    extra_sides = curved / np.sqrt(3 * np.pi * bubbles["area"])
    return np.nan_to_num(extra_sides.to_numpy(float), posinf=0.0, neginf=0.0)


def _border_height(bubbles: pd.DataFrame, film_width: float) -> np.ndarray:
    """2r − π√(rℓ) of GPRL Eq. 6: the part of the gap in which Plateau borders stop the gas."""
    radius = bubbles["border_radius"].fillna(bubbles["border_radius"].median()).fillna(0.0).to_numpy()
    return 2 * radius - np.pi * np.sqrt(np.abs(radius) * film_width)


def wet_drive(bubbles: pd.DataFrame, sides: np.ndarray, gap: float, film_width: float) -> np.ndarray:
    """dA/dt over K₀, by GPRL Eq. 6."""
    return np.maximum(1 - _border_height(bubbles, film_width) / gap, 0.0) * (sides - 6 + wet_sides(bubbles))


def fit_von_neumann(foams: Sequence[pd.DataFrame]) -> Law:
    found, of_gas = rate_constant(*foams), rate_constant(*foams, of_gas=True)
    if found is None or of_gas is None:
        raise InputError(
            f"{', '.join(map(source_name, foams))}: too few whole bubbles with other than six sides can be "
            "followed from frame to frame to give K₀. Check the tracks and the sides."
        )
    gas_share = of_gas.value / found.value if found.value else 1.0
    return Law(60 * found.value, 60 * found.low, 60 * found.high, gas_share=gas_share)


def _fit_wet_law(foams: Sequence[pd.DataFrame], gap: float | None, film_width: float) -> Law | None:
    """Without a `gap`, the law is linear in K₀ and K₀/H. None unless both are clearly positive."""
    parts = []
    for foam in foams:
        drive = wet_drive(foam, foam["sides"].to_numpy(), gap or np.inf, film_width)
        drives = [drive] if gap else [drive, -drive * _border_height(foam, film_width)]
        parts.append(stretches(foam, np.column_stack(drives) / 60))
    fits = fit_growth(parts)
    if fits is None or min(estimate(each).low for each in fits.T) <= 0:
        advice = "Check --gap." if gap else "Give --gap to have it."
        log.info("The wet law does not fit these bubbles, so it is no baseline. %s", advice)
        return None
    found = estimate(fits[:, 0])
    return Law(found.value, found.low, found.high, gap or float(fits[0, 0] / fits[0, 1]))


def fit_laws(foams: Sequence[pd.DataFrame], gap: float | None, film_width: float) -> dict[str, Law]:
    """Each law that the tables allow."""
    laws = {"von_neumann": fit_von_neumann(foams)}
    if all(map(has_wet_columns, foams)) and (wet := _fit_wet_law(foams, gap, film_width)):
        laws["wet_law"] = wet
    return laws


def forecast_areas(
    laws: Mapping[str, Law],
    foam: pd.DataFrame,
    horizon: float,
    settings: RuleSettings,
    mechanics: Mechanics = MECHANICS,
) -> dict[str, np.ndarray]:
    """By each law, the areas of the last frame's bubbles `horizon` seconds later, as their sides change."""
    bubbles, minutes = last_frame(foam), horizon / 60
    position, area, cut = bubbles[["x", "y"]].to_numpy(), bubbles["area"].to_numpy(), is_cut(bubbles)
    gain, sides = laws["von_neumann"].gas_rate * minutes, bubbles["sides"].to_numpy(float)
    outlook = run_ahead(contacts(position, area), position, area, sides, cut, gain, mechanics)
    areas = {"von_neumann": np.where(cut, area, outlook.final_area)}
    wet = laws.get("wet_law")
    if wet and wet.gap and has_wet_columns(bubbles):
        if not wet.frozen:
            sides = outlook.mean_sides
            radius = border_radius_ahead(foam, bubbles, horizon, settings.memory)
            bubbles = bubbles.assign(border_radius=radius)
        drive = wet_drive(bubbles, sides, wet.gap, settings.film_width)
        grown = np.maximum(area + wet.rate_constant * minutes * drive, 0.0)
        areas["wet_law"] = np.where(cut, area, grown)
    return areas
