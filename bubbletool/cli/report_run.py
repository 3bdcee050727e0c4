"""Printing the metrics of a run."""

from typing import Any

from bubbletool.cli import console
from bubbletool.cli.report_fields import error_ratio, with_unit
from bubbletool.verdict import Verdict


def _print_expected(metrics: dict[str, Any], verdict: Verdict) -> None:
    """With nothing held out there is no error to expect; and that of a doubted field is not known."""
    if metrics["scope"] in metrics["errors"] or verdict.unusable:
        return
    noise, baseline, spreads = metrics["noise"], metrics["baseline"]["mae"], metrics["spread"]
    header = ["field", "model", "of its spread", "interpolation", "ratio"]
    if noise:
        header.append("the data's noise (σ)")
    rows = []
    for name, error in metrics["mae"].items():
        share = f"{error / spreads[name]:.1%}" if spreads[name] else None
        row = [
            with_unit(name, metrics["units"]),
            error,
            share,
            baseline[name],
            error_ratio(error, baseline[name]),
        ]
        if noise:
            row.append(noise.get(name))
        if name not in verdict.doubted_fields:
            rows.append(row)
    if rows:
        console.table(f"Mean absolute error to expect at {metrics['scope']}", header, rows)


def _print_stages(metrics: dict[str, Any]) -> None:
    rows = []
    for stage in metrics["stages"]:
        gains = ", ".join(f"{name} {gain:.0%}" for name, gain in stage.get("holdout_gain", {}).items())
        reason = stage["reason"]
        if stage["restarts"]:
            reason += f" (restarts: {stage['restarts']})"
        rows.append(
            [stage["stage"], stage["steps"], stage["loss_before"], stage["loss_after"], gains or None, reason]
        )
    header = ["stage", "steps", "loss before", "loss after", "held-out gain", "ended because"]
    console.table(f"Training on {metrics['device']}", header, rows)


def _print_differences(metrics: dict[str, Any]) -> None:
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


def _print_sizes(metrics: dict[str, Any]) -> None:
    sizes = metrics["parameters"]
    text = f"The networks have {sizes['networks']:,} weights"
    if sizes["corrections"]:
        text += f", and {sizes['corrections']:,} spline coefficients for what they miss"
    print(f"{text}.")


def _print_gas_drift(drift: dict[str, Any]) -> None:
    text = "Drift of the gas volume"
    if drift["until"] is not None:
        text += f", until the gas reaches the edge after t = {drift['until']:g}"
    text += f": {drift['model']:.2%} in the model"
    if drift["data"] is not None:
        text += f", and {drift['data']:.2%} in the data"
    print(f"{text}.")


def _print_physics(metrics: dict[str, Any]) -> None:
    if momentum := metrics.get("momentum"):
        print(
            f"The model misses the momentum equation by {momentum['residual']:.1%} of its terms, "
            f"at a weight of {momentum['weight']:g}."
        )
    for name, own in metrics["constants"].items():
        print(
            f"The {name.replace('_', ' ')} is {own['value']:.4g} {own['unit']} "
            f"({own['low']:.4g} to {own['high']:.4g})."
        )
    if metrics["gas_volume_drift"]:
        _print_gas_drift(metrics["gas_volume_drift"])


def print_run(metrics: dict[str, Any], verdict: Verdict) -> None:
    _print_expected(metrics, verdict)
    _print_stages(metrics)
    _print_differences(metrics)
    _print_sizes(metrics)
    if metrics["refitted"]:
        print("After the test the model was refitted on all the data.")
    if metrics["wild_vectors"]:
        print(f"{metrics['wild_vectors']:,} wild vectors are listed in wild_vectors.csv.")
    _print_physics(metrics)
    for note in metrics["notes"]:
        print(note)
