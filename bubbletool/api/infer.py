"""`infer`: the flow round bubbles, from their phase field alone."""

from typing import Any

import xarray as xr
from threadpoolctl import threadpool_limits

from bubbletool import settings
from bubbletool.flow.read_options import ReadOptions
from bubbletool.flow.readers import read_fields
from bubbletool.flow.writers import claim_fields
from bubbletool.infer.run import infer_flow
from bubbletool.infer.settings import InferSettings
from bubbletool.outputs import Outputs, PathLike
from bubbletool.simulate.two_phase.momentum import Mixture


def infer(
    source: PathLike | xr.Dataset, output: PathLike | None = None, *, overwrite: bool = False, **options: Any
) -> xr.Dataset:
    """u, v, p and phi on a regular grid, from the phi of anything that `read_fields` takes.

    The fluids are in SI units. The attribute `inference` holds the report as JSON: the verdict, the checks,
    the surface tension unless it was given, the stream if it was learnt, and the errors against any flow
    that the source also has. A flow that fails its verdict is returned too.
    """
    reading, own = settings.split(options, ReadOptions)
    chosen = settings.resolve(InferSettings, own)
    given = {key for key, value in own.items() if value is not None}
    # These refuse missing fluids and wrong sides before the file is read.
    Mixture.of(chosen)
    chosen.sides(chosen.about_axis)
    name = "The dataset" if isinstance(source, xr.Dataset) else str(source)
    with Outputs([source], overwrite) as outputs:
        write = claim_fields(outputs, output, [source])
        fields = read_fields(source, **reading)
        # On narrow bands a second thread costs more than it saves.
        with threadpool_limits(1):
            flow = infer_flow(fields, chosen, given, name)
        write(flow)
    return flow
