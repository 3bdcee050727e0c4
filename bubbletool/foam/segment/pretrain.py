"""Make the weights that come with the package: `python -m bubbletool.foam.segment.pretrain`."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bubbletool.foam.segment.drawing.scenes import EVERY_KIND, KINDS
from bubbletool.foam.segment.lessons import DrawnExamples
from bubbletool.foam.segment.weights import SHIPPED, initial_weights, save_weights
from bubbletool.runtime import Hardware, running_on, start_tensorflow

log = logging.getLogger(__name__)


class Course(NamedTuple):
    seed: int
    kinds: Mapping[str, float]
    steps: int
    rate: float


STAGES = (Course(0, KINDS, 16_000, 3e-3), Course(1000, EVERY_KIND, 2_400, 6e-4))
BATCH = 4


def _trained(weights: Mapping[str, np.ndarray], stage: Course) -> dict[str, np.ndarray]:
    from bubbletool.foam.segment.training import train

    log.info("Training on drawings for %d steps.", stage.steps)
    drawings = DrawnExamples(stage.seed, kinds=stage.kinds)
    return train(weights, lambda: [next(drawings) for _ in range(BATCH)], stage.steps, stage.rate)


def pretrain(path: Path = SHIPPED, stages: Sequence[Course] = STAGES) -> None:
    weights = initial_weights(np.random.default_rng(stages[0].seed))
    with running_on(start_tensorflow(Hardware())):
        for stage in stages:
            weights = _trained(weights, stage)
    save_weights(weights, path, {"seed": stages[0].seed, "steps": sum(stage.steps for stage in stages)})
    log.info("Wrote %s.", path)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    pretrain()
