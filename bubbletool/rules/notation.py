"""Numbers and link functions as text and as LaTeX. These are for reading; forecasts use the parameters."""

import re
from collections.abc import Sequence


def number(value: float, latex: bool) -> str:
    return (
        re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", f"{value:.3g}")
        if latex
        else f"{value:.3g}".replace("-", "−")
    )


def half_link(variable: str, amplitude: float, exponent: float, latex: bool) -> str:
    a, b = number(amplitude, latex), number(exponent, latex)
    return rf"\exp({a}\,|{variable}|^{{{b}}}) - 1" if latex else f"exp({a} |{variable}|^{b}) − 1"


def link_definition(
    name: str, shape: Sequence[float], latex: bool, halves: tuple[bool, bool] = (True, True)
) -> str:
    """The definition of a link function of x (GPRL Eq. 4), for the signs of x that occur."""
    rising, falling = half_link("x", shape[0], shape[1], latex), half_link("x", shape[2], shape[3], latex)
    if latex:
        cases = [rf"{rising} & x \ge 0", rf"-[{falling}] & x < 0"]
        return (
            rf"{name}(x) &= \begin{{cases}} "
            + r" \\ ".join(c for c, used in zip(cases, halves, strict=True) if used)
            + r" \end{cases}"
        )
    cases = [f"{rising} for x ≥ 0", f"−[{falling}] for x < 0"]
    return f"{name}(x) = " + ", ".join(case for case, used in zip(cases, halves, strict=True) if used)


def aligned(lines: Sequence[str]) -> str:
    return r"\begin{aligned} " + r" \\ ".join(lines) + r" \end{aligned}"
