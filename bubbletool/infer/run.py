"""From a phase field and the fluids to a fields dataset, with its verdict and a report of its checks."""

import dataclasses
import json
from collections.abc import Collection
from typing import Any

import numpy as np
import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow.dataset import is_axisymmetric, make_fields, verdict_of, with_verdict
from bubbletool.flow.units import in_units
from bubbletool.foam.media.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from bubbletool.infer import comparison
from bubbletool.infer.canvas import Canvas
from bubbletool.infer.doubts import find_doubts, why_no_tension
from bubbletool.infer.film import Film, metres_in_unit
from bubbletool.infer.history import affected_times
from bubbletool.infer.imposed import Stream
from bubbletool.infer.layout import boundary_layer
from bubbletool.infer.learning import learn_stream
from bubbletool.infer.observation import Observation, observe
from bubbletool.infer.settings import InferSettings
from bubbletool.infer.solution import Solution, solve
from bubbletool.outputs import to_json
from bubbletool.quantity import Quantity
from bubbletool.simulate.two_phase.grid import box_domain
from bubbletool.verdict import Verdict


def _is_photographed(fields: xr.Dataset) -> bool:
    """Whether `extract --fields` made it. The first release's files show that only by their inputs."""
    if fields.attrs.get("photographed"):
        return True
    inputs = json.loads(fields.attrs.get("provenance", "{}")).get("inputs", [])
    return bool(inputs) and all(
        each["name"].lower().endswith(IMAGE_SUFFIXES + VIDEO_SUFFIXES) for each in inputs
    )


def _check(fields: xr.Dataset, settings: InferSettings, given: Collection[str], name: str) -> None:
    if "phi" not in fields:
        raise InputError(
            f"{name} has no phase field. Name it with --field phi=NAME, or use extract --fields."
        )
    if fields.sizes["time"] < 2:
        raise InputError(f"{name} has one time, and the flow follows from how the interface moves.")
    if settings.planar and is_axisymmetric(fields):
        raise InputError(f"{name} records an axis, so its flow is not planar. Leave out --planar.")
    needed = []
    if not (settings.planar or settings.about_axis or is_axisymmetric(fields)):
        needed.append("--axisymmetric for a real bubble, or --planar for one that is the same at every depth")
    if "gravity" not in given:
        needed.append("--gravity: 9.81 if the picture is upright, or 0 if the camera looks down")
    if needed and _is_photographed(fields):
        raise InputError(
            f"{name} is from a film, which cannot show everything. Give {'; and '.join(needed)}."
        )


def _with_slip_of(fields: xr.Dataset, settings: InferSettings) -> InferSettings:
    """A flow from `simulate` records the slip length of its walls."""
    if settings.slip_length is not None:
        return settings
    record = json.loads(fields.attrs.get("simulation", "{}"))
    return dataclasses.replace(settings, slip_length=record.get("slip_length"))


def _may_be_pumped(film: Film) -> bool:
    """Whether the view is a channel with joined ends, along which any flux may pass."""
    kinds = set(film.kinds.values())
    return {"periodic", "wall"} <= kinds and "open" not in kinds


def _solved(seen: Observation, settings: InferSettings) -> tuple[Solution, Quantity | None]:
    """With the stream, if it was learnt."""
    slip_length, speed = settings.slip_length or 0.0, settings.stream
    if speed is None and _may_be_pumped(seen.film):
        speed = "learn"
    if not speed:
        return solve(seen, settings, Stream(slip_length=slip_length)), None
    stream = Stream.through(seen.film, slip_length)
    if speed == "learn":
        return learn_stream(seen, settings, stream)
    return solve(seen, settings, dataclasses.replace(stream, speed=float(speed))), None


def _spans(times: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """(span, first and last) of the runs of chosen times."""
    starts, ends = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2).T
    return np.column_stack([times[starts], times[ends - 1]])


def _misfit(solution: Solution, tension: float | None) -> float | None:
    """Of the normal stress against σκ. It means nothing if the curvature varies by noise alone."""
    found = solution.tension
    if not found or not tension or not (found.clear or found.ceiling):
        return None
    return found.fit.misfit(tension)


def _report(solution: Solution, tension: float | None, metres: float) -> dict[str, Any]:
    seen, setup = solution.seen, solution.setup
    film, motions, diffusivity = seen.film, seen.motions, setup.fluids.liquid_diffusivity
    causes = affected_times(motions, film.times, diffusivity)
    return {
        "checks": {
            "normal_stress_misfit": _misfit(solution, tension),
            "force_imbalance": min(solution.balance.imbalance, 1.0) if solution.balance else None,
            "volume_change": seen.volume_change,
            "axis_offset": seen.stray,
            "outline_noise": np.median(np.concatenate([each.misfit for each in motions])) / film.pixel.max(),
            "boundary_layer_cells": boundary_layer(motions, diffusivity) / setup.cell,
        },
        "affected_times": {cause: _spans(film.times, at) for cause, at in causes.items() if at.any()},
        "growing_bubbles": sum(motion.grows for motion in motions),
        "reynolds": max(2 * each.radius * each.top_speed() for each in motions) / diffusivity,
        "axis": None if seen.axis is None else seen.axis / metres,
        "sides": film.sides,
        "grid": {
            "columns": setup.grid.columns,
            "rows": setup.grid.rows,
            "resolution": max(each.radius for each in motions) / setup.cell,
        },
    }


def _as_fields(canvas: Canvas, saved: dict[str, np.ndarray]) -> xr.Dataset:
    solution, view = canvas.solution, canvas.view
    film, setup = solution.seen.film, solution.setup
    kinds = film.kinds
    if setup.stream.slip_length:
        kinds = {side: "moving" if kind == "wall" else kind for side, kind in kinds.items()}
    x, y = view.centres().T
    flow = make_fields(
        x,
        y,
        film.times,
        {each: values.reshape(len(film.times), -1) for each, values in saved.items()},
        units={"x": "m", "y": "m", "area": "m^2", "time": "s", "u": "m/s", "v": "m/s", "p": "Pa"},
        area=np.full(view.rows * view.columns, view.dx[0] * view.dy[0]),
        cells=view.quadrilaterals(),
        domain=box_domain(film.bounds, kinds, film.about_axis),
    )
    return flow.assign_attrs(liquid_density=setup.fluids.liquid_density, gravity=solution.gravity)


def infer_flow(fields: xr.Dataset, settings: InferSettings, given: Collection[str], name: str) -> xr.Dataset:
    """The flow and its verdict, with the report as JSON in its attribute `inference`.

    `given` names the settings that the user gave.
    """
    _check(fields, settings, given, name)
    settings = _with_slip_of(fields, settings)
    seen = observe(fields, settings, name)
    reference = comparison.own_flow(fields, settings.liquid_density, name)
    solution, learnt = _solved(seen, settings)

    tension_given = "surface_tension" in given
    inherited = [doubt for doubt in verdict_of(fields).doubts if not doubt.fields or "phi" in doubt.fields]
    doubts = inherited + find_doubts(solution, settings, tension_given, learnt)
    verdict = Verdict(tuple(doubts), len(seen.film.times))
    constants, notes, tension = {}, [], settings.surface_tension
    if learnt:
        constants["stream"] = dataclasses.asdict(learnt)
    if not tension_given and solution.shown_tension:
        tension = solution.shown_tension.value
        if not verdict.unusable:
            constants["surface_tension"] = dataclasses.asdict(solution.shown_tension.quantity())
    elif not tension_given and not verdict.unusable:
        notes.append(why_no_tension(solution))
        if tension is None:
            notes.append("Give --surface-tension for the pressure in the gas.")

    canvas, metres = Canvas(solution, tension), metres_in_unit(fields)
    saved = canvas.draw()
    report = {"verdict": verdict.stored(), "constants": constants, "notes": notes}
    report |= _report(solution, tension, metres) | {"settings": dataclasses.asdict(settings)}
    if reference is not None:
        report |= comparison.compared(reference, saved, canvas)
    unit = "m" if metres >= 1 else "mm"
    flow = in_units(_as_fields(canvas, saved), {"x": unit, "y": unit}, name)
    return with_verdict(flow, verdict).assign_attrs(inference=to_json(report))
