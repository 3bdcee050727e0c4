"""Foams made by a known rule of each family, with noise, and how closely a learnt rule comes to it."""

import numpy as np
import pandas as pd

from bubbletool.foam.table.columns import with_units, without_units
from bubbletool.metrics.perimeter_grid import PerimeterGrid
from bubbletool.rules.eulerian import model as eulerian
from bubbletool.rules.lagrangian.terms import growth
from bubbletool.rules.links import link
from bubbletool.rules.rule import Rule
from bubbletool.rules.settings import RuleSettings

RIM_LOSS = 0.0008  #: mm²/min
GRID_OPTIONS = {"frame": "eulerian", "start_from": "local", "epochs": 1}
GRID_SETTINGS = RuleSettings(gap=0.25, **GRID_OPTIONS)
GRID_RULE = eulerian.GridModel([[0.5, 0.6, 0.3, 0.6], *3 * [[0.0, 1.0, 0.0, 1.0]]], [2.0, 1.0])


def growth_by_sides(sides: np.ndarray) -> np.ndarray:
    """mm²/min: convex for growing bubbles and concave for shrinking ones."""
    return 0.004 * link((sides - 6) / 3, [0.8, 1.5, 0.6, 0.7])


def lattice(across: int = 12, seed: int = 0) -> pd.DataFrame:
    """One frame of bubbles of mixed sizes, whose sides are random. Column names have no units."""
    random = np.random.default_rng(seed)
    row, column = np.divmod(np.arange(across**2), across)
    area = random.uniform(0.12, 0.3, across**2)
    return pd.DataFrame(
        {
            "track": np.arange(across**2) + 1,
            "x": 0.55 * (column + row % 2 / 2 + 1) + random.normal(0, 0.02, across**2),
            "y": 0.48 * (row + 1) + random.normal(0, 0.02, across**2),
            "area": area,
            "perimeter": 3.7 * np.sqrt(area),
            "sides": random.integers(3, 10, across**2),
            "rim": (np.minimum(row, column) == 0) | (np.maximum(row, column) == across - 1),
        }
    )


def bubble_foam(across: int = 12, seed: int = 0, minutes: np.ndarray | None = None) -> pd.DataFrame:
    """Bubbles that grow by `growth_by_sides`, less `RIM_LOSS` at the rim, measured with 1% of noise."""
    first, random, frames = lattice(across, seed), np.random.default_rng(seed + 1), []
    rate = growth_by_sides(first["sides"].to_numpy()) - RIM_LOSS * first["rim"]
    for frame, minute in enumerate(np.arange(0, 42, 2) if minutes is None else minutes):
        area = (first["area"] + rate * minute) * random.normal(1, 0.01, len(first))
        bubbles = first.assign(frame=frame, time=60.0 * minute, area=area)[area > 0]
        frames.append(bubbles.assign(perimeter=3.7 * np.sqrt(bubbles["area"])))
    return with_units(pd.concat(frames, ignore_index=True), "mm")


def bubble_curve_error(rule: Rule) -> float:
    """The largest error of the growth against sides, over the largest growth."""
    sides = np.arange(3.0, 10.0)
    terms = [term for term in rule.model.formulas[0].terms if term.quantity == "sides"]
    learnt, known = growth(terms, {"sides": sides - 6, "constant": np.ones(7)}), growth_by_sides(sides)
    return float(np.abs(learnt - known).max() / np.abs(known).max())


def grid_foam(across: int = 12, seed: int = 0) -> pd.DataFrame:
    """Four snapshots of a still foam, and 30 minutes later what `GRID_RULE` makes of it, with 1% of noise."""
    first, settings = lattice(across, seed), GRID_SETTINGS
    foam = pd.concat([first.assign(frame=k, time=120.0 * k) for k in range(4)], ignore_index=True)
    later = GRID_RULE.forecast(foam, 1800.0, settings).iloc[: len(first)].assign(frame=4, time=2160.0)
    later["perimeter"] *= np.random.default_rng(seed + 1).normal(1, 0.01, len(later))
    return with_units(pd.concat([foam, later[later["area"] > 0]], ignore_index=True), "mm")


def grid_curve_error(rule: Rule, table: pd.DataFrame) -> float:
    """The mean error of the change in the occupied cells' perimeters, over their mean change."""
    foam = without_units(table)
    grid, changes = PerimeterGrid.around(GRID_SETTINGS.cell_size, foam), []
    for model, settings in ((rule.model, rule.settings), (GRID_RULE, GRID_SETTINGS)):
        seen = eulerian.observe(foam, 360.0, 1800.0, settings, grid)
        changes.append(
            (model.perimeters(seen, settings) - seen.local * settings.total_perimeter)[seen.local > 0]
        )
    return float(np.abs(changes[0] - changes[1]).sum() / np.abs(changes[1]).sum())
