"""Learning a rule in either frame, and testing it on data that it was not fitted to."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bubbletool.errors import InputError
from bubbletool.foam.table.columns import source_name
from bubbletool.foam.table.timeline import until
from bubbletool.metrics.bubbles import Comparison, compare, score_forecasts
from bubbletool.rules.classical import fit_laws, fit_von_neumann
from bubbletool.rules.engines import started_engine
from bubbletool.rules.eulerian import model as eulerian
from bubbletool.rules.evolution import check_memory
from bubbletool.rules.examples import Start, examples, spread, start_times
from bubbletool.rules.job import Job
from bubbletool.rules.lagrangian import model as lagrangian
from bubbletool.rules.lagrangian.search import most_genes
from bubbletool.rules.rule import Rule
from bubbletool.rules.settings import RuleSettings
from bubbletool.rules.soundness import check_tracks
from bubbletool.runtime import Hardware

log = logging.getLogger(__name__)

PAPER_GAP = 0.25  #: mm
FEWEST_BUBBLES = 15
#: A patch holds a bubble's neighbours and some of theirs, unless the foam would then have too few patches.
PATCH_BUBBLES, FEWEST_PATCHES = 15, 20
MOST_EXAMPLES = 12_000  #: more would not change a rule of a few dozen parameters
TESTED_STARTS = 14  #: in each table
DRAWN_BUBBLES = 2000  #: the most that a rule file holds for its figure


def _start_times(foam: pd.DataFrame, settings: RuleSettings) -> np.ndarray:
    if settings.frame == "eulerian":
        return start_times(foam, settings.horizon, eulerian.history_needed(settings))
    times = start_times(foam, settings.horizon)
    with_past = times[2:][times[2:] >= times[0] + settings.memory / 3]
    return spread(with_past if len(with_past) else times[-1:], settings.starts)


def _cases(
    foams: Sequence[pd.DataFrame], times: Sequence[np.ndarray], settings: RuleSettings
) -> pd.DataFrame:
    """The examples of all foams. `bubble` numbers their bubbles from 0, in a random order."""
    parts = [
        examples(foam, own, settings.horizon).assign(experiment=k)
        for k, (foam, own) in enumerate(zip(foams, times, strict=True))
    ]
    cases = pd.concat(parts, join="inner", ignore_index=True)
    bubbles = cases.groupby(["experiment", "track"])
    if bubbles.ngroups < FEWEST_BUBBLES:
        raise InputError(
            f"{', '.join(map(source_name, foams))}: {bubbles.ngroups} whole bubbles can be followed "
            f"through the horizon, and learning needs {FEWEST_BUBBLES}. Check the tracks, "
            "or shorten --horizon."
        )
    bubble = np.random.default_rng(settings.seed).permutation(bubbles.ngroups)[bubbles.ngroup()]
    return cases.assign(bubble=bubble, patch=_patches(cases, settings.seed))


def _patches(cases: pd.DataFrame, seed: int) -> np.ndarray:
    """Numbers, in a random order, for squares of each foam. Neighbours err alike, so they share a fold."""
    bubbles = cases.groupby(["experiment", "track"])
    side = np.sqrt(cases["area"].mean() * min(PATCH_BUBBLES, bubbles.ngroups / FEWEST_PATCHES)) or 1.0
    squares = (bubbles[["x", "y"]].transform("first") // side).groupby([cases["experiment"], "x", "y"])
    return np.random.default_rng(seed).permutation(squares.ngroups)[squares.ngroup()]


def _example(comparison: Comparison, horizon: float) -> dict[str, Any]:
    """The middle of one forecast, and of what happened, to five digits."""
    forecast = comparison.forecast.assign(rate=lambda t: (t["area"] - t["seen_area"]) / (horizon / 60))
    centre = forecast[["x", "y"]].median()
    drawn = {}
    for name, table in (("forecast", forecast), ("real", comparison.real)):
        nearest = np.argsort((table[["x", "y"]] - centre).abs().max(axis=1).to_numpy(), kind="stable")[
            :DRAWN_BUBBLES
        ]
        columns = [
            each
            for each in ("x", "y", "area", "perimeter", "seen_area", "seen_sides", "rate")
            if each in table
        ]
        drawn[name] = {
            each: [float(f"{value:.5g}") for value in table[each].iloc[nearest]] for each in columns
        }
    return {"time_s": float(forecast["time"].iloc[0]), **drawn}


def _compare(rule: Rule, start: Start, tracks: pd.Series | None = None) -> Comparison:
    foam, time = start
    comparison = compare(rule.forecast(until(foam, time), rule.settings.horizon), foam)
    if tracks is None:
        return comparison
    kept = comparison.scored["track"].isin(tracks).to_numpy()
    return dataclasses.replace(comparison, scored=comparison.scored[kept], outcome=comparison.outcome[kept])


def learn(
    foams: Sequence[pd.DataFrame],
    tests: Sequence[pd.DataFrame],
    unit: str,
    settings: RuleSettings,
    hardware: Hardware,
    job: Job,
    prior: Rule | None = None,
) -> Rule:
    """Learn from `foams`. The test is on `tests`, or else on later times (grid) or held-out bubbles."""
    on_grid = settings.frame == "eulerian"
    usable = [_start_times(foam, settings) for foam in foams]
    tested = [(foam, time) for foam in tests for time in spread(_start_times(foam, settings), TESTED_STARTS)]
    fitted = [times[: settings.epochs] if on_grid else times for times in usable]
    for foam in [*foams, *tests]:
        check_tracks(foam, settings.horizon)
    cases = _cases(foams, fitted, settings)
    held_out = cases["bubble"] < (0 if tests or on_grid else settings.hold_out * (cases["bubble"].max() + 1))
    training = cases[~held_out]
    if len(training) > MOST_EXAMPLES:
        training = training.sample(MOST_EXAMPLES, random_state=settings.seed).sort_index()
    laws = fit_laws(foams, settings.gap, settings.film_width)
    if on_grid and settings.gap is None:
        settings = dataclasses.replace(settings, gap=PAPER_GAP)

    model: Any = prior.model if prior else None
    epochs = [(foam, time) for foam, times in zip(foams, fitted, strict=True) for time in times]
    if on_grid and len(epochs) < settings.epochs * len(foams):
        log.warning("There are frames for only %d of %d epochs.", len(epochs), settings.epochs * len(foams))
    with started_engine(hardware, settings.organisms) as engine:
        check_memory(settings.organisms, eulerian.gene_count(settings) if on_grid else most_genes(settings))
        if on_grid:
            model, history = eulerian.learn(epochs, settings, engine, job, model)
        else:
            unseen = cases[held_out]
            seen = [
                foam[~foam["track"].isin(unseen["track"][unseen["experiment"] == k])]
                for k, foam in enumerate(foams)
            ]
            rate_constant = fit_von_neumann(seen).rate_constant
            model, history = lagrangian.learn(foams, training, rate_constant, settings, engine, job, model)
    rule = Rule(unit, settings, model, laws, (prior.history if prior else []) + history, not job.stopped)

    if tests:
        data, comparisons = (
            "another raft" if len(tests) == 1 else f"{len(tests)} other rafts",
            [_compare(rule, start) for start in tested],
        )
    elif on_grid:
        later = [
            (f, times[settings.epochs :])
            for f, times in zip(foams, usable, strict=True)
            if len(times) > settings.epochs
        ]
        data = "later times"
        comparisons = [
            _compare(rule, (foam, time)) for foam, times in later for time in spread(times, TESTED_STARTS)
        ]
    else:
        data = f"{cases['bubble'][held_out].nunique()} held-out bubbles"
        comparisons = [
            _compare(rule, (foams[experiment], time), own["track"])
            for experiment, own in cases[held_out].groupby("experiment")
            for time in spread(own["time"].unique(), TESTED_STARTS)
        ]
    test = (
        {"data": data, "scores": score_forecasts(comparisons, unit, settings.cell_size if on_grid else None)}
        if comparisons
        else {}
    )
    shown = comparisons[len(comparisons) // 2] if comparisons else _compare(rule, epochs[-1])
    return dataclasses.replace(rule, test=test, example=_example(shown, settings.horizon))
