from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from bubbletool.api.options import OPTIONS
from bubbletool.cli import console, report_bubbles
from bubbletool.cli.options import with_options
from bubbletool.rules.settings import BASELINE_NAMES

if TYPE_CHECKING:
    from bubbletool.rules.rule import Rule

EPOCH_COLUMNS = {
    "target_time_s": "target (s)",
    "best_mae": "best MAE",
    "mean_mae": "mean",
    "variance_mae": "variance",
    "deviation_mae": "deviation",
    "no_change_mae": "no change",
    "empty_mae": "empty",
    "absolute_mae": "absolute (mm)",
    "ssim": "SSIM",
    "no_change_ssim": "no change",
}


@with_options(OPTIONS["learn_rules"])
def command(
    bubbles: Annotated[list[Path], typer.Argument(help="Tables of bubbles, one for each experiment.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The rule, as JSON; its figure goes beside it.")
    ],
    preset: Annotated[Literal["paper", "paper-short"] | None, typer.Option()] = None,
    test: Annotated[list[Path] | None, typer.Option()] = None,
    prior: Annotated[Path | None, typer.Option()] = None,
    **options: Any,
) -> None:
    """Learn a formula that forecasts a foam, and test it beside the classical laws.

    Example: bubbletool learn-rules bubbles.csv -o rule.json --horizon 30min
    """
    from bubbletool.api.learn_rules import FIGURE, learn_rules
    from bubbletool.outputs import beside

    _print_rule(learn_rules(bubbles, output, preset=preset, test=test or (), prior=prior, **options))
    console.wrote(output, beside(output, FIGURE))


def _print_rule(rule: "Rule") -> None:
    on_grid = rule.settings.frame == "eulerian"
    print(rule.formula, end="\n\n")
    if rule.coefficients:
        console.table(
            "Its coefficients",
            ["", "value", "95% interval from", "to"],
            (
                [name, *(float(f"{part:.3g}") for part in own.parts)]
                for name, own in rule.coefficients.items()
            ),
        )
    console.table(
        "Baselines, fitted to the same data and run forward as the sides change",
        ["", f"K₀ ({rule.unit}²/min)", "95% interval from", "to"],
        ([BASELINE_NAMES[name], law.rate_constant, law.low, law.high] for name, law in rule.laws.items()),
    )
    if wet := rule.laws.get("wet_law"):
        print(f"The wet law has a gap of {wet.gap:.3g} {rule.unit}; --gap sets it, or else it is fitted.\n")
    if on_grid:
        console.table(
            "Training: the paper's MAE and SSIM on the targets that were fitted",
            list(EPOCH_COLUMNS.values()),
            ([epoch[name] for name in EPOCH_COLUMNS] for epoch in rule.history),
        )
    if not rule.test:
        print("Not tested: every target was fitted. Give another raft with --test, or fewer --epochs.")
        return
    print(f"Test on {rule.test['data']}, which this run did not fit")
    report_bubbles.print_per_bubble(rule.test["scores"])
    if on_grid:
        report_bubbles.print_grid(rule.test["scores"])
    elif rule.law_is_enough:
        print("Von Neumann's law is enough for this foam: the rule saves under 5% of its error.\n")
