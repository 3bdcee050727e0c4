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
from bubbletool.rules.engines import Engine, started_engine
from bubbletool.rules.eulerian import model as eulerian
from bubbletool.rules.evolution import check_memory
from bubbletool.rules.examples import examples, spread, start_times
from bubbletool.rules.illustration import mapped_forecast, tested_growth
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


def _start_times(foam: pd.DataFrame, settings: RuleSettings) -> np.ndarray:
    if settings.frame == "eulerian":
        return start_times(foam, settings.horizon, eulerian.history_needed(settings))
    times = start_times(foam, settings.horizon)
    # Recent growth needs two earlier frames, and some of the memory.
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
    in_a_patch = min(PATCH_BUBBLES, bubbles.ngroups / FEWEST_PATCHES)
    side = np.sqrt(cases["area"].mean() * in_a_patch) or 1.0
    first_square = bubbles[["x", "y"]].transform("first") // side
    squares = first_square.groupby([cases["experiment"], "x", "y"])
    return np.random.default_rng(seed).permutation(squares.ngroups)[squares.ngroup()]


@dataclasses.dataclass(frozen=True)
class Trial:
    """A forecast of a foam from one time, of which only `tracks` are scored if they are given."""

    foam: pd.DataFrame
    time: float
    tracks: pd.Series | None = None

    def of(self, rule: Rule) -> Comparison:
        forecast = rule.forecast(until(self.foam, self.time), rule.settings.horizon)
        whole = compare(forecast, self.foam)
        if self.tracks is None:
            return whole
        kept = whole.scored["track"].isin(self.tracks).to_numpy()
        return dataclasses.replace(whole, scored=whole.scored[kept], outcome=whole.outcome[kept])


@dataclasses.dataclass(frozen=True)
class Learnt:
    model: lagrangian.BubbleModel | eulerian.GridModel
    history: list[dict[str, Any]]
    unseen: str  #: what the `trials` are of
    trials: list[Trial]  #: on what was not fitted
    fitted: Trial  #: the last on what was


def _learn_on_grid(
    foams: Sequence[pd.DataFrame], settings: RuleSettings, engine: Engine, job: Job, prior: Any
) -> Learnt:
    """Each table's first targets are fitted, and its later ones kept for the test."""
    check_memory(settings.organisms, eulerian.gene_count(settings))
    usable = [_start_times(foam, settings) for foam in foams]
    fitted = [times[: settings.epochs] for times in usable]
    _cases(foams, fitted, settings)  # refuses too few bubbles
    epochs = [(foam, time) for foam, times in zip(foams, fitted, strict=True) for time in times]
    if len(epochs) < settings.epochs * len(foams):
        log.warning("There are frames for only %d of %d epochs.", len(epochs), settings.epochs * len(foams))
    model, history = eulerian.learn(epochs, settings, engine, job, prior)
    trials = [
        Trial(foam, time)
        for foam, times in zip(foams, usable, strict=True)
        for time in spread(times[settings.epochs :], TESTED_STARTS)
    ]
    return Learnt(model, history, "later times", trials, Trial(*epochs[-1]))


def _learn_on_bubbles(
    foams: Sequence[pd.DataFrame],
    hold_out: float,
    settings: RuleSettings,
    engine: Engine,
    job: Job,
    prior: Any,
) -> Learnt:
    """The share `hold_out` of the bubbles is kept for the test."""
    check_memory(settings.organisms, most_genes(settings))
    times = [_start_times(foam, settings) for foam in foams]
    cases = _cases(foams, times, settings)
    is_held_out = cases["bubble"] < hold_out * (cases["bubble"].max() + 1)
    training, held_out = cases[~is_held_out], cases[is_held_out]
    if len(training) > MOST_EXAMPLES:
        training = training.sample(MOST_EXAMPLES, random_state=settings.seed).sort_index()
    seen = []
    for experiment, foam in enumerate(foams):
        unseen_tracks = held_out.loc[held_out["experiment"] == experiment, "track"]
        seen.append(foam[~foam["track"].isin(unseen_tracks)])
    rate_constant = fit_von_neumann(seen).gas_rate
    model, history = lagrangian.learn(foams, training, rate_constant, settings, engine, job, prior)
    trials = [
        Trial(foams[experiment], time, own["track"])
        for experiment, own in held_out.groupby("experiment")
        for time in spread(own["time"].unique(), TESTED_STARTS)
    ]
    description = f"{held_out['bubble'].nunique()} held-out bubbles"
    return Learnt(model, history, description, trials, Trial(foams[-1], times[-1][-1]))


def _tested(rule: Rule, data: str, trials: Sequence[Trial], fitted: Trial) -> Rule:
    """The rule with its scores on the `trials`, and with one of them for its figure, or else `fitted`."""
    settings = rule.settings
    shown = dataclasses.replace(trials[len(trials) // 2], tracks=None) if trials else fitted
    example = mapped_forecast(shown.foam, shown.of(rule), settings.horizon)
    if not trials:
        return dataclasses.replace(rule, example=example)
    comparisons = [trial.of(rule) for trial in trials]
    cell_size = settings.cell_size if settings.frame == "eulerian" else None
    test = {"data": data, "scores": score_forecasts(comparisons, rule.unit, cell_size)}
    example["growth"] = tested_growth(comparisons, settings.horizon)
    return dataclasses.replace(rule, test=test, example=example)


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
    for foam in [*foams, *tests]:
        _start_times(foam, settings)  # refuses a table that is too short
        check_tracks(foam, settings.horizon)
    laws = fit_laws(foams, settings.gap, settings.film_width)
    earlier_model = prior.model if prior else None
    with started_engine(hardware, settings.organisms) as engine:
        if settings.frame == "eulerian":
            settings = dataclasses.replace(settings, gap=settings.gap or PAPER_GAP)
            learnt = _learn_on_grid(foams, settings, engine, job, earlier_model)
        else:
            hold_out = 0.0 if tests else settings.hold_out
            learnt = _learn_on_bubbles(foams, hold_out, settings, engine, job, earlier_model)
    history = prior.history + learnt.history if prior else learnt.history
    rule = Rule(unit, settings, learnt.model, laws, history, finished=not job.stopped)
    if not tests:
        return _tested(rule, learnt.unseen, learnt.trials, learnt.fitted)
    trials = [
        Trial(foam, time) for foam in tests for time in spread(_start_times(foam, settings), TESTED_STARTS)
    ]
    data = "another raft" if len(tests) == 1 else f"{len(tests)} other rafts"
    return _tested(rule, data, trials, learnt.fitted)
