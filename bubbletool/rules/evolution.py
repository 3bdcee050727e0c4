"""The genetic algorithm of the GPRL paper, with its Bayesian update from one epoch to the next."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bubbletool.errors import InputError, RunError
from bubbletool.rules.engines import Engine
from bubbletool.rules.job import Job
from bubbletool.rules.settings import RuleSettings

#: (array functions, genes of shape (organisms, genes), data) -> errors of shape (organisms,). It is pure.
#: `data["log"]` holds the logarithms of the links' inputs, (links, examples).
Errors = Callable[[Any, Any, Mapping[str, Any]], Any]

WORST = 1e12  #: the error of an organism whose forecast overflows
TINY = 1e-12
BYTES_A_GENE = 48  #: of peak memory, for each gene of each organism; a million organisms took 35 to 43
BATCH = 320_000  #: organisms times examples that are worked on at once


@dataclasses.dataclass(frozen=True)
class Population:
    genes: np.ndarray  #: (organisms, genes)
    errors: np.ndarray  #: (organisms,)

    @property
    def best(self) -> np.ndarray:
        return self.genes[np.argmin(self.errors)].astype(float)


def select(xp: Any, fitness: Any, draws: Any) -> Any:
    """An organism for each draw in [0, 1), with a chance proportional to its fitness.

    The bisection is written out because XLA's `searchsorted` compares every draw with every organism.
    """
    count = fitness.shape[0]
    cumulative = xp.cumsum(xp.astype(fitness, "float64"))
    wanted = xp.astype(draws, "float64") * cumulative[-1]
    below = xp.astype(draws * 0.0, "int32")
    for bit in reversed(range((count - 1).bit_length())):
        further = xp.minimum(below + 2**bit, count - 1)
        below = xp.where(xp.take(cumulative, further - 1) <= wanted, further, below)
    return below


def bayesian_errors(errors: Any, prior_errors: Any) -> Any:
    """The errors whose fitness is GPRL Eq. 7: the product of the new fitness and the prior one.

    Fitness is a power of the error, so errors multiply too. `select` does the normalising of Eq. 8.
    """
    return errors * prior_errors


def check_memory(organisms: int, genes: int) -> None:
    """Refuse a population that cannot fit, since XLA crashes where it cannot have its memory."""
    needed, limit = organisms * (genes + 1) * BYTES_A_GENE, math.inf
    with contextlib.suppress(OSError, ValueError):  # a container's or a batch job's
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
    with contextlib.suppress(MemoryError):
        if np.empty(needed, np.uint8).size < limit:  # only reserved, so it costs nothing
            return
    raise InputError(
        f"--organisms {organisms} needs about {needed / 1e9:.2g} GB, which this job does not have. "
        "Use fewer, or ask for more memory."
    )


class Evolution:
    """Evolves genes between the bounds `low` and `high` towards the least error.

    `errors(genes, data)` and `breed(genes, errors, key)` are pure, and compiled by the engine. They are
    compiled apart, because XLA would otherwise breed an organism again for each cell that it is tried on.
    """

    def __init__(
        self, engine: Engine, errors: Errors, low: np.ndarray, high: np.ndarray, settings: RuleSettings
    ) -> None:
        self.engine, self.settings = engine, settings
        self.low, self.high = low.astype(np.float32), high.astype(np.float32)
        self._errors = functools.partial(errors, engine.arrays)
        self.errors = engine.compile(self._finite_errors)
        self.breed = engine.compile(self._breed)

    def random_genes(self) -> np.ndarray:
        shape = (self.settings.organisms, len(self.low))
        random = np.random.default_rng(self.settings.seed)
        return random.uniform(self.low, self.high, shape).astype(np.float32)

    def placed(self, data: Mapping[str, np.ndarray]) -> dict[str, Any]:
        """`data` on the engine's device, in float32."""
        return {
            name: self.engine.place(each if each.dtype == bool else each.astype(np.float32))
            for name, each in data.items()
        }

    def _finite_errors(self, genes: Any, data: Mapping[str, Any]) -> Any:
        examples = data["log"].shape[-1]
        errors = self.engine.in_batches(lambda batch: self._errors(batch, data), genes, BATCH // examples + 1)
        return self.engine.arrays.where(errors < WORST, errors + TINY, WORST)

    def _breed(self, genes: Any, errors: Any, key: Any) -> Any:
        """Fitness-proportionate selection, crossover and mutation; the best organism lives on."""
        xp, organisms = self.engine.arrays, genes.shape[0]
        draws = self.engine.uniform(key, (6, organisms))
        fitness = (xp.min(errors) / errors) ** self.settings.selection_power
        parents = select(xp, fitness, draws[:2])
        first, second = xp.take(genes, parents[0], axis=0), xp.take(genes, parents[1], axis=0)
        children = self._crossed(first, second, gene_draws=draws[2], blend_draws=draws[5])
        children = self._mutated(children, gene_draws=draws[3], step_draws=draws[4])
        best = xp.take(genes, xp.argmin(errors), axis=0)
        return xp.where(xp.arange(organisms)[:, None] < 1, best, children)

    def _drawn_genes(self, draws: Any, rate: float) -> Any:
        """(organisms, 1) the number of a gene. A draw above `rate` falls past the last, and changes none."""
        xp = self.engine.arrays
        return xp.astype(xp.minimum(draws / (rate + TINY), 1.0) * len(self.low), "int32")[:, None]

    def _crossed(self, first: Any, second: Any, gene_draws: Any, blend_draws: Any) -> Any:
        """Half the crossings are at one point. The rest lie on the parents' line, to follow valleys."""
        xp, length = self.engine.arrays, len(self.low)
        cut = self._drawn_genes(gene_draws, self.settings.crossover_rate)
        spliced = xp.where(cut >= np.arange(length, dtype=np.int32), first, second)
        is_blended = (blend_draws[:, None] < 0.5) & (cut < length)
        along_line = 4.0 * blend_draws[:, None] - 0.5  # from -0.5 to 1.5, for those that are blended
        blends = xp.clip(first + along_line * (second - first), self.low, self.high)
        return xp.where(is_blended, blends, spliced)

    def _mutated(self, genes: Any, gene_draws: Any, step_draws: Any) -> Any:
        """One gene moves by up to half its range. The step is cubed, so that most are small."""
        xp = self.engine.arrays
        chosen = self._drawn_genes(gene_draws, self.settings.mutation_rate)
        step = 2.0 * step_draws[:, None] - 1.0
        mutants = xp.clip(genes + step * step * step * (self.high - self.low) / 2, self.low, self.high)
        is_chosen = xp.abs(chosen - np.arange(len(self.low), dtype=np.int32)) < 1
        return xp.where(is_chosen, mutants, genes)

    def run(
        self,
        start: Population,
        data: Mapping[str, np.ndarray],
        job: Job,
        epoch: int = 0,
        update: Callable[[int], None] = lambda generation: None,
    ) -> Population:
        """One epoch on `data`. The errors of `start` are its prior ones: all alike for no prior."""
        place, done = self.engine.place, job.state.get("generation", 0)
        data = self.placed(data)
        with np.errstate(over="ignore", invalid="ignore"):
            if done:
                genes, errors = place(job.arrays["genes"]), place(job.arrays["errors"])
            else:
                genes = place(start.genes)
                errors = bayesian_errors(self.errors(genes, data), place(start.errors))

            def on_host() -> dict[str, np.ndarray]:
                return {"genes": np.asarray(genes), "errors": np.asarray(errors)}

            for generation in range(done + 1, self.settings.generations + 1):
                key = np.array([self.settings.seed, epoch * self.settings.generations + generation], np.int32)
                genes = self.breed(genes, errors, key)
                errors = self.errors(genes, data)
                job.state["generation"] = generation
                update(generation)
                if not job.step(on_host):
                    break
        job.state["generation"] = 0
        population = Population(**on_host())
        if population.errors.min() >= np.float32(WORST):
            raise RunError(
                "No organism's forecast is finite. Lower --max-amplitude, or check the table's units."
            )
        return population
