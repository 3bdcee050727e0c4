"""What a user must know before trusting a model, in plain sentences."""

from typing import Any

import numpy as np
import xarray as xr

from bubbletool.flow.dataset import positions
from bubbletool.flow.divergence import SUSPICIOUS, relative_divergence
from bubbletool.flow.domain.observed import ObservedRegion
from bubbletool.flow.mesh import nearest
from bubbletool.pinn.model.fields import Model
from bubbletool.pinn.physics import Flow
from bubbletool.pinn.samples import LEAST_NODES, Split
from bubbletool.pinn.settings import TrainSettings

#: The region's margin is about two node distances on an even mesh, and this many on one of lines.
LINE_GAP = 7.0
MOST_CHECKED_NODES = 100_000
#: A stream function whose error is under this share of the velocity's spread shows that the flow has one.
CLOSE = 0.03
#: The data contradicts the momentum equation if its residual is this share of its terms, or if its highest
#: weight raises the held-out error by this share. Well resolved flows stayed under a tenth of each.
MOST_RESIDUAL, MOST_STRAIN = 0.1, 0.3


def _in_lines(fields: xr.Dataset) -> bool:
    """Whether the gaps in the mesh are far wider than the distance from a node to its nearest."""
    nodes = positions(fields)
    nodes = nodes[np.isfinite(nodes).all(axis=1)]
    if not LEAST_NODES <= len(nodes) <= MOST_CHECKED_NODES:
        return False
    return bool(np.median(ObservedRegion(nodes).radius / nearest(nodes, nodes, 3)[0][:, 2]) > LINE_GAP)


def _on_errors(model: Model, metrics: dict[str, Any], split: Split) -> list[str]:
    notes = []
    if not split.held.any():
        notes.append(
            "Nothing was held out, and interpolation is exact on training nodes. "
            "Add --holdout 0.1 to compare."
        )
    elif len(split.times) > 1 and not split.times.any():
        notes.append("No time was held out, so the error between the saved times is not known.")
    baseline = metrics["baseline"]["mae"]
    if lost := [name for name, error in metrics["mae"].items() if baseline[name] < error]:
        notes.append(f"Interpolation is more accurate than the model on {', '.join(lost)}.")
    return notes + [
        f"The {name} network cannot hold this field's detail, so the model uses "
        f"{correction.share:.0%} of it and the spline does the rest."
        for name, correction in model.corrections.items()
        if correction.share < 1
    ]


def _on_momentum(flow: Flow, momentum: dict[str, Any]) -> list[str]:
    notes = []
    if flow.liquid and flow.liquid.steady:
        notes.append("There is one time, so the momentum equation is that of a steady flow.")
    if flow.infers_pressure:
        notes.append(
            "p is inferred in the liquid, in Pa, with the liquid's weight. It is relative to its mean over "
            "the liquid at each time. No data tests it, so its error is scaled from the velocity's."
        )
    if momentum["contradicted"]:
        cause = "it is not divergence-free"
        if momentum["residual"] > MOST_RESIDUAL:
            cause = f"the residual is {momentum['residual']:.0%} of the terms"
        elif momentum["strain"] > MOST_STRAIN:
            cause = f"insisting on it raises the velocity's error by {momentum['strain']:.0%}"
        notes.append(
            f"The data contradicts the momentum equation: {cause}. "
            f"{'Do not trust p. ' * flow.infers_pressure}Check the fluid's values and the units. "
            "A slice of a 3D flow, an axisymmetric one taken as planar, "
            "one time of an unsteady flow, and too few steps do this too."
        )
    return notes


def divergence_of(fields: xr.Dataset, velocity_error: float, settings: TrainSettings) -> float | None:
    """The data's relative divergence, if it is what keeps a stream function from following the data."""
    if settings.velocity != "stream" or not velocity_error > CLOSE or _in_lines(fields):
        return None
    divergence = relative_divergence(fields, settings.radius if settings.axisymmetric else None)
    return divergence if divergence > SUSPICIOUS else None


def _on_divergence(fields: xr.Dataset, divergence: float, settings: TrainSettings) -> str:
    remedy = "try --velocity separate" + ", without the fluids" * (settings.liquid_density is not None)
    for radius in "xy":
        if np.nanmin(fields[radius].values) >= 0 and relative_divergence(fields, radius) < divergence / 3:
            remedy = f"it looks axisymmetric, so try --axisymmetric --radius {radius}"
    return (
        f"The flow does not look {'axisymmetric' if settings.axisymmetric else 'planar'} and "
        f"incompressible, or is too noisy or sparse to tell: its divergence is {divergence:.0%} of "
        f"its velocity gradients. A stream function cannot follow that; {remedy}."
    )


def notes(
    model: Model,
    metrics: dict[str, Any],
    flow: Flow,
    split: Split,
    divergence: float | None,
    settings: TrainSettings,
) -> list[str]:
    found = _on_errors(model, metrics, split) + (
        _on_momentum(flow, metrics["momentum"]) if flow.liquid else []
    )
    if divergence:
        found.append(_on_divergence(flow.fields, divergence, settings))
    if _in_lines(flow.fields):
        found.append(
            "The nodes lie in lines that are far apart, so the error between the lines may be far larger "
            "than these figures. Coarsen with --method spread."
        )
    return found
