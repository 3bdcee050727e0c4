"""The GPRL paper's rule: link functions of the convolved index on a fixed grid."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bubbletool import progress
from bubbletool.errors import InputError
from bubbletool.foam.table.columns import source_name
from bubbletool.foam.table.timeline import INSTANT, duration_text, foam_at, last_frame
from bubbletool.metrics.perimeter_grid import PerimeterGrid, grid_scores
from bubbletool.rules.engines import Engine
from bubbletool.rules.eulerian.index import convolved_indices, ranges
from bubbletool.rules.evolution import Evolution, Population
from bubbletool.rules.job import Job
from bubbletool.rules.links import LEAST_LOG, exponential, link, link_magnitude, log_magnitude
from bubbletool.rules.settings import RuleSettings

log = logging.getLogger(__name__)

KEPT_ORGANISMS = 500  #: the sample of the last generation that a rule file holds
CELL_MULTIPLE = 16  #: the listed cells are padded to a multiple of this, which suits vector instructions


def history_needed(settings: RuleSettings) -> float:
    return (settings.snapshots - 1) * settings.spacing


@dataclasses.dataclass(frozen=True)
class GriddedFoam:
    """What the rule knows of a foam. Arrays are on `grid`."""

    grid: PerimeterGrid
    local: np.ndarray  #: the last snapshot's local index, GPRL Eq. 1
    indices: np.ndarray  #: (links, rows, columns) convolved indices
    start: np.ndarray  #: the index that growth is added to
    clock: float  #: the target's time over the total time (Eq. 5), or the horizon in minutes for a short rule


def observe(
    foam: pd.DataFrame, time: float, horizon: float, settings: RuleSettings, grid: PerimeterGrid | None = None
) -> GriddedFoam:
    snapshots = [foam_at(foam, time - age * settings.spacing) for age in range(settings.snapshots)]
    grid = grid or PerimeterGrid.around(settings.cell_size, *snapshots)
    local = [grid.perimeters(snapshot) / settings.total_perimeter for snapshot in snapshots]
    indices = convolved_indices(local, settings)
    elapsed = time + horizon - foam["time"].iloc[0]
    clock = elapsed / settings.total_time if settings.time_link == "long" else horizon / 60
    start = local[0] if settings.start_from == "local" else indices[0]
    return GriddedFoam(grid, local[0], indices, start, clock)


@dataclasses.dataclass(frozen=True)
class GridModel:
    #: For each pair of ranges, a and b for a positive index, then for a negative one.
    links: list[list[float]]
    time_link: list[float]  #: a and b of Eq. 5; empty for a short rule
    #: A sample of the last generation, and its errors: the prior of further learning.
    genes: list[list[float]] = dataclasses.field(default_factory=list)
    errors: list[float] = dataclasses.field(default_factory=list)

    @classmethod
    def of(cls, genes: np.ndarray, settings: RuleSettings) -> "GridModel":
        count = 4 * len(ranges(settings))
        return cls(genes[:count].reshape(-1, 4).tolist(), genes[count:].tolist())

    def growth_rate(self, seen: GriddedFoam) -> np.ndarray:
        """GPRL Eq. 3."""
        return np.sum(
            [link(index, each) for index, each in zip(seen.indices, self.links, strict=True)], axis=0
        )

    def perimeters(self, seen: GriddedFoam, settings: RuleSettings) -> np.ndarray:
        """GPRL Eq. 5 or its short form, as a perimeter in each cell, none below zero."""
        lapse = exponential(np, np.log(seen.clock), *self.time_link) if self.time_link else seen.clock
        return settings.total_perimeter * np.maximum(seen.start + lapse * self.growth_rate(seen), 0.0)

    def forecast(self, foam: pd.DataFrame, horizon: float, settings: RuleSettings) -> pd.DataFrame:
        """Each cell's perimeter, shared among the bubbles last seen in it, or given to a new one."""
        bubbles = last_frame(foam)
        time, first = foam["time"].iloc[[-1, 0]]
        if time - first < history_needed(settings) - INSTANT:
            raise InputError(
                f"{source_name(foam)}: this rule must see {duration_text(history_needed(settings))} of the "
                f"foam, and has {duration_text(time - first)}. Give a later --seen-until, or a longer table."
            )
        seen = observe(foam, time, horizon, settings)
        before, after = seen.grid.perimeters(bubbles).ravel(), self.perimeters(seen, settings).ravel()
        cells, empty = seen.grid.cell_of(bubbles), np.flatnonzero((after > 0) & (before == 0))
        ratio = after[cells] / before[cells]
        new = pd.DataFrame(seen.grid.centres(empty), columns=["x", "y"]).assign(
            track=foam["track"].max() + 1 + np.arange(len(empty)),
            area=after[empty] ** 2 / (4 * np.pi),
            perimeter=after[empty],
            sides=0,
            rim=False,
        )
        grown = bubbles.assign(area=bubbles["area"] * ratio**2, perimeter=bubbles["perimeter"] * ratio)
        return pd.concat([grown[new.columns], new], ignore_index=True)


def population_errors(xp: Any, genes: Any, data: Mapping[str, Any]) -> Any:
    """The paper's MAE of each organism, from the occupied cells that `fitness_data` lists."""
    links = data["sign"].shape[0]
    columns = [genes[:, gene, None] for gene in range(genes.shape[1])]
    rate = sum(
        data["sign"][k] * link_magnitude(xp, data["log"][k], data["positive"][k], columns[4 * k : 4 * k + 4])
        for k in range(links)
    )
    time_link = columns[4 * links :]
    lapse = exponential(xp, data["log_clock"], *time_link) if time_link else data["clock"]
    forecast = xp.maximum(data["start"] + lapse * rate, 0.0)
    return data["fixed_error"] + xp.sum(data["weight"] * xp.abs(forecast - data["target"]), axis=1)


def _movable(seen: GriddedFoam, target: np.ndarray) -> np.ndarray:
    """The occupied cells, but for those where nothing is positive: every organism forecasts zero there."""
    return (target > 0) & ((seen.start > 0) | (seen.indices > 0).any(axis=0))


def fitness_data(seen: GriddedFoam, target: np.ndarray, cells: int | None = None) -> dict[str, np.ndarray]:
    """The cells of the `target` index whose error depends on the genes.

    Weightless ones pad them to `cells`, so that one compilation serves all epochs.
    """
    movable = _movable(seen, target)

    def listed(values: np.ndarray) -> np.ndarray:
        padding = (0, 0 if cells is None else cells - movable.sum())
        return np.pad(values[..., movable], [(0, 0)] * (values.ndim - 2) + [padding])

    indices = listed(seen.indices)
    return {
        "sign": np.sign(indices),
        "positive": indices >= 0,
        "log": np.maximum(log_magnitude(indices), LEAST_LOG),
        "start": listed(seen.start),
        "target": listed(target),
        "weight": listed(1 / np.where(movable, target, 1.0) / target.size),
        "fixed_error": np.array((np.count_nonzero(target) - movable.sum()) / target.size),
        "clock": np.array(seen.clock),
        "log_clock": np.array(np.log(seen.clock)),
    }


def time_link_genes(settings: RuleSettings) -> int:
    return 2 if settings.time_link == "long" else 0


def gene_count(settings: RuleSettings) -> int:
    return 4 * len(ranges(settings)) + time_link_genes(settings)


def make_evolution(engine: Engine, settings: RuleSettings) -> Evolution:
    halves = gene_count(settings) // 2
    low, high = [0.0, settings.min_exponent], [settings.max_amplitude, settings.max_exponent]
    return Evolution(engine, population_errors, np.tile(low, halves), np.tile(high, halves), settings)


def _epoch_scores(
    population: Population, seen: GriddedFoam, real: np.ndarray, settings: RuleSettings
) -> dict[str, Any]:
    scores = grid_scores(GridModel.of(population.best, settings).perimeters(seen, settings), real)
    unchanged = grid_scores(seen.local * settings.total_perimeter, real)
    errors = population.errors.astype(float)
    return {
        "best_mae": scores["paper_mae"],
        "mean_mae": errors.mean(),
        "variance_mae": errors.var(),
        "deviation_mae": errors.std(),
        "absolute_mae": scores["absolute_mae"],
        "ssim": scores["ssim"],
        "no_change_mae": unchanged["paper_mae"],
        "no_change_ssim": unchanged["ssim"],
        "empty_mae": np.count_nonzero(real) / real.size,
    }


def learn(
    epochs: Sequence[tuple[pd.DataFrame, float]],
    settings: RuleSettings,
    engine: Engine,
    job: Job,
    prior: GridModel | None,
) -> tuple[GridModel, list[dict[str, Any]]]:
    """The model, and a record of each epoch. An epoch is a foam and the time last seen."""
    evolution = make_evolution(engine, settings)
    if prior:
        drawn = np.arange(settings.organisms) % len(prior.errors)
        population = Population(
            np.array(prior.genes, np.float32)[drawn], np.array(prior.errors, np.float32)[drawn]
        )
    else:
        population = Population(evolution.random_genes(), np.ones(settings.organisms, np.float32))
    observations = [
        observe(foam, time, settings.horizon, settings, PerimeterGrid.around(settings.cell_size, foam))
        for foam, time in epochs
    ]
    reals = [
        seen.grid.perimeters(foam_at(foam, time + settings.horizon))
        for seen, (foam, time) in zip(observations, epochs, strict=True)
    ]
    most_movable = max(
        int(_movable(seen, real).sum()) for seen, real in zip(observations, reals, strict=True)
    )
    cells = (most_movable // CELL_MULTIPLE + 1) * CELL_MULTIPLE
    history = job.state.setdefault("history", [])
    with progress.task("Evolving", len(epochs) * settings.generations) as update:

        def report(generation: int) -> None:
            update(
                len(history) * settings.generations + generation,
                f"MAE {history[-1]['best_mae']:.4f}" if history else "",
            )

        for epoch in range(len(history), len(epochs)):
            seen, real = observations[epoch], reals[epoch]
            data = fitness_data(seen, real / settings.total_perimeter, cells)
            population = evolution.run(population, data, job, epoch, report)
            target_time = epochs[epoch][1] + settings.horizon
            history.append({"target_time_s": target_time, **_epoch_scores(population, seen, real, settings)})
            if job.stopped:
                break
    kept = np.append(np.argmin(population.errors), np.arange(1, min(KEPT_ORGANISMS, settings.organisms)))
    sample = {
        name: getattr(population, name)[kept].astype(float).round(7).tolist() for name in ("genes", "errors")
    }
    return dataclasses.replace(GridModel.of(population.best, settings), **sample), history
