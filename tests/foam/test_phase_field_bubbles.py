"""`extract FIELDS` on bubbles whose size, shape and motion are known."""

import numpy as np
import pytest
from scipy.special import ellipe

from bubbletool import InputError
from bubbletool.api.extract import field_tables
from bubbletool.flow.dataset import Domain, make_fields

UNITS = {"x": "cm", "y": "cm", "time": "ms", "u": "m/s", "v": "m/s"}


def nodes(kind, count=60):
    """Nodes in the unit square."""
    if kind == "scattered":
        from scipy.stats.qmc import Halton

        return Halton(2, seed=0).random(2 * count**2).T
    line = np.linspace(0, 1, count + 1) if kind == "corners" else (np.arange(count) + 0.5) / count
    across = line + 0.08 * np.sin(2 * np.pi * line) * (kind == "stretched")
    return (axis.ravel() for axis in np.meshgrid(line, across))


def flow(kind, distances, *, width=0.02, speed=None, domain=None):
    """A time for each function that gives the distance outside the gas."""
    x, y = nodes(kind)
    values = {"phi": np.array([0.5 - 0.5 * np.tanh(distance(x, y) / width) for distance in distances])}
    if speed:
        values |= {name: one + 0 * values["phi"] for name, one in zip("uv", speed(x, y), strict=True)}
    return make_fields(x, y, np.arange(len(distances)), values, units=UNITS, domain=domain)


def discs(*circles, period=np.inf):
    def distance(x, y):
        def short(offset):
            return np.minimum(abs(offset), abs(period - abs(offset)))

        return np.min([np.hypot(short(x - a), short(y - b)) - radius for a, b, radius in circles], axis=0)

    return distance


@pytest.mark.parametrize("kind", ["centres", "corners", "stretched", "scattered"])
def test_an_ellipse_on_any_mesh(kind):
    def ellipse(x, y):
        turned = (x - 0.48 + 1j * (y - 0.53)) * np.exp(-1j * np.radians(30))
        return 0.2 * (np.hypot(turned.real / 0.3, turned.imag / 0.15) - 1)

    tables = field_tables(flow(kind, [ellipse], width=0.03, speed=lambda x, y: (x, -2 + 0 * y)), {})
    (row,) = tables.bubbles.itertuples()
    assert (row.x_mm, row.y_mm, row.angle) == pytest.approx((4.8, 5.3, 30), rel=0.004)
    assert (row.major_mm, row.minor_mm, row.area_mm2) == pytest.approx((6, 3, np.pi * 4.5), rel=0.006)
    assert row.roundness == pytest.approx(2 * np.pi * 4.5**0.5 / (12 * ellipe(0.75)), rel=0.003)
    assert (row.vx_mm_s, row.vy_mm_s) == pytest.approx((480, -2000), rel=0.004)
    assert tables.frames["liquid_fraction"].item() == pytest.approx(1 - np.pi * 0.045, abs=0.002)
    assert tables.drawings.y_up and not row.border


def test_volume_fractions_keep_their_gas_round_a_drop():
    fine = (np.arange(400) + 0.5) / 400
    radius = np.hypot(*np.meshgrid(fine - 0.5, fine - 0.45))
    phi = ((radius < 0.2) & (radius > 0.08)).reshape(40, 10, 40, 10).mean(axis=(1, 3)).reshape(1, -1)
    (row,) = field_tables(
        make_fields(*nodes("centres", 40), [0], {"phi": phi}, units=UNITS), {}
    ).bubbles.itertuples()
    assert row.area_mm2 == pytest.approx(100 * phi.mean())
    assert row.perimeter_mm == pytest.approx(4 * np.pi, rel=0.01)


@pytest.mark.parametrize("kind", ["centres", "corners"])
@pytest.mark.parametrize("width", [0.004, 0.025])
def test_a_sphere_and_a_ring_about_an_axis(kind, width):
    fields = flow(kind, [discs((0, 0.3, 0.2), (0.6, 0.7, 0.15))], width=width, speed=lambda x, y: (x, y))
    tables = field_tables(fields, {"axisymmetric": True})
    sphere, ring = tables.bubbles.sort_values("x_mm").itertuples()
    volumes = (4 / 3 * np.pi * 2**3, 2 * np.pi**2 * 6 * 1.5**2)
    assert (sphere.volume_mm3, ring.volume_mm3) == pytest.approx(volumes, rel=0.012)
    assert (sphere.x_mm, sphere.y_mm, sphere.diameter_mm) == pytest.approx((0, 3, 4), rel=0.005)
    assert (sphere.vx_mm_s, sphere.vy_mm_s, ring.vx_mm_s) == pytest.approx((0, 300, 610), rel=0.01)
    assert not sphere.border
    assert 1 - tables.frames["liquid_fraction"].item() == pytest.approx(
        sum(volumes) / (1000 * np.pi), rel=0.015
    )


def test_a_picture_of_both_sides_of_an_axis_is_folded():
    (row,) = field_tables(flow("centres", [discs((0.5, 0.4, 0.25))]), {"axis": 0.5}).bubbles.itertuples()
    assert row.volume_mm3 == pytest.approx(4 / 3 * np.pi * 2.5**3, rel=0.01)


@pytest.mark.parametrize(("kind", "stated"), [("centres", False), ("corners", False), ("scattered", True)])
def test_a_bubble_keeps_its_track_across_periodic_ends(kind, stated):
    path = 0.7 + 0.06 * np.arange(10)
    frames = [discs((at % 1, (at + 0.03) % 1, 0.16), period=1) for at in path]
    domain = Domain(periodic={"x": (0, 1), "y": (0, 1)}) if stated else None
    tables = field_tables(flow(kind, frames, domain=domain), {})
    table = tables.bubbles
    assert table["track"].tolist() == [1] * 10 and tables.events.empty and not table["border"].any()
    assert table["area_mm2"].to_numpy() == pytest.approx(np.pi * 1.6**2, rel=0.01)
    assert (table["x_mm"].to_numpy() - 10 * path + 5) % 10 == pytest.approx(5, abs=0.02)
    assert table["vx_mm_s"].to_numpy() == pytest.approx(600, rel=0.03)


def test_ends_are_not_joined_for_a_free_surface_or_when_told():
    def column(x, y):
        return np.minimum(0.8 - y, discs((0.5, 0.3, 0.1))(x, y))

    assert sorted(field_tables(flow("centres", [column]), {}).bubbles["border"]) == [False, True]
    facing = flow("centres", [discs((0.15, 0.5, 0.2), (0.85, 0.5, 0.2))])
    assert field_tables(facing, {}).bubbles["border"].tolist() == [True, True]
    halves = flow("centres", [discs((0.03, 0.5, 0.2), period=1)])
    assert len(field_tables(halves, {}).bubbles) == 1
    assert field_tables(halves, {"periodic": "none"}).bubbles["border"].tolist() == [True, True]


def test_merges_and_break_ups_are_events():
    apart, together = discs((0.32, 0.5, 0.16), (0.68, 0.5, 0.12)), discs((0.45, 0.5, 0.2))
    events = field_tables(flow("centres", [apart, apart, together, together, apart, apart]), {}).events
    assert events[["frame", "event"]].to_numpy().tolist() == [[2, "merge"], [4, "breakup"]]


def test_fast_bubbles_are_followed_by_their_velocity():
    """Two alike pass each other, further in a step than they are wide."""
    frames = [discs((0.4, 0.1 + 0.2 * step, 0.07), (0.6, 0.9 - 0.2 * step, 0.07)) for step in range(5)]
    fields = flow("centres", frames, speed=lambda x, y: (0 * x, np.where(x < 0.5, 2.0, -2.0)))
    table = field_tables(fields, {}).bubbles
    assert table.groupby("track")["x_mm"].agg(np.ptp).to_numpy() == pytest.approx([0, 0], abs=0.01)


def test_fields_that_hold_no_bubbles_say_why():
    fields = flow("centres", [discs((0.5, 0.5, 0.2))], speed=lambda x, y: (x, y))
    for changed, cause in [
        (fields.drop_vars("phi"), "no phase field"),
        (fields.assign(phi=0 * fields["phi"]), "no closed region"),
        (fields.assign(phi=2 * fields["phi"] - 1), "phi"),
    ]:
        with pytest.raises(InputError, match=cause):
            field_tables(changed, {})


def test_the_rising_bubble_benchmark(shared):
    table = field_tables(shared / "inference" / "box.nc", {}).bubbles
    found = (table["y_mm"].iat[-1] / 1000, table["vy_mm_s"].max() / 1000, table["roundness"].min())
    assert found == pytest.approx((1.0817, 0.2417, 0.9013), rel=0.005)
    wedge = field_tables(shared / "cfd-exports" / "openfoam-wedge", {}).bubbles
    assert wedge["volume_mm3"].to_numpy() == pytest.approx(0.0656e9, rel=0.005)
