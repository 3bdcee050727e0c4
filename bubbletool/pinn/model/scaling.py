"""Between the user's units and the numbers near one that a network works in."""

import dataclasses
from typing import Any

import numpy as np

#: With fewer times than this the time axis is shortened, so that the gaps between times stay small.
FULL_TIME_AXIS = 20


def _usable(size: np.ndarray) -> np.ndarray:
    return np.where(size > 0, size, 1.0)


@dataclasses.dataclass(frozen=True)
class Scaling:
    """Of one network: input = (point - centre) / reach, and field = offset + scale * output.

    `offset` and `scale` are (time, field), given at `times` and interpolated between them.
    Derivatives are taken by x / `length` and y / `length`.
    """

    centre: np.ndarray
    reach: np.ndarray
    length: float
    times: np.ndarray
    offset: np.ndarray
    scale: np.ndarray

    @property
    def stretch(self) -> np.ndarray:
        """(2,) derivatives of the first two inputs by x / length and y / length."""
        return self.length / self.reach[:2]

    def inputs(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) / self.reach

    def points(self, inputs: np.ndarray) -> np.ndarray:
        return inputs * self.reach + self.centre

    def inputs_from(self, other: "Scaling", inputs: Any) -> Any:
        """This network's inputs at the points where another's are `inputs` (a tensor or an array)."""
        return inputs * (other.reach / self.reach) + (other.centre - self.centre) / self.reach

    def at(self, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The offset and the scale at each time, (point, field)."""
        offset, scale = (
            np.column_stack([np.interp(time, self.times, column) for column in table.T])
            for table in (self.offset, self.scale)
        )
        return offset, scale

    def targets(self, values: np.ndarray, time: np.ndarray) -> np.ndarray:
        """A field that is constant at some time has scale 0 there, and any output gives it back exactly."""
        offset, scale = self.at(time)
        return (values - offset) / _usable(scale)

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> "Scaling":
        arrays: dict[str, Any] = {name: np.array(value, float) for name, value in stored.items()}
        return cls(**arrays | {"length": stored["length"]})


def _extremes(values: np.ndarray, time: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The times, and each field's least and greatest value at each, bridged over times that lack it."""
    times, starts = np.unique(time, return_index=True)
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    for column in (*low.T, *high.T):
        known = np.isfinite(column)
        column[:] = np.interp(times, times[known], column[known])
    return times, low, high


def fit_scaling(
    method: str, points: np.ndarray, values: np.ndarray, *, unit: bool, centred: np.ndarray
) -> Scaling:
    """The scaling of (point, field) `values` at (point, 3) `points`, which are sorted by time.

    `global` is Eq. 5 of BubbleNet, and `per-time` its time discretized normalizer. `physical` gives both
    axes one length and all fields one scale, so that a stream function's velocity is divergence-free in the
    user's units; it subtracts the mean of the fields that are `centred`, and leaves `unit` fields alone.
    """
    low, high = points.min(axis=0), points.max(axis=0)
    centre, reach = (low + high) / 2, _usable((high - low) / 2)
    times, least, most = _extremes(values, points[:, 2])
    if method == "physical":
        length = float(np.sqrt(reach[0] * reach[1]))
        reach = np.array([length, length, reach[2] * max(1, FULL_TIME_AXIS / len(times))])
        offset, spread = np.zeros((1, values.shape[1])), 1.0
        if not unit:
            offset = np.where(centred, np.nanmean(values, axis=0, keepdims=True), 0.0)
            spread = np.sqrt(np.nanmean((values - offset) ** 2))
        return Scaling(centre, reach, length, times[:1], offset, np.full_like(offset, spread))
    if method == "global":
        times, least, most = times[:1], least.min(axis=0, keepdims=True), most.max(axis=0, keepdims=True)
    if method == "per-time-max":
        return Scaling(centre, reach, 1.0, times, np.zeros_like(least), np.maximum(most, -least))
    return Scaling(centre, reach, 1.0, times, least, most - least)
