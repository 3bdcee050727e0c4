"""The options of `plot`."""

import dataclasses

from bubbletool.errors import InputError
from bubbletool.settings import option


@dataclasses.dataclass(frozen=True)
class PlotSettings:
    show: tuple[str, ...] = option(
        (),
        "A panel to draw; repeatable. Fields: u, v, p, phi, speed, psi, vorticity, nodes, liquid. "
        "Bubbles: foam, tracks, count, area, liquid, speed, roundness, sizes, sides, growth, rise, aspect, "
        "groups.",
    )
    time: str | float | None = option(
        None, "The time to draw, in the file's unit or as 30min; by default the last with every field."
    )
    streamlines: bool = option(True, "Draw streamlines.")
    width: float = option(9.0, "Greatest width of the figure, in inches.", low=3, high=30)
    dpi: int | None = option(None, "Pixels an inch: 200, or 100 for a movie.", low=30, high=600)
    fps: float = option(10.0, "Frames a second.", low=0.5, high=50, panel="Movies")
    max_frames: int = option(120, "Most frames; more times are thinned evenly.", low=2, panel="Movies")

    def resolution(self, movie: bool) -> int:
        return self.dpi or (100 if movie else 200)

    def panels_asked(self) -> list[str]:
        return list(dict.fromkeys(name.strip().lower() for item in self.show for name in item.split(",")))

    def panels(self, possible: list[str], usual: list[str]) -> list[str]:
        """The panels asked for, which must be among the `possible` ones, or else the `usual` ones."""
        asked = self.panels_asked()
        if wrong := [name for name in asked if name not in possible]:
            raise InputError(f"it has nothing for --show {wrong[0]}. Choose from {', '.join(possible)}.")
        return asked or usual
