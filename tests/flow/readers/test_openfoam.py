import gzip
import itertools
import shutil

import numpy as np
import pytest

from bubbletool import InputError, coarsen, read_fields, write_fields
from bubbletool.flow import mesh
from bubbletool.flow.dataset import domain_of, mesh_moves, units_of

X, Y, Z = [0, 1, 3, 4, 6], [0, 1, 2, 4], [0, 0.5]
SIDES = ("left", "right", "bottom", "top", "back", "front")


def write(path, kind, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"FoamFile {{ format ascii; class {kind}; object {path.name}; }}\n{body}\n")


def listed(items):
    texts = [f"({' '.join(map(str, item))})" if np.ndim(item) else str(item) for item in items]
    return f"{len(texts)}\n(\n" + "\n".join(texts) + "\n)"


def write_mesh(folder, *lines, types=("patch",) * 6, bend=lambda points: points):
    """A block of hexahedra between grid lines, with a patch of `types` on each side. Returns the centres."""
    shape = [len(each) for each in lines]
    cells = list(itertools.product(*(range(size - 1) for size in shape)))
    faces, sides = {}, {}
    for (number, cell), axis, side in itertools.product(enumerate(cells), range(3), (0, 1)):
        ring = [np.add(cell, np.roll([side, a, b], axis)) for a, b in ((0, 0), (1, 0), (1, 1), (0, 1))]
        ring = [int(np.ravel_multi_index(corner, shape)) for corner in ring][:: 1 if side else -1]
        faces.setdefault(frozenset(ring), [ring]).append(number)
        sides[frozenset(ring)] = 2 * axis + side
    patch = [-1 if len(face) == 3 else sides[key] for key, face in faces.items()]
    ordered = [face for _, face in sorted(zip(patch, faces.values(), strict=True), key=lambda pair: pair[0])]
    entries = [
        f"{name} {{ type {kind}; nFaces {patch.count(side)}; startFace {sorted(patch).index(side)}; }}"
        for side, (name, kind) in enumerate(zip(SIDES, types, strict=True))
    ]
    write(folder / "polyMesh/boundary", "polyBoundaryMesh", listed(entries))
    folder = folder / "polyMesh"
    write(folder / "points", "vectorField", listed(bend(np.array(list(itertools.product(*lines)), float))))
    write(folder / "faces", "faceList", listed([f"4({' '.join(map(str, face[0]))})" for face in ordered]))
    write(folder / "owner", "labelList", listed([face[1] for face in ordered]))
    write(folder / "neighbour", "labelList", listed([face[2] for face in ordered if len(face) == 3]))
    return np.array(list(itertools.product(*(np.convolve(each, [0.5, 0.5], "valid") for each in lines))))


def write_field(path, dimensions, values, kind="vol"):
    rank = "vector" if path.name == "U" else "scalar"
    internal = values if isinstance(values, str) else f"nonuniform List<{rank}> {listed(values)}"
    write(path, f"{kind}{rank.title()}Field", f"dimensions [{dimensions}];\ninternalField {internal};")


def write_time(folder, centres):
    write_field(folder / "U", "0 1 -1 0 0 0 0", centres * [1, 2, 3])
    write_field(folder / "p", "1 -1 -2 0 0 0 0", centres.sum(axis=1))
    write_field(folder / "alpha.water", "", centres[:, 0] / 10)
    write_field(folder / "phi", "0 3 -1 0 0 0 0", "uniform 7", "surface")


def write_case(root, *lines, **boundary):
    write_time(root / "0.5", write_mesh(root / "constant", *lines, **boundary))
    write_field(root / "0/U", "0 1 -1 0 0 0 0", "uniform (1 2 0)")
    write_field(root / "0/alpha.water.orig", "", "uniform 0")
    return root


def test_a_case(tmp_path):
    fields = read_fields(write_case(tmp_path, X, Y, Z))
    assert fields.x.values[::3] == pytest.approx([0.5, 2, 3.5, 5])
    assert fields.area.values == pytest.approx(np.outer(np.diff(X), np.diff(Y)).ravel())
    assert (fields.v[0] == 2).all() and fields.p[0].isnull().all()
    np.testing.assert_allclose(fields.v[1], 2 * fields.y)
    np.testing.assert_allclose(fields.phi[1], 1 - fields.x / 10)
    assert mesh.liquid_fraction(fields)[1] == pytest.approx(0.3)
    assert len(mesh.triangles(fields)) == 12
    assert units_of(fields).items() >= {("p", "Pa"), ("u", "m/s"), ("x", "m"), ("time", "s")}


def test_a_field_that_the_stride_misses_is_mentioned(tmp_path, caplog):
    assert list(coarsen(write_case(tmp_path, X, Y, Z), space_stride=2)) == ["u", "v"]
    assert "no p or phi at the times read" in caplog.text


def test_gzipped_and_decomposed_cases(tmp_path, same_flow):
    whole = read_fields(write_case(tmp_path / "whole", X, Y, Z))
    write_case(tmp_path / "split/processor0", X[:3], Y, Z)
    write_case(tmp_path / "split/processor1", X[2:], Y, Z)
    for file in [file for file in (tmp_path / "split").rglob("*") if file.is_file()]:
        file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    same_flow(split := read_fields(tmp_path / "split"), whole)
    assert len(mesh.triangles(split)) == 12
    shutil.rmtree(tmp_path / "split/processor1/0.5")
    with pytest.raises(InputError, match="processor1 lacks the time 0.5"):
        read_fields(tmp_path / "split")


def test_a_case_that_is_flat_in_y(tmp_path):
    fields = read_fields(write_case(tmp_path, X, Z, Y))
    np.testing.assert_allclose(fields.v[1], 3 * fields.y)
    assert float(fields.area.sum()) == pytest.approx(24)


def test_a_3d_case(tmp_path):
    with pytest.raises(InputError, match="--slice"):
        read_fields(write_case(tmp_path, X, Y, [0, 0.5, 1]))
    fields = read_fields(tmp_path, slice="z=0.5")
    np.testing.assert_allclose(fields.p[1], fields.x + fields.y + 0.5)
    assert float(fields.area.sum()) == pytest.approx(24)


def test_a_refined_mesh(tmp_path):
    write_case(tmp_path, X, Y, Z)
    write_time(tmp_path / "1", write_mesh(tmp_path / "1", range(7), Y, Z))
    assert mesh_moves(fields := read_fields(tmp_path))
    np.testing.assert_allclose(fields.u[1:], fields.x[1:])
    np.testing.assert_allclose(fields.area.sum("node"), 24)


@pytest.mark.parametrize("name", ["0.5/U", "0.5/p", "constant/polyMesh/faces"])
@pytest.mark.parametrize("share", [0, 0.8])
def test_a_file_cut_short(tmp_path, name, share):
    file = write_case(tmp_path, X, Y, Z) / name
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(InputError, match=name):
        read_fields(tmp_path)


def collate(shares, folder):
    """As OpenFOAM's collated handler does: a block for each share, and a header in the first only."""
    for name in [file.relative_to(shares[0]) for file in shares[0].rglob("*") if file.is_file()]:
        texts = [(share / name).read_text().split("\n", bool(rank))[-1] for rank, share in enumerate(shares)]
        blocks = [f"\n// Processor{rank}\n\n{len(text)}\n({text})" for rank, text in enumerate(texts)]
        write(folder / name, "decomposedBlockData", "".join(blocks))


@pytest.mark.parametrize(
    "groups", [{"processors2": [0, 1]}, {"processors2_0-0": [0], "processors2_1-1": [1]}]
)
def test_a_collated_case_that_is_partly_reconstructed(tmp_path, same_flow, groups):
    whole = read_fields(case := write_case(tmp_path / "case", X, Y, Z))
    shares = [write_case(tmp_path / "a", X[:3], Y, Z), write_case(tmp_path / "b", np.add(X[2:], 1e-9), Y, Z)]
    for name, ranks in groups.items():
        collate([shares[rank] for rank in ranks], case / name)
    (case / "0.5").rename(case / "0.25")
    found = read_fields(case)
    assert found.time.values.tolist() == [0, 0.25, 0.5] and not mesh_moves(found)
    same_flow(found.sel(time=[0, 0.5]), whole)


def test_templates_beside_the_fields_stop_nothing(tmp_path):
    write_case(tmp_path, X, Y, Z)
    for name in ("0/alpha.water.orig", "0/alpha.water.orig.gz", "0/U.template", "0/alpha.water.in"):
        (tmp_path / name).write_text("not a field")
    assert "phi" in read_fields(tmp_path)


@pytest.mark.parametrize("suffix", [".nc", ".mat", ".csv"])
def test_patches_and_periods_survive_coarsening_and_writing(tmp_path, suffix):
    case = write_case(
        tmp_path / "case", X, Y, Z, types=("cyclic", "cyclic", "wall", "wall", "empty", "empty")
    )
    with (case / "0.5/U").open("a") as file:
        file.write(
            'boundaryField { "(top|bottom)" {type noSlip;} top {type fixedValue; value uniform (1 0 0);} }'
        )
    domain = domain_of(
        read_fields(write_fields(coarsen(case, nodes=8, time_stride=1), tmp_path / f"a{suffix}"))
    )
    assert domain.periodic == {"x": (0, 6)} and not domain.axisymmetric
    assert [patch.kind for patch in domain.patches.values()] == ["periodic", "periodic", "wall", "moving"]
    assert domain.patches["bottom"].edges[0].tolist() == [[0, 0], [1, 0]]
    assert domain.patches["top"].edges[0].tolist() == [[1, 4], [0, 4]]


@pytest.mark.parametrize("offset", [0, 3])
def test_a_wedge_about_x_has_its_radius_as_x(tmp_path, offset):
    def bend(points):
        return points * np.column_stack([np.ones((len(points), 2)), points[:, 1]]) + [0, offset, 0]

    types = ("patch", "patch", "empty", "wall", "wedge", "wedge")
    fields = read_fields(write_case(tmp_path, X, np.linspace(0, 4, 9), [-0.04, 0.04], types=types, bend=bend))
    domain = domain_of(fields)
    assert domain.axisymmetric and (fields.u[0] == 2).all() and (fields.v[0] == 1).all()
    assert domain.patches["top"].edges[0].tolist() == [[4, 0], [4, 1]]
    assert mesh.volume_weights(fields).sum() == pytest.approx(np.pi * 4**2 * 6, rel=0.02)


def test_the_wedge_and_the_obstacle(shared):
    wedge = read_fields(shared / "cfd-exports/openfoam-wedge")
    assert wedge.phi.values @ mesh.volume_weights(wedge) == pytest.approx(0.0656, rel=0.002)
    block = domain_of(read_fields(shared / "cfd-exports/openfoam-obstacle")).patches["obstacle"]
    assert block.kind == "wall" and np.linalg.norm(
        np.diff(block.edges, axis=1), axis=2
    ).sum() == pytest.approx(2)


def test_the_dam_break(shared):
    fields = read_fields(shared / "cfd-exports/openfoam-dambreak")
    assert fields.sizes["time"] == 21
    assert [float(fields[name][-1, 0]) for name in "uvp"] == pytest.approx([0.0210321, -0.0181651, 927.947])
    assert (1 - fields.phi).sum("node").values[[0, -1]] == pytest.approx([324, 417.437197])
    assert np.ptp(mesh.liquid_fraction(fields)[:6]) < 1e-6


def test_the_binary_case_agrees_with_its_matlab_copy(shared):
    case, copy = (read_fields(shared / "rising-bubble" / name) for name in ("case", "rising_bubble.mat"))
    for name in ("x", "y", "u", "v", "p", "phi"):
        np.testing.assert_allclose(case.sel(time=3)[name], copy.isel(time=-1)[name], rtol=1e-5, atol=1e-6)
