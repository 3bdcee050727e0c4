import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bubbletool import InputError, read_fields
from bubbletool.flow.mesh import triangles

#: Two squares side by side, with p = x + 10 y.
POINTS = "0 0 0\n1 0 1\n2 0 2\n0 1 10\n1 1 11\n2 1 12\n"
XY, P, QUADS = "0 1 2 0 1 2\n0 0 0 1 1 1\n", "0 1 2 10\n11 12\n", "1 2 5 4\n2 3 6 5\n"
NAMES = 'VARIABLES = "X", "Y", "P"\n'


@pytest.fixture
def read(saved):
    return lambda text, name="a.dat", **options: read_fields(saved(text, name), **options)


@pytest.mark.parametrize(
    "text",
    [
        NAMES + "ZONE I=3, J=2, F=POINT\n" + POINTS,
        NAMES + POINTS,
        NAMES + "ZONE I=3, J=2, ZONETYPE=ORDERED\n" + POINTS,
        NAMES + "ZONE I=3, J=2, ZONETYPE=ORDERED\n" + XY + P,
        NAMES + "ZONE I=2, J=3\n" + POINTS,
        "title='zone = 1' variables=x,y,p\nzone i = 3 j = 2 datapacking = block\n" + XY + P,
        '# note\nTITLE = "a"\nVARIABLES = "X"\n"Y"\n"P"\nDATASETAUXDATA a="b"\nZONE T="I=9"\n STRANDID=0\n'
        " I=3, J=2, K=1, ZONETYPE=Ordered\n DATAPACKING=POINT\n DT=(SINGLE\n SINGLE SINGLE )\n" + POINTS,
        NAMES + "ZONE I=3, J=2, F=BLOCK\n0, 1, 2, 0, 1, +2\n# y\n3*0, 3*1.0D0\n" + P,
        NAMES + "ZONE N=6, E=2, F=FEPOINT, ET=QUADRILATERAL\n" + POINTS + QUADS,
        NAMES + "ZONE NODES=6, ELEMENTS=2, ZONETYPE=FEQuadrilateral, DATAPACKING=BLOCK\n" + XY + P + QUADS,
        NAMES + "ZONE I=3, J=2\n" + POINTS + 'ZONE T="wall", I=2\n0 0 5\n1 0 5\nTEXT X=1, Y=2, T="zone"\n'
        "GEOMETRY X=0, Y=0, T=LINE\n1\n2\n0 0\n1 1\n",
        NAMES + "ZONE I=2, J=2\n0 0 0 1 0 1 0 1 10 1 1 11\nZONE I=2, J=2\n1 0 1 2 0 2 1 1 11 2 1 12\n",
    ],
)
@pytest.mark.parametrize("name", ["a.dat", "a.PLT"])
def test_every_spelling_gives_the_same_field(read, text, name):
    fields = read(text, name)
    assert fields.sizes["node"] == 6 and fields.attrs["timeless"] and len(triangles(fields)) == 4
    np.testing.assert_array_equal(fields.p[0], fields.x + 10 * fields.y)


FACES = "1 2 2 5 5 4 4 1 2 3 3 6 6 5\n1 1 1 1 2 2 2\n0 2 0 0 0 0 0\n"


@pytest.mark.parametrize(
    ("zone", "links"),
    [
        ("I=3, J=2, DATAPACKING=BLOCK", ""),
        ("N=6, E=2, ZONETYPE=FEQUADRILATERAL", QUADS),
        ("Nodes=6, Faces=7, Elements=2, ZONETYPE=FEPolygon, NumConnectedBoundaryFaces=0", FACES),
    ],
)
def test_values_at_the_centres_of_cells(read, zone, links):
    header = f"VARIABLES = X Y P U V\nZONE {zone}\n VARLOCATION=([1-3]=NODAL,\n [4,5]=CellCentered)\n"
    fields = read(header + XY + P + "7 8\n3 4\n" + links, allow_line=True)
    found = [fields.x, fields.y, fields.area, fields.p[0], fields.u[0], fields.v[0]]
    np.testing.assert_allclose(found, [[0.5, 1.5], [0.5, 0.5], [1, 1], [5.5, 6.5], [7, 8], [3, 4]])


@pytest.mark.parametrize(
    ("labels", "times"),
    [
        (["SOLUTIONTIME=2.5e-1", "SolutionTime = 0.1"], [0.25, 0.1]),
        (['T="t = 0.5 s"', 'T="t = 2 s"'], [0.5, 2]),
        (["SOLUTIONTIME=0"] * 2, [0, 1]),
        (['T="Frame 4"', 'T="Frame 6"'], [4, 6]),
        (["", ""], [0, 1]),
    ],
)
@pytest.mark.parametrize("sharing", ["VARSHARELIST=([1-2]=1), CONNECTIVITYSHAREZONE=1", "D=(1,2,FECONNECT)"])
def test_zones_as_times_that_share_a_mesh(read, labels, times, sharing):
    first, second = (f"ZONE {label} N=6 E=2 ET=QUADRILATERAL F=FEBLOCK" for label in labels)
    fields = read(f"{NAMES}{first}\n{XY}{P}{QUADS}{second} {sharing}\n6*3\n")
    assert fields.p.sel(time=times).values[:, -1].tolist() == [12, 3]


@pytest.mark.parametrize(("stated", "times"), [((0.5, 1.5), [0.5, 1.5]), ((0, 0), [100, 200])])
def test_a_files_own_time_wins_over_its_name(saved, tmp_path, stated, times):
    for number, time in zip((100, 200), stated, strict=True):
        saved(f"{NAMES}ZONE I=3, J=2, SOLUTIONTIME={time}\n{POINTS}", f"out{number}.tec")
    assert read_fields(tmp_path).time.values.tolist() == times


def test_t_is_the_time_in_a_list_and_the_temperature_on_a_mesh(read):
    rows = "".join(f"{line} {time}\n" for time in (1, 2) for line in POINTS.splitlines())
    assert read("VARIABLES = X Y P T\nZONE I=12\n" + rows).time.values.tolist() == [1, 2]
    assert read("VARIABLES = X Y P T\nZONE I=3 J=2 F=BLOCK\n" + XY + P + P).sizes["time"] == 1


def test_zones_without_variables(saved, advised):
    assert (
        advised(saved("ZONE I=3, J=2\n" + POINTS.replace("\n", " 1\n"), "a.dat"), "no VARIABLES").u.max()
        == 12
    )


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("ZONE I=3, J=2\n" + POINTS[:-3], "17 numbers, and its header makes it 18"),
        ("ZONE I=3, J=2\n" + POINTS + "5\n", "19 numbers"),
        ("ZONE I=3, J=2\n" + POINTS.replace("11", "***"), r"\*\*\*"),
        ("ZONE N=6, E=1, F=FEPOINT, ET=TRIANGLE\n" + POINTS + "1 2 7\n", "a node that the zone lacks"),
        ("ZONE I=99999, J=99999\n" + POINTS, "limit"),
        ("ZONE I=3, J=2\n99999999999*1\n", "limit"),
    ],
)
def test_damage_is_named(read, body, cause):
    with pytest.raises(InputError, match=cause):
        read(NAMES + body)


@settings(max_examples=40, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(3, 9), st.integers(3, 9), st.sampled_from([1e-3, 1, 500]), st.integers(3, 6), st.booleans()
)
def test_packing_without_a_keyword_is_found(read, columns, rows, speed, per_line, by_block):
    y, x = np.indices((rows, columns)).reshape(2, -1) / 2
    table = np.array([x, y, speed * np.cos(x / 3), speed * np.sin(y / 3)])
    numbers = (table if by_block else table.T).ravel()
    lines = np.split(numbers, range(per_line, len(numbers), per_line) if by_block else columns * rows)
    text = "\n".join(" ".join(map(str, line)) for line in lines)
    fields = read(f"VARIABLES = X Y U V\nZONE I={columns}, J={rows}\n{text}\n")
    np.testing.assert_allclose([fields.x, fields.y, fields.u[0], fields.v[0]], table)


def test_the_time_in_a_title_goes_before_its_step(read):
    zones = (f'ZONE T="step {100 * n}, time = {n / 50}", I=3, J=2, F=POINT\n{POINTS}' for n in (1, 2))
    assert read(NAMES + "".join(zones)).time.values.tolist() == [0.02, 0.04]


@pytest.mark.parametrize("header", [NAMES, "x y p\n"])
def test_fortran_exponents_without_a_letter(read, header):
    assert read(header + POINTS.replace("12", "0.15-101")).p[0, -1] == 1.5e-102
