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
from bubbletool.rules.lagrangian.fitting import FittingData, bounds, parameters, refine
from bubbletool.rules.lagrangian.pruning import OTHER_SIDES, simplify
from bubbletool.rules.lagrangian.quantities import WETNESS
from bubbletool.rules.lagrangian.terms import GrowthTerm, growth, span_of, with_parameters
from bubbletool.rules.links import link_magnitude
from bubbletool.rules.settings import RuleSettings

SPARE_TERMS = 2  #: screened beyond the most that a rule may have, for pruning to choose among
ITERATIONS, FEW_ITERATIONS = 15, 6  #: of the robust linear fits that screen the quantities
EVOLVED_EXAMPLES = 1000  #: enough to find the links' shapes; refinement then sees all
#: A measure of wetness must vary by this factor, and a liquid fraction reach this much, to scale a term. Less
#: is within the noise of a dry foam.
WETNESS_RANGE, LEAST_LIQUID = 1.05, 0.01
RATE_SCALE = 4  #: a term's unit of growth in mean growths, which puts a link's amplitude near 1


def most_genes(settings: RuleSettings) -> int:
    """Four for each term's link, and one for its wetness."""
    return 5 * (settings.max_terms + SPARE_TERMS)


def _can_scale(name: str, span: list[float]) -> bool:
    """Whether a quantity is a measure of wetness that varies."""
    least, greatest = span
    if name == "liquid_fraction" and greatest <= LEAST_LIQUID:
        return False
    return name in WETNESS and greatest > WETNESS_RANGE * least


def _candidates(names: Sequence[str], data: FittingData) -> list[GrowthTerm]:
    """A linear term of each quantity, alone and scaled by each measure of wetness that varies."""
    spans = {name: span_of(data.values[name]) for name in names}
    wetness = [name for name in names if _can_scale(name, spans[name])]
    # The scales are rounded, since the formula prints them.
    rate = float(f"{RATE_SCALE * softness(data.rate) / SOFTNESS:.1g}")
    terms = []
    for name in names:
        scale = float(f"{np.quantile(np.abs(data.values[name]), 0.999):.2g}")
        if scale and name not in WETNESS:
            plain = GrowthTerm(name, scale, rate, [0.0], spans[name])
            terms.append(plain)
            terms += [dataclasses.replace(plain, wetness=wet, wetness_span=spans[wet]) for wet in wetness]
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
        # After the first term each fit starts near its end, so a few iterations tell the offers apart.
        iterations = FEW_ITERATIONS if chosen else ITERATIONS
        errors = [
            data.error(fitted(basis + added, iterations)) * (1 + settings.min_gain) ** len(added)
            for _, added in offers
        ]
        term, added = offers[int(np.argmin(errors))]
        chosen, basis = [*chosen, term], basis + added
        forecast = fitted(basis, ITERATIONS)
        spent = {term.quantity, OTHER_SIDES.get(term.quantity)}
        offers = [offer for offer in offers if offer[0].quantity not in spent]
    coefficients = iter(fit_linear(np.array(basis).T, data.rate, data.floor, start=forecast).tolist())
    for place, term in enumerate(chosen):
        slope = next(coefficients)
        by_wetness = next(coefficients) if term.wetness else 0.0
        damping = -by_wetness / (slope or 1.0)
        chosen[place] = dataclasses.replace(term, shape=[slope / term.rate], damping=damping)
    return with_parameters(chosen, np.clip(parameters(chosen), *bounds(chosen, settings)))


def population_errors(terms: Sequence[GrowthTerm], xp: Any, genes: Any, data: Mapping[str, Any]) -> Any:
    """Each organism's absolute error over that of no change. Its genes are the parameters of `terms`."""
    columns = (genes[:, gene, None] for gene in range(genes.shape[1]))
    total = 0.0
    for k, term in enumerate(terms):
        shape = [next(columns) for _ in term.shape]
        if term.is_linear:
            link = shape[0] * data["x"][k]
        else:
            link = data["sign"][k] * link_magnitude(xp, data["log"][k], data["positive"][k], shape)
        damping = next(columns) if term.wetness else 0.0
        total += term.rate * link * (1.0 - damping * data["wet"][k])
    errors = xp.sum(xp.abs(xp.maximum(total, data["floor"]) - data["rate"]), axis=1)
    return errors / (xp.sum(xp.abs(data["rate"])) + 1e-30)


def _as_link(line: GrowthTerm) -> GrowthTerm:
    """The link that agrees with a linear term at |x| = 1/2 and 1."""
    slope = max(line.shape[0] or 1e-9, -0.9)  # a link cannot reach -1
    at_half, amplitude = np.log1p(slope * np.array([0.5, 1.0])).tolist()
    exponent = float(np.log2(amplitude / at_half))
    return dataclasses.replace(line, shape=[amplitude, exponent, amplitude, exponent])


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
    arrays |= {"rate": sample.rate, "floor": sample.floor}
    with progress.task("Evolving", settings.generations) as update:
        population = evolution.run(start, arrays, job, update=lambda done: update(done, ""))
    return with_parameters(terms, population.best)


def step_record(
    step: str, terms: Sequence[GrowthTerm], data: FittingData, settings: RuleSettings
) -> dict[str, Any]:
    """A row of a rule's history."""
    error = data.error(growth(terms, data.values)) * settings.horizon / 60
    return {"step": step, "terms": len(terms), "parameters": len(parameters(terms)), "area_mae": error}


def find_terms(
    label: str, names: Sequence[str], data: FittingData, settings: RuleSettings, engine: Engine, job: Job
) -> tuple[list[GrowthTerm], list[dict[str, Any]]]:
    """The terms, chosen among the quantities `names`, and a record of each step, kept under `label`."""
    state = job.state.setdefault(label, {"stage": "screen", "terms": [], "tried": [], "history": []})

    def terms() -> list[GrowthTerm]:
        return [GrowthTerm(**term) for term in state["terms"]]

    def keep(step: str, found: list[GrowthTerm], next_stage: str) -> None:
        state["terms"] = [dataclasses.asdict(term) for term in found]
        state["stage"] = next_stage
        state["history"].append(step_record(step, found, data, settings))
        job.step()

    if state["stage"] == "screen":  # even a job that is out of time needs something to offer
        keep("screened", screen(names, data, settings), "evolve")
    if state["stage"] == "evolve" and not job.stopped:
        keep("evolved", evolve(terms(), data, settings, engine, job), "refine")
    if state["stage"] == "refine" and not job.stopped:
        keep("refined", refine(terms(), data, settings, evaluations=40)[0], "prune")
    while state["stage"] == "prune" and not job.stopped:
        simpler = simplify(terms(), names, data, settings, state["tried"])
        if simpler is None:
            state["stage"] = "done"
        else:
            step, trial = simpler
            keep(step, refine(trial, data, settings)[0], "prune")
    return terms()[: settings.max_terms], state["history"]
