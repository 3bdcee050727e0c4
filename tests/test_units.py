import pytest

from bubbletool.units import factor, split_unit


@pytest.mark.parametrize(
    ("have", "want", "scale"),
    [
        ("mins", "s", 60),
        ("Hr", "s", 3600),
        ("µm²", "mm^2", 1e-6),
        ("m s-1", "mm/s", 1000),
        ("KPA", "Pa", 1000),
        ("pixels/dt", "px/frame", 1),
        ("px", "mm", None),
        ("m", "s", None),
        ("9**9**9", "m", None),
    ],
)
def test_factors(have, want, scale):
    assert factor(have, want) == scale


@pytest.mark.parametrize(
    ("label", "parts"),
    [
        ("Time [hr]", ("Time", "hr")),
        ("U m/s", ("U", "m/s")),
        ("vx_mm_s", ("vx", "mm/s")),
        ("p_rgh", ("p_rgh", "")),
    ],
)
def test_labels(label, parts):
    assert split_unit(label) == parts
