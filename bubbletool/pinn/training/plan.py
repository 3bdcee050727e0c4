"""How much effort a data set gets: the sizes that were left open, and the stages of training.

The sizes were chosen on the rising bubble, the single bubble and a cylinder's wake, on two cores.
"""

import dataclasses
import math
from typing import Any, Literal

import numpy as np

from bubbletool.pinn.physics import Liquid
from bubbletool.pinn.settings import TrainSettings

#: Data with more points than this gets a deeper network and larger batches.
LARGE = 50_000
#: Adam's steps for each root of the number of points, and their least and greatest number.
STEPS_PER_ROOT, FEWEST_STEPS, MOST_STEPS = 55, 2000, 10_000
#: Third derivatives converge slowly however few the points, so the momentum term has this many steps: for
#: an unsteady flow, and for a steady one.
MOMENTUM_STEPS = (6000, 3000)
#: The refit takes this share of Adam's steps, at this share of its rate. It has whole times to learn.
REFIT_STEPS, REFIT_RATE = 0.5, 0.5
#: The momentum term's weight, and the multiples of it that are tried, each for this share of Adam's steps.
MOMENTUM_WEIGHT, TRIALS, TRIAL_STEPS = 0.1, (5.0, 1.0, 0.2), 0.06
#: A round of Adam passes at most this many points through the networks on a CPU, and one of L-BFGS a tenth.
ROUND_POINTS = 1e7
#: How many times as many points a GPU passes, as estimated from its arithmetic.
GPU_SPEED = 100
#: Adam steps between two refreshes of SOAP's basis on a CPU and on a GPU, and the most runs in a round.
RUN, GPU_RUN, MOST_RUNS = 20, 50, 10
#: A search that validation may end gets this share of Adam's time.
POLISH_TIME = 0.15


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
    steps = int(np.clip(round(STEPS_PER_ROOT * math.sqrt(points), -3), FEWEST_STEPS, MOST_STEPS))
    chosen: dict[str, Any] = {
        "width": 127 if gpu and large else 63,
        "depth": 4 if large else 3,
        "batch_size": (8192 if large else 2048) if gpu else (1024 if large else 512),
        "adam_steps": MOMENTUM_STEPS[liquid.steady] if liquid else steps,
        "patience": 1 if large and not gpu else 2,
    }
    settings = dataclasses.replace(
        settings, **{k: v for k, v in chosen.items() if getattr(settings, k) is None}
    )
    return dataclasses.replace(settings, batch_size=0) if (settings.batch_size or 0) >= points else settings


def stages(settings: TrainSettings, points: int, validates: bool, momentum: bool, gpu: bool) -> list[Stage]:
    """`points` counts those of all subnets. A round takes from a fraction of a second to a few seconds."""
    steps, work, run = settings.adam_steps or 0, ROUND_POINTS * GPU_SPEED**gpu, GPU_RUN if gpu else RUN
    length = int(
        np.clip(min(work / (3 * (settings.batch_size or 0) or points), steps / 10), 1, MOST_RUNS * run)
    )
    found = [Stage("Adam", "adam", steps, length, 1.0, run, settings.learning_rate)]

    def further(name: str, share: float, rate: float, **kind: Any) -> Stage:
        count = math.ceil(share * steps / length) * length
        return Stage(name, "adam", count, length, share, run, rate * settings.learning_rate, **kind)

    if momentum and validates and steps and settings.momentum_weight is None:
        weights = [MOMENTUM_WEIGHT * multiple for multiple in TRIALS]
        found += [
            further(f"Weight {weight:g}", TRIAL_STEPS, TRIAL_STEPS * 2, trial=weight) for weight in weights
        ]
    if settings.lbfgs_steps:
        iterations = int(np.clip(work / 10 / points, 2, 20))
        share = POLISH_TIME if settings.patience else 1.0
        found.append(Stage("L-BFGS", "lbfgs", settings.lbfgs_steps, iterations, share))
    if validates and settings.refit and steps:
        found.append(further("Refit", REFIT_STEPS, REFIT_RATE, refit=True))
    return found
