import numpy as np
import pandas as pd
import pytest

from bubbletool import read_bubbles
from bubbletool.foam.table.columns import without_units
from bubbletool.foam.table.timeline import foam_at, last_frame, until
from bubbletool.rules.classical import Law, fit_laws, forecast_areas, wet_drive
from bubbletool.rules.settings import RuleSettings


@pytest.fixture(scope="module")
def drying(raft):
    return without_units(read_bubbles(raft))


def test_the_wet_law_by_hand():
    bubble = pd.DataFrame(
        {"sides": [5], "area": [1 / (3 * np.pi)], "circularity": [0.2], "border_radius": [0.04]}
    )
    drive = wet_drive(bubble, np.array([5]), gap=0.25, film_width=0.01)
    assert drive == pytest.approx((1 - 0.32 + np.pi * 0.02 / 0.25) * (-1 + 0.24))


@pytest.mark.parametrize("size", [1, 10])
def test_the_gap_is_fitted_at_any_scale(drying, size):
    scaled = drying.assign(area=drying["area"] * size**2, border_radius=drying["border_radius"] * size)
    law = fit_laws([scaled], None, 0.0)["wet_law"]
    assert law.gap == pytest.approx(0.25 * size, rel=0.1)
    assert law.rate_constant == pytest.approx(0.006 * size**2, rel=0.1)
    assert fit_laws([scaled], 0.25 * size, 0.0)["wet_law"].gap == 0.25 * size


def test_a_gap_that_the_borders_would_fill_gives_no_wet_law(drying):
    assert list(fit_laws([drying], 0.01, 0.0)) == ["von_neumann"]


def test_the_baseline_is_run_forward_and_beats_frozen_sides(drying):
    laws, seen = fit_laws([drying], None, 0.0), until(drying, 540.0)
    bubbles = last_frame(seen)
    real = foam_at(drying, 1440.0).loc[bubbles["track"], "area"].to_numpy()
    frozen = np.maximum(bubbles["area"] + 15 * laws["von_neumann"].rate_constant * (bubbles["sides"] - 6), 0)
    forward = forecast_areas(laws, seen, 900.0, RuleSettings())["von_neumann"]
    assert np.abs(forward - real).mean() < 0.95 * np.abs(frozen - real).mean()


def test_a_wet_law_that_was_fitted_frozen_is_applied_frozen(drying):
    laws = {"von_neumann": Law(0.003, 0, 1), "wet_law": Law(0.01, 0, 1, gap=0.25, frozen=True)}
    bubbles = last_frame(seen := until(drying, 540.0))
    frozen = bubbles["area"] + 0.01 * wet_drive(bubbles, bubbles["sides"].to_numpy(), 0.25, 0.0)
    assert forecast_areas(laws, seen, 60.0, RuleSettings())["wet_law"] == pytest.approx(frozen.clip(lower=0))
