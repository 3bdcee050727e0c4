import numpy as np

import bubbletool


def test_convert_keeps_every_node_and_says_what_is_not_observed(cli, tmp_path):
    (tmp_path / "piv").mkdir()
    for frame in (1, 2):
        rows = [f"{x} {y} {frame} {x + y} {int(x == y == 0)} 0\n" for x in range(3) for y in range(2)]
        (tmp_path / f"piv/field_A{frame:04}.txt").write_text("# x y u v flags mask\n" + "".join(rows))
    outcome = cli("convert", tmp_path / "piv", "-o", tmp_path / "a.nc", "--time-step", 0.5, "--missing", -7)
    assert "6 nodes at 2 times" in outcome.out and "2 of 12 values of u, v are not observed" in outcome.err
    cli("convert", tmp_path / "a.nc", "-o", tmp_path / "a.csv")
    fields = bubbletool.read_fields(tmp_path / "a.csv")
    np.testing.assert_array_equal(fields.u.sel(time=1), [np.nan, 2, 2, 2, 2, 2])
    assert "is an input" in cli("convert", tmp_path / "a.nc", "-o", tmp_path / "a.nc", status=2).err
