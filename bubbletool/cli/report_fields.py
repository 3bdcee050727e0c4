"""Printing the scores of fields."""

from typing import Any

from bubbletool.cli import console


def with_unit(name: str, units: dict[str, str]) -> str:
    return f"{name} ({units[name]})" if units.get(name, "1") != "1" else name


def error_ratio(error: float | None, baseline: float | None) -> str | None:
    return f"{error / baseline:.2f}" if error is not None and baseline else None


def print_scores(scores: dict[str, Any], per_time: bool = False) -> None:
    names = list(scores["mae"])
    columns = {
        "mae": "MAE",
        "rmse": "RMSE",
        "relative_l2": "relative L2",
        "max_error": "max error",
        "ssim": "SSIM",
    }
    baseline = scores.get("baseline", {}).get("mae", {})
    header = ["field", *columns.values(), "points"]
    if baseline:
        header += ["interpolation's MAE", "ratio"]
    rows = []
    for name in names:
        points = f"{scores['points'][name]} of {scores['reference_points'][name]}"
        row = [with_unit(name, scores["units"]), *(scores[key][name] for key in columns), points]
        if baseline:
            row += [baseline.get(name), error_ratio(scores["mae"][name], baseline.get(name))]
        rows.append(row)
    console.table(f"Errors on {scores['scope']}", header, rows)
    if per_time:
        rows = [
            [row["time"], *row["mae"].values(), *row.get("iou", {}).values()] for row in scores["per_time"]
        ]
        header = ["time", *names, "bubble IoU"] if "iou" in scores else ["time", *names]
        console.table("MAE at each time", header, rows)
    if "iou" in scores:
        print(f"The bubble's intersection over union: {console.cell(scores['iou']['phi'])}")
    lost = [name for name in names if baseline.get(name) and baseline[name] < scores["mae"][name]]
    if lost:
        print(f"Interpolation is more accurate than the prediction on {', '.join(lost)}.")
