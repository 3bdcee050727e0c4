"""The default rule written out."""

from collections.abc import Sequence

from bubbletool.foam.table.timeline import duration_text
from bubbletool.rules.lagrangian.quantities import QUANTITIES
from bubbletool.rules.lagrangian.terms import GrowthTerm
from bubbletool.rules.notation import aligned, link_definition, number


def _term(term: GrowthTerm, link: str, latex: bool) -> tuple[float, str]:
    """The coefficient, and what it multiplies."""
    symbol = QUANTITIES[term.quantity].latex if latex else QUANTITIES[term.quantity].symbol
    if term.is_linear:
        coefficient, body = (
            term.rate * term.shape[0] / term.scale,
            "" if term.quantity == "constant" else f" {symbol}",
        )
    else:
        coefficient, body = term.rate, f" {link}({symbol} / {number(term.scale, latex)})"
    if term.wetness:
        wetness = QUANTITIES[term.wetness].latex if latex else QUANTITIES[term.wetness].symbol
        sign = "+" if term.damping < 0 else "-" if latex else "−"
        body += f" (1 {sign} {number(abs(term.damping) / term.wetness_span[1], latex)} {wetness})"
    return coefficient, body


def bubble_formula(terms: Sequence[GrowthTerm], unit: str, horizon: float, latex: bool = False) -> str:
    """The growth of a Lagrangian rule; as text, with the meaning and unit of each symbol."""
    parts = []
    links: list[str] = []
    for term in terms:
        name = f"L_{{{len(links) + 1}}}" if latex else f"L{len(links) + 1}"
        coefficient, body = _term(term, name, latex)
        parts.append(
            f"{'+' if coefficient >= 0 else '-' if latex else '−'} {number(abs(coefficient), latex)}{body}"
        )
        if not term.is_linear:
            links.append(link_definition(name, term.shape, latex, (term.span[1] > 0, term.span[0] < 0)))
    if latex:
        total = " ".join(parts).removeprefix("+ ") or "0"
        return aligned([rf"\frac{{dA}}{{dt}} &= \left[{total}\right] \mathrm{{{unit}^2/min}}", *links])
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
