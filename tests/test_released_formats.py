"""What 0.2.0 stored. The figures are those that it gave for the same files."""

import shutil
from pathlib import Path

import pytest
from matplotlib.collections import PolyCollection

import bubbletool

ROOT = Path(__file__).parents[1]
FIXTURES, FRAMES = ROOT / "tests/fixtures", ROOT / "data-samples/raft/frames"


def test_a_bubbles_table_with_its_side_files():
    table = bubbletool.read_bubbles(FIXTURES / "bubbles-v1/bubbles.csv")
    assert (len(table), table["track"].nunique(), table["time_s"].max()) == (395, 68, 600)
    assert bubbletool.verdict_of(table).sound
    results = bubbletool.measure(FIXTURES / "bubbles-v1/bubbles.csv").as_dict()
    assert results["d32"]["value"] == pytest.approx(0.5362, rel=1e-3)
    assert results["gas_fraction"]["value"] == pytest.approx(0.8073, rel=1e-3)


def test_its_outlines_are_drawn():
    figure = bubbletool.plot(FIXTURES / "bubbles-v1/bubbles.csv")
    outlines = figure.findobj(PolyCollection)[0].get_paths()
    assert len(outlines) == 66 and len({len(outline) for outline in outlines}) > 1


def test_it_is_replaced_only_once_that_has_been_allowed(tmp_path):
    table = shutil.copytree(FIXTURES / "bubbles-v1", tmp_path / "copy") / "bubbles.csv"
    with pytest.raises(bubbletool.InputError, match="--overwrite"):
        bubbletool.extract(FRAMES, output=table, frames="0:2", figure=False)
    bubbletool.extract(FRAMES, output=table, frames="0:2", figure=False, overwrite=True)
    bubbletool.extract(FRAMES, output=table, frames="0:3", figure=False)
    assert bubbletool.read_bubbles(table)["frame"].nunique() == 3


def test_a_segmenter():
    found = bubbletool.extract(FRAMES, frames="0:1", model=FIXTURES / "segmenter-v1.npz")
    assert len(found) == pytest.approx(120, abs=3)
