"""What the stresses on the interface tell: the surface tension, and whether the inputs fit the film."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from bubbletool.infer import tension as fitting
from bubbletool.infer.march import Setup, Stress
from bubbletool.infer.settings import InferSettings

#: A net force on the bubbles of more than this share of their forces is not noise.
MAX_IMBALANCE = 0.2


@dataclasses.dataclass(frozen=True)
class Forces:
    gravity: float
    weight: float  #: gravity times the difference in density
    excess: complex | None  #: the net force on the bubbles, as `tension.imbalance` gives it
    estimate: fitting.Tension | None
    known: float | None  #: the surface tension that was given, or that of the named fluids
    estimating: bool

    @classmethod
    def of(
        cls, stresses: Sequence[Stress], setup: Setup, pixel: float, settings: InferSettings, estimating: bool
    ) -> "Forces":
        weight = (setup.fluids.liquid_density - setup.fluids.gas_density) * settings.gravity
        excess = fitting.imbalance(stresses, weight)
        estimate = fitting.estimate(stresses, weight, pixel, setup.cell)
        return cls(settings.gravity, weight, excess, estimate, settings.surface_tension, estimating)

    @property
    def imbalance(self) -> float | None:
        return None if self.excess is None else abs(self.excess)

    @property
    def gain(self) -> float:
        """The factor on the flow's stresses and pressure that balances the buoyancy."""
        return fitting.calibration(self.excess or 0j) if self.in_balance else 1.0

    @property
    def in_balance(self) -> bool:
        return (self.imbalance or 0) <= MAX_IMBALANCE

    @property
    def shown(self) -> fitting.Tension | None:
        """The estimate, if it is worth giving."""
        return self.estimate if self.estimate and self.estimate.shown and self.in_balance else None

    @property
    def tension(self) -> float | None:
        return self.shown.value if self.shown and self.estimating else self.known

    @property
    def misfit(self) -> float | None:
        """Of the normal stress against σκ, with the best σ if none is known."""
        if self.estimate is None:
            return None
        return self.estimate.fit.misfit(max(self.estimate.value, 0) if self.tension is None else self.tension)

    def mended(self, stress: Stress) -> Stress:
        """The stress, without the errors that surface tension's own laws reveal. It includes `gain`."""
        stress = stress.times(self.gain)
        if self.shown and not stress.arc.observed:
            stress = fitting.by_curvature(stress, self.weight, self.shown.value)
        return fitting.balanced(stress, self.weight) if self.in_balance else stress

    def constants(self) -> dict[str, Any]:
        if not (self.shown and self.estimating):
            return {}
        low, high = self.shown.interval
        return {"surface_tension": {"value": self.shown.value, "low": low, "high": high, "unit": "N/m"}}

    def notes(self, about_axis: bool) -> list[str]:
        if not self.in_balance:
            gravity = "--gravity" if self.gravity else "--gravity (it is 0)"
            return [
                f"The forces on the bubbles are {self.imbalance:.0%} out of balance, so they would not move "
                f"as observed, and there is no estimate of the surface tension. Check {gravity}, the fluids, "
                f"the scale, --surface, --boundary{', --axisymmetric' * (not about_axis)}, and that nothing "
                "else drives the liquid."
            ]
        if not self.shown:
            advice = " Give --surface-tension for the pressure in the gas." * (self.known is None)
            note = f"The bubbles are too round, or too little seen, to show the surface tension.{advice}"
            return [note] * self.estimating
        low, high = self.shown.interval
        if not low <= (self.tension or 0.0) <= high:
            return [
                f"The outlines suggest a surface tension of {low:.3g} to {high:.3g} N/m, not {self.known:g}."
            ]
        note = f"The normal stress is {self.misfit:.0%} off σκ. Check the outlines, the fluids and --surface."
        return [note] * ((self.misfit or 0) > fitting.MAX_MISFIT)
