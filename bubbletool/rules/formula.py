"""A rule written out, as text and as LaTeX. These are for reading; forecasts use the parameters."""

import re
from collections.abc import Sequence

from bubbletool.foam.table.timeline import duration_text
from bubbletool.rules.eulerian import GridModel
from bubbletool.rules.index import ranges
from bubbletool.rules.quantities import QUANTITIES
from bubbletool.rules.settings import RuleSettings
from bubbletool.rules.terms import Term


def _number(value: float, latex: bool) -> str:
    return (
        re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", f"{value:.3g}")
        if latex
        else f"{value:.3g}".replace("-", "−")
    )


def _half(variable: str, amplitude: float, exponent: float, latex: bool) -> str:
    a, b = _number(amplitude, latex), _number(exponent, latex)
    return rf"\exp({a}\,|{variable}|^{{{b}}}) - 1" if latex else f"exp({a} |{variable}|^{b}) − 1"


def _link(name: str, shape: Sequence[float], latex: bool, halves: tuple[bool, bool] = (True, True)) -> str:
    """The definition of a link function of x (GPRL Eq. 4), for the signs of x that occur."""
    rising, falling = _half("x", shape[0], shape[1], latex), _half("x", shape[2], shape[3], latex)
    if latex:
        cases = [rf"{rising} & x \ge 0", rf"-[{falling}] & x < 0"]
        return (
            rf"{name}(x) &= \begin{{cases}} "
            + r" \\ ".join(c for c, used in zip(cases, halves, strict=True) if used)
            + r" \end{cases}"
        )
    cases = [f"{rising} for x ≥ 0", f"−[{falling}] for x < 0"]
    return f"{name}(x) = " + ", ".join(case for case, used in zip(cases, halves, strict=True) if used)


def _term(term: Term, link: str, latex: bool) -> tuple[float, str]:
    """The coefficient, and what it multiplies."""
    symbol = QUANTITIES[term.quantity].latex if latex else QUANTITIES[term.quantity].symbol
    if term.is_linear:
        coefficient, body = (
            term.rate * term.shape[0] / term.scale,
            "" if term.quantity == "constant" else f" {symbol}",
        )
    else:
        coefficient, body = term.rate, f" {link}({symbol} / {_number(term.scale, latex)})"
    if term.wetness:
        wetness = QUANTITIES[term.wetness].latex if latex else QUANTITIES[term.wetness].symbol
        sign = "+" if term.damping < 0 else "-" if latex else "−"
        body += f" (1 {sign} {_number(abs(term.damping) / term.wetness_span[1], latex)} {wetness})"
    return coefficient, body


def bubble_formula(terms: Sequence[Term], unit: str, horizon: float, latex: bool = False) -> str:
    """The growth of a Lagrangian rule; as text, with the meaning and unit of each symbol."""
    parts = []
    links: list[str] = []
    for term in terms:
        name = f"L_{{{len(links) + 1}}}" if latex else f"L{len(links) + 1}"
        coefficient, body = _term(term, name, latex)
        parts.append(
            f"{'+' if coefficient >= 0 else '-' if latex else '−'} {_number(abs(coefficient), latex)}{body}"
        )
        if not term.is_linear:
            links.append(_link(name, term.shape, latex, (term.span[1] > 0, term.span[0] < 0)))
    if latex:
        total = " ".join(parts).removeprefix("+ ") or "0"
        return _aligned([rf"\frac{{dA}}{{dt}} &= \left[{total}\right] \mathrm{{{unit}^2/min}}", *links])
    names = dict.fromkeys(
        name for term in terms for name in (term.quantity, term.wetness) if name and name != "constant"
    )
    legend = [
        f"{each.symbol}: {each.meaning}" + f" ({each.unit.format(unit)})" * bool(each.unit)
        for each in (QUANTITIES[name] for name in names)
    ]
    if links:
        legend.append("Beyond |x| = 1, a link goes on in proportion to x.")
    lines = ["dA/dt = " + ("\n      ".join(parts).removeprefix("+ ") or "0"), *links]
    heading = f"A bubble's mean growth over the next {duration_text(horizon)}, in {unit}²/min:"
    return "\n".join([heading, *lines, *(f"  {line}" for line in legend)])


def grid_formula(model: GridModel, settings: RuleSettings, latex: bool = False) -> str:
    """GPRL Eq. 3 to 5 with their parameters."""
    numbers = range(1, len(model.links) + 1)
    names, indices = ([f"{letter}_{{{k}}}" if latex else f"{letter}{k}" for k in numbers] for letter in "LI")
    links = [_link(name, shape, latex) for name, shape in zip(names, model.links, strict=True)]
    rate = " + ".join(f"{name}({index})" for name, index in zip(names, indices, strict=True))
    start, clock = (
        indices[0] if settings.start_from == "convolved" else "II",
        f"t/{settings.total_time / 60:g}",
    )
    lapse = (
        f"[{_half(clock, model.time_link[0], model.time_link[1], latex)}]"
        if model.time_link
        else r"\Delta t"
        if latex
        else "Δt"
    )
    total = f"max(0, {start} + {lapse} V)"
    if latex:
        return _aligned(
            [rf"P &= {settings.total_perimeter:g}\,\mathrm{{mm}} \times \{total}", f"V &= {rate}", *links]
        )
    legend = [
        f"{index}: the signed index convolved over {space:g} mm and {duration_text(time)}"
        for index, (space, time) in zip(indices, ranges(settings), strict=True)
    ]
    legend.append(
        "t: minutes from the first frame to the target" if model.time_link else "Δt: the horizon in minutes"
    )
    legend += ["II: the cell's local index when last seen"] * (settings.start_from == "local")
    lines = [
        "The sum of the perimeters in a cell:",
        f"P = {settings.total_perimeter:g} mm × {total}",
        f"V = {rate}",
        *links,
    ]
    return "\n".join([*lines, *(f"  {line}" for line in legend)])


def _aligned(lines: Sequence[str]) -> str:
    return r"\begin{aligned} " + r" \\ ".join(lines) + r" \end{aligned}"
