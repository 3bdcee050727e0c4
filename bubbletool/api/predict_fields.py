"""`predict` from a run."""

from typing import Any

import xarray as xr

from bubbletool.api.kinds import name_of
from bubbletool.errors import InputError
from bubbletool.flow.read_options import ReadOptions
from bubbletool.flow.readers import read_fields
from bubbletool.flow.writers import claim_fields
from bubbletool.outputs import Outputs, PathLike
from bubbletool.pinn.prediction import in_run_coordinates, predict_run
from bubbletool.pinn.run_folder import Run, load_run
from bubbletool.pinn.settings import PredictSettings
from bubbletool.runtime import Hardware
from bubbletool.settings import resolve, split


def predict_fields(
    run: PathLike | Run,
    output: PathLike | None = None,
    like: PathLike | xr.Dataset | None = None,
    overwrite: bool = False,
    **options: Any,
) -> xr.Dataset:
    """The run's fields at the nodes and times of `like`, on a grid, or else on its training mesh."""
    reading, options = split(options, ReadOptions)
    hardware, options = split(options, Hardware)
    settings = resolve(PredictSettings, options)
    if like is not None and settings.grid is not None:
        raise InputError("--like and --grid both choose the points. Give one of them.")
    inputs = [item for item in (run, like) if item is not None and not isinstance(item, Run)]
    name = "The run" if isinstance(run, Run) else str(run)
    with Outputs(inputs, overwrite) as outputs:
        write = claim_fields(outputs, output, inputs)
        run = load_run(run)
        if like is not None:
            like = in_run_coordinates(read_fields(like, positions_only=True, **reading), run, name_of(like))
        fields = predict_run(
            run,
            like,
            settings,
            hardware=resolve(Hardware, hardware),
            despite_verdict=bool(reading.get("despite_verdict")),
            name=name,
        )
        write(fields)
    return fields
