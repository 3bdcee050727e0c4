"""The default rule written out, and its coefficients with their intervals."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from bubbletool.foam.table.timeline import duration_text
from bubbletool.quantity import Quantity
from bubbletool.rules.lagrangian.fitting import JACKKNIFE_GROUPS, parameters
from bubbletool.rules.lagrangian.quantities import QUANTITIES
from bubbletool.rules.lagrangian.terms import GrowthTerm
from bubbletool.rules.notation import aligned, link_definition, minus, number, numbered

#: The parameters of a link function, in their order.
LINK_PARAMETERS = ("a for x ≥ 0", "b for x ≥ 0", "a for x < 0", "b for x < 0")


def _signed(value: float, latex: bool) -> str:
    sign = "+" if value >= 0 else minus(latex)
    return f"{sign} {number(abs(value), latex)}"


def _link_names(terms: Sequence[GrowthTerm], latex: bool) -> list[str]:
    """For each term; that of a linear one is not used."""
    counts = np.cumsum([not term.is_linear for term in terms])
    return [numbered("L", count, latex) for count in counts]


def _signs_seen(term: GrowthTerm) -> tuple[bool, bool]:
    """Whether positive, and negative, values of its quantity were learnt from."""
    least, greatest = term.span
    return greatest > 0, least < 0


def _term(term: GrowthTerm, link: str, latex: bool) -> str:
    symbol = QUANTITIES[term.quantity].written(latex)
    if term.is_linear:
        factors = [_signed(term.rate * term.shape[0] / term.scale, latex)]
        if term.quantity != "constant":
            factors.append(symbol)
    else:
        factors = [_signed(term.rate, latex), f"{link}({symbol} / {number(term.scale, latex)})"]
    if term.wetness:
        by_wetness = _signed(-term.damping / term.wetness_span[1], latex)
        factors.append(f"(1 {by_wetness} {QUANTITIES[term.wetness].written(latex)})")
    return " ".join(factors)


def _legend(terms: Sequence[GrowthTerm], unit: str) -> list[str]:
    names = [name for term in terms for name in (term.quantity, term.wetness) if name and name != "constant"]
    features = [QUANTITIES[name] for name in dict.fromkeys(names)]
    legend = [feature.with_unit(f"{feature.symbol}: {feature.meaning}", unit) for feature in features]
    if not all(term.is_linear for term in terms):
        legend.append("Beyond |x| = 1, a link goes on in proportion to x.")
    return legend


def bubble_formula(terms: Sequence[GrowthTerm], unit: str, horizon: float, latex: bool = False) -> str:
    """The growth of a Lagrangian rule; as text, with the meaning and unit of each symbol."""
    named = list(zip(terms, _link_names(terms, latex), strict=True))
    parts = [_term(term, name, latex) for term, name in named]
    links = [
        link_definition(name, term.shape, latex, _signs_seen(term))
        for term, name in named
        if not term.is_linear
    ]
    separator = " " if latex else "\n      "
    total = separator.join(parts).removeprefix("+ ") or "0"
    if latex:
        return aligned([rf"\frac{{dA}}{{dt}} &= \left[{total}\right] \mathrm{{{unit}^2/min}}", *links])
    heading = f"A bubble's mean growth over the next {duration_text(horizon)}, in {unit}²/min:"
    return "\n".join([heading, f"dA/dt = {total}", *links, *(f"  {line}" for line in _legend(terms, unit))])


def _printed_parameters(term: GrowthTerm, link: str) -> list[tuple[str, float] | None]:
    """Each parameter's name, and the factor by which the formula prints it; None if it does not."""
    symbol = QUANTITIES[term.quantity].symbol
    printed: list[tuple[str, float] | None] = []
    if term.is_linear:
        printed.append((symbol, term.rate / term.scale))
    else:
        for name, is_seen in zip(LINK_PARAMETERS, np.repeat(_signs_seen(term), 2), strict=True):
            printed.append((f"{link}: {name}", 1.0) if is_seen else None)
    if term.wetness:
        printed.append((f"{QUANTITIES[term.wetness].symbol} beside {symbol}", -1 / term.wetness_span[1]))
    return printed


def coefficients(terms: Sequence[GrowthTerm], covariance: list[list[float]]) -> dict[str, Quantity]:
    """Each fitted number of the formula, by what it multiplies. Without a `covariance` it has no interval."""
    values = parameters(terms)
    deviations = np.sqrt(np.diag(covariance)) if covariance else np.full(len(values), np.nan)
    margins = stdtrit(JACKKNIFE_GROUPS - 1, 0.975) * deviations
    printed = []
    for term, link in zip(terms, _link_names(terms, latex=False), strict=True):
        printed += _printed_parameters(term, link)
    found = {}
    for shown, value, margin in zip(printed, values.tolist(), margins.tolist(), strict=True):
        if shown:
            name, factor = shown
            value, margin = value * factor, margin * abs(factor)
            found[name] = Quantity(value, value - margin, value + margin)
    return found
