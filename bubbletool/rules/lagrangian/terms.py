"""The terms of a Lagrangian rule. Their sum is a bubble's mean growth over the horizon, area per minute."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from bubbletool.rules.links import LEAST_LOG, link_magnitude, log_magnitude

#: The values of each quantity, a bubble a row.
Values = Mapping[str, np.ndarray]


@dataclasses.dataclass(frozen=True)
class GrowthTerm:
    """rate × L(x) × (1 − damping × w / the largest w), with x the quantity over `scale` and w the wetness.

    L is GPRL Eq. 4 if `shape` holds its four parameters, continued in proportion to x beyond |x| = 1. If
    `shape` holds one number, L is that times x. The wetness is held within the range that was learnt from.
    """

    quantity: str
    scale: float
    rate: float
    shape: list[float]
    span: list[float]  #: the least and greatest quantity learnt from
    wetness: str | None = None
    wetness_span: list[float] = dataclasses.field(default_factory=list)
    damping: float = 0.0

    @property
    def is_linear(self) -> bool:
        return len(self.shape) == 1

    @property
    def parameters(self) -> list[float]:
        return [*self.shape, self.damping] if self.wetness else self.shape

    def inputs(self, values: Values) -> dict[str, np.ndarray]:
        """What does not depend on the parameters."""
        x = values[self.quantity] / self.scale
        wet = np.zeros_like(x)
        if self.wetness:
            least, greatest = self.wetness_span
            wet = np.clip(values[self.wetness], least, greatest) / greatest
        log = np.clip(log_magnitude(x), LEAST_LOG, 0.0)
        return {
            "x": x,
            "log": log,
            "positive": x >= 0,
            "sign": np.sign(x) * np.maximum(np.abs(x), 1.0),
            "wet": wet,
        }

    def _link(self, inputs: Values) -> np.ndarray:
        if self.is_linear:
            return self.shape[0] * inputs["x"]
        return inputs["sign"] * link_magnitude(np, inputs["log"], inputs["positive"], self.shape)

    def growth(self, inputs: Values) -> np.ndarray:
        return self.rate * self._link(inputs) * (1 - self.damping * inputs["wet"])

    def derivatives(self, inputs: Values) -> list[np.ndarray]:
        """Of `growth`, by each of `parameters`."""
        link, factor = self._link(inputs), self.rate * (1 - self.damping * inputs["wet"])
        columns = []
        if self.is_linear:
            columns.append(factor * inputs["x"])
        else:
            halves = (inputs["positive"], self.shape[:2]), (~inputs["positive"], self.shape[2:])
            for in_half, (amplitude, exponent) in halves:
                by_amplitude = in_half * factor * (link + inputs["sign"]) * np.exp(exponent * inputs["log"])
                columns += [by_amplitude, by_amplitude * amplitude * inputs["log"]]
        if self.wetness:
            columns.append(-self.rate * link * inputs["wet"])
        return columns


def span_of(values: np.ndarray) -> list[float]:
    return [float(values.min()), float(values.max())]


def growth(terms: Sequence[GrowthTerm], values: Values) -> np.ndarray:
    return sum((term.growth(term.inputs(values)) for term in terms), np.zeros(len(values["constant"])))


def with_parameters(terms: Sequence[GrowthTerm], parameters: np.ndarray) -> list[GrowthTerm]:
    """The terms with other `parameters`, given one term after another."""
    rest, changed = iter(parameters.tolist()), []
    for term in terms:
        shape = [next(rest) for _ in term.shape]
        changed.append(dataclasses.replace(term, shape=shape, damping=next(rest) if term.wetness else 0.0))
    return changed
