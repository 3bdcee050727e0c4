"""A measured value, as every command reports one."""

import dataclasses
import math


@dataclasses.dataclass(frozen=True)
class Quantity:
    value: float
    low: float = math.nan  #: its 95% confidence interval, where there is one
    high: float = math.nan
    unit: str = "1"
