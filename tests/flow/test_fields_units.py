import numpy as np
import pytest

from bubbletool import InputError
from bubbletool.flow.dataset import Domain, Patch, domain_of, make_fields, units_of
from bubbletool.flow.units import in_si


def fields_in(**units):
    domain = Domain(periodic={"x": (0, 2)}, patches={"a": Patch("wall", np.ones((1, 2, 2)))})
    values = {"u": np.ones((2, 1)), "p": np.ones((2, 1))}
    return make_fields([1], [1], [0, 1], values, units=units, area=np.ones(1), domain=domain)


def test_everything_with_a_length_follows_x():
    fields = in_si(fields_in(x="mm", y="mm", time="ms", u="cm/s", p="m^2/s^2"), "a", density=998)
    found = [fields.x[0], fields.area[0], fields.time[1], fields.u[0, 0], fields.p[0, 0]]
    assert list(map(float, found)) == pytest.approx([1e-3, 1e-6, 1e-3, 0.01, 998])
    assert domain_of(fields).periodic == {"x": (0, 0.002)} and units_of(fields)["p"] == "Pa"
    assert (domain_of(fields).patches["a"].edges == 1e-3).all()


def test_a_unit_is_never_assumed():
    with pytest.raises(InputError, match="--unit time=s --unit pressure=Pa"):
        in_si(fields_in(x="mm", y="mm", u="m/s"), "a")
