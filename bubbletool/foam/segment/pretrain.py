"""Make the weights that come with the package: `python -m bubbletool.foam.segment.pretrain [STEPS]`."""

import logging
import sys
from pathlib import Path

import numpy as np

from bubbletool.foam.segment.lessons import Drawings
from bubbletool.foam.segment.weights import SHIPPED, initial_weights, save_weights
from bubbletool.runtime import Hardware, running_on, start_tensorflow

SEED, STEPS, BATCH, RATE = 0, 18_000, 4, 3e-3

log = logging.getLogger(__name__)


def pretrain(path: Path = SHIPPED, steps: int = STEPS) -> None:
    device = start_tensorflow(Hardware())
    from bubbletool.foam.segment.training import train

    drawings = Drawings(SEED)
    log.info("Training on drawings for %d steps.", steps)
    with running_on(device):
        start = initial_weights(np.random.default_rng(SEED))
        weights = train(start, lambda: [next(drawings) for _ in range(BATCH)], steps, RATE)
    save_weights(weights, path, {"seed": SEED, "steps": steps})
    log.info("Wrote %s.", path)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    pretrain(SHIPPED, *map(int, sys.argv[1:2]))
