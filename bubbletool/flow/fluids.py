"""The options that name the fluids and the sides of a flow, for every command that needs them."""

import dataclasses
import math
from typing import Literal

from bubbletool.errors import InputError
from bubbletool.settings import flag, option

FLUIDS, BOUNDARIES = "Fluids and forces", "Boundaries"

SIDES = ("left", "right", "bottom", "top")
KINDS = ("wall", "slip", "open")

_AIR = {"gas_density": 1.204, "gas_viscosity": 1.814e-5}
#: At 20 °C and one atmosphere.
PRESETS = {
    "water-air": {"liquid_density": 998.2, "liquid_viscosity": 1.002e-3, "surface_tension": 0.0728, **_AIR},
    "glycerol-air": {"liquid_density": 1261.0, "liquid_viscosity": 1.412, "surface_tension": 0.0634, **_AIR},
}


@dataclasses.dataclass(frozen=True)
class Fluids:
    """In SI units; None where neither the option nor `fluids` gives a value."""

    fluids: Literal["water-air", "glycerol-air"] | None = option(
        None, "A liquid and a gas at 20 °C. The options below override its values.", panel=FLUIDS
    )
    liquid_density: float | None = option(None, "In kg/m³.", above=0, panel=FLUIDS)
    liquid_viscosity: float | None = option(None, "In Pa s.", above=0, panel=FLUIDS)
    gas_density: float | None = option(None, "In kg/m³.", above=0, panel=FLUIDS)
    gas_viscosity: float | None = option(None, "In Pa s.", above=0, panel=FLUIDS)
    surface_tension: float | None = option(None, "In N/m.", low=0, panel=FLUIDS)
    gravity: float = option(
        0.0, "Acceleration towards lower y, in m/s²; 9.81 on Earth.", low=-1e9, high=1e9, panel=FLUIDS
    )

    def __post_init__(self) -> None:
        for name, value in PRESETS.get(self.fluids or "", {}).items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, value)

    def need(self, purpose: str, *names: str) -> tuple[float, ...]:
        """The values of those properties, or an error that says which of them `purpose` lacks."""
        missing = [flag(name) for name in names if getattr(self, name) is None]
        if missing:
            raise InputError(
                f"{purpose} needs {', '.join(missing)}, in SI units. "
                f"Give {'it' if len(missing) == 1 else 'them'}, or --fluids {' or '.join(PRESETS)}."
            )
        return tuple(getattr(self, name) for name in names)


@dataclasses.dataclass(frozen=True)
class LearnableFluids(Fluids):
    """`liquid_viscosity` is a number, None or "learn"."""

    liquid_viscosity: str | float | None = option(  # type: ignore[assignment]
        None, "In Pa s, or `learn` to estimate it.", panel=FLUIDS
    )

    def __post_init__(self) -> None:
        if self.liquid_viscosity not in (None, "learn"):
            try:
                viscosity = float(str(self.liquid_viscosity))
            except ValueError:
                viscosity = math.nan
            if not 0 < viscosity < math.inf:
                raise InputError(
                    f"--liquid-viscosity is {self.liquid_viscosity}. Give Pa s above 0, or learn."
                )
            object.__setattr__(self, "liquid_viscosity", viscosity)
        super().__post_init__()


@dataclasses.dataclass(frozen=True)
class Symmetry:
    axisymmetric: bool = option(False, "The flow is symmetric about an axis along y.", panel=BOUNDARIES)
    axis: float | None = option(
        None, "The axis's x, in the file's unit. Data on both sides of it is folded.", panel=BOUNDARIES
    )

    @property
    def about_axis(self) -> bool:
        """Giving the axis is enough to say that there is one."""
        return self.axisymmetric or self.axis is not None


@dataclasses.dataclass(frozen=True)
class Boundaries:
    boundary: tuple[str, ...] = option(
        (),
        "SIDE=KIND: left, right, top or bottom is a wall (no slip), slip, or open (the fluid goes on beyond "
        "it). About an axis, right is the outer radius.",
        panel=BOUNDARIES,
    )

    def _side_and_kind(self, text: str) -> tuple[str, str]:
        side, _, kind = text.lower().partition("=")
        return side.strip(), kind.strip()

    def sides(self, about_axis: bool = False) -> dict[str, str]:
        """The kind of each side that was named."""
        found: dict[str, str] = {}
        for text in self.boundary:
            side, kind = self._side_and_kind(text)
            if side not in SIDES or kind not in KINDS or found.get(side, kind) != kind:
                raise InputError(
                    f"--boundary is {text!r}. Write it as SIDE=KIND, at most once for each of "
                    f"{', '.join(SIDES)}, with one of {', '.join(KINDS)}."
                )
            found[side] = kind
        if about_axis and "left" in found:
            raise InputError("The left side is the axis, and right is the outer radius. Leave out left=.")
        return found


@dataclasses.dataclass(frozen=True)
class PlacedBoundaries(Boundaries):
    """For a command that reads a flow, whose nodes may not show where a side lies."""

    boundary: tuple[str, ...] = option(
        (),
        "SIDE=KIND: left, right, top or bottom is a wall (no slip), slip, or open (the fluid goes on beyond "
        "it). About an axis, right is the outer radius. As bottom=wall@0, with where that side lies.",
        panel=BOUNDARIES,
    )

    def _side_and_kind(self, text: str) -> tuple[str, str]:
        return super()._side_and_kind(text.partition("@")[0])

    def positions(self) -> dict[str, float]:
        """Of the sides that were given one, in the file's unit."""
        found = {}
        for text in self.boundary:
            if "@" in text:
                try:
                    found[self._side_and_kind(text)[0]] = float(text.partition("@")[2])
                except ValueError:
                    raise InputError(
                        f"--boundary is {text!r}. After the @, write a number in the file's unit."
                    ) from None
        return found
