import json

import pytest

from benchmarks import known_bubbles
from bubbletool.api.infer import infer


@pytest.fixture(scope="session")
def drawn():
    return known_bubbles.drawn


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
