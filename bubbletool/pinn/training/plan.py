"""How much effort a data set gets: the sizes that were left open, and the stages of training.

The sizes were chosen on the rising bubble, the single bubble and a cylinder's wake, on two cores.
"""

import dataclasses
import math
from typing import Any, Literal

import numpy as np

from bubbletool.pinn.physics import Liquid
from bubbletool.pinn.piv.windows import WindowNoise
from bubbletool.pinn.settings import TrainSettings

#: Data with more points than this gets a deeper network and larger batches.
LARGE = 50_000
#: Adam's steps for each root of the number of points, and their least and greatest number.
STEPS_PER_ROOT, FEWEST_STEPS, MOST_STEPS = 55, 2000, 10_000
#: Third derivatives converge slowly however few the points, so the momentum term has this many steps.
UNSTEADY_STEPS, STEADY_STEPS = 6000, 3000
#: The refit takes this share of Adam's steps, at this share of its rate. It has whole times to learn.
REFIT_STEPS, REFIT_RATE = 0.5, 0.5
#: The momentum term's weight, and the multiples of it that are tried, each for this share of Adam's steps.
MOMENTUM_WEIGHT, TRIALS, TRIAL_STEPS = 0.1, (5.0, 1.0, 0.2), 0.06
#: Where windows overlap, the vectors say less than their number, and the weight is this many times higher
#: for each node across a window.
WEIGHT_PER_OVERLAP = 1.25
#: The trials run at this share of Adam's rate.
TRIAL_RATE = 0.12
#: A round of Adam passes at most this many points through the networks on a CPU.
ROUND_POINTS = 1e7
#: How many times as many points a GPU passes, as estimated from its arithmetic.
GPU_SPEED = 100
#: Adam steps between two refreshes of SOAP's basis on a CPU and on a GPU, and the most runs in a round.
RUN, GPU_RUN, MOST_RUNS = 20, 50, 10
#: A search that validation may end gets this share of Adam's time.
POLISH_TIME = 0.15
#: A stage of Adam has at least this many rounds.
FEWEST_ROUNDS = 10
#: The least and the most iterations in a round of L-BFGS, and its share of a round of Adam's work.
FEWEST_ITERATIONS, MOST_ITERATIONS, LBFGS_WORK = 2, 20, 0.1
#: The width, depth and batch of the networks, by whether there is a GPU and whether the data is large.
SIZES = {
    (False, False): (63, 3, 512),
    (False, True): (63, 4, 1024),
    (True, False): (63, 3, 2048),
    (True, True): (127, 4, 8192),
}


@dataclasses.dataclass(frozen=True)
class Stage:
    name: str
    optimizer: Literal["adam", "lbfgs"]
    steps: int
    round: int  #: steps between two checks
    time: float  #: its share of a time budget
    run: int = 1  #: Adam steps between two refreshes of SOAP's basis
    rate: float = 0.0
    refit: bool = False  #: whether it trains on the held-out data too
    trial: float | None = None  #: the momentum weight that it tries


def sized(settings: TrainSettings, points: int, liquid: Liquid | None, gpu: bool) -> TrainSettings:
    """`settings` with every open size filled in, for the largest subnet's number of points."""
    large = points > LARGE and (gpu or not liquid)
    width, depth, batch_size = SIZES[gpu, large]
    if liquid:
        steps = STEADY_STEPS if liquid.steady else UNSTEADY_STEPS
    else:
        steps = int(np.clip(round(STEPS_PER_ROOT * math.sqrt(points), -3), FEWEST_STEPS, MOST_STEPS))
    chosen: dict[str, Any] = {
        "width": width,
        "depth": depth,
        "batch_size": batch_size,
        "adam_steps": steps,
        "patience": 1 if large and not gpu else 2,
    }
    open_sizes = {name: value for name, value in chosen.items() if getattr(settings, name) is None}
    settings = dataclasses.replace(settings, **open_sizes)
    return dataclasses.replace(settings, batch_size=0) if (settings.batch_size or 0) >= points else settings


def first_momentum_weight(noise: WindowNoise) -> float:
    """The weight that Adam runs at, and that the trials are multiples of."""
    return MOMENTUM_WEIGHT * WEIGHT_PER_OVERLAP * noise.width if noise.is_shared else MOMENTUM_WEIGHT


def stages(
    settings: TrainSettings, points: int, validates: bool, momentum_weight: float | None, gpu: bool
) -> list[Stage]:
    """`points` counts those of all subnets, and `momentum_weight` is None without that term.

    A round takes from a fraction of a second to a few seconds.
    """
    steps, run = settings.adam_steps or 0, GPU_RUN if gpu else RUN
    work = ROUND_POINTS * GPU_SPEED if gpu else ROUND_POINTS
    # There are usually three subnets, each with a batch of its own.
    points_a_step = 3 * settings.batch_size if settings.batch_size else points
    length = int(np.clip(min(work / points_a_step, steps / FEWEST_ROUNDS), 1, MOST_RUNS * run))
    found = [Stage("Adam", "adam", steps, length, 1.0, run, settings.learning_rate)]

    def further(name: str, share: float, rate: float, **kind: Any) -> Stage:
        count = math.ceil(share * steps / length) * length
        return Stage(name, "adam", count, length, share, run, rate * settings.learning_rate, **kind)

    if momentum_weight and validates and steps and settings.momentum_weight is None:
        for multiple in TRIALS:
            weight = momentum_weight * multiple
            found.append(further(f"Weight {weight:g}", TRIAL_STEPS, TRIAL_RATE, trial=weight))
    if settings.lbfgs_steps:
        iterations = int(np.clip(LBFGS_WORK * work / points, FEWEST_ITERATIONS, MOST_ITERATIONS))
        share = POLISH_TIME if settings.patience else 1.0
        found.append(Stage("L-BFGS", "lbfgs", settings.lbfgs_steps, iterations, share))
    if validates and settings.refit and steps:
        found.append(further("Refit", REFIT_STEPS, REFIT_RATE, refit=True))
    return found
