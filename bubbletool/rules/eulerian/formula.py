"""The paper's rule written out."""

from bubbletool.foam.table.timeline import duration_text
from bubbletool.rules.eulerian.index import ranges
from bubbletool.rules.eulerian.model import GridModel
from bubbletool.rules.notation import aligned, half_link, link_definition, numbered
from bubbletool.rules.settings import RuleSettings


def grid_formula(model: GridModel, settings: RuleSettings, latex: bool = False) -> str:
    """GPRL Eq. 3 to 5 with their parameters."""
    numbers = range(1, len(model.links) + 1)
    names = [numbered("L", k, latex) for k in numbers]
    indices = [numbered("I", k, latex) for k in numbers]
    links = [link_definition(name, shape, latex) for name, shape in zip(names, model.links, strict=True)]
    rate = " + ".join(f"{name}({index})" for name, index in zip(names, indices, strict=True))
    start = indices[0] if settings.start_from == "convolved" else "II"
    if model.time_link:
        amplitude, exponent = model.time_link
        clock = f"t/{settings.total_time / 60:g}"
        lapse = f"[{half_link(clock, amplitude, exponent, latex)}]"
    else:
        lapse = r"\Delta t" if latex else "Δt"
    total = f"max(0, {start} + {lapse} V)"
    if latex:
        return aligned(
            [rf"P &= {settings.total_perimeter:g}\,\mathrm{{mm}} \times \{total}", f"V &= {rate}", *links]
        )
    legend = [
        f"{index}: the signed index convolved over {space:g} mm and {duration_text(time)}"
        for index, (space, time) in zip(indices, ranges(settings), strict=True)
    ]
    legend.append(
        "t: minutes from the first frame to the target" if model.time_link else "Δt: the horizon in minutes"
    )
    if settings.start_from == "local":
        legend.append("II: the cell's local index when last seen")
    lines = [
        "The sum of the perimeters in a cell:",
        f"P = {settings.total_perimeter:g} mm × {total}",
        f"V = {rate}",
        *links,
    ]
    return "\n".join([*lines, *(f"  {line}" for line in legend)])
