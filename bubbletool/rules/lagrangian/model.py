"""The default rule: one formula for the growth of every tracked bubble, with its movement and uncertainty."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from bubbletool import progress
from bubbletool.foam.table.columns import source_name
from bubbletool.foam.table.fates import is_cut
from bubbletool.foam.table.robust import fit_linear, misfit, softness
from bubbletool.foam.table.timeline import last_frame, until
from bubbletool.rules.engines import Engine
from bubbletool.rules.examples import examples
from bubbletool.rules.films import MECHANICS, Mechanics
from bubbletool.rules.job import Job
from bubbletool.rules.lagrangian import fitting, search
from bubbletool.rules.lagrangian.quantities import MOVEMENTS, OPTIONAL, QUANTITIES, RECENT, observe
from bubbletool.rules.lagrangian.terms import GrowthTerm, Values, growth
from bubbletool.rules.settings import RuleSettings

log = logging.getLogger(__name__)

WILD = 0.98  #: errors beyond this quantile, a few wrong links, do not shape the intervals
NARROWEST = 0.1  #: share of the mean error that every interval has, before it is scaled to its confidence
SHORTER = 4  #: the intervals are also sized at this fraction of the horizon, to learn how they widen


@dataclasses.dataclass(frozen=True)
class Formula:
    terms: list[GrowthTerm]
    #: The curvature of the loss in the terms' parameters: the prior of further learning.
    precision: list[list[float]]
    spread: list[float]  #: half the interval of growth per minute, as coefficients of `_risks`
    widening: float  #: the interval of area is proportional to the horizon to this power
    #: Of the terms' parameters. Rules before format version 3 have none.
    covariance: list[list[float]] = dataclasses.field(default_factory=list)

    @property
    def quantities(self) -> set[str]:
        return {name for term in self.terms for name in (term.quantity, term.wetness) if name}


def _risks(values: Values, rate: np.ndarray) -> np.ndarray:
    """(bubbles, 5) signs that a forecast may be far out."""
    changing = np.abs(values["side_change"])
    return np.column_stack([values["constant"], np.abs(rate), changing, values["short_films"], values["rim"]])


def _shape_columns(bubbles: pd.DataFrame, later_area: np.ndarray, elapsed: float) -> np.ndarray:
    """(bubbles, 3) what the change in log(perimeter / √area) is fitted on."""
    roughness = np.log(np.maximum(bubbles["perimeter"] / np.sqrt(4 * np.pi * bubbles["area"]), 0.5))
    return np.column_stack(
        [
            np.full(len(bubbles), elapsed),
            elapsed * roughness,
            np.log(np.clip(later_area / bubbles["area"], 0.1, 10)),
        ]
    )


def _movements(values: Values, axis: str) -> np.ndarray:
    return np.column_stack([values[f"{name}_{axis}"] for name in MOVEMENTS])


def _as_values(table: pd.DataFrame) -> dict[str, np.ndarray]:
    return {name: table[name].to_numpy() for name in table}


@dataclasses.dataclass(frozen=True)
class BubbleModel:
    formulas: list[Formula]  #: a second one serves tables that lack the columns which the first needs
    rate_constant: float  #: von Neumann's, by which the films are run ahead
    movement: list[float]  #: the weight of each of `MOVEMENTS`
    shape: list[float]  #: coefficients of `_shape_columns`
    mechanics: Mechanics  #: of the films

    def forecast(self, foam: pd.DataFrame, horizon: float, settings: RuleSettings) -> pd.DataFrame:
        """The bubbles of the last frame, `horizon` seconds later. Those cut by the border stay the same."""
        bubbles = last_frame(foam)
        values = _as_values(observe(foam, horizon, settings.memory, self.rate_constant, self.mechanics))
        formula = next(each for each in self.formulas if each.quantities <= values.keys())
        unknown = formula.quantities & set(RECENT)
        if unknown and foam["time"].iloc[0] == foam["time"].iloc[-1]:
            log.warning(
                "%s: only one frame is seen, so the rule goes without %s.",
                source_name(foam),
                ", ".join(sorted(unknown)),
            )
        whole = ~is_cut(bubbles)
        rate = growth(formula.terms, values)
        stretch = horizon / settings.horizon  # of the horizon that was learnt
        unclipped = bubbles["area"].to_numpy() + whole * rate * horizon / 60
        rate_margin = np.where(whole, _risks(values, rate) @ formula.spread, np.nan)
        margin = rate_margin * settings.horizon / 60 * max(stretch**formula.widening, stretch)
        area = np.maximum(unclipped, 0.0)
        reshaped = np.exp(whole * (_shape_columns(bubbles, area, min(stretch, 1.0)) @ self.shape))
        moved = {axis: bubbles[axis] + whole * (_movements(values, axis) @ self.movement) for axis in "xy"}
        return bubbles[["track", "rim"]].assign(
            **moved,
            area=area,
            perimeter=bubbles["perimeter"] * np.sqrt(area / bubbles["area"]) * reshaped,
            sides=np.where(area > 0, np.maximum(values["final_sides"], 1), 0).astype(int),
            area_low=np.maximum(unclipped - margin, 0.0),
            area_high=np.maximum(unclipped + margin, 0.0),
        )


def _observed(
    foams: Sequence[pd.DataFrame],
    cases: pd.DataFrame,
    horizon: float,
    memory: float,
    rate_constant: float,
    mechanics: Mechanics,
) -> fitting.FittingData:
    """The quantities of the examples `cases`, of which only those that every foam has."""
    starts, parts = cases.groupby(["experiment", "time"]), []
    with progress.task("Measuring bubbles", starts.ngroups) as update:
        for (experiment, time), chosen in starts:
            seen = observe(until(foams[experiment], time), horizon, memory, rate_constant, mechanics)
            parts.append(seen.iloc[chosen["row"]].set_axis(chosen.index))
            update(len(parts), "")
    values = _as_values(pd.concat(parts, join="inner").loc[cases.index])
    return fitting.FittingData(
        values, cases["rate"].to_numpy(), cases["floor"].to_numpy(), cases["patch"].to_numpy()
    )


def _formula(
    terms: list[GrowthTerm],
    data: fitting.FittingData,
    sooner: fitting.FittingData,
    settings: RuleSettings,
    earlier: Formula | None = None,
) -> Formula:
    """Refine the terms a last time, and size their intervals on bubbles that were not fitted."""
    prior = fitting.Prior(earlier.terms, np.array(earlier.precision)) if earlier else None
    terms, precision = fitting.refine(terms, data, settings, prior, evaluations=60)
    rate = growth(terms, data.values) if prior else fitting.held_out_forecast(terms, data, settings)
    errors = np.abs(misfit(rate, data.rate, data.floor))
    spread = nnls(_risks(data.values, rate), np.minimum(errors, np.quantile(errors, WILD)))[0]
    spread[0] = max(spread[0], NARROWEST * errors.mean(), 1e-9 * softness(data.rate))

    def multiple(examples: fitting.FittingData, rate: np.ndarray) -> float:
        """The factor on `spread` at which the intervals hold the share of the examples asked for."""
        ratio = np.abs(misfit(rate, examples.rate, examples.floor)) / (_risks(examples.values, rate) @ spread)
        return max(float(np.quantile(ratio, settings.confidence, method="higher")), 1e-9)

    full, early = multiple(data, rate), multiple(sooner, growth(terms, sooner.values))
    widening = float(np.clip(1 + np.log(full / early) / np.log(SHORTER), 0.0, 2.0))
    covariance = fitting.jackknife(terms, data, settings, prior)
    if earlier and earlier.covariance:
        # The earlier parameters' errors carry over, by the weight that they have in the new ones.
        weight = np.linalg.solve(precision, earlier.precision)
        covariance += weight @ np.array(earlier.covariance) @ weight.T
    elif earlier:
        covariance = np.empty(0)
    return Formula(terms, precision.tolist(), (full * spread).tolist(), widening, covariance.tolist())


def _movement_and_shape(cases: pd.DataFrame, values: Values) -> tuple[list[float], list[float]]:
    has_outlines = (cases[["perimeter", "later_perimeter"]] > 0).all(axis=1)
    left = ((cases["later_area"] > 0) & has_outlines).to_numpy()
    if not left.any():
        return [0.0] * len(MOVEMENTS), [0.0] * 3
    cases = cases[left]
    causes = np.vstack([_movements(values, axis)[left] for axis in "xy"])
    moved = np.concatenate([cases[f"later_{axis}"] - cases[axis] for axis in "xy"])
    reshaped = np.log(
        cases["later_perimeter"] / cases["perimeter"] * np.sqrt(cases["area"] / cases["later_area"])
    )
    shape = fit_linear(_shape_columns(cases, cases["later_area"].to_numpy(), 1.0), reshaped.to_numpy())
    return fit_linear(causes, moved).tolist(), shape.tolist()


def _sooner_cases(foams: Sequence[pd.DataFrame], cases: pd.DataFrame, horizon: float) -> pd.DataFrame:
    """The bubbles of `cases` at every third of their times, with their outcomes after a shorter `horizon`."""
    parts = []
    for experiment, own in cases.groupby("experiment"):
        soon = examples(foams[experiment], np.unique(own["time"])[::3], horizon)
        parts.append(soon[soon["track"].isin(own["track"])].assign(experiment=experiment, patch=0))
    return pd.concat(parts, ignore_index=True)


def _updated(
    earlier: list[Formula], data: fitting.FittingData, sooner: fitting.FittingData, settings: RuleSettings
) -> tuple[list[Formula], list[dict[str, Any]]]:
    """Each formula whose quantities the data have, with the data weighed against what it has learnt."""
    formulas, history = [], []
    for formula in earlier:
        if formula.quantities <= data.values.keys():
            formula = _formula(formula.terms, data, sooner, settings, earlier=formula)
            history.append(search.step_record("updated", formula.terms, data, settings))
        formulas.append(formula)
    return formulas, history[:1]


def _searched(
    data: fitting.FittingData, sooner: fitting.FittingData, settings: RuleSettings, engine: Engine, job: Job
) -> tuple[list[Formula], list[dict[str, Any]]]:
    """The best formula and, if that needs columns which not every table has, the best without them."""
    names = [name for name in QUANTITIES if name in data.values and name not in settings.without]
    terms, history = search.find_terms("full", names, data, settings, engine, job)
    formulas = [_formula(terms, data, sooner, settings)]
    if formulas[0].quantities & OPTIONAL.keys():
        plain_names = [name for name in names if name not in OPTIONAL]
        plain_terms, _ = search.find_terms("plain", plain_names, data, settings, engine, job)
        formulas.append(_formula(plain_terms, data, sooner, settings))
    return formulas, history


def learn(
    foams: Sequence[pd.DataFrame],
    cases: pd.DataFrame,
    rate_constant: float,
    settings: RuleSettings,
    engine: Engine,
    job: Job,
    prior: BubbleModel | None,
) -> tuple[BubbleModel, list[dict[str, Any]]]:
    """Learn from `cases`, which are `examples` of the foams with their `experiment` and `patch`."""
    mechanics = MECHANICS
    if prior:
        rate_constant, mechanics = prior.rate_constant, prior.mechanics
    data = _observed(foams, cases, settings.horizon, settings.memory, rate_constant, mechanics)
    shorter = settings.horizon / SHORTER
    sooner_cases = _sooner_cases(foams, cases, shorter)
    sooner = _observed(foams, sooner_cases, shorter, settings.memory, rate_constant, mechanics)
    if prior:
        formulas, history = _updated(prior.formulas, data, sooner, settings)
    else:
        formulas, history = _searched(data, sooner, settings, engine, job)
    movement, shape = _movement_and_shape(cases, data.values)
    return BubbleModel(formulas, rate_constant, movement, shape, mechanics), history
