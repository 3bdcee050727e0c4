"""`train-pinn`"""

import contextlib
import dataclasses
import json
import logging
import math
import tempfile
import time
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from bubbletool.api.kinds import name_of
from bubbletool.checkpoints import Checkpoints
from bubbletool.errors import InputError
from bubbletool.flow.dataset import units_of
from bubbletool.flow.read_options import ReadOptions
from bubbletool.flow.readers import read_fields
from bubbletool.flow.region import reach_of_nodes
from bubbletool.outputs import MANIFEST, PathLike, check_output, sole_writer, to_json, whole_folder
from bubbletool.pinn.run_folder import CHECKPOINT, Run, load_run, write_run
from bubbletool.pinn.samples import check_trainable, choose_split, observed
from bubbletool.pinn.settings import PRESETS, TrainSettings
from bubbletool.provenance import digest, provenance
from bubbletool.runtime import Hardware, running_on, start_tensorflow
from bubbletool.settings import resolve, split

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


def train_pinn(
    source: PathLike | xr.Dataset,
    output: PathLike | None = None,
    *,
    preset: str | None = None,
    restart: bool = False,
    **options: Any,
) -> Run:
    """Train networks on the fields in `source`, and write the run to the folder `output` if one is given.

    `options` are those of the command (`TrainSettings`, `ReadOptions` and `Hardware`). A call that was
    interrupted goes on from its checkpoint in `output`, and one that has finished there is not repeated,
    unless `restart` is true.
    """
    started = time.monotonic()
    reading, options = split(options, ReadOptions)
    hardware, options = split(options, Hardware)
    settings = resolve(TrainSettings, options, preset, PRESETS)
    if output is not None:
        check_output(output, [source], folder=True)
    fields = read_fields(source, **reading)
    check_trainable(fields, settings, name_of(source))
    held = choose_split(fields, settings, name_of(source))
    job = json.loads(to_json({"data": digest(fields), "units": units_of(fields), **vars(settings)}))

    with contextlib.ExitStack() as stack:
        folder = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())) / "run"
            if output is None
            else Path(output)
        )
        stack.enter_context(sole_writer(folder))
        # A job may go on under another time budget.
        checkpoints = Checkpoints(folder / CHECKPOINT, {**job, "max_time": None})
        if restart:
            checkpoints.discard()
        elif not checkpoints.path.exists() and (run := _finished(folder, job)):
            log.info("%s already holds the result of this job. Add --restart to train again.", folder)
            (folder / "metrics.json").touch()
            return run
        device = start_tensorflow(resolve(Hardware, hardware))
        from bubbletool.pinn.fit import fit

        folder.mkdir(exist_ok=True)
        (folder / MANIFEST).touch()
        deadline = started + (1 - RESERVE) * (settings.max_time or math.inf)
        with running_on(device):
            model, chosen, metrics, history = fit(
                fields, held, settings, device.is_gpu, checkpoints, deadline
            )
        subnets, weights = model.stored()
        description = {
            "provenance": provenance([source]),
            "job": job,
            "settings": dataclasses.asdict(chosen),
            "units": units_of(fields),
            "subnets": subnets,
        }
        mesh = {
            key: fields[key].values for key in ("x", "y", "time", "area", "cells") if key in fields.coords
        }
        seen = {**mesh, **observed(fields), "held_nodes": held.nodes, "held_times": held.times}
        seen["reach"] = reach_of_nodes(fields)
        metrics |= {
            "units": units_of(fields),
            "device": device.description,
            "seconds": time.monotonic() - started,
        }
        run = Run(
            json.loads(to_json(description)),
            weights,
            seen,
            json.loads(to_json(metrics)),
            pd.DataFrame(history),
        )
        if output is not None:
            from bubbletool.plots.figures import save_figure
            from bubbletool.plots.run import plot_run

            with whole_folder(folder) as draft:
                save_figure(plot_run(run.history, run.metrics), draft / "loss.png")
                write_run(run, draft)
            checkpoints.discard()
        return run
