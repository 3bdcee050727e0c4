"""What a user must know before trusting a model: the doubts of its verdict, and notes that are no doubts."""

import dataclasses
from typing import Any

from bubbletool.flow.divergence import SUSPICIOUS
from bubbletool.pinn.model.fields import Model
from bubbletool.pinn.physics import Flow
from bubbletool.pinn.samples import Split, in_lines
from bubbletool.pinn.settings import TrainSettings
from bubbletool.verdict import Doubt

#: A stream function that misses the data by under this share of its spread shows that the flow has one.
CLOSE = 0.03
#: The data contradicts the momentum equation if its residual is this share of its terms, or if its highest
#: weight raises the held-out error by this share. Well resolved flows stayed under a tenth of each.
MOST_RESIDUAL, MOST_STRAIN = 0.1, 0.3
#: Reynolds stresses are less sure than a velocity, so a mean flow's residual may be this large.
MOST_MEAN_RESIDUAL = 0.25
#: The plane's own equations do not give p if w varies by this share of what u and v do.
MOST_ACROSS = 0.25
#: An inferred pressure says little once its error to expect is this share of its spread.
MOST_PRESSURE_ERROR = 0.5


@dataclasses.dataclass(frozen=True)
class EquationFit:
    """How well a model obeys the momentum equation."""

    weight: float
    residual: float  #: as a share of the equation's terms
    strain: float  #: the share by which the highest weight raised the velocity's held-out error


def divergence_doubt(flow: Flow, misfit: float, settings: TrainSettings) -> Doubt | None:
    """`misfit` is the model's to the velocity's data, as a share of its spread."""
    if settings.velocity != "stream" or not misfit > CLOSE or in_lines(flow.fields):
        return None
    divergence, radius = flow.divergence(), settings.radius if settings.axisymmetric else None
    relative = divergence.relative(radius)
    if not relative > SUSPICIOUS:
        return None
    fields = ("u", "v")
    if misreading := divergence.misreading(radius):
        return Doubt(*misreading, fields)
    if hidden := divergence.hidden_radius(radius):
        remedy = f"It looks axisymmetric, so try --axisymmetric --radius {hidden}."
    elif flow.liquid:
        remedy = "For the velocity alone, try --velocity separate, without the fluids."
    else:
        remedy = "Try --velocity separate."
    kind = "axisymmetric" if settings.axisymmetric else "planar"
    cause = (
        f"The flow does not look {kind} and incompressible: beyond its noise, its divergence is "
        f"{relative:.0%} of its velocity gradients. A stream function cannot follow that."
    )
    return Doubt(cause, remedy, fields)


def contradiction(flow: Flow, equation: EquationFit) -> tuple[str, str] | None:
    """A cause and its remedy, if the data does not obey the momentum equation."""
    is_mean = flow.stresses is not None
    if equation.residual > (MOST_MEAN_RESIDUAL if is_mean else MOST_RESIDUAL):
        sign = f"the model misses it by {equation.residual:.0%} of its terms"
    elif equation.strain > MOST_STRAIN:
        sign = f"insisting on it raises the velocity's error by {equation.strain:.0%}"
    else:
        return None
    if is_mean:
        causes = "a mean of too few snapshots"
    elif flow.liquid and flow.liquid.steady:
        causes = "one time of an unsteady flow, a turbulent mean without its Reynolds stresses"
    else:
        causes = "a wrong time between the files, times that are too far apart"
    remedy = (
        f"Check the fluid's values and the units. Other causes are {causes}, a slice of a 3D flow, "
        "an axisymmetric one taken as planar, and too few steps."
    )
    return f"The data contradicts the momentum equation: {sign}.", remedy


def pressure_doubts(flow: Flow, relative_error: float, is_split: bool) -> list[Doubt]:
    """Those against an inferred pressure that obeys the equation. Its `relative_error` may be NaN."""
    found = []
    if flow.across > MOST_ACROSS:
        cause = (
            f"The flow crosses the plane: w varies {flow.across:.0%} as much as u and v, "
            "so the plane's own equations do not give p."
        )
        found.append(Doubt(cause, "Measure in a plane that the flow keeps to.", ("p",)))
    elif relative_error > MOST_PRESSURE_ERROR:
        cause = f"The error to expect in p is {relative_error:.0%} of its own spread."
        found.append(Doubt(cause, "It needs more vectors, more times or less noise.", ("p",)))
    if is_split:
        cause = (
            "Gas or a mask parts the liquid into separate bodies, and nothing ties their levels of p "
            "together. Differences of p within one body still hold."
        )
        found.append(Doubt(cause, "Train on one body at a time.", ("p",)))
    return found


def _on_errors(model: Model, metrics: dict[str, Any], flow: Flow, split: Split) -> list[str]:
    found = []
    if not split.held.any():
        found.append(
            "Nothing was held out, and interpolation is exact on training nodes. "
            "Add --holdout 0.1 to compare."
        )
    elif len(split.times) > 1 and not split.times.any():
        found.append("No time was held out, so the error between the saved times is not known.")
    if flow.noise.is_shared and split.held.any():
        held = "blocks of nodes" if split.nodes.any() else "whole times"
        found.append(
            f"Vectors share their noise, as if their windows overlapped by {1 - 1 / flow.noise.width:.0%}, "
            f"so {held} were held out."
        )
    baseline = metrics["baseline"]["mae"]
    if lost := [name for name, error in metrics["mae"].items() if baseline[name] < error]:
        found.append(f"Interpolation is more accurate than the model on {', '.join(lost)}.")
    for name, correction in model.corrections.items():
        if correction.share < 1:
            found.append(
                f"The {name} network cannot hold this field's detail, so the model uses "
                f"{correction.share:.0%} of it and the spline does the rest."
            )
    return found


def _on_momentum(flow: Flow) -> list[str]:
    found = []
    if flow.stresses is not None:
        found.append("The flow is a mean, so the momentum equation has the Reynolds stresses.")
    elif flow.liquid and flow.liquid.steady:
        found.append("There is one time, so the momentum equation is that of a steady, laminar flow.")
    if not (flow.liquid and flow.infers_pressure):
        return found
    if flow.may_hide_stresses:
        found.append(
            f"At its Reynolds number of {flow.liquid.reynolds:,.0f} that is unlikely, and p's error allows "
            "for stresses that the data lacks. To narrow it, export uu, vv and uv, or give the snapshots "
            "to --average."
        )
    if flow.across:
        found.append(f"w varies {flow.across:.0%} as much as u and v, and p's error allows for that.")
    found.append(
        "p is inferred in the liquid, in Pa, with the liquid's weight. It is relative to its mean over "
        "the liquid at each time. No data tests it, so its error is scaled from the velocity's."
    )
    return found


def notes(model: Model, metrics: dict[str, Any], flow: Flow, split: Split) -> list[str]:
    found = _on_errors(model, metrics, flow, split) + _on_momentum(flow)
    if in_lines(flow.fields) and split.nodes.any():
        found.append(
            "The nodes lie in lines that are far apart, so stretches of whole lines were held out. "
            "If they come from coarsen, --method spread does better."
        )
    return found
