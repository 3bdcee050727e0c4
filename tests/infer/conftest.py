import json

import numpy as np
import pytest
import xarray as xr

from bubbletool.api.infer import infer
from bubbletool.geometry.cell_shares import coverage

ANGLES = np.linspace(0, 2 * np.pi, 360, endpoint=False)


@pytest.fixture(scope="session")
def drawn():
    """phi in mm and s. `bubbles(t)` lists each one's centre as x + iy, its radius, and how flat it is."""

    def draw(bubbles, times, width=6.0, height=8.0, pixel=0.1):
        shape = round(height / pixel), round(width / pixel)

        def outline(centre, radius, flat=0.0):
            points = centre + radius * ((1 + flat) * np.cos(ANGLES) + 1j * np.sin(ANGLES) / (1 + flat))
            return np.column_stack([points.real, points.imag]) / pixel

        phi = np.stack([coverage([outline(*each) for each in bubbles(time)], shape) for time in times])
        y, x = ((np.arange(size) + 0.5) * pixel for size in shape)
        coords = {"time": ("time", times, {"units": "s"})}
        coords |= {name: (name, values, {"units": "mm"}) for name, values in (("x", x), ("y", y))}
        return xr.Dataset({"phi": (("time", "y", "x"), phi)}, coords)

    return draw


@pytest.fixture(scope="session")
def inferred():
    """The flow and its report, on a coarse grid, with a simulated source's own fluids or else glycerol."""

    def run(source, **options):
        fluids = {"fluids": "glycerol-air", "gravity": 9.81}
        if "simulation" in getattr(source, "attrs", {}):
            record = json.loads(source.attrs["simulation"])
            fluids = {
                name: value for name, value in record.items() if name.startswith(("liquid", "gas", "gravity"))
            }
        flow = infer(source, **fluids | {"resolution": 10} | options)
        return flow, json.loads(flow.attrs["inference"])

    return run
