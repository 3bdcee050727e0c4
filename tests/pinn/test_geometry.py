import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bubbletool
from bubbletool.flow.dataset import Domain, Patch, make_fields, positions
from bubbletool.flow.domain.solids import Solids
from bubbletool.flow.domain.walls import blocked_directions
from bubbletool.geometry.lattice import grid_points
from bubbletool.pinn.coverage import Coverage
from bubbletool.pinn.physics import describe
from bubbletool.pinn.settings import TrainSettings

CENTRES = grid_points([0.025, 0.025], [1.975, 0.975], 40, 20)
FINE = grid_points([0, 0], [2, 1], 101, 51)


def outline(*corners):
    return np.stack([corners, np.roll(corners, -1, axis=0)], axis=1).astype(float)


def in_block(points, margin=0.0):
    return (np.abs(points - [1, 0.5]) < np.array([0.2, 0.15]) + margin).all(axis=-1)


def covered(fields, points, time=0.0):
    support = describe(fields, TrainSettings(), "The data").support()
    return Coverage(support).masks(make_fields(*points.T, [time], {}))["u"][0]


@pytest.mark.parametrize("coarsened", [False, True])
@pytest.mark.parametrize("patches", [False, True])
def test_a_solid_gets_no_flow(patches, coarsened):
    box, block = (
        outline((0, 0), (2, 0), (2, 1), (0, 1)),
        outline((0.8, 0.35), (0.8, 0.65), (1.2, 0.65), (1.2, 0.35)),
    )
    domain = Domain(patches={"box": Patch("open", box), "block": Patch("wall", block)} if patches else {})
    nodes = CENTRES[~in_block(CENTRES)]
    fields = make_fields(*nodes.T, [0], {"u": nodes[None, :, 0]}, domain=domain)
    fields = bubbletool.coarsen(fields, nodes=100) if coarsened else fields
    inside = covered(fields, FINE)
    assert not inside[in_block(FINE, -1e-3 if patches else -0.02)].any()
    assert inside[~in_block(FINE, -1e-3 if patches else 0.03)].all() and covered(fields, nodes).all()


def test_a_masked_bubble_gets_no_flow_but_small_gaps_do():
    centres, times = np.array([[0.5, 0.5], [1.5, 0.5]]), [0, 1]
    lost = np.random.default_rng(0).random((2, len(CENTRES))) < 0.1
    masked = np.linalg.norm(CENTRES - centres[:, None], axis=2) < 0.2
    fields = make_fields(*CENTRES.T, times, {"u": np.where(masked | lost, np.nan, 1.0)})
    for centre, time in zip(centres, times, strict=True):
        distance, inside = np.linalg.norm(FINE - centre, axis=1), covered(fields, FINE, time)
        assert not inside[distance < 0.17].any() and inside[distance > 0.32].all()


@given(seed=st.integers(0, 1000), count=st.sampled_from([30, 300, 3000]))
def test_random_points_have_no_solids_between_them(seed, count):
    points = np.random.default_rng(seed).uniform([0, 0], [2, 1], (count, 2))
    assert (
        not Solids.between(points)
        .contain(CENTRES[(np.abs(CENTRES - [1, 0.5]) < [0.8, 0.3]).all(axis=1)])
        .any()
    )


@pytest.mark.parametrize("nodes", [CENTRES, FINE], ids=["cell centres", "vertices"])
def test_a_named_wall_lies_where_the_velocity_ends(nodes):
    u = nodes[:, 1] * (1 - nodes[:, 1]) + np.random.default_rng(0).normal(0, 0.003, (10, len(nodes)))
    fields = make_fields(*nodes.T, range(10), {"u": u, "v": 0 * u})
    flow = describe(fields, TrainSettings(boundary=("top=wall", "left=open")), "The data")
    edges, directions = blocked_directions(flow.walls)
    np.testing.assert_allclose(edges[:, :, 1], 1)
    assert {tuple(np.abs(own)) for own in directions} == {(0, 1), (1, 0)}


@pytest.mark.parametrize("correction", [False, True])
def test_the_model_obeys_a_wall_that_its_nodes_do_not_resolve(train, correction):
    x, y = grid_points([0, 0.1], [2, 1], 24, 12).T
    box = outline((0, 0), (2, 0), (2, 1), (0, 1))
    domain = Domain(
        patches={
            "floor": Patch("wall", np.linspace([(0, 0), (0.05, 0)], [(1.95, 0), (2, 0)], 40)),
            "rest": Patch("open", box[1:]),
        }
    )
    fields = make_fields(x, y, [0], {"u": (1 - np.exp(-y / 0.08))[None], "v": 0 * x[None]}, domain=domain)
    floor = make_fields(np.linspace(0.1, 1.9, 20), np.zeros(20), [0], {})
    assert (
        np.abs(
            bubbletool.predict(train(fields, correction=correction, adam_steps=600), like=floor)["u"]
        ).max()
        < 0.05
    )


def test_liquid_only_data_gives_flow_up_to_the_interface_and_lists_its_wild_vectors(flow, train, tmp_path):
    clean, random = flow(800, names=("u", "v", "phi")), np.random.default_rng(0)
    wild = (random.random(clean["u"].shape) < 0.01) & (clean["phi"].values < 0.1)
    noisy = {
        name: (clean[name] + random.normal(0, 0.02, wild.shape)).where(clean["phi"] < 0.1) for name in "uv"
    }
    run = train(clean.assign(u=noisy["u"] + 0.4 * wild, v=noisy["v"]), tmp_path / "run", adam_steps=800)
    predicted = bubbletool.predict(run)
    assert (predicted["u"].isnull() == (predicted["phi"] >= 0.5)).all()
    assert run.metrics["noise"] == pytest.approx({"u": 0.02, "v": 0.02}, rel=0.1)
    assert 1 / 1.5 < run.metrics["mae"]["u"] / np.abs(predicted["u"] - clean["u"]).mean() < 3
    listed = bubbletool.load_run(tmp_path / "run").wild_vectors
    np.testing.assert_allclose(listed[["x", "y"]], positions(clean)[np.nonzero(wild)[1]])
