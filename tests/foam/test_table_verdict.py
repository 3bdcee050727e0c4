import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bubbletool import InputError, read_bubbles, write_bubbles
from bubbletool.foam.table.columns import empty_frames, table_verdict, with_empty_frames
from bubbletool.foam.table.reading import read_tables


def film(verdicts):
    """Two bubbles in each frame that has a verdict."""
    rows = [
        {
            "frame": frame,
            "track": track,
            "x_px": 50.0 * track,
            "y_px": frame,
            "area_px2": 99,
            "verdict": cause,
        }
        for frame, cause in verdicts.items()
        for track in (1, 2)
    ]
    return pd.DataFrame(rows)


@pytest.mark.parametrize("saved", [False, True])
def test_doubted_frames_are_left_out_and_are_not_empty(tmp_path, caplog, saved):
    source = with_empty_frames(film({1: "ok", 2: "blurred", 6: "ok"}), empty=[0, 3, 4, 5], failed=[7])
    if saved:
        write_bubbles(source, tmp_path / "a.csv")
        source = tmp_path / "a.csv"
    table = read_bubbles(source)
    assert table["frame"].unique().tolist() == [1, 6]
    assert "left out 2 of 8 frames" in caplog.text
    for found in (table, read_bubbles(table), read_bubbles(source, despite_verdict=True)):
        assert empty_frames(found).tolist() == [0, 3, 4, 5]
        assert table_verdict(found).doubted_frames == [2, 7]
    assert found["frame"].unique().tolist() == [1, 2, 6]


def test_a_table_that_failed_as_a_whole_is_refused():
    failed = with_empty_frames(film({0: "the step is ambiguous", 1: "the step is ambiguous"}), [2])
    with pytest.raises(InputError, match="The step is ambiguous.*--despite-verdict"):
        read_bubbles(failed)
    assert table_verdict(read_bubbles(failed, despite_verdict=True)).unusable


@settings(max_examples=15, derandomize=True)
@given(st.lists(st.booleans(), min_size=1, max_size=30).filter(any), st.integers(1, 3))
def test_empty_frames_come_back_from_a_file(tmp_path_factory, filled, step):
    numbers, path = step * np.arange(len(filled)), tmp_path_factory.mktemp("empty") / "a.csv"
    empty = numbers[~np.array(filled)]
    write_bubbles(with_empty_frames(film(dict.fromkeys(numbers[filled], "ok")), empty), path)
    assert empty_frames(read_tables([path], estimate=False)[0]).tolist() == empty.tolist()
