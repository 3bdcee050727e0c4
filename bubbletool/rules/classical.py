"""The baselines: von Neumann's law and its generalisation to wet foams. Rates are per minute."""

import dataclasses

import numpy as np
import pandas as pd

from bubbletool.foam.table.robust import fit_linear
from bubbletool.rules.settings import RuleSettings

RESAMPLES = 200


@dataclasses.dataclass(frozen=True)
class Law:
    rate_constant: float  #: K₀, area per minute
    low: float  #: its 95% confidence interval
    high: float


def has_wet_columns(bubbles: pd.DataFrame) -> bool:
    return {"circularity", "border_radius"} <= set(bubbles)


def wet_sides(bubbles: pd.DataFrame) -> np.ndarray:
    """6nCr/√(3πA) of GPRL Eq. 6."""
    curved = 6 * bubbles["sides"] * bubbles["circularity"] * bubbles["border_radius"]
    return (curved / np.sqrt(3 * np.pi * bubbles["area"])).fillna(0.0).to_numpy()


def drives(bubbles: pd.DataFrame, settings: RuleSettings) -> dict[str, np.ndarray]:
    """dA/dt over K₀, by each law that the table and the settings allow."""
    laws = {"von_neumann": bubbles["sides"].to_numpy() - 6.0}
    if has_wet_columns(bubbles) and settings.gap:
        radius = bubbles["border_radius"].fillna(bubbles["border_radius"].median()).fillna(0.0).to_numpy()
        film = 1 - (2 * radius - np.pi * np.sqrt(np.abs(radius) * settings.film_width)) / settings.gap
        laws["wet_law"] = np.maximum(film, 0.0) * (laws["von_neumann"] + wet_sides(bubbles))  # GPRL Eq. 6
    return laws


def fit_laws(examples: pd.DataFrame, settings: RuleSettings) -> dict[str, Law]:
    """Fit each K₀ with the rule's own loss. Whole bubbles are resampled, since one's examples are alike."""
    rate, floor = examples["rate"].to_numpy(), examples["floor"].to_numpy()
    bubble, names = pd.factorize(examples["bubble"])
    random, laws = np.random.default_rng(settings.seed), {}
    for name, drive in drives(examples, settings).items():
        constant = fit_linear(drive[:, None], rate, floor)[0]
        resampled = [
            fit_linear(
                drive[:, None], rate, floor, start=constant * drive, counts=counts[bubble], iterations=10
            )[0]
            for counts in random.poisson(1.0, (RESAMPLES, len(names)))
        ]
        low, high = np.quantile(resampled, [0.025, 0.975])
        laws[name] = Law(float(constant), float(low), float(high))
    return laws
