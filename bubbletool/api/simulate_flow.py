"""`bubbletool.simulate_flow`"""

from typing import Any

import xarray as xr

from bubbletool.flow.writers import claim_fields
from bubbletool.outputs import Outputs, PathLike
from bubbletool.simulate.two_phase.run import run_flow
from bubbletool.simulate.two_phase.settings import flow_settings


def simulate_flow(
    case: str, output: PathLike | None = None, *, overwrite: bool = False, **options: Any
) -> xr.Dataset:
    """Simulate a liquid with gas bubbles, and return u, v, p and phi as a fields dataset.

    `case` is "single-bubble", "bubble-swarm" or "rising-bubble". It presets the `options`, which are the
    fields of `FlowSettings`, in SI units. The attribute `simulation` records them all, as JSON.

    >>> flow = simulate_flow("single-bubble", resolution=39, duration="2000us", times=21)
    """
    settings = flow_settings(case, options)
    with Outputs([], overwrite) as outputs:
        write = claim_fields(outputs, output)
        fields = run_flow(settings)
        write(fields)
    return fields
