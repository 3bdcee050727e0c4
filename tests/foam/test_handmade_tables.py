"""Tables of sizes as people keep them."""

import numpy as np
import pandas as pd
import pytest

import bubbletool
from bubbletool import InputError
from bubbletool.api.kinds import kind_of
from bubbletool.foam.table.reading import read_tables

SIZES = [1.5, 0.75, 2.25, 1.25, 0.5, 1.0, 1.75]
ROWS = "".join(f"{number},{size}\n" for number, size in enumerate(SIZES, 1))


@pytest.fixture
def read(tmp_path):
    def table(text, **options):
        (tmp_path / "a.csv").write_text(text, "utf-8")
        assert kind_of(tmp_path / "a.csv") == "bubbles"
        return read_tables([tmp_path / "a.csv"], estimate=False, **options)[0]

    return table


@pytest.mark.parametrize(
    "text",
    [
        f"bubble,diameter (mm)\n{ROWS}\nTotal,9\nAverage:,1.286\n",
        f" ,diameter (mm)\n{ROWS}Mean,1.286\nSD,0.6\nMin,0.5\nMax,2.25\n",
        f"track,diameter (mm)\n{ROWS}Mittelwert,1.286\n",
        f"bubble,diameter (mm)\n{ROWS},9\n",
        f"bubble,diameter (mm)\n{ROWS},1.286\n,9\n",
        f"n,diameter (mm)\n{ROWS}",
        f"count,diameter (mm)\n{ROWS}",
        "sample,diameter (mm)\n" + "".join(f"{'max' if size > 1 else 'low'},{size}\n" for size in SIZES),
    ],
)
def test_each_bubble_counts_once_and_no_total_does(read, text):
    table = read(text)
    assert table["diameter_mm"].tolist() == SIZES and "count" not in table


@pytest.mark.parametrize(
    ("name", "role"),
    [("count", "count"), ("N", "count"), ("Volume (%)", "volume_share"), ("% Number", "number_share")],
)
def test_classes_keep_their_weights(read, name, role):
    table = read(f"Diameter (um),{name}\n100,30\n200,70\n400,0\n")
    assert table[role].tolist() == [30, 70, 0] and table["diameter_mm"].tolist() == [0.1, 0.2, 0.4]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("diameter,Volume (%)\n1,5\n2,60\n3,100\n", "is cumulative"),
        ("diameter,Percent\n1,5\n2,60\n3,35\n", "volume_share=Percent"),
        ("nr;diameter\n1;1.110\n2;680\n3;1.280\n", "point in 1.110"),
        ("nr;diameter\n1;1,110\n2;680\n3;1,280\n", "comma in 1,110"),
        (" ,Feret,MinFeret\n1,10.5,9\n", "--column diameter=Feret"),
        ("nr,diameter\n1,#DIV/0!\n2,3\n", "row 1 under the header"),
        ("nr,diameter\n1,about 2\n2,3\n", "row 1 under the header"),
        ("1.5\n2.5\n", "--column diameter=1 "),
        ("x,y,area\n0,0,9\n9,0,9\n0.1,0,9\n9.1,0,9\n", "no column of frames"),
    ],
)
def test_what_could_be_misread_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("text", "column"),
    [
        (ROWS, "diameter=2"),
        (f"nr,d\n{ROWS}", "diameter=2"),
        (f"Area,Feret (mm)\n{ROWS}", "diameter=Feret"),
    ],
)
def test_the_size_is_the_column_that_is_chosen(read, tmp_path, text, column):
    assert read(text, column=column, length_unit="mm")["area_mm2"].tolist() == pytest.approx(
        np.pi / 4 * np.square(SIZES)
    )
    measured = bubbletool.measure(tmp_path / "a.csv", column=column, length_unit="mm")
    assert measured.as_dict()["d10"]["value"] == pytest.approx(np.mean(SIZES))


def test_the_first_releases_numbers_are_no_times():
    table = pd.DataFrame({"frame": [0, 1], "time_s": [0, 1], "area_px2": 9, "label": 1})
    assert "time_s" not in read_tables([table], estimate=False)[0]
    assert read_tables([table], estimate=False, interval=30)[0]["time_s"].tolist() == [0, 30]
    assert read_tables([table.assign(verdict="ok")], estimate=False)[0]["time_s"].tolist() == [0, 1]
