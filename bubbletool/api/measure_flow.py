"""`measure` for fields and runs."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from bubbletool.api.kinds import name_of, naming
from bubbletool.errors import InputError
from bubbletool.flow.dataset import Domain, field_names, is_axisymmetric, make_fields
from bubbletool.flow.domain.axis import fold
from bubbletool.flow.domain.sides import find_sides
from bubbletool.flow.fluids import Fluids
from bubbletool.flow.measuring.measurements import Measurements, measure_flow
from bubbletool.flow.measuring.samplers import MeshSampler, ModelSampler, Values
from bubbletool.flow.measuring.settings import FlowMeasures
from bubbletool.flow.readers import read_fields
from bubbletool.settings import resolve, split


def _settings(source: Any, options: Mapping[str, Any]) -> FlowMeasures:
    settings = resolve(FlowMeasures, options)
    if not (settings.probe or settings.line or settings.force):
        raise InputError(
            f"{name_of(source)} is a flow. Give --probe, --line or --force. For its bubbles, run extract."
        )
    return settings


def _nearest_times(fields: xr.Dataset, wanted: tuple[float, ...]) -> xr.Dataset:
    times = fields["time"].values
    slack = np.diff(times).max(initial=0) / 2 + 1e-6 * np.abs(times).max()
    if outside := [time for time in wanted if not times[0] - slack <= time <= times[-1] + slack]:
        raise InputError(
            f"its times are {times[0]:g} to {times[-1]:g}, not {outside[0]:g}. Choose a --time there."
        )
    return (
        fields.isel(time=np.unique([np.abs(times - time).argmin() for time in wanted])) if wanted else fields
    )


def measure_fields(source: Any, fluids: Fluids, options: Mapping[str, Any]) -> Measurements:
    """`options` are the fields of `FlowMeasures` and `ReadOptions`."""
    own, reading = split(options, FlowMeasures)
    settings = _settings(source, own)
    if settings.extrapolate:
        raise InputError("--extrapolate does not apply to fields. Leave it out.")
    fields = read_fields(source, **reading)
    with naming(source):
        if settings.about_axis or (is_axisymmetric(fields) and fields["x"].min() < 0):
            fields = fold(fields, settings.axis or 0.0)
        return measure_flow(
            MeshSampler(_nearest_times(fields, settings.time), find_sides(fields)), settings, fluids
        )


def measure_run(source: Any, fluids: Fluids, options: Mapping[str, Any]) -> Measurements:
    """The model is evaluated at the places themselves. Fluids not given are those of its training."""
    from bubbletool.api.predict_fields import predict_fields
    from bubbletool.pinn.run_folder import load_run

    settings, run = _settings(source, options), load_run(source)
    if settings.about_axis:
        raise InputError("A run knows whether it is about an axis. Leave out --axisymmetric and --axis.")
    trained = run.description["settings"] | {
        k: v["value"] for k, v in run.metrics.get("constants", {}).items()
    }
    known: dict[str, Any] = {name: trained.get(name) for name, value in vars(fluids).items() if value is None}
    fluids = dataclasses.replace(
        fluids, **{name: known[name] for name in known if name != "fluids" and known[name] != "learn"}
    )
    support = run.support
    times = np.unique(settings.time) if settings.time else support["time"].values
    nodes = support.sel(time=times, method="nearest")
    nodes = nodes.assign_coords(time=("time", times, support["time"].attrs))
    nodes = nodes.where(False)  # its values only told what was observed

    def predict(places: np.ndarray) -> Values:
        like = make_fields(places[:, 0], places[:, 1], times, {}, domain=Domain(is_axisymmetric(support)))
        found = predict_fields(run, like=like, extrapolate=settings.extrapolate)
        return {name: found[name].values for name in field_names(found)}

    bounded = not np.any(support["reach"]) or "patches" in support.attrs
    with naming(source):
        return measure_flow(ModelSampler(nodes, find_sides(nodes), predict, bounded), settings, fluids)
