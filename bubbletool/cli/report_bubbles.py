"""Printing the scores of bubbles tables and of label images."""

from typing import Any

from bubbletool.cli import console
from bubbletool.rules.settings import BASELINE_NAMES

LABEL_COLUMNS = ("precision", "recall", "f1", "matched", "predicted", "reference", "mean_iou")
MOST_IMAGES = 20  #: of more, only the pooled scores are printed


def print_scores(scores: dict[str, Any]) -> None:
    """Print a result of `metrics.bubbles.score_bubbles`."""
    if scores["kind"] == "measurement":
        _print_measurement(scores)
        return
    print_per_bubble(scores)
    print_grid(scores)


def _methods(scores: dict[str, Any], section: str) -> dict[str, Any]:
    methods = {"rule": scores, **{BASELINE_NAMES[name]: each for name, each in scores["baselines"].items()}}
    return {name: each for name, each in methods.items() if section in each}


def _say_who_wins(errors: dict[str, float], measure: str) -> None:
    own = errors.pop("rule")
    if not errors:
        return
    best = min(errors, key=lambda name: errors[name])
    if errors[best] <= own:
        print(f"A baseline wins on {measure}: {best} has {errors[best]:.3g}, and the rule {own:.3g}.\n")
    else:
        print(f"The rule has {own / errors[best]:.2f} of the {measure} of the best baseline, {best}.\n")


def print_per_bubble(scores: dict[str, Any]) -> None:
    unit, methods = scores["unit"], _methods(scores, "mae")
    console.table(
        f"Mean absolute errors of {scores['bubbles']} bubble forecasts; in {scores['vanished']} it vanished",
        ["", f"area ({unit}²)", f"perimeter ({unit})", f"position ({unit})", "vanishing precision", "recall"],
        ([name, *each["mae"].values(), *each["vanishing"].values()] for name, each in methods.items()),
    )
    if "coverage" in scores:
        print(f"The rule's intervals hold {scores['coverage']:.1%} of the real areas.")
    _say_who_wins({name: each["mae"]["area"] for name, each in methods.items()}, "area error")


def print_grid(scores: dict[str, Any]) -> None:
    unit, methods = scores["unit"], _methods(scores, "grid")
    console.table(
        f"Perimeters summed in cells of {scores['cell_size']:g} {unit}",
        ["", "the paper's MAE", f"absolute MAE ({unit})", "SSIM"],
        ([name, *each["grid"].values(), each["ssim"]["perimeter"]] for name, each in methods.items()),
    )
    _say_who_wins(
        {name: each["grid"]["absolute_mae"] for name, each in methods.items()}, "absolute grid error"
    )


def _print_measurement(scores: dict[str, Any]) -> None:
    unit, errors, relative = scores["unit"], scores["mae"], scores["median_relative_error"]
    console.table(
        f"{scores['bubbles']} bubbles paired by position in {scores['frames']} frames",
        ["precision", "recall", "F1", "same sides", "same rim", "right links"],
        [[*scores["detection"].values(), *scores["agreement"].values()]],
    )
    units = {"area": f"{unit}²", "perimeter": unit, "position": unit}
    console.table(
        "Errors of the paired bubbles that no border cuts",
        ["", "mean absolute", "median relative"],
        ([f"{name} ({units[name]})", error, relative.get(name)] for name, error in errors.items()),
    )


def print_label_scores(scores: dict[str, Any]) -> None:
    images = scores["images"] if 1 < len(scores["images"]) <= MOST_IMAGES else []
    rows = [[image["name"], *(image[key] for key in LABEL_COLUMNS)] for image in images]
    rows.append([f"all ({len(scores['images'])})", *(scores[key] for key in LABEL_COLUMNS)])
    title = f"Bubbles matched at an intersection over union above {scores['iou_threshold']:g}"
    console.table(title, ["image", *LABEL_COLUMNS], rows)
