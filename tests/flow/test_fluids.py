import numpy as np
import pytest

from bubbletool.errors import InputError
from bubbletool.flow.dataset import make_fields
from bubbletool.flow.domain.axis import fold
from bubbletool.flow.fluids import Boundaries, Fluids, LearnableFluids
from bubbletool.settings import resolve


def test_an_option_overrides_the_named_fluids_and_gravity_stays_off():
    fluids = resolve(Fluids, {"fluids": "water-air", "liquid_density": 1100})
    assert (fluids.liquid_density, fluids.gas_density, fluids.gravity) == (1100, 1.204, 0)


def test_what_is_missing_is_named():
    with pytest.raises(InputError, match="It needs --gas-density"):
        Fluids(liquid_density=1).need("It", "liquid_density", "gas_density")


def test_the_viscosity_is_a_number_or_learnt():
    assert resolve(LearnableFluids, {"liquid_viscosity": "1e-3"}).liquid_viscosity == 1e-3
    assert LearnableFluids(fluids="water-air", liquid_viscosity="learn").liquid_viscosity == "learn"
    for text in ("thick", "-1", "nan"):
        with pytest.raises(InputError, match="above 0, or learn"):
            LearnableFluids(liquid_viscosity=text)


def test_sides():
    assert Boundaries(("Top = wall", "left=open")).sides() == {"top": "wall", "left": "open"}
    for given in (["top"], ["up=wall"], ["top=wall", "top=slip"], ["left=wall"]):
        with pytest.raises(InputError):
            Boundaries(tuple(given)).sides(about_axis=True)


@pytest.mark.parametrize(("axis", "nodes"), [(0.4, 15), (0.45, 15), (0.43, 27), (0.8, 27)])
def test_folding_gives_the_radius_and_the_outward_velocity(axis, nodes):
    x, y = (each.ravel() for each in np.meshgrid(np.arange(9) / 10, np.arange(3.0)))
    values = {"u": (x - axis)[None] * y, "v": (x - axis)[None] ** 2}
    values["v"][0, 3] = np.nan
    folded = fold(make_fields(x, y, [0], values, units={"x": "mm"}), axis)
    assert folded.sizes["node"] == nodes and folded["x"].units == "mm" and folded.attrs["axisymmetric"]
    np.testing.assert_allclose(folded["u"][0], folded["x"] * folded["y"], atol=1e-7)
    seen = np.isfinite(folded["v"].values[0])
    assert seen.sum() == nodes - (nodes == 27)
    np.testing.assert_allclose(folded["v"][0][seen], folded["x"][seen] ** 2, atol=1e-7)
