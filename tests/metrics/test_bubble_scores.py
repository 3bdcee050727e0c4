import numpy as np
import pandas as pd
import pytest

from benchmarks.known_rules import bubble_foam
from bubbletool import InputError, read_bubbles
from bubbletool.cli.report_bubbles import print_scores
from bubbletool.metrics.bubbles import score_bubbles
from bubbletool.metrics.perimeter_grid import PerimeterGrid, grid_scores

SEEN = pd.DataFrame(
    {"track": [1, 2, 3, 4], "x_mm": [1.0, 2, 3, 4], "y_mm": 1.0, "area_mm2": 0.2, "perimeter_mm": 2.0}
)
REAL = pd.concat([SEEN.assign(time_s=0), SEEN[:2].assign(time_s=60, area_mm2=[0.3, 0.1])])
FORECAST = SEEN.assign(time_s=60, area_mm2=[0.4, 0, 0, 0], perimeter_mm=[2.0, 0, 0, 0])
ORIGIN = SEEN.drop(columns="track").add_prefix("seen_").assign(seen_time_s=0)


def score(prediction, reference):
    return score_bubbles(read_bubbles(prediction), read_bubbles(reference))


def test_a_forecast_by_hand(capsys):
    scores = score(FORECAST.join(ORIGIN).assign(area_low_mm2=0, area_high_mm2=0.2), REAL)
    assert scores["mae"] == pytest.approx({"area": 0.05, "perimeter": 0.5, "position": 0})
    assert scores["vanishing"] == pytest.approx({"precision": 2 / 3, "recall": 1})
    assert scores["coverage"] == 0.75
    assert scores["baselines"]["no_change"]["mae"]["area"] == pytest.approx(0.15)
    assert scores["baselines"]["empty"]["grid"]["paper_mae"] == pytest.approx(2 * scores["grid"]["paper_mae"])
    print_scores(scores)
    assert "0.33 of the area error of the best baseline, no change" in capsys.readouterr().out


def test_a_forecast_is_followed_by_position_where_track_numbers_differ():
    scores = score(FORECAST.join(ORIGIN).assign(track=[4, 3, 2, 1]), REAL)
    assert scores["mae"]["area"] == pytest.approx(0.05)


def test_a_forecast_without_its_origin_is_followed_by_track():
    assert score(FORECAST, REAL)["mae"]["area"] == pytest.approx(0.05)


def test_a_reference_of_the_target_frame_alone():
    assert score(FORECAST.join(ORIGIN), REAL.query("time_s == 60"))["mae"]["area"] == pytest.approx(0.05)


def test_bubbles_cut_by_the_border_are_left_out():
    assert score(FORECAST.join(ORIGIN), REAL.assign(border=REAL["track"] == 1))["bubbles"] == 3


def test_references_that_cannot_score():
    with pytest.raises(InputError, match="The forecast is for 2 min, and .* runs from 0 s to 1 min"):
        score(FORECAST.join(ORIGIN).assign(time_s=120), REAL)
    with pytest.raises(InputError, match="--pixel-size"):
        score(FORECAST, REAL.rename(columns=lambda name: name.replace("_mm", "_px")))


def test_the_papers_mae_ignores_bubbles_forecast_where_there_are_none():
    real, forecast = np.array([[2.0, 0], [0, 4]]), np.array([[1.0, 8], [0, 4]])
    scores = grid_scores(forecast, real)
    assert (scores["paper_mae"], scores["absolute_mae"]) == (0.5 / 4, 9 / 4)
    assert grid_scores(np.pad(forecast, 9), np.pad(real, 9))["ssim"] == scores["ssim"] < 1


def test_a_grid_past_the_limit_is_refused():
    with pytest.raises(InputError, match="the limit is 2000"):
        PerimeterGrid.around(0.437, pd.DataFrame({"x": [0, 1e6], "y": 0}))


@pytest.mark.parametrize("clock", [1, 1 / 60])
def test_two_measurements_with_unrelated_tracks(clock, capsys):
    truth = bubble_foam(across=5, minutes=np.arange(3.0))
    measured = truth.assign(
        track=100 - truth["track"], area_mm2=truth["area_mm2"] + 0.01, time_s=truth["time_s"] * clock
    )
    measured["label"] = 1  # with it, times that equal the frames' numbers are 0.1.0's, and are none
    measured.loc[74, "track"] = 7
    scores = score(measured.drop(index=0), truth)
    assert scores["kind"] == "measurement" and scores["frames"] == 3
    assert scores["detection"]["precision"] == 1 and scores["detection"]["recall"] == 74 / 75
    assert scores["mae"]["area"] == pytest.approx(0.01)
    assert scores["agreement"] == {"sides": 1, "rim": 1, "links": 48 / 49}
    print_scores(scores)
    assert "74 bubbles paired by position in 3 frames" in capsys.readouterr().out


def test_frames_are_paired_by_number_only_without_times():
    truth = bubble_foam(across=5, minutes=np.arange(3.0))
    fiji = truth.drop(columns="time_s").assign(frame=truth["frame"] + 1)
    assert score(fiji, truth)["mae"]["area"] == 0 and score(fiji, truth)["frames"] == 3
    with pytest.raises(InputError, match="too few times in common"):
        score(truth.assign(time_s=truth["time_s"] * 0.7), truth)
    with pytest.raises(InputError, match="--interval"):
        score(FORECAST.join(ORIGIN), fiji)
