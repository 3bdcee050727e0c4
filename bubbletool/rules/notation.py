"""Numbers and link functions as text and as LaTeX. These are for reading; forecasts use the parameters."""

import itertools
import re
from collections.abc import Sequence


def minus(latex: bool) -> str:
    return "-" if latex else "−"


def number(value: float, latex: bool) -> str:
    text = f"{value:.3g}"
    if latex:
        return re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", text)
    return text.replace("-", "−")


def numbered(letter: str, index: int, latex: bool) -> str:
    return f"{letter}_{{{index}}}" if latex else f"{letter}{index}"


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
    else:
        cases = [f"{rising} for x ≥ 0", f"−[{falling}] for x < 0"]
    used = list(itertools.compress(cases, halves))
    if latex:
        return rf"{name}(x) &= \begin{{cases}} " + r" \\ ".join(used) + r" \end{cases}"
    return f"{name}(x) = " + ", ".join(used)


def aligned(lines: Sequence[str]) -> str:
    return r"\begin{aligned} " + r" \\ ".join(lines) + r" \end{aligned}"
