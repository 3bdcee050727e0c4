"""bubbletool coarsen"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bubbletool.api.options import OPTIONS
from bubbletool.cli import console
from bubbletool.cli.options import with_options

if TYPE_CHECKING:
    import xarray as xr


def _report(fields: "xr.Dataset") -> None:
    from bubbletool.flow.dataset import field_names, mesh_moves
    from bubbletool.flow.mesh import liquid_fraction

    about, times = fields.attrs, fields["time"]
    rows: list[tuple[str, object, object]] = [
        ("nodes, at most" if mesh_moves(fields) else "nodes", about["source_nodes"], fields.sizes["node"]),
        ("times", about["source_times"], times.size),
    ]
    if not about.get("timeless"):
        unit = f" ({times.attrs['units']})" if "units" in times.attrs else ""
        rows.append((f"last time{unit}", about["source_last_time"], float(times[-1])))
    gaps = None
    if "phi" in fields and (before := fields["source_liquid_fraction"]).notnull().any():
        after = before.copy(data=liquid_fraction(fields))
        rows.append(("liquid fraction, mean over the kept times", float(before.mean()), float(after.mean())))
        gaps = abs(after - before)
    mesh = ", on a mesh that changes with time" if mesh_moves(fields) else ""
    console.table(
        f"Kept {', '.join(field_names(fields))} by {about['coarsening']}{mesh}", ("", "source", "kept"), rows
    )
    if gaps is not None and gaps.count() > 1:
        print(
            f"The liquid fraction differs most at t = {float(gaps.idxmax()):g}, by {float(gaps.max()):.2g}."
        )


@with_options(OPTIONS["coarsen"])
def command(
    source: Annotated[
        Path,
        typer.Argument(
            help="A COMSOL export, OpenFOAM case, VTK series, .mat, .nc, table, or folder of numbered files."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="Fields to write: .nc, .csv, .mat or .pvd.")],
    preset: Annotated[str | None, typer.Option()] = None,
    **options: Any,
) -> None:
    """Read a flow as the solver wrote it, and keep some of its nodes and times.

    Example: bubbletool coarsen case/ -o coarse.nc --nodes 2000 --method interface
    """
    from bubbletool.api.coarsen import coarsen

    _report(coarsen(source, output, preset=preset, **options))
    console.wrote(output)
