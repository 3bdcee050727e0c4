import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bubbletool import InputError, table_layout, tables

CLEAN = "x,y,p\n0.5,1.125,1200.5\n-2,3.25,7\n"


def is_header(cells):
    return {"x", "y"} <= set(cells)


def read_table(path, is_header):
    return tables.read_rows(table_layout.find_layout(path, is_header))


def read(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    return read_table(tmp_path / "a.csv", is_header)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,,\n  \n"),
        CLEAN.replace("-", "−"),
        CLEAN.replace(",", ";").replace(".", ","),
        "x;y;p\n0,5;1,125;1.200,5\n-2;3,25;7\n",
        "x;y;p\n0,5;1,125;1.2005e3\n-2;3,25;7\n",
        '"x","y","p"\n"0,5","1,125","1200,5"\n"-2","3,25","7"\n',
        CLEAN.replace("1200.5", '"1,200.5"'),
        "Run 4, with x and y in mm\n\n" + CLEAN,
        CLEAN.replace("7\n", "7,,\n"),
        CLEAN.replace("1200.5", "1.2005D+03"),
        "sep=,\n" + CLEAN,
        "# " + CLEAN + "# the end\n",
        CLEAN.replace("p\n", "p\nmm,mm,1\n"),
        CLEAN.replace("-2", "x,y,p\n-2"),
        'TITLE = "a"\nVARIABLES = "x", "y", "p"\nZONE I=2, J=1\n0.5 1.125 1200.5\n-2 3.25 7\n',
    ],
)
def test_every_spelling_gives_the_same_table(tmp_path, text):
    table = read(tmp_path, text)
    assert list(table) == ["x", "y", "p"]
    assert table.to_numpy(float).tolist() == [[0.5, 1.125, 1200.5], [-2, 3.25, 7]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y,p\n", "no rows"),
        ("x,y,p\n1,2,3\n4,5", "cut short"),
        ("x,y,p\n0,5,1,5,2,5\n", "decimal commas"),
        ("x y p\n1 2 3\n4 5\n6 7 8\n", "line 3,"),
        ("x,y,p\n" + "1,2,3\n" * 400 + "1,2,3,4\n", "line 402"),
        ("x,y,p\n1,2,3\n\n# note\n4,5\n6,7,8\n", "line 5, has 2 cells for 3 columns. Mend"),
        ("x,y,p\n1,2\n4,5\n", "line 2,"),
        ("x y p\n1 2 3\n4 5 \n6 7 8\n", "line 3,"),
        ('x,y,p\n1,2,"1,234"\n', "may group thousands"),
    ],
)
def test_a_damaged_or_ambiguous_table_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize("size", range(20, 26))
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_the_size_of_blocks_changes_nothing(tmp_path, monkeypatch, size, end):
    monkeypatch.setattr(tables, "BLOCK_BYTES", size)
    text = '\ufeffµ "title\nx,y\n' + "".join(f"{n},0.5\n" for n in range(12)) + "\n" * 30
    assert read(tmp_path, text.replace("\n", end))["x"].tolist() == list(range(12))


@pytest.mark.parametrize("before", [300, 301, 302])
def test_a_long_row_is_named_wherever_it_falls_in_a_block(tmp_path, monkeypatch, before):
    monkeypatch.setattr(tables, "BLOCK_BYTES", 4 * 301)
    with pytest.raises(InputError, match=f"line {before + 2},"):
        read(tmp_path, "x,y\n" + "1,2\n" * before + "1,2,3\n")


def test_text_stays_text_and_empty_cells_are_missing(tmp_path):
    table = read(tmp_path, "x,y,neighbours,rim\n#N/A,2,3 4 5,True\n1,,100 200,False\n")
    assert table["neighbours"].tolist() == ["3 4 5", "100 200"]
    assert table["rim"].tolist() == [True, False]
    np.testing.assert_array_equal(table[["x", "y"]], [[np.nan, 2], [1, np.nan]])


def test_decimal_commas_that_begin_far_down(tmp_path):
    assert read(tmp_path, "x;y\n" + "1;2\n" * 400 + "0,5;2\n")["x"].iloc[-1] == 0.5


def test_the_sheet_with_the_header_is_found(tmp_path):
    table = pd.DataFrame({"x": [0.5, 1.0], "y": [2.0, 3.5]})
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="About")
        table.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.xlsx", is_header), table)
    assert table_layout.column_names(tmp_path / "a.xlsx", lambda cells: "z" in cells) is None


@given(
    st.lists(st.tuples(*[st.floats(-1e9, 1e9, allow_subnormal=False)] * 2), min_size=1, max_size=5),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), (" ", "."), (" ", ","), ("|", ".")]),
)
def test_any_numbers_come_back(tmp_path_factory, rows, spelling):
    rows = [(0.5, 0.25), *rows]
    text = pd.DataFrame(rows, columns=["x", "y"]).to_csv(sep=spelling[0], decimal=spelling[1], index=False)
    np.testing.assert_allclose(read(tmp_path_factory.mktemp("t"), text), rows, rtol=1e-11)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("name", ["a.txt", "a.xls"])
def test_text_as_excel_and_fiji_save_it(tmp_path, encoding, name):
    mark = "\ufeff" * encoding.endswith("be")
    (tmp_path / name).write_text(f"{mark}x\ty\td (µm)\r\n1\t2\t3.5\r\n", encoding)
    assert read_table(tmp_path / name, is_header).to_dict("list") == {
        "x": [1],
        "y": [2],
        "d (µm)": [3.5],
    }


def test_one_column_and_repeated_names(tmp_path):
    (tmp_path / "a.csv").write_text("d\n1,5\n\n2,25\n")
    assert read_table(tmp_path / "a.csv", lambda cells: cells == ["d"])["d"].tolist() == [1.5, 2.25]
    assert list(read(tmp_path, "x,y,x\n1,2,1\n")) == ["x", "y", "x"]


def test_a_stray_quote_swallows_no_rows(tmp_path):
    assert read(tmp_path, 'x,y,note\n1,2,"a\n3,4,b\n')["x"].tolist() == [1, 3]
