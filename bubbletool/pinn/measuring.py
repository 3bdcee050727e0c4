"""Probes, lines and forces of a run: its model is evaluated at the places themselves."""

import dataclasses
import logging

import numpy as np
import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow.dataset import Domain, field_names, is_axisymmetric, make_fields, with_verdict
from bubbletool.flow.domain.sides import Sides, find_sides
from bubbletool.flow.fluids import Fluids, PlacedBoundaries
from bubbletool.flow.measuring.measurements import Measurements, measure_flow
from bubbletool.flow.measuring.samplers import ModelSampler, Values
from bubbletool.flow.measuring.settings import FlowMeasures
from bubbletool.pinn.prediction import predict_run
from bubbletool.pinn.run_folder import Run
from bubbletool.pinn.settings import PredictSettings

log = logging.getLogger(__name__)


def _with_fluids_of_training(given: Fluids, run: Run, despite_verdict: bool) -> Fluids:
    learnt = {name: quantity["value"] for name, quantity in run.metrics.get("constants", {}).items()}
    for name in learnt.keys() & set(run.verdict.doubted_fields):
        if not despite_verdict and getattr(given, name) is None:
            log.warning("The %s that the run learnt is doubted, and is not used.", name.replace("_", " "))
            del learnt[name]
    trained = run.description["settings"] | learnt
    lacking = [name for name, value in vars(given).items() if value is None and name != "fluids"]
    known = {name: trained.get(name) for name in lacking if trained.get(name) != "learn"}
    return dataclasses.replace(given, **known)


def _sides_of_training(run: Run) -> Sides:
    sides = find_sides(run.support)
    named = PlacedBoundaries(tuple(run.description["settings"].get("boundary", ())))
    for name, position in named.positions().items():
        sides = sides.placed(name, position)
    return sides


def _nodes_at(support: xr.Dataset, times: np.ndarray) -> xr.Dataset:
    """Without the support's values, which only tell what was observed."""
    nodes = support.sel(time=times, method="nearest").where(False)
    return nodes.assign_coords(time=("time", times, support["time"].attrs))


def measure_model(
    run: Run, support: xr.Dataset, settings: FlowMeasures, fluids: Fluids, despite_verdict: bool
) -> Measurements:
    """`support` is the run's, with the fields to give. Fluids not given are those of its training."""
    if settings.about_axis:
        raise InputError("A run knows whether it is about an axis. Leave out --axisymmetric and --axis.")
    times = np.unique(settings.time) if settings.time else support["time"].values

    def predict(places: np.ndarray) -> Values:
        like = make_fields(places[:, 0], places[:, 1], times, {}, domain=Domain(is_axisymmetric(support)))
        found = predict_run(
            run, like, PredictSettings(extrapolate=settings.extrapolate), despite_verdict=True
        )
        return {field: found[field].values for field in field_names(support)}

    nodes = with_verdict(_nodes_at(support, times), run.verdict)
    bounded = not np.any(support["reach"]) or "patches" in support.attrs
    sampler = ModelSampler(nodes, _sides_of_training(run), predict, bounded)
    found = measure_flow(sampler, settings, _with_fluids_of_training(fluids, run, despite_verdict))
    return dataclasses.replace(found, verdict=run.verdict, left_out=()) if despite_verdict else found
