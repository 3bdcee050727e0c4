"""`train-pinn`"""

import contextlib
import logging
from pathlib import Path
from typing import Any

import xarray as xr

from bubbletool.api.kinds import name_of
from bubbletool.checkpoints import resumable
from bubbletool.errors import InputError
from bubbletool.flow.read_options import ReadOptions
from bubbletool.flow.readers import open_stack, read_fields
from bubbletool.outputs import Outputs, PathLike
from bubbletool.pinn.job import TrainingJob
from bubbletool.pinn.piv.averaging import average
from bubbletool.pinn.run_folder import FILES, Run, load_run, write_run
from bubbletool.pinn.settings import PRESETS, TrainSettings
from bubbletool.provenance import provenance
from bubbletool.runtime import Hardware
from bubbletool.settings import resolve, split

log = logging.getLogger(__name__)


def _read(source: PathLike | xr.Dataset, settings: TrainSettings, reading: dict[str, Any]) -> xr.Dataset:
    if not settings.average:
        return read_fields(source, **reading)
    with open_stack(source, resolve(ReadOptions, reading)) as stack:
        return average(stack, name_of(source))


def _finished(folder: Path, job: TrainingJob) -> Run | None:
    """The run in `folder`, if it is the result of this very job."""
    with contextlib.suppress(InputError):
        run = load_run(folder)
        if run.description["job"] == job.key:
            return run
    return None


def _write(run: Run, folder: Path) -> None:
    from bubbletool.plots.figures import save_figure
    from bubbletool.plots.run import plot_run

    save_figure(plot_run(run.history, run.metrics), folder / "loss.png")
    write_run(run, folder)


def train_pinn(
    source: PathLike | xr.Dataset,
    output: PathLike | None = None,
    *,
    preset: str | None = None,
    restart: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> Run:
    """Train networks on the fields in `source`, and write the run to the folder `output` if one is given.

    `options` are those of the command (`TrainSettings`, `ReadOptions` and `Hardware`). A call that was
    interrupted goes on from its checkpoint in `output`, and one that has finished there is not repeated,
    unless `restart` is true. A run that fails its `verdict` is returned and written all the same.
    """
    reading, options = split(options, ReadOptions)
    hardware, options = split(options, Hardware)
    settings = resolve(TrainSettings, options, preset, PRESETS)
    with Outputs([source], overwrite) as outputs:
        draft = outputs.folder(output, "run", FILES)
        fields = _read(source, settings, reading)
        job = TrainingJob(fields, settings, name_of(source), bool(reading.get("despite_verdict")))
        # A job may go on under another time budget.
        checkpoints = resumable(outputs, {**job.key, "max_time": None}, restart=restart)
        if output is not None and not restart and not checkpoints.exist:
            run = _finished(Path(output), job)
            if run is not None:
                log.info("%s already holds the result of this job. Add --restart to train again.", output)
                Path(output, FILES[-1]).touch()  # for make
                return run
        run = job.run(resolve(Hardware, hardware), checkpoints, outputs.started, provenance([source]))
        if draft is not None:
            _write(run, draft)
        return run
