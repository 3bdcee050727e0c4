"""`train-pinn`"""

import contextlib
import dataclasses
import json
import logging
import math
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xarray as xr

from bubbletool.api.kinds import name_of
from bubbletool.checkpoints import resumable
from bubbletool.errors import InputError
from bubbletool.flow.dataset import domain_of, units_of
from bubbletool.flow.read_options import ReadOptions
from bubbletool.flow.readers import read_fields
from bubbletool.outputs import Outputs, PathLike, to_json
from bubbletool.pinn.physics import Flow, about_axis, describe
from bubbletool.pinn.run_folder import FILES, Run, load_run, stored_support, write_run
from bubbletool.pinn.samples import Split, check_trainable, choose_split
from bubbletool.pinn.settings import PRESETS, TrainSettings
from bubbletool.provenance import digest, provenance
from bubbletool.runtime import Hardware, running_on, start_tensorflow
from bubbletool.settings import resolve, split

if TYPE_CHECKING:
    from bubbletool.pinn.training.fit import Fit

log = logging.getLogger(__name__)

#: Share of a time budget that is kept for validating and writing.
RESERVE = 0.1


def _finished(folder: Path, job: dict[str, Any]) -> Run | None:
    """The run in `folder`, if it is the result of this very job."""
    with contextlib.suppress(InputError):
        run = load_run(folder)
        if run.description["job"] == job:
            return run
    return None


def _plain(value: Any) -> Any:
    """As it will be after a trip through a file."""
    return json.loads(to_json(value))


def _run(fit: "Fit", flow: Flow, held: Split, origin: dict[str, Any], cost: dict[str, Any]) -> Run:
    subnets, weights = fit.model.stored()
    description = origin | {
        "settings": dataclasses.asdict(fit.settings),
        "units": flow.units,
        "domain": domain_of(flow.fields).attrs(),
        "liquid_only": flow.liquid_only,
        "subnets": subnets,
        "error_models": {name: dataclasses.asdict(own) for name, own in fit.error_models.items()},
    }
    seen = stored_support(flow.support()) | {"held_nodes": held.nodes, "held_times": held.times}
    metrics = fit.metrics | {"units": flow.units} | cost
    return Run(_plain(description), weights, seen, _plain(metrics), fit.history, fit.wild_vectors)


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
    unless `restart` is true.
    """
    reading, options = split(options, ReadOptions)
    hardware, options = split(options, Hardware)
    settings, name = resolve(TrainSettings, options, preset, PRESETS), name_of(source)
    with Outputs([source], overwrite) as outputs:
        draft = outputs.folder(output, "run", FILES)
        fields, settings = about_axis(read_fields(source, **reading), settings, name)
        check_trainable(fields, settings, name)
        flow, held = describe(fields, settings, name), choose_split(fields, settings, name)
        data = {"data": digest(fields), "units": units_of(fields), "domain": domain_of(fields).attrs()}
        job = _plain(data | vars(settings))
        # A job may go on under another time budget.
        checkpoints = resumable(outputs, {**job, "max_time": None}, restart=restart)
        if (
            output is not None
            and not (restart or checkpoints.exist)
            and (run := _finished(Path(output), job))
        ):
            log.info("%s already holds the result of this job. Add --restart to train again.", output)
            Path(output, FILES[-1]).touch()
            return run
        device = start_tensorflow(resolve(Hardware, hardware))
        from bubbletool.pinn.training.fit import fit

        deadline = outputs.started + (1 - RESERVE) * (settings.max_time or math.inf)
        with running_on(device):
            fitted = fit(flow, held, settings, device.is_gpu, checkpoints, deadline)
        cost = {"device": device.description, "seconds": time.monotonic() - outputs.started}
        run = _run(fitted, flow, held, {"provenance": provenance([source]), "job": job}, cost)
        if draft is not None:
            from bubbletool.plots.figures import save_figure
            from bubbletool.plots.run import plot_run

            save_figure(plot_run(run.history, run.metrics), draft / "loss.png")
            write_run(run, draft)
        return run
