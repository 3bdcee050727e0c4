"""Where the sides and walls of a flow are, which every command takes from one place."""

import numpy as np
import pytest

import bubbletool
from bubbletool.flow.dataset import Domain, Patch, domain_of, make_fields, with_verdict
from bubbletool.flow.domain.axis import fold
from bubbletool.flow.domain.sides import find_sides, named_sides
from bubbletool.flow.domain.walls import walls_of
from bubbletool.flow.fluids import PlacedBoundaries
from bubbletool.verdict import Doubt, Verdict

SI = {"x": "m", "y": "m", "time": "s", "u": "m/s", "v": "m/s", "p": "Pa"}
FACES = np.append(0, np.cumsum(1.2 ** np.arange(12))) / np.sum(1.2 ** np.arange(12))
#: The nodes across a channel of height 1, and its bottom.
GRIDS = {
    "centres from 0": (0.05 * np.arange(20), -0.025),
    "vertices from 0.013": (0.013 + 0.05 * np.arange(21), 0.013),
    "growing centres": ((FACES[1:] + FACES[:-1]) / 2, 0.0),
}


def channel(grid, noise=0.0):
    """Poiseuille flow with a wall shear rate of 6, and a bubble."""
    heights, bottom = GRIDS[grid]
    x, y = (each.ravel() for each in np.meshgrid(2 * heights, heights))
    values = {"u": 6 * (y - bottom) * (1 - y + bottom), "v": 0 * x, "p": -12 * x}
    errors = np.random.default_rng(0).normal(0, noise, (8, 3, len(x)))
    values = {name: field + errors[:, index] for index, (name, field) in enumerate(values.items())}
    values["phi"] = np.tile(1.0 * (np.hypot(x - 1, y - 0.5) < 0.2), (8, 1))
    return make_fields(x, y, range(8), values, units=SI)


def box(left, right, bottom, top):
    corners = np.array([(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)], float)
    sides = np.stack([corners[:-1], corners[1:]], axis=1)
    patches = {}
    for name, (start, end) in zip(("inlet", "outer", "outlet", "inner"), sides, strict=True):
        cuts = np.linspace(start, end, 8)
        kind = "open" if name.endswith("let") else "wall"
        patches[name] = Patch(kind, np.stack([cuts[:-1], cuts[1:]], axis=1))
    return Domain(patches=patches)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("noise", [0, 0.02])
def test_the_velocity_shows_where_a_wall_is(grid, noise, caplog):
    fields, bottom = channel(grid, noise), GRIDS[grid][1]
    for source in (fields, bubbletool.coarsen(fields)):
        (wall,) = walls_of(source, PlacedBoundaries(("bottom=wall", "left=open")))
        assert wall.edges[:, :, 1] == pytest.approx(bottom, abs=1e-9)
        assert wall.lengths.sum() == pytest.approx(2)
    shear = bubbletool.measure(fields, force="bottom", liquid_viscosity=1).tables["shear"]
    assert shear["y"].to_numpy() == pytest.approx(bottom, abs=1e-9)
    assert shear["wall_shear"].mean() == pytest.approx(6, rel=0.03)
    assert "Assumed" not in caplog.text


@pytest.mark.parametrize("grid", GRIDS)
def test_with_phi_alone_the_place_is_assumed_aloud_and_can_be_given(grid, caplog):
    fields, bottom = channel(grid)[["phi"]], GRIDS[grid][1]
    placed = named_sides(fields, PlacedBoundaries(("bottom=wall@-0.04", "top=open")))
    assert placed["bottom"].position == -0.04 and not caplog.text
    assert named_sides(fields, PlacedBoundaries(("bottom=wall",)))["bottom"].position == pytest.approx(bottom)
    assert f"Assumed: the bottom at y = {bottom:g}" in caplog.text and "bottom=wall@POSITION" in caplog.text
    for wrong, cause in (("bottom=wall@low", "write a number"), ("bottom=wall@40", "the bottom is near")):
        with pytest.raises(bubbletool.InputError, match=cause):
            named_sides(fields, PlacedBoundaries((wrong,)))


def test_areas_show_that_nodes_are_centres():
    fields = channel("vertices from 0.013")[["phi"]]
    sides = find_sides(fields.assign_coords(area=("node", np.full(fields.sizes["node"], 0.1 * 0.05))))
    assert sides["bottom"].position == pytest.approx(-0.012) and sides["bottom"].basis == "shown"


def test_a_part_of_a_flow_ends_at_its_own_nodes():
    fields = channel("centres from 0").assign_attrs(box(-0.05, 1.95, -0.025, 0.975).attrs())
    part = fields.isel(node=fields["y"].values > 0.39)
    sides = find_sides(part)
    assert sides.box == pytest.approx(np.array([[-0.05, 1.95], [0.375, 0.975]]))
    assert [side.kind for side in sides.by_name.values()] == ["wall", "wall", None, "open"]
    assert not any(map(sides.holds_inside, domain_of(part).patches.values()))
    with pytest.raises(bubbletool.InputError, match="stop short"):
        bubbletool.measure(part, force="inlet")


@pytest.mark.parametrize(("left", "right"), [(4, 6), (5, 6), (4, 5)])
def test_a_pipe_about_x_5_has_its_patches_folded_too(left, right):
    x, y = np.meshgrid(np.arange(left + 0.025, right, 0.05), np.arange(0.05, 3, 0.1))
    x, y = x.ravel(), y.ravel()
    values = {"u": 0 * x[None], "v": 1 - (x[None] - 5) ** 2, "p": 12 - 4 * y[None]}
    fields = make_fields(x, y, [0], values, units=SI, domain=box(left, right, 0, 3))
    wall = "outer" if right == 6 else "inner"
    found = bubbletool.measure(fields, axis=5, force=["right", wall, "inlet"], liquid_viscosity=1)
    forces = found.tables["forces"]
    assert forces["mean_wall_shear"][:2].tolist() == pytest.approx([2, 2])
    assert forces["force_y"].tolist() == pytest.approx([12 * np.pi, 12 * np.pi, -12 * np.pi], rel=1e-3)
    assert find_sides(fold(fields, 5)).box == pytest.approx(np.array([[0, 1], [0, 3]]))


def test_a_doubted_pressure_gives_no_p_and_no_force(caplog):
    doubted = with_verdict(channel("centres from 0"), Verdict((Doubt("It is off.", fields=("p",)),)))
    asked = {"probe": "1,0.2", "force": "bottom", "liquid_viscosity": 1}
    found = bubbletool.measure(doubted, **asked)
    assert found.left_out == ("p",) and found.verdict.sound and "No force is given" in caplog.text
    assert {"u (m/s)", "mean_wall_shear (Pa)"} <= set(found.table())
    assert not [name for name in found.table() if "force" in name or "Pa" in name and "shear" not in name]
    despite = bubbletool.measure(doubted, despite_verdict=True, **asked)
    assert "force_x (N/m)" in despite.table() and set(despite.table()["verdict"]) == {"failed for p"}
    assert despite.as_dict()["verdict"]["failed"]


@pytest.mark.parametrize("command", [bubbletool.convert, bubbletool.coarsen])
def test_a_failed_flow_is_refused_or_carried_on(command, tmp_path):
    failed = with_verdict(channel("centres from 0"), Verdict((Doubt("It is off."),)))
    with pytest.raises(bubbletool.InputError, match="--despite-verdict"):
        command(failed)
    command(failed, tmp_path / "made.nc", despite_verdict=True)
    with pytest.raises(bubbletool.InputError, match="It is off"):
        bubbletool.measure(tmp_path / "made.nc", probe="1,0.2")
    assert bubbletool.extract(tmp_path / "made.nc", despite_verdict=True).attrs["verdict"]["failed"]
