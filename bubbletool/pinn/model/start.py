"""A flow that starts from rest and is at full speed by the next saved time, as creeping flows are.

No smooth function of time follows that jump without ringing. So the network is trained on the later times
alone, and its scaling ramps up from the uniform first state.
"""

import dataclasses

import numpy as np

from bubbletool.pinn.model.scaling import Scaling
from bubbletool.pinn.samples import Samples

#: A start is sudden if the field grows this many times faster over the first interval than over the second.
#: A uniform stream needs less, as it is hardly ever a true state.
SUDDEN, SUDDEN_STREAM = 5.0, 1.5
#: A uniform stream is only a solver's first guess, which an incompressible flow leaves at once: within this
#: share of the first interval.
AT_ONCE = 1e-3
#: Otherwise the ramp takes this many time constants of an exponential approach, ...
TIME_CONSTANTS = 1.5
#: ... whose second interval adds at least this share of what its first did.
LEAST_GROWTH = 1e-6
FEWEST_TIMES = 4


@dataclasses.dataclass(frozen=True)
class SuddenStart:
    time: float
    values: np.ndarray  #: (field,) the uniform state at that time
    duration: float

    def removed_from(self, samples: Samples) -> Samples:
        return samples.subset(np.flatnonzero(samples.points[:, 2] > self.time))

    def added_to(self, scaling: Scaling) -> Scaling:
        return dataclasses.replace(
            scaling,
            times=self.time + np.array([0, self.duration]),
            offset=np.vstack([self.values, scaling.offset]),
            scale=np.vstack([0 * self.values, scaling.scale]),
        )


def sudden_start(samples: Samples, velocity: bool) -> SuddenStart | None:
    time, values = samples.points[: samples.count, 2], samples.values[: samples.count]
    times, starts = np.unique(time, return_index=True)
    if len(times) < FEWEST_TIMES:
        return None
    first, second, third, _ = np.split(values, starts[1:4])
    if not (first == first[0]).all():
        return None
    size, next_size = (np.sqrt(np.nanmean((each - first[0]) ** 2)) for each in (second, third))
    steps = np.diff(times[:3])
    growth, next_growth = size / steps[0], abs(next_size - size) / steps[1]
    stream = velocity and first[0].any()
    if not growth > (SUDDEN_STREAM if stream else SUDDEN) * next_growth:
        return None
    share = TIME_CONSTANTS / np.log(growth / max(next_growth, LEAST_GROWTH * growth))
    return SuddenStart(times[0], first[0], (AT_ONCE if stream else share) * steps[0])
