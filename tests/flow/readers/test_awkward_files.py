"""Other programs' own files, against the values that come with them."""

import pytest

from bubbletool import InputError, read_fields
from bubbletool.flow.mesh import liquid_fraction
from bubbletool.flow.units import in_si


@pytest.fixture
def read(shared):
    return lambda name, **options: read_fields(shared / "awkward-files/fields" / name, **options)


@pytest.mark.parametrize(
    ("name", "times", "nodes", "unobserved"),
    [
        ("openpiv_flags.txt", [0], 474, 277),
        ("davis.txt", [0], 512, 204),
        ("insight_pixels.vec", [0], 246, 50),
        ("pivlab_tecplot.dat", [0], 256, 23),
        ("pivlab_cells.mat", [0, 1, 2], 256, 0),
        ("frames_no_time.mat", [0, 1, 2], 1482, 0),
        ("tecplot_elements.dat", [0], 200, 0),
        ("tecplot_zones.dat", [1, 2, 3], 256, 0),
        ("tecplot-solutiontime", [0.5, 1, 1.5], 256, 0),
        ("fluent-no-extension", [100, 200, 300], 256, 0),
        ("basilisk-output-field", [1, 2, 3], 1105, 17),
        ("resampled.csv", [0], 861, 105),
        ("default_fill.nc", [0, 1, 2], 200, 4),
        ("excel_unicode.txt", [0, 0.5, 1.5], 12, 0),
    ],
)
def test_counts(read, name, times, nodes, unobserved):
    fields = read(name)
    assert (fields.time.values.tolist(), fields.sizes["node"]) == (times, nodes)
    assert fields.u[0].isnull().sum() == unobserved


def test_values(read):
    assert read("tecplot_block.dat").p[0, 0] == -48.7102
    assert float(read("fluent-axisymmetric").u[0, 0]) == pytest.approx(-0.006917954)
    assert liquid_fraction(read("level_set.h5")) == pytest.approx(0.91, abs=0.005)
    assert (read("bubbleml.hdf5", spacing=1).phi[0] > 0.5).sum() == 382
    with pytest.raises(InputError, match="line 19"):
        read("missing_cell.csv")


@pytest.mark.parametrize(
    "name", ["dantec.csv", "dantec.dat", "davis10_novalid.dat", "davis8_units.dat", "pivlab_calibrated.dat"]
)
def test_piv_exports_in_their_units(read, name):
    fields = in_si(read(name), name)
    assert fields.u.isnull().sum() == 2 and fields.sizes["node"] == 48
    assert (fields.x.max(), fields.u.max()) == pytest.approx((3.75e-3, 0.17))
