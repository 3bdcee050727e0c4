"""The options of `simulate raft`. Lengths are in mm."""

import dataclasses
import math
from typing import Literal

from bubbletool.settings import option


@dataclasses.dataclass(frozen=True)
class RaftSettings:
    shape: Literal["elongated", "circular"] = option("elongated", "Outline of the raft.", panel="Raft")
    bubbles: int = option(300, "Bubbles at the start.", low=7, high=10_000, panel="Raft")
    diameter: float = option(0.5, "Diameter of a bubble of mean area, in mm.", above=0, panel="Raft")
    polydispersity: float = option(
        0.25, "Standard deviation of the logarithm of the diameters.", low=0, high=0.6, panel="Raft"
    )
    seed: int = option(0, "Seed of the sizes, the packing and the camera's noise.", low=0, panel="Raft")

    rate: float = option(1e-4, "K0 of von Neumann's law, in mm²/s.", low=0, panel="Physics")
    gap: float = option(0.25, "Distance between the plates, in mm.", above=0, panel="Physics")
    film_width: float = option(1e-5, "Thickness of the films, in mm.", low=0, panel="Physics")
    wet_radius: float = option(0.11, "Plateau border radius at the start, in mm.", above=0, panel="Physics")
    dry_radius: float = option(0.025, "The radius that drying tends to, in mm.", above=0, panel="Physics")
    drying_time: float = option(
        1200, "Time constant of the drying, such as 20min.", above=0, duration=True, panel="Physics"
    )
    relaxation: float = option(
        1.0, "Effort spent on mechanical equilibrium; time grows with it.", low=0.25, high=20, panel="Physics"
    )

    frames: int = option(100, "Number of frames.", low=1, high=10_000, panel="Camera")
    interval: float = option(30, "Time between frames, such as 30s.", above=0, duration=True, panel="Camera")
    pixel_size: float = option(0.0125, "Size of a pixel, in mm.", above=0, panel="Camera")
    noise: float = option(2.0, "Camera noise, in grey levels of 255.", low=0, high=100, panel="Camera")
    image_format: Literal["png", "jpg"] = option("png", "Format of the frames.", panel="Camera")
    images: bool = option(True, "Write the frames, and not only the true table.", panel="Camera")
    labels: bool = option(False, "Also write each frame's true labels.", panel="Camera")

    def border_radius(self, time: float) -> float:
        """The Plateau border radius, in mm, that evaporation has left after `time` seconds."""
        return self.dry_radius + (self.wet_radius - self.dry_radius) * math.exp(-time / self.drying_time)
