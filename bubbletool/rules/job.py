"""A learning job's memory across interruptions, and its time limit."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bubbletool.checkpoints import Checkpoints

log = logging.getLogger(__name__)


class Job:
    """Stages keep their progress in `state` (plain JSON values) and `arrays`, and call `step` as they go."""

    def __init__(self, checkpoints: Checkpoints) -> None:
        self.checkpoints, self.stopped = checkpoints, False
        saved = checkpoints.load()
        if saved:
            log.info("Going on from the last checkpoint.")
        self.state: dict[str, Any] = saved[0] if saved else {}
        self.arrays: Mapping[str, np.ndarray] = saved[1] if saved else {}

    def step(self, arrays: Callable[[], Mapping[str, np.ndarray]] = dict) -> bool:
        """Save a checkpoint if one is due, and say whether there is time to go on.

        The last checkpoint is that of the moment when time ran out, so that a later run can finish the work.
        """
        if not self.stopped:
            self.stopped = self.checkpoints.out_of_time
            if self.stopped or self.checkpoints.due:
                self.checkpoints.save(self.state, arrays())
        return not self.stopped
