"""Reading and coarsening: text speed against pandas, memory on 2 GB exports, and scaling.

`python -m benchmarks.readers [text] [memory] [scaling] [SIZE]` multiplies every size by SIZE.
"""

import collections
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5netcdf
import numpy as np
import pandas as pd
import pyarrow.csv

from benchmarks import harness
from bubbletool import read_fields, table_layout, tables

NAMES = ("u (m/s)", "v (m/s)", "p (Pa)", "phils (1)")
TIMES = 50


def _positions(nodes: int) -> np.ndarray:
    return np.random.default_rng(0).random((nodes, 2))


def _texts(rows: int, columns: int, form: str, separator: str) -> list[str]:
    """Rows of numbers from 0 to 1. The files repeat a few, because formatting is slower than parsing."""
    return [separator.join(form % x for x in row) for row in np.random.default_rng(1).random((rows, columns))]


def write_comsol(path: Path, megabytes: float) -> None:
    """Space-padded, at full precision."""
    nodes = int(megabytes * 1e6 / (25 * (2 + 4 * TIMES)))
    values = _texts(97, 4 * TIMES, "%-24.17g", " ")
    with path.open("w") as file:
        file.write(f"% Dimension:  2\n% Nodes:      {nodes}\n% Length unit: m\n% x  y  ")
        file.write("  ".join(f"{name} @ t={time}" for time in range(TIMES) for name in NAMES) + "\n")
        for node, (x, y) in enumerate(_positions(nodes)):
            file.write(f"{x:<24} {y:<24} {values[node % 97]}\n")


def write_table(path: Path, megabytes: float) -> None:
    """Six digits a number, so that the numbers take nearly as many bytes in memory as on disk."""
    nodes = int(megabytes * 1e6 / (63 * TIMES))
    values = _texts(97, 4, "%.6g", ",")
    rows = "".join(
        f"{x:.9f},{y:.9f},@,{values[node % 97]}\n" for node, (x, y) in enumerate(_positions(nodes))
    )
    with path.open("w") as file:
        file.write("x,y,t,u,v,p,phi\n")
        for time in range(TIMES):
            file.write(rows.replace("@", str(time)))


def write_tecplot(path: Path, megabytes: float) -> None:
    """A zone a time, packed by point."""
    side = int((megabytes * 1e6 / (44 * TIMES)) ** 0.5)
    values = _texts(97, 4, "%.6g", " ")
    rows = "".join(f"{node % side} {node // side} {values[node % 97]}\n" for node in range(side**2))
    with path.open("w") as file:
        file.write("VARIABLES = x y u v p phi\n")
        for time in range(TIMES):
            file.write(f"ZONE I={side} J={side} SOLUTIONTIME={time}\n{rows}")


def write_netcdf(path: Path, megabytes: float) -> None:
    """A regular grid in single precision."""
    side = int((megabytes * 1e6 / (16 * TIMES)) ** 0.5)
    values = np.random.default_rng(1).random((side, side), np.float32)
    with h5netcdf.File(path, "w") as file:
        file.dimensions = {"t": TIMES, "y": side, "x": side}
        for name, size in (("t", TIMES), ("y", side), ("x", side)):
            file.create_variable(name, (name,), data=np.arange(size, dtype=float))
        for name in ("u", "v", "p", "phi"):
            variable = file.create_variable(name, ("t", "y", "x"), np.float32)
            for time in range(TIMES):
                variable[time] = values


WRITERS: dict[str, Callable[[Path, float], None]] = {
    "comsol.txt": write_comsol,
    "table.csv": write_table,
    "tecplot.dat": write_tecplot,
    "grid.nc": write_netcdf,
}
PANDAS = {
    "comsol.txt": {"sep": r"\s+", "skiprows": 4, "header": None},
    "table.csv": {},
    "tecplot.dat": {"sep": r"\s+", "skiprows": 1, "header": None, "comment": "Z"},
}


def _written(path: Path, megabytes: float) -> Path:
    """Written by another process: a child's peak memory starts from that of its parent."""
    call = f"WRITERS[{path.name!r}](Path({str(path)!r}), {megabytes})"
    harness.python("-c", f"from benchmarks.readers import *; {call}")
    return path


def _pivoted(path: Path) -> pd.DataFrame:
    """What a user of pandas does to have values by time and node."""
    return pd.read_csv(path).pivot(index="t", columns=["x", "y"])


def text_speed(folder: Path, megabytes: float) -> None:
    def rate(call: Callable[[], object]) -> float:
        return path.stat().st_size / 1e6 / harness.best_seconds(call)

    for name, options in PANDAS.items():
        path = _written(folder / name, megabytes)
        ours, theirs = rate(partial(read_fields, path)), rate(partial(pd.read_csv, path, **options))
        harness.report(f"read_fields, {name}, MB/s", ours, baseline=theirs, at_least=1)
        if name == "table.csv":
            layout = table_layout.find_layout(path, lambda cells: "x" in cells and "y" in cells)
            parsers = {
                "our parser": partial(tables.chunks, layout),
                "PyArrow's streaming reader": partial(pyarrow.csv.open_csv, path),
            }
            for label, parser in parsers.items():
                harness.report(
                    f"    {label} alone",
                    rate(lambda parser=parser: collections.deque(parser(), 0)),
                    baseline=theirs,
                )
            harness.report("    against read_csv and pivot", ours, baseline=rate(partial(_pivoted, path)))
        path.unlink()


def streaming(folder: Path, megabytes: float) -> None:
    for name in WRITERS:
        path = _written(folder / name, megabytes)
        cost = harness.command("coarsen", path, "-o", folder / "coarse.nc")
        harness.report(
            f"coarsen, {path.stat().st_size / 1e6:.0f} MB {name}, peak MB", cost.peak_mb, at_most=1000
        )
        harness.report("    seconds", cost.seconds)
        path.unlink()


def scaling(folder: Path, megabytes: float) -> None:
    path, output = folder / "table.csv", folder / "coarse.nc"
    runs = {
        "coarsen": ("-m", "bubbletool", "coarsen", path, "-o", output),
        "coarsen --method interface": (
            "-m",
            "bubbletool",
            "coarsen",
            path,
            "-o",
            output,
            "--method",
            "interface",
        ),
        "bubbletool.coarsen()": ("-c", f"import bubbletool; bubbletool.coarsen({str(path)!r})"),
    }
    costs = []
    for size in (megabytes, 10 * megabytes):
        _written(path, size)
        costs.append({name: harness.python(*arguments) for name, arguments in runs.items()})
    for name in runs:
        usual, large = (cost[name] for cost in costs)
        harness.report(
            f"{name}, 10 x {megabytes:g} MB, seconds", large.seconds, baseline=usual.seconds, at_most=10
        )
        harness.report(
            f"{name}, 10 x {megabytes:g} MB, peak MB", large.peak_mb, baseline=usual.peak_mb, at_most=10
        )


CASES = {"memory": (streaming, 2000), "scaling": (scaling, 15), "text": (text_speed, 200)}


def main(*arguments: str) -> None:
    size = next((float(each) for each in arguments if each not in CASES), 1.0)
    with tempfile.TemporaryDirectory() as folder:
        for name in [each for each in CASES if each in arguments] or CASES:
            case, megabytes = CASES[name]
            case(Path(folder), megabytes * size)


if __name__ == "__main__":
    main(*sys.argv[1:])
