"""Finding a Lagrangian rule's terms: screen the quantities, evolve their links, refine, and prune."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bubbletool import progress
from bubbletool.errors import InputError
from bubbletool.foam.table.robust import SOFTNESS, fit_linear, softness
from bubbletool.rules.engines import Engine
from bubbletool.rules.evolution import Evolution, Population
from bubbletool.rules.job import Job
from bubbletool.rules.lagrangian.fitting import FittingData, bounds, held_out_forecast, parameters, refine
from bubbletool.rules.lagrangian.quantities import ALTERNATIVES, WETNESS
from bubbletool.rules.lagrangian.terms import GrowthTerm, growth, with_parameters
from bubbletool.rules.links import link_magnitude
from bubbletool.rules.settings import RuleSettings

SIGNIFICANCE = 1.5  #: standard errors by which a gain must exceed chance
SPARE_TERMS = 2  #: screened beyond the most that a rule may have, for pruning to choose among
EVOLVED_EXAMPLES = 1000  #: enough to find the links' shapes; refinement then sees all
#: A measure of wetness must vary by this factor, and a liquid fraction reach this much, to scale a term. Less
#: is within the noise of a dry foam.
WETNESS_RANGE, LEAST_LIQUID = 1.05, 0.01
RATE_SCALE = 4  #: a term's unit of growth in mean growths, which puts a link's amplitude near 1


def most_genes(settings: RuleSettings) -> int:
    """Four for each term's link, and one for its wetness."""
    return 5 * (settings.max_terms + SPARE_TERMS)


def _span(values: np.ndarray) -> list[float]:
    return [float(values.min()), float(values.max())]


def _candidates(names: Sequence[str], data: FittingData) -> list[GrowthTerm]:
    """A linear term of each quantity, alone and scaled by each measure of wetness that varies."""
    spans = {name: _span(data.values[name]) for name in names}
    wetness = [
        name
        for name in names
        if name in WETNESS
        and spans[name][1] > max(WETNESS_RANGE * spans[name][0], LEAST_LIQUID * (name == WETNESS[0]))
    ]
    rate, terms = float(f"{RATE_SCALE * softness(data.rate) / SOFTNESS:.1g}"), []
    for name in names:
        if name not in WETNESS and (scale := float(f"{np.quantile(np.abs(data.values[name]), 0.999):.2g}")):
            plain = GrowthTerm(name, scale, rate, [0.0], spans[name])
            terms += [
                plain,
                *(dataclasses.replace(plain, wetness=wet, wetness_span=spans[wet]) for wet in wetness),
            ]
    return terms


def _can_bend(term: GrowthTerm, data: FittingData) -> bool:
    return len(np.unique(data.values[term.quantity])) > 2


def screen(names: Sequence[str], data: FittingData, settings: RuleSettings) -> list[GrowthTerm]:
    """Add, one at a time, the quantity that helps a robust linear fit most."""
    offers = []
    for term in _candidates(names, data):
        inputs = term.inputs(data.values)
        offers.append((term, [inputs["x"], inputs["x"] * inputs["wet"]] if term.wetness else [inputs["x"]]))
    if not offers:
        raise InputError("--without leaves no quantity that these bubbles have. Leave out fewer.")
    chosen: list[GrowthTerm] = []
    basis: list[np.ndarray] = []
    forecast = np.zeros(len(data.rate))

    def fitted(columns: list[np.ndarray], iterations: int) -> np.ndarray:
        table = np.array(columns).T
        return table @ fit_linear(table, data.rate, data.floor, start=forecast, iterations=iterations)

    while offers and len(chosen) < settings.max_terms + SPARE_TERMS:
        errors = [
            data.error(fitted(basis + added, 6 if chosen else 15)) * (1 + settings.min_gain) ** len(added)
            for _, added in offers
        ]
        term, added = offers[int(np.argmin(errors))]
        chosen, basis = [*chosen, term], basis + added
        forecast = fitted(basis, 15)
        spent = ALTERNATIVES if term.quantity in ALTERNATIVES else {term.quantity}
        offers = [offer for offer in offers if offer[0].quantity not in spent]
    coefficients = iter(fit_linear(np.array(basis).T, data.rate, data.floor, start=forecast).tolist())
    for place, term in enumerate(chosen):
        slope, by_wetness = next(coefficients), next(coefficients) if term.wetness else 0.0
        damping = -by_wetness / (slope or 1.0)
        chosen[place] = dataclasses.replace(term, shape=[slope / term.rate], damping=damping)
    return with_parameters(chosen, np.clip(parameters(chosen), *bounds(chosen, settings)))


def population_errors(terms: Sequence[GrowthTerm], xp: Any, genes: Any, data: Mapping[str, Any]) -> Any:
    """Each organism's absolute error over that of no change. Its genes are the parameters of `terms`."""
    rest, total = (genes[:, gene, None] for gene in range(genes.shape[1])), 0.0
    for k, term in enumerate(terms):
        shape = [next(rest) for _ in term.shape]
        if term.is_linear:
            link = shape[0] * data["x"][k]
        else:
            link = data["sign"][k] * link_magnitude(xp, data["log"][k], data["positive"][k], shape)
        total += term.rate * link * (1.0 - next(rest) * data["wet"][k] if term.wetness else 1.0)
    return xp.sum(xp.abs(xp.maximum(total, data["floor"]) - data["rate"]), axis=1) / (
        xp.sum(xp.abs(data["rate"])) + 1e-30
    )


def _as_link(line: GrowthTerm) -> GrowthTerm:
    """The link that agrees with a linear term at |x| = 1/2 and 1."""
    half, whole = np.log1p(max(line.shape[0] or 1e-9, -0.9) * np.array([0.5, 1.0]))
    return dataclasses.replace(line, shape=2 * [float(whole), float(np.log2(whole / half))])


def evolve(
    lines: Sequence[GrowthTerm], data: FittingData, settings: RuleSettings, engine: Engine, job: Job
) -> list[GrowthTerm]:
    """Give the linear terms links, and return the best organism of a population that starts round them."""
    terms = [_as_link(term) if _can_bend(term, data) else term for term in lines]
    low, high = bounds(terms, settings)
    evolution = Evolution(engine, functools.partial(population_errors, terms), low, high, settings)
    # From the linear fit itself to organisms that are wholly random.
    scatter = np.linspace(0, 1, settings.organisms)[:, None] ** 3
    genes = np.clip(parameters(terms), low, high) * (1 - scatter) + evolution.random_genes() * scatter
    sample = data[np.random.default_rng(settings.seed).permutation(len(data.rate))[:EVOLVED_EXAMPLES]]
    inputs = [term.inputs(sample.values) for term in terms]
    arrays = {name: np.array([each[name] for each in inputs]) for name in inputs[0]}
    start = Population(genes.astype(np.float32), np.ones(settings.organisms, np.float32))
    with progress.task("Evolving", settings.generations) as update:
        arrays |= {"rate": sample.rate, "floor": sample.floor}
        return with_parameters(
            terms, evolution.run(start, arrays, job, update=lambda done: update(done, "")).best
        )


def _as_line(term: GrowthTerm, data: FittingData) -> GrowthTerm:
    inputs = term.inputs(data.values)
    line = dataclasses.replace(term, shape=[1.0]).growth(inputs)
    return dataclasses.replace(term, shape=[float(line @ term.growth(inputs) / (line @ line or 1.0))])


def _without_wetness(term: GrowthTerm, data: FittingData) -> GrowthTerm:
    factor = float(1 - term.damping * term.inputs(data.values)["wet"].mean())
    shape = [value if place % 2 else value * factor for place, value in enumerate(term.shape)]
    return dataclasses.replace(term, shape=shape, wetness=None, wetness_span=[], damping=0.0)


def simplify(
    terms: list[GrowthTerm], names: Sequence[str], data: FittingData, settings: RuleSettings, tried: list[str]
) -> tuple[str, list[GrowthTerm]] | None:
    """One step of pruning, and its description; None if all that is left earns its place on held-out patches.

    The choice of sides, each link and each wetness factor are challenged once, and noted in `tried`;
    then the weakest term is.
    """

    current = data.errors(held_out_forecast(terms, data, settings))

    def cost(trial: list[GrowthTerm]) -> tuple[float, float]:
        """How much the held-out error rises, and the standard error of that, patch by patch."""
        rise = data.errors(held_out_forecast(trial, data, settings)) - current
        return rise.mean(), float(np.linalg.norm(np.bincount(data.patch, rise - rise.mean())) / len(rise))

    def is_as_good(trial: list[GrowthTerm], rise: float, standard_error: float) -> bool:
        saved = len(parameters(terms)) - len(parameters(trial))
        return bool(
            rise
            <= max(
                settings.min_gain * saved * (current.mean() + softness(data.rate)),
                SIGNIFICANCE * standard_error,
            )
        )

    for place, term in enumerate(terms):
        for other in (ALTERNATIVES - {term.quantity}) & set(names) if term.quantity in ALTERNATIVES else ():
            if (step := "exchanged sides and expected_sides") not in tried:
                tried.append(step)
                swapped = dataclasses.replace(term, quantity=other, span=_span(data.values[other]))
                trial = refine([*terms[:place], swapped, *terms[place + 1 :]], data, settings)[0]
                rise, standard_error = cost(trial)
                if rise < SIGNIFICANCE * (
                    standard_error if other == "sides" else -standard_error
                ):  # plain sides win a tie
                    return step, trial
    for place, term in reversed(list(enumerate(terms))):
        for step, applies, simpler in (
            (f"made {term.quantity} linear", not term.is_linear, _as_line),
            (f"dropped the wetness of {term.quantity}", term.wetness, _without_wetness),
        ):
            if applies and step not in tried:
                tried.append(step)
                trial = [*terms[:place], simpler(term, data), *terms[place + 1 :]]
                if is_as_good(trial, *cost(trial)):
                    return step, trial
    if len(terms) > 1:
        trials = [terms[:place] + terms[place + 1 :] for place in range(len(terms))]
        least, place = min((cost(trial), place) for place, trial in enumerate(trials))
        if is_as_good(trials[place], *least) or len(terms) > settings.max_terms:
            return f"dropped {terms[place].quantity}", trials[place]
    return None


def find_terms(
    label: str, names: Sequence[str], data: FittingData, settings: RuleSettings, engine: Engine, job: Job
) -> tuple[list[GrowthTerm], list[dict[str, Any]]]:
    """The terms, chosen among the quantities `names`, and a record of each step, kept under `label`."""
    state = job.state.setdefault(label, {"stage": "screen", "terms": [], "tried": [], "history": []})
    terms = [GrowthTerm(**term) for term in state["terms"]]
    # Even a job that is out of time needs something to offer.
    while state["stage"] == "screen" or (state["stage"] != "done" and not job.stopped):
        if state["stage"] == "screen":
            step, terms, state["stage"] = "screened", screen(names, data, settings), "evolve"
        elif state["stage"] == "evolve":
            step, terms, state["stage"] = "evolved", evolve(terms, data, settings, engine, job), "refine"
        elif state["stage"] == "refine":
            step, terms, state["stage"] = "refined", refine(terms, data, settings, evaluations=40)[0], "prune"
        elif simpler := simplify(terms, names, data, settings, state["tried"]):
            step, terms = simpler[0], refine(simpler[1], data, settings)[0]
        else:
            state["stage"] = "done"
            break
        state["terms"] = [dataclasses.asdict(term) for term in terms]
        error = data.error(growth(terms, data.values)) * settings.horizon / 60
        state["history"].append(
            {"step": step, "terms": len(terms), "parameters": len(parameters(terms)), "area_mae": error}
        )
        job.step()
    return terms[: settings.max_terms], state["history"]
