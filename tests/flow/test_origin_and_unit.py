"""A shift of the origin, or a change of the unit of length, changes no command's result."""

import dataclasses
import functools

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import bubbletool
from bubbletool.flow.dataset import make_fields, positions
from bubbletool.pinn.physics import about_axis, describe
from bubbletool.pinn.settings import TrainSettings

MM_IN = {"mm": 1.0, "m": 1000.0, "µm": 0.001, "in": 25.4}
WIDTH, HEIGHT = 4.0, 6.0  #: mm


@dataclasses.dataclass(frozen=True)
class Placing:
    """Where a flow's corner is, in mm, and the unit in which it is written."""

    x: float = 0.0
    y: float = 0.0
    unit: str = "mm"

    def written(self, points):
        return (np.add(points, (self.x, self.y))) / MM_IN[self.unit]

    def undone(self, points, unit=None):
        return np.asarray(points) * MM_IN[unit or self.unit] - (self.x, self.y)

    def text(self, *points):
        return ",".join(map(repr, self.written(points).ravel().tolist()))


def unit_nodes(grid, count):
    faces = np.linspace(0, 1, count + 1)
    if grid == "stretched":
        faces = faces - 0.03 * np.sin(2 * np.pi * faces)
    return faces if grid == "vertices" else (faces[1:] + faces[:-1]) / 2


def flow(grid, placing, names=("u", "v", "p", "phi"), cells=(24, 36)):
    """A bubble that rises along the middle of a channel."""
    x, y = np.meshgrid(WIDTH * unit_nodes(grid, cells[0]), HEIGHT * unit_nodes(grid, cells[1]))
    x, y, time = x.ravel(), y.ravel(), 0.05 * np.arange(4)[:, None]
    distance = np.hypot(x - WIDTH / 2, y - 2.6 - 3 * time) - 0.93
    values = {
        "u": 1e-4 * np.sin(2 * np.pi * x / WIDTH) ** 3 * np.cos(y + time),
        "v": 1e-3 * x * (WIDTH - x) * (1 + time),
        "p": 10 - y + np.sin(x) * time,
        "phi": 0.5 - 0.5 * np.tanh(distance / 0.15),
    }
    units = {"x": placing.unit, "y": placing.unit, "time": "s", "u": "m/s", "v": "m/s", "p": "Pa"}
    points = placing.written(np.column_stack([x, y]))
    return make_fields(*points.T, time[:, 0], {name: values[name] for name in names}, units=units)


def converted(grid, placing, tmp):
    bubbletool.convert(flow(grid, placing), tmp / "flow.csv")
    fields = bubbletool.read_fields(tmp / "flow.csv")
    return {"nodes": placing.undone(positions(fields)), "p": fields["p"].values}


def coarsened(grid, placing, tmp):
    fields = bubbletool.coarsen(flow(grid, placing), nodes=90, method="interface")
    area = fields["area"].values * MM_IN[placing.unit] ** 2
    return {"nodes": placing.undone(positions(fields)), "area": area, "cells": fields["cells"].values}


def measured(grid, placing, tmp):
    asked = {"probe": placing.text((0.03, 1.3)), "line": placing.text((-1, 1.1), (5, 2.3))}
    asked |= {"force": ["right", "bottom"], "liquid_viscosity": 1}
    found = {}
    for axis in (None, placing.written((WIDTH / 2, 0))[0]):
        if axis is not None:
            asked = {"force": "right", "liquid_viscosity": 1}
        for kind, table in bubbletool.measure(flow(grid, placing), axis=axis, **asked).tables.items():
            values = table.drop(columns=["name", "x", "y", "distance"], errors="ignore")
            found |= {(axis is None, kind, name): values[name].to_numpy() for name in values}
    return found


def extracted(grid, placing, tmp):
    table = bubbletool.extract(flow(grid, placing))
    names = ["area_mm2", "perimeter_mm", "roundness", "vy_mm_s", "cell_area_mm2"]
    return {"centres": placing.undone(table[["x_mm", "y_mm"]], "mm"), **table[names].to_dict("list")}


def scored(grid, placing, tmp):
    truth = flow(grid, placing, ("p", "phi"))
    coarse = bubbletool.coarsen(truth, nodes=90, time_stride=1)
    scores = bubbletool.score(coarse, truth, interpolate=True, trained_on=coarse)
    found = pd.json_normalize({name: scores[name] for name in ("mae", "ssim", "points", "iou")}).iloc[0]
    return {**found, **scores["baseline"]["mae"]}


def set_up_for_training(grid, placing, tmp):
    axis = placing.written((WIDTH / 2, 0))[0]
    options = TrainSettings(axis=axis, boundary=("right=wall", "top=slip"), fluids="water-air")
    described = describe(*about_axis(flow(grid, placing), options, "It"), "It")
    from_axis = dataclasses.replace(placing, x=0.0)
    return {
        "nodes": from_axis.undone(positions(described.fields)),
        "walls": from_axis.undone(np.concatenate([wall.edges for wall in described.walls])),
        "u": described.fields["u"].values,
    }


def inferred(grid, placing, tmp):
    options = {"fluids": "glycerol-air", "gravity": 9.81, "resolution": 6, "axisymmetric": True}
    fields = bubbletool.infer(flow(grid, placing, ["phi"]), boundary=["right=wall", "bottom=wall"], **options)
    nodes = dataclasses.replace(placing, x=0.0).undone(positions(fields), fields["x"].units)
    return {"nodes": nodes, "v": fields["v"].values, "p": fields["p"].values}


GRIDS = st.sampled_from(["centres", "vertices", "stretched"])
#: Half a cell is 1/12 mm: the first puts a node at 0.
SHIFTS = st.sampled_from([-1 / 12, 0.013, -2.0, 731.7])
PLACINGS = st.builds(Placing, SHIFTS, SHIFTS, st.sampled_from(list(MM_IN)))


@pytest.mark.parametrize(
    "command", [converted, coarsened, measured, extracted, scored, set_up_for_training, inferred]
)
def test_the_origin_and_the_unit_change_nothing(command, tmp_path):
    plain = functools.cache(lambda grid: command(grid, Placing(), tmp_path))

    @settings(max_examples=2)
    @example("stretched", Placing(731.7, -2.0, "µm"))
    @given(GRIDS, PLACINGS)
    def check(grid, placing):
        wanted, found = plain(grid), command(grid, placing, tmp_path)
        assert found.keys() == wanted.keys()
        for name, values in wanted.items():
            size = np.nanmax(np.abs(values), initial=0)
            np.testing.assert_allclose(
                found[name], values, rtol=0, atol=1e-4 * size + 1e-12, err_msg=str(name)
            )

    check()
