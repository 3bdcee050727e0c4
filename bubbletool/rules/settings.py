"""The options of learning a rule and of forecasting with one."""

import dataclasses
from typing import Any, Literal

from bubbletool.settings import option

BUBBLES, GRID, EVOLUTION, JOB = "Lagrangian frame", "Eulerian frame", "Evolution", "Long jobs"
LAWS = "Wet law"

BASELINE_NAMES = {
    "no_change": "no change",
    "von_neumann": "von Neumann",
    "wet_law": "wet law",
    "empty": "empty forecast",
}


@dataclasses.dataclass(frozen=True)
class RuleSettings:
    horizon: float = option(1800.0, "How far ahead to forecast, such as 30min.", above=0, duration=True)
    seed: int = option(0, "The same seed gives the same rule.", low=0, high=2**31 - 1)
    frame: Literal["lagrangian", "eulerian"] = option("lagrangian", "Follow bubbles, or watch a fixed grid.")
    gap: float | None = option(
        None,
        "Distance between the plates, in the table's unit; else the wet law fits it.",
        above=0,
        high=1e9,
        panel=LAWS,
    )
    film_width: float = option(
        0.0, "Width of the thin films in the wet law, in the table's unit.", low=0, high=1e9, panel=LAWS
    )

    max_terms: int = option(6, "Most terms in the rule.", low=1, high=12, panel=BUBBLES)
    min_gain: float = option(
        0.005, "Share of the held-out error that each parameter must save.", low=0, high=1, panel=BUBBLES
    )
    without: tuple[str, ...] = option((), "A quantity that the rule must not use. Repeatable.", panel=BUBBLES)
    memory: float = option(360.0, "How far back recent growth looks.", above=0, duration=True, panel=BUBBLES)
    starts: int = option(20, "Most frames of a table that forecasts start from.", low=1, panel=BUBBLES)
    hold_out: float = option(0.2, "Share of bubbles kept for the test.", above=0, high=0.5, panel=BUBBLES)
    confidence: float = option(
        0.9, "Share of areas that the intervals should hold.", above=0, high=0.999, panel=BUBBLES
    )

    cell_size: float = option(0.437, "Side of a cell, mm.", above=0, panel=GRID)
    total_perimeter: float = option(1000.0, "P(Ω) of Eq. 1, mm.", above=0, panel=GRID)
    spatial_range: tuple[float, ...] = option(
        (0.437, 0.874), "L of Eq. 2, mm. Repeatable.", above=0, panel=GRID
    )
    temporal_range: tuple[float, ...] = option(
        (120.0, 360.0), "T of the temporal convolution. Repeatable.", above=0, duration=True, panel=GRID
    )
    snapshots: int = option(4, "Snapshots that a forecast sees.", low=1, panel=GRID)
    spacing: float = option(120.0, "Time between those snapshots.", above=0, duration=True, panel=GRID)
    time_link: Literal["long", "short"] = option("long", "Eq. 5, or growth linear in time.", panel=GRID)
    total_time: float = option(18000.0, "The time that scales Eq. 5.", above=0, duration=True, panel=GRID)
    start_from: Literal["convolved", "local"] = option(
        "convolved", "The index that growth is added to; with local, zero growth is no change.", panel=GRID
    )
    epochs: int = option(14, "Target frames of each table, learnt one after another.", low=1, panel=GRID)

    organisms: int = option(400, "Size of the population.", low=4, high=10**7, panel=EVOLUTION)
    generations: int = option(30, "Generations in each epoch.", low=1, panel=EVOLUTION)
    selection_power: float = option(30.0, "Fitness is the error to the minus this.", above=0, panel=EVOLUTION)
    crossover_rate: float = option(0.9, "Share of children with two parents.", low=0, high=1, panel=EVOLUTION)
    mutation_rate: float = option(
        0.5, "Share of children with a mutated gene.", low=0, high=1, panel=EVOLUTION
    )
    max_amplitude: float = option(3.0, "Bound on a in Eq. 4 and 5.", low=0.1, high=10, panel=EVOLUTION)
    min_exponent: float = option(0.25, "Least b in Eq. 4 and 5.", above=0, high=0.9, panel=EVOLUTION)
    max_exponent: float = option(3.0, "Greatest b in Eq. 4 and 5.", low=1.1, high=10, panel=EVOLUTION)


_PAPER = {"frame": "eulerian", "organisms": 100_000}
PRESETS: dict[str, dict[str, Any]] = {
    "paper": _PAPER,
    "paper-short": _PAPER
    | {"horizon": 300.0, "spacing": 300.0, "temporal_range": (300.0, 900.0), "time_link": "short"},
}


@dataclasses.dataclass(frozen=True)
class JobSettings:
    """Options that may change when a job goes on from its checkpoint."""

    restart: bool = option(False, "Discard the checkpoint of an unfinished job.", panel=JOB)
    max_time: float | None = option(
        None, "End after this long with the best rule so far.", low=0, duration=True, panel=JOB
    )
    checkpoint_interval: float = option(10.0, "Time between checkpoints.", low=0, duration=True, panel=JOB)


@dataclasses.dataclass(frozen=True)
class ForecastSettings:
    seen_until: float | None = option(
        None, "Use nothing after this time of the table; by default its end.", duration=True, panel="Rules"
    )
    horizon: float | None = option(
        None,
        "How far past the last frame seen; by default the rule's own.",
        above=0,
        duration=True,
        panel="Rules",
    )
