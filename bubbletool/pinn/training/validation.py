"""A model's errors beside interpolation's: those measured on held-out data, and those to expect."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bubbletool.flow.dataset import make_fields
from bubbletool.flow.interpolation import best_radial_basis, mean_error
from bubbletool.pinn.coverage import Coverage
from bubbletool.pinn.model.fields import Model
from bubbletool.pinn.model.uncertainty import ErrorModel, difficulty
from bubbletool.pinn.physics import Flow
from bubbletool.pinn.piv.averaging import SAMPLING_ERROR
from bubbletool.pinn.samples import Split, held_out, observed
from bubbletool.pinn.training.noise import MEAN_SIZE, WILD, Noise, find_noise

#: The held-out points that a field's error model is fitted on, and the unseen ones that it is averaged on.
FITTED_POINTS, UNSEEN_POINTS = 6000, 3000
#: It takes more points to see an error through noise.
NOISY_POINTS = 48_000
#: The unseen ones are this share of an interval from a saved time. Times that were dropped by a stride of
#: two lie at a half, and those of a long stride at a quarter on average.
UNSEEN_SHARE = 0.375
#: A tenth of the nodes often misses the few hardest places, and held-out times are never the first or last,
#: which are the hardest. So a mean error is raised by this factor.
#: Without it, the lowest was 0.65 of the true error, on 300 random nodes.
MARGIN = 1.2
#: A Gaussian's 90% interval, in mean absolute errors. It serves where single errors cannot be seen.
GAUSSIAN_MULTIPLE = 2.06
#: Noise hides an error of less than this share of itself.
LEAST_VISIBLE = 0.05

#: The places, and the fewest and the most times, at which second differences are compared.
PROBES, FEWEST_PROBED_TIMES, MOST_PROBED_TIMES = 200, 5, 200
#: Their ratio where the error grows as the gap squared, and the bounds on the factor that follows from it.
#: Chosen on the wake, the obstacle and the dam break.
RESOLVED, LEAST_FACTOR, MOST_FACTOR = 0.4, 0.5, 4.0

#: By part and field: the mean absolute error of the model, of its networks alone and of interpolation.
Measured = dict[str, dict[str, dict[str, Any]]]


@dataclasses.dataclass(frozen=True)
class Expected:
    """Of one field, at a node and a time that training did not see."""

    model: ErrorModel
    mae: float
    baseline: float = np.nan  #: interpolation's
    noise: Noise | None = None
    spread: float = np.nan  #: of an inferred field: its mean distance from its mean


def measure(model: Model, fields: xr.Dataset, split: Split) -> tuple[Measured, dict[str, pd.DataFrame]]:
    """The errors of a model that was not trained on the held-out data, and each field's tested points."""
    names, held = list(observed(fields)), split.held
    training = fields[names].copy(data={name: np.where(held, np.nan, fields[name].values) for name in names})
    table: Measured = {}
    tested: dict[str, list[pd.DataFrame]] = {}
    for title, part in held_out(fields[names], split).items():
        networks = dataclasses.replace(model, corrections={}).like(part, names)
        corrected = model.like(part, names) if model.corrections else networks
        baselines = best_radial_basis(training, part) if held.any() else {}
        axes = {"x": part["x"].values, "y": part["y"].values, "t": part["time"].values[:, None]}
        table[title] = {}
        for name, seen in observed(part).items():
            kernel, interpolated = baselines.get(name, (None, np.full(seen.shape, np.nan)))
            reference = part[name].values
            columns = axes | {"value": reference, "model": corrected[name], "interpolation": interpolated}
            rows = pd.DataFrame({key: np.broadcast_to(own, seen.shape)[seen] for key, own in columns.items()})
            tested.setdefault(name, []).append(rows.assign(saved=title != "held-out times"))
            if np.isfinite(interpolated + reference).any():
                # Both are judged on the points that interpolation reaches.
                reference = np.where(np.isfinite(interpolated), reference, np.nan)
            table[title][name] = {
                "model": mean_error(corrected[name], reference),
                "networks": mean_error(networks[name], reference),
                "interpolation": mean_error(interpolated, reference),
                "kernel": kernel,
                "points": int(np.isfinite(reference).sum()),
            }
    return table, {name: pd.concat(parts) for name, parts in tested.items()}


def unseen_points(model: Model, coverage: Coverage, name: str) -> np.ndarray:
    """(point, 3) places between the nodes and times between the saved ones, where the field is given."""
    points = coverage.scattered(name, UNSEEN_POINTS, 0, np.array([UNSEEN_SHARE]))
    return points[model.at(points, ["phi"])["phi"] < 0.5] if name in coverage.liquid_only else points


def topped_up(changes: np.ndarray, mean: float) -> np.ndarray:
    """Errors that are large where two models differ, and have about that mean or more."""
    return np.hypot(changes, np.sqrt(max(mean**2 - np.abs(changes).mean() ** 2, 0)))


def _nearest_test(rows: pd.DataFrame) -> np.ndarray:
    """Which tested points are most like the training ones: those at saved times, or else all."""
    saved = rows["saved"].to_numpy()
    return saved if saved.any() else ~saved


def _without_noise(rows: pd.DataFrame, refitted: np.ndarray | None, noise: Noise) -> tuple[np.ndarray, ...]:
    """The sizes of the model's errors and of interpolation's, as they would be against the true values."""
    misfits = (rows["value"] - rows["model"]).abs().to_numpy()
    sound = misfits < WILD * noise.deviation
    used, size = sound & _nearest_test(rows), MEAN_SIZE * noise.deviation
    tested, changes = misfits[used].mean(), np.zeros(len(rows))
    if refitted is not None:
        # The same points before and after training on them: a paired comparison, far sharper than `noise`.
        size = np.sqrt(tested * np.abs(rows["value"].to_numpy() - refitted)[used].mean())
        changes = rows["model"].to_numpy() - refitted
    mean = np.sqrt(max(tested**2 - (1 - noise.systematic) * size**2, (LEAST_VISIBLE * size) ** 2))
    baseline = np.where(sound, (rows["value"] - rows["interpolation"]).abs(), np.nan)
    if np.isfinite(baseline).any():
        baseline *= np.sqrt(max(1 - (size / np.nanmean(baseline)) ** 2, LEAST_VISIBLE**2))
    return topped_up(changes, mean), baseline


def _time_factor(model: Model, coverage: Coverage, name: str, places: np.ndarray) -> float:
    """How much faster or slower than its square the error grows with the gap between times.

    Second differences over one interval are a quarter of those over two if the times resolve the flow, and
    as large if they do not. Unresolved, the velocity and phi are still carried along, but p can do anything.
    """
    times = coverage.times[coverage.has[name]][:MOST_PROBED_TIMES]
    if len(times) < FEWEST_PROBED_TIMES:
        return 1.0
    series = model.like(make_fields(places[:, 0], places[:, 1], times, {}), [name])[name]
    near, far = (np.abs(np.diff(series[::stride], 2, axis=0)).mean() for stride in (1, 2))
    ratio, most = near / (far or 1), MOST_FACTOR if name == "p" else 1
    return float(np.clip((ratio / RESOLVED) ** 2, LEAST_FACTOR, most))


def expect(
    validated: Model,
    final: Model,
    flow: Flow,
    coverage: Coverage,
    split: Split,
    name: str,
    rows: pd.DataFrame,
) -> Expected:
    """`rows` are the field's tested points."""
    noise = None
    if split.nodes.any() or flow.noise.is_shared:
        held = (rows["value"] - rows["model"]).to_numpy()[_nearest_test(rows)]
        noise = find_noise(validated, flow, split, name, held)
    rows = rows.sample(min(len(rows), NOISY_POINTS if noise else FITTED_POINTS), random_state=0)
    points = rows[["x", "y", "t"]].to_numpy()
    errors, baseline = ((rows["value"] - rows[key]).abs().to_numpy() for key in ("model", "interpolation"))
    refitted = None if final is validated else final.at(points, [name])[name]
    if noise:
        errors, baseline = (own[:FITTED_POINTS] for own in _without_noise(rows, refitted, noise))
        if flow.noise.is_shared:
            errors = MARGIN * errors
    elif refitted is not None:
        # The final model is no better at unseen points than at these, which it was trained on.
        errors = np.maximum(errors, np.abs(rows["value"].to_numpy() - refitted))
    if name in ("u", "v") and SAMPLING_ERROR in flow.fields.attrs:
        # Every node has the same snapshots, so no test of nodes shows what their choice does to the mean.
        sampling = MEAN_SIZE * flow.fields.attrs[SAMPLING_ERROR]
        errors, baseline = np.hypot(errors, sampling), np.hypot(baseline, sampling)

    # The final model knows best where the flow is hard to follow between the validated one's times.
    measures = difficulty(final, coverage, [name], points[:FITTED_POINTS], split)[name]
    places = unseen_points(final, coverage, name)
    unseen = difficulty(final, coverage, [name], places)[name]
    factor = _time_factor(final, coverage, name, places[:: len(places) // PROBES + 1])
    margin, least_multiple = (1.0, GAUSSIAN_MULTIPLE) if noise else (MARGIN, 0.0)
    model = ErrorModel.fitted(measures, errors, least_multiple).between_times(factor)
    theirs, known = np.nan, np.isfinite(baseline)
    if known.any():
        their_model = ErrorModel.fitted(measures[known], baseline[known]).between_times(factor)
        theirs = float(their_model.expected(unseen).mean())
    if noise and flow.noise.is_shared:
        # Interpolation keeps the whole of any noise that neighbours share.
        theirs = max(theirs, MEAN_SIZE * noise.deviation)
    return Expected(model, margin * float(model.expected(unseen).mean()), margin * theirs, noise)
