"""The colours of a field's map, and its colour bar."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize

from bubbletool.plots.sheet import CHART_TICK_ROOM, UPRIGHT_ROOM, inches, scaled_label, ticks

LIQUID_TO_GAS = ListedColormap(colormaps["Blues"](np.linspace(0.6, 0, 256)))
SPIKES = 0.1  #: the percentage of the values at each end that a scale may leave out
MOST_SORTED = 1_000_000
#: The zero of these means nothing, or they have one sign.
NEVER_DIVERGING = ("p", "psi", "speed")
BOTH_SIGNS = 0.05  #: a quantity takes both signs if the lesser reaches this share of the greater
ROUNDING = 1e-7  #: values that differ by this share of their size are one
#: Values that vary by under this share of their size, as an absolute pressure does, get an offset.
SMALL_CHANGE = 0.005


def _limits(values: np.ndarray) -> tuple[float, float]:
    """The range of the values, less a few spikes (at a corner, say) that would wash out all the rest."""
    seen = values[np.isfinite(values)]
    if not len(seen):
        return 0.0, 0.0
    low, high = float(seen.min()), float(seen.max())
    sample = seen[:: len(seen) // MOST_SORTED + 1]
    inner_low, inner_high = np.percentile(sample, [SPIKES, 100 - SPIKES])
    if 0 < inner_high - inner_low < (high - low) / 2:
        return inner_low, inner_high
    return low, high


def varies(low: float, high: float) -> bool:
    return high - low > ROUNDING * max(-low, high)


def colours_of(name: str, values: np.ndarray) -> ScalarMappable:
    """For a field, or for its "error". Signed quantities get a diverging map, centred on zero."""
    if name == "phi":
        return ScalarMappable(Normalize(0, 1), LIQUID_TO_GAS)
    low, high = _limits(values)
    largest = max(-low, high)
    centred = Normalize(-largest or -1, largest or 1)
    if name == "error":
        return ScalarMappable(centred, "PuOr_r")
    if name not in NEVER_DIVERGING and min(-low, high) >= BOTH_SIGNS * largest:
        return ScalarMappable(centred, "RdBu_r")
    if not varies(low, high):
        room = largest / 100 or 1
        low, high = low - room, high + room
    return ScalarMappable(Normalize(low, high), "viridis")


def _arrows(colours: ScalarMappable, values: np.ndarray) -> str:
    """The ends of the bar that the values pass, as Matplotlib names them."""
    if colours.cmap is LIQUID_TO_GAS:
        return "neither"
    low, high = colours.get_clim()
    below, above = (values < low).any(), (values > high).any()
    if below and above:
        return "both"
    if below:
        return "min"
    return "max" if above else "neither"


def draw_bar(bar: Axes, colours: ScalarMappable, values: np.ndarray, name: str, unit: str | None) -> str:
    """Returns the map's title, which states the bar's unit and offset."""
    room = max(UPRIGHT_ROOM * inches(bar)[1], CHART_TICK_ROOM)
    bar.figure.colorbar(colours, cax=bar, ticks=ticks(room), extend=_arrows(colours, values))
    bar.tick_params(length=2)
    low, high = colours.get_clim()
    offset = 0.0
    if high - low < SMALL_CHANGE * abs(low):
        offset = round(low, -int(np.floor(np.log10(high - low))))
    return scaled_label(bar.yaxis, name, unit, max(offset - low, high - offset), offset)
