import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.known_rules import bubble_foam
from bubbletool import InputError, read_bubbles, write_bubbles
from bubbletool.foam.table.columns import length_unit
from bubbletool.foam.table.header import is_sizes_header
from bubbletool.foam.table.power_diagram import contacts
from bubbletool.foam.table.reading import read_tables
from bubbletool.foam.table.timeline import foam_at

CLEAN = """frame,time_s,track,x_mm,y_mm,area_mm2,perimeter_mm,sides,rim,neighbours
0,0,1,1.5,2.25,0.5,2.75,5,True,2 3 4 5
0,0,2,3.5,2.25,0.25,1.75,6,False,1
1,90,1,1.5,2.5,0.75,3.25,5,True,2
1,90,2,3.5,2.5,0.125,1.25,6,False,
"""


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return read_bubbles(tmp_path / "table.csv", **options)

    return read_text


def test_what_is_written_is_read_back(read, tmp_path):
    table = read(CLEAN)
    assert table["neighbours"].tolist() == ["2 3 4 5", "1", "2", ""]
    assert table["rim"].tolist() == [True, False, True, False] and length_unit(table) == "mm"
    write_bubbles(table, tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_text() == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.upper(),
        CLEAN.replace("time_s", "Time [hr]").replace(",90,", ",0.025,"),
        CLEAN.replace("time_s", "Time (mins)").replace(",90,", ",1.5,"),
        CLEAN.replace("time_s", "time_us").replace(",90,", ",90000000,"),
        CLEAN.replace("\n", ",100\n").replace("neighbours,100", "neighbours,%Area"),
        CLEAN.replace("\n", ",7\n").replace("neighbours,7", "neighbours,area_min"),
        "".join(f"{line.split(',')[0]},{line}\n" for line in CLEAN.splitlines()),
        CLEAN + CLEAN.partition("\n")[2],
        "Raft 3, second run\n\n" + CLEAN.replace("\n1,90,1", "\n\n,,,,,,,,,\n1,90,1"),
        CLEAN.replace("True", "yes").replace("False", "0"),
        CLEAN.replace("time_s", "Time (min)").replace(",90,", ",1.5,").replace("area_mm2", "Area [mm²]"),
        "\n".join(CLEAN.splitlines()[:1] + CLEAN.splitlines()[:0:-1]) + "\n",
    ],
)
def test_tables_as_people_save_them(read, text):
    pd.testing.assert_frame_equal(read(text), read(CLEAN))


def test_fiji_without_tracks_or_sides(read):
    truth = bubble_foam(across=5, minutes=np.arange(3.0))
    fiji = pd.DataFrame(
        {
            " ": np.arange(len(truth)) + 1,
            "Area": truth["area_mm2"] * 1e4,
            "X": truth["x_mm"] * 100,
            "Y": truth["y_mm"] * 100,
            "Perim.": truth["perimeter_mm"] * 100,
            "Circularity": 0.9,
            "Slice": truth["frame"] + 1,
            "Frame": 1,
        }
    ).to_csv(index=False)
    table = read(fiji, interval="1min", pixel_size=0.01)
    assert list(table)[:9] == list(read_bubbles(truth))
    assert table["time_s"].unique().tolist() == [0, 60, 120]
    assert table["area_mm2"].sum() == pytest.approx(truth["area_mm2"].sum())
    assert (table.groupby("track")["x_mm"].nunique() == 1).all() and table["track"].nunique() == 25
    assert length_unit(read(fiji, interval=60)) == "px"
    assert "time_s" not in read(fiji)


def test_trackpy_with_frame_as_index_and_column():
    table = pd.DataFrame(
        {"y": [5.0, 6], "x": [7.0, 8], "perimeter": 2 * np.pi, "frame": [0, 1], "particle": 0}
    )
    table = read_bubbles(table.set_index("frame", drop=False), interval=2)
    assert table[["time_s", "track", "x_px", "area_px2"]].to_numpy() == pytest.approx(
        np.array([[0, 0, 7, np.pi], [2, 0, 8, np.pi]])
    )


def test_trackmate_with_its_rows_of_names_and_units(read):
    table = read(
        "LABEL,TRACK_ID,POSITION_X,POSITION_Y,POSITION_T,FRAME,RADIUS\n"
        "Label,Track ID,X,Y,T,Frame,Radius\n"
        "Label,Track ID,X,Y,T,Frame,R\n"
        ",,(micron),(micron),(min),,(micron)\n"
        "ID1,0,500,100,0,0,100\nID2,0,510,100,2,1,100\nID3,,900,100,2,1,50\n"
    )
    assert table["time_s"].tolist() == [0, 120, 120] and table["track"].tolist() == [0, 0, 1]
    assert table.loc[0, ["x_mm", "area_mm2"]].tolist() == pytest.approx([0.5, np.pi / 100])


def test_named_columns_and_units(read):
    table = read(
        "t,Cell,cx,cy,Size\n0,b,1,2,3\n0,a,5,2,4\n",
        column=["x=cx", "y=CY", "area=Size", "track=Cell"],
        length_unit="cm",
    )
    assert table[["track", "x_mm", "area_mm2"]].to_numpy().tolist() == [[1, 50, 400], [2, 10, 300]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,t,u\n1,2,3,4\n", "no column of area, diameter"),
        ("x,y,area\n1,2,3\n1.1,2,3\n", "no column of frames or times"),
        (CLEAN.replace("0.125", "-1"), "row 4 under the header: area_mm2 is '-1.0'"),
        (CLEAN.replace("0.125", "inf"), "area_mm2 is 'inf'"),
        (CLEAN.replace("0.125", ""), "area_mm2 is empty"),
        (CLEAN.replace("0.125", "small"), "'small'"),
        (CLEAN.replace("True", "perhaps"), "True or False"),
        (CLEAN.replace("1,90,2", "1,90,1"), "track 1 is twice in frame 1"),
        (CLEAN.replace("1,90,2", "1,91,2"), "frame 1 has several times"),
        (CLEAN.replace("area_mm2", "area"), "area has pixels or no unit"),
        (CLEAN.replace("x_mm", "x (kg)"), r"unit of x \(kg\) is unknown"),
        (CLEAN.replace("0.25,1.75,", "1.75,"), "line 3"),
        ("frame,x,y,area,frame\n0,1,2,3,1\n", "two columns for frame, which differ. Remove one\\.$"),
        (CLEAN.replace("perimeter_mm", "x_um"), "two columns for x"),
    ],
)
def test_unusable_tables(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(("name", "encoding"), [("Results.xls", "ascii"), ("excel.txt", "utf-16")])
def test_text_as_fiji_and_excel_save_it(read, name, encoding, tmp_path):
    (tmp_path / name).write_text(CLEAN.replace(",", "\t"), encoding)
    pd.testing.assert_frame_equal(read_bubbles(tmp_path / name), read(CLEAN))


def test_shapes_speeds_and_verdicts_are_kept_in_our_units(read):
    table = read(
        "x_px,y_px,area_px2,diameter_px,major_px,volume_px3,vx_px_s,angle,confidence,hidden,verdict\n"
        "1,2,4,2,3,8,5,30,,True,Lost tracks\n",
        pixel_size=0.5,
        despite_verdict=True,
    )
    wanted = {"diameter_mm": 1, "major_mm": 1.5, "volume_mm3": 1, "vx_mm_s": 2.5, "angle": 30, "hidden": True}
    assert table.loc[0, list(wanted)].to_dict() == wanted and table["verdict"].tolist() == ["Lost tracks"]


def test_other_tools_details_that_are_not_ours_are_left_out(read):
    table = read("x_mm,y_mm,area_mm2,Major,Angle,Confidence,Volume\n1,2,3,40,170,high,full\n")
    assert list(table)[9:] == []


@pytest.mark.parametrize("text", ["Diameter (µm)\n2000\n", f"volume_mm3\n{4 / 3 * np.pi}\n"])
def test_sizes_alone_are_read_as_given(text, tmp_path):
    (tmp_path / "sizes.csv").write_text(text, "utf-8")
    (table,) = read_tables([tmp_path / "sizes.csv"], estimate=False)
    assert table["area_mm2"].tolist() == pytest.approx([np.pi]) and "track" not in table
    with pytest.raises(InputError, match="no columns x and y"):
        read_bubbles(tmp_path / "sizes.csv")


@pytest.mark.parametrize("option", [{"pixel_size": 0.1}, {"length_unit": "um"}, {"interval": "30s"}])
def test_an_option_must_apply_to_one_table_at_least(read, option):
    with pytest.raises(InputError, match="does not apply to .*table.csv"):
        read(CLEAN, **option)
    bare = pd.DataFrame({"frame": [0, 1], "x": 1, "y": 2, "area": 3})
    pd.testing.assert_frame_equal(read_tables([read(CLEAN), bare], **option)[0], read(CLEAN))


def test_a_later_interval_gives_the_true_times(read):
    assert read(CLEAN, interval=90)["time_s"].max() == 90
    ours = "frame,x_px,y_px,area_px2,verdict\n10,1,2,3,ok\n15,1,2,3,ok\n"
    assert read(ours, interval=30)["time_s"].tolist() == [300, 450]
    released = "frame,time_s,x_px,y_px,area_px2,label\n10,10,1,2,3,1\n15,15,1,2,3,1\n"
    assert read(released, interval=30)["time_s"].tolist() == [300, 450]
    counted = "t,x,y,area\n0,1,2,3\n1,1,2,3\n"
    with pytest.raises(InputError, match="--column frame=NAME"):
        read(counted, interval=30)
    assert read(counted, interval=30, column="frame=t")["time_s"].tolist() == [0, 30]


def test_headers():
    assert is_sizes_header(["centroid-0", "centroid-1", "area"])
    assert not is_sizes_header(["x", "y", "t", "u", "v", "p", "phi"])


@given(st.floats(0.01, 100), st.floats(-1e4, 1e4))
def test_contacts_of_a_honeycomb(size, offset):
    row, column = np.divmod(np.arange(36), 6)
    position = offset + size * np.column_stack([column + row % 2 / 2, row * np.sqrt(0.75)])
    found = contacts(position, np.full(36, 0.9 * np.sqrt(0.75) * size**2))
    inside = (np.minimum(row, column) > 0) & (np.maximum(row, column) < 5)
    assert (found.sides[inside] == 6).all() and not found.rim[inside].any() and found.rim[:6].all()
    assert found.liquid_fraction == pytest.approx(0.1, abs=0.03)


def test_tracks_are_interpolated_and_end_at_zero():
    foam = pd.read_csv(io.StringIO("time,track,area\n0,1,2\n0,2,4\n0,3,6\n10,1,4\n20,1,8\n20,2,8")).assign(
        x=0, y=0, perimeter=1
    )
    assert foam_at(foam, 5.0)["area"].to_dict() == {1: 3, 2: 5, 3: 3}
    assert foam_at(foam, 10.0)["area"].to_dict() == {1: 4, 2: 6, 3: 0}
    assert foam_at(foam, 20.0)["area"].to_dict() == {1: 8, 2: 8, 3: 0}
