"""The options of every command that reads fields."""

import dataclasses
import re

from bubbletool.errors import InputError
from bubbletool.settings import Trusting, flag, option
from bubbletool.units import factor

PANEL = "Reading fields"
_POSITIVE = r"\s*((?=[0.]*[1-9])(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d\d?)?)\s*"
CALIBRATED_TO = {"px": "mm", "frame": "s"}


def _converted(text: str, unit: str) -> float | None:
    """A positive number with its unit, such as `5ms`, in `unit`; None for any other text."""
    match = re.fullmatch(rf"{_POSITIVE}(\S+)\s*", text)
    scale = factor(match[2], unit) if match else None
    return float(match[1]) * scale if match and scale else None


@dataclasses.dataclass(frozen=True)
class ReadOptions(Trusting):
    field: tuple[str, ...] = option(
        (),
        "Take a variable as x, y, z, t, u, v, w, p, phi, uu, vv or uv: phi=vof, phi=1-water, v=-v, p=none.",
        panel=PANEL,
    )
    unit: tuple[str, ...] = option(
        (), "State what the file's numbers are in: length=mm, time=s, velocity=m/s, pressure=Pa.", panel=PANEL
    )
    missing: tuple[str, ...] = option(
        (),
        "A value that means no data, such as -999; 0 for zero vectors; none if all are measured.",
        panel=PANEL,
    )
    calibrate: tuple[str, ...] = option(
        (), "For PIV in pixels: px=0.05mm, and frame=2ms between the two pictures of a pair.", panel=PANEL
    )
    parameter: tuple[str, ...] = option((), "Choose from a COMSOL sweep, such as U0=0.5.", panel=PANEL)
    slice: str | None = option(None, "The plane to take from a 3D result, such as z=0.05.", panel=PANEL)
    columns: str | None = option(None, "Names for a table without a header, such as x,y,u,v.", panel=PANEL)
    axes: str | None = option(
        None, "The order of the axes of MATLAB or HDF5 arrays: node,time or y,x,time.", panel=PANEL
    )
    spacing: str | None = option(
        None, "The spacing of a grid that has no coordinates: DX or DX,DY.", panel=PANEL
    )
    time_step: str | float | None = option(
        None, "The time between numbered files or frames, such as 5ms.", above=0, panel=PANEL
    )
    merge_repeats: bool = option(False, "Average different values at one node and time.", panel=PANEL)

    def pairs(self, name: str, keys: tuple[str, ...] | None = None) -> dict[str, str]:
        """The KEY=VALUE texts of the option `name`, whose keys must be among `keys`."""
        given = getattr(self, name) or ()
        texts = [given] if isinstance(given, str) else given
        found: dict[str, str] = {}
        for text in texts:
            key, _, value = (part.strip() for part in text.partition("="))
            if not value or (keys and key not in keys) or key in found:
                choices = f", once for each of {', '.join(keys)}" if keys else ""
                raise InputError(f"{flag(name)} is {text!r}. Write it as NAME=VALUE{choices}.")
            found[key] = value
        return found

    def spacings(self) -> tuple[float, float]:
        match = re.fullmatch(f"{_POSITIVE}(?:,{_POSITIVE})?", self.spacing or "")
        if not match:
            raise InputError(
                f"--spacing is {self.spacing!r}. Give one positive number, or two as in 0.1,0.2."
            )
        return float(match[1]), float(match[2] or match[1])

    def step(self) -> tuple[float, bool]:
        """`time_step` as a number, and whether it had a unit and so is now in seconds."""
        text = str(self.time_step)
        if re.fullmatch(_POSITIVE, text):
            return float(text), False
        duration = _converted(text, "s")
        if duration is None:
            raise InputError(f"--time-step is {text}. It must be above 0, and written as 5ms, 0.2s or 3min.")
        return duration, True

    def calibration(self) -> dict[str, tuple[float, str]]:
        """What a px and a frame come to, in mm and in s, where that is given."""
        found = {}
        for name, text in self.pairs("calibrate", tuple(CALIBRATED_TO)).items():
            unit = CALIBRATED_TO[name]
            size = _converted(text, unit)
            if size is None:
                raise InputError(
                    f"--calibrate is {name}={text}. Give a number and its unit, as in {name}=0.05{unit}."
                )
            found[name] = size, unit
        return found
