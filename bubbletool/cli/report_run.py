"""Printing the metrics of a run."""

from typing import Any

from bubbletool.cli import console
from bubbletool.cli.report_fields import error_ratio, with_unit


def _print_stages(metrics: dict[str, Any]) -> None:
    rows = []
    for stage in metrics["stages"]:
        gains = ", ".join(f"{name} {gain:.0%}" for name, gain in stage.get("holdout_gain", {}).items())
        reason = stage["reason"] + (f" (restarts: {stage['restarts']})" if stage["restarts"] else "")
        rows.append(
            [stage["stage"], stage["steps"], stage["loss_before"], stage["loss_after"], gains or None, reason]
        )
    header = ["stage", "steps", "loss before", "loss after", "held-out gain", "ended because"]
    console.table(f"Training on {metrics['device']}", header, rows)


def _print_errors(metrics: dict[str, Any]) -> None:
    columns = {
        "model": "model",
        "networks": "networks alone",
        "interpolation": "interpolation",
        "kernel": "kernel",
    }
    if not metrics["parameters"]["corrections"]:
        del columns["networks"]
    for title, errors in metrics["errors"].items():
        rows = [
            [
                with_unit(name, metrics["units"]),
                *(row[key] for key in columns),
                error_ratio(row["model"], row["interpolation"]),
            ]
            for name, row in errors.items()
        ]
        console.table(f"Mean absolute difference from {title}", ["field", *columns.values(), "ratio"], rows)
    if metrics["scope"] not in metrics["errors"]:
        noise, baseline = metrics["noise"], metrics["baseline"]["mae"]
        rows = [
            [with_unit(name, metrics["units"]), error, baseline[name], error_ratio(error, baseline[name])]
            + [noise.get(name)] * bool(noise)
            for name, error in metrics["mae"].items()
        ]
        header = ["field", "model", "interpolation", "ratio", *["the data's noise (σ)"] * bool(noise)]
        console.table(f"Mean absolute error to expect at {metrics['scope']}", header, rows)


def _print_physics(metrics: dict[str, Any]) -> None:
    if momentum := metrics.get("momentum"):
        print(
            f"The momentum equation holds to {momentum['residual']:.1%} of its terms, "
            f"at a weight of {momentum['weight']:g}."
        )
    for name, own in metrics["constants"].items():
        print(
            f"The {name.replace('_', ' ')} is {own['value']:.4g} {own['unit']} "
            f"({own['low']:.4g} to {own['high']:.4g})."
        )
    if drift := metrics["gas_volume_drift"]:
        data = "" if drift["data"] is None else f", and {drift['data']:.2%} in the data"
        until = (
            "" if drift["until"] is None else f", until the gas reaches the edge after t = {drift['until']:g}"
        )
        print(f"Drift of the gas volume{until}: {drift['model']:.2%} in the model{data}.")


def print_run(metrics: dict[str, Any]) -> None:
    _print_stages(metrics)
    _print_errors(metrics)
    sizes = metrics["parameters"]
    spline = f", and {sizes['corrections']:,} spline coefficients for what they miss" * bool(
        sizes["corrections"]
    )
    print(f"The networks have {sizes['networks']:,} weights{spline}.")
    if metrics["refitted"]:
        print("After the test the model was refitted on all the data.")
    if metrics["wild_vectors"]:
        print(f"{metrics['wild_vectors']:,} wild vectors are listed in wild_vectors.csv.")
    _print_physics(metrics)
    for note in metrics["notes"]:
        print(note)
