"""The options of `plot`, and of `measure`'s figures."""

import dataclasses
from typing import Literal

from bubbletool.errors import InputError
from bubbletool.settings import option

WEIGHT, FIGURES = "Pressure", "Figures"
PICTURE_DPI, MOVIE_DPI = 200, 100


@dataclasses.dataclass(frozen=True)
class PlotSettings:
    show: tuple[str, ...] = option(
        (),
        "A panel to draw; repeatable. Fields: u, v, p, phi, speed, psi, vorticity, w, uu, vv, uv, "
        "nodes, liquid. "
        "Bubbles: foam, tracks, count, area, liquid, speed, roundness, sizes, sides, growth, rise, aspect, "
        "groups.",
    )
    time: str | float | None = option(
        None, "The time to draw, in the file's unit or as 30min; by default the last with every field."
    )
    streamlines: bool = option(True, "Draw streamlines.")
    weight: bool = option(True, "Leave the liquid's weight in p. Without it, p + ρgy is drawn.", panel=WEIGHT)
    liquid_density: float | None = option(None, "In kg/m³, if the file does not say.", above=0, panel=WEIGHT)
    gravity: float | None = option(None, "Towards lower y, in m/s², if the file does not say.", panel=WEIGHT)
    width: float = option(9.0, "Greatest width of the figure, in inches.", low=3, high=30)
    dpi: int | None = option(
        None, f"Pixels an inch: {PICTURE_DPI}, or {MOVIE_DPI} for a movie.", low=30, high=600
    )
    fps: float = option(10.0, "Frames a second.", low=0.5, high=50, panel="Movies")
    max_frames: int = option(120, "Most frames; more times are thinned evenly.", low=2, panel="Movies")

    def __post_init__(self) -> None:
        if self.weight and (self.liquid_density is not None or self.gravity is not None):
            raise InputError(
                "--liquid-density and --gravity are for taking the weight out of p. Add --no-weight."
            )

    def resolution(self, movie: bool) -> int:
        return self.dpi or (MOVIE_DPI if movie else PICTURE_DPI)

    def drawn_as(self, name: str) -> str:
        """The name that labels a field."""
        return "p_less_weight" if name == "p" and not self.weight else name

    def panels_asked(self) -> list[str]:
        return list(dict.fromkeys(name.strip().lower() for item in self.show for name in item.split(",")))

    def panels(self, possible: list[str], usual: list[str]) -> list[str]:
        """The panels asked for, which must be among the `possible` ones, or else the `usual` ones."""
        asked = self.panels_asked()
        wrong = [name for name in asked if name not in possible]
        if wrong:
            raise InputError(f"it has nothing for --show {wrong[0]}. Choose from {', '.join(possible)}.")
        return asked or usual


@dataclasses.dataclass(frozen=True)
class ColumnSettings:
    """Of the figures that `measure` writes, which fit a journal's column."""

    figures: Literal["png", "pdf", "svg", "none"] = option("png", "Their format.", panel=FIGURES)
    width: float = option(3.4, "Their width, in inches.", low=2.5, high=30, panel=FIGURES)
    dpi: int = option(300, "Pixels an inch.", low=30, high=600, panel=FIGURES)
