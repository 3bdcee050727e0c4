"""The options of `coarsen`."""

import dataclasses
from typing import Literal

from bubbletool.settings import option

Method = Literal["stride", "random", "spread", "interface"]

SPACE_STRIDE = 10  #: as Zhai, Zhou and Hu


@dataclasses.dataclass(frozen=True)
class CoarsenSettings:
    nodes: int | None = option(None, f"Keep this many nodes; by default one in {SPACE_STRIDE}.", low=3)
    space_stride: int | None = option(None, "Keep one node in this many, in place of --nodes.", low=1)
    time_stride: int = option(2, "Keep one time in this many, from the first.", low=1)
    method: Method | None = option(
        None,
        "Which nodes: by their order, at random, evenly spread, or more of them where phi changes. "
        "The default is spread, or stride with --space-stride.",
    )
    seed: int = option(0, "Seed of the random method.", low=0)

    @property
    def chosen_method(self) -> Method:
        return self.method or ("spread" if self.space_stride is None else "stride")


#: Zhai, Zhou and Hu keep every 10th node of the single bubble, every 20th of the swarm, and every 2nd time.
PRESETS = {
    "paper": {"space_stride": 10, "time_stride": 2, "method": "stride"},
    "paper-swarm": {"space_stride": 20, "time_stride": 2, "method": "stride"},
}
