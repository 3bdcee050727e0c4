import ast
import dataclasses
import inspect
import pydoc
import re
import subprocess
import sys
from pathlib import Path
from typing import Literal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bubbletool
from bubbletool.settings import option, resolve, seconds
from tools.stub import stub

STUB = Path(bubbletool.__file__).with_suffix(".pyi")


def test_every_name_loads():
    assert all(callable(getattr(bubbletool, name)) for name in bubbletool.__all__)
    assert {"Run", "Rule", "Extraction"} <= set(dir(bubbletool))


def test_the_stub_is_as_make_stub_writes_it():
    def parts(text):
        body = ast.parse(text).body
        names = {ast.dump(name) for node in body if isinstance(node, ast.ImportFrom) for name in node.names}
        return names, [ast.unparse(node) for node in body if isinstance(node, ast.FunctionDef)]

    assert parts(STUB.read_text(encoding="utf-8")) == parts(stub())


@pytest.mark.parametrize("name", [name for name in bubbletool.__all__ if name.islower()])
def test_help_explains_every_keyword(name):
    function = getattr(bubbletool, name)
    assert "**options" not in pydoc.plain(pydoc.render_doc(function))
    for key, parameter in inspect.signature(function).parameters.items():
        assert parameter.kind is not parameter.KEYWORD_ONLY or re.search(
            rf"`{key}`|  {key}: ", function.__doc__
        )


def test_mypy_catches_a_misspelt_keyword_and_a_wrong_type(tmp_path):
    (tmp_path / "bubbletool").mkdir()
    (tmp_path / "bubbletool/__init__.pyi").write_bytes(STUB.read_bytes())
    program = """import bubbletool
bubbletool.train_pinn("a.nc", adam_steps=5, max_time="2min", field=["phi=vof"], refit=False)
bubbletool.train_pinn("a.nc", adam_step=5)
bubbletool.train_pinn("a.nc", refit="no")
bubbletool.coarsen("a.nc", method="even")
"""
    mypy = [sys.executable, "-m", "mypy", "--ignore-missing-imports", "--no-site-packages", "-c", program]
    result = subprocess.run(mypy, cwd=tmp_path, capture_output=True, text=True)
    assert re.findall(r"^<string>:(\d): error", result.stdout, re.MULTILINE) == ["3", "4", "5"]


@dataclasses.dataclass(frozen=True)
class Settings:
    refit: bool = option(True, "")
    depth: int | None = option(None, "", low=1, high=9)
    size: float = option(1.0, "", above=0)
    centre: tuple[float, ...] = option((), "", low=0)
    method: Literal["a", "b"] | None = option(None, "")
    mask: Path | None = option(None, "")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("refit", value) for value in ("no", 2, [True])),
        *(("depth", value) for value in (2.5, "3", True, np.int64(0), np.float32(10), np.nan, 10**400, [1])),
        *(("size", value) for value in (1e200, 1e-200, np.float32(-1), np.inf, np.nan, "1", 1j, 10**400)),
        *(("centre", value) for value in (np.array([1, -1]), ["a"], [[1]])),
        ("method", "c"),
        ("mask", 3),
    ],
    ids=lambda value: str(value)[:9],
)
def test_a_wrong_type_or_size_is_refused_by_name(name, value):
    with pytest.raises(bubbletool.InputError, match=f"--{name} is"):
        resolve(Settings, {name: value})


def test_numpy_values_become_plain_ones():
    given = {
        "refit": np.False_,
        "depth": np.float64(3),
        "size": np.int8(2),
        "centre": np.arange(2),
        "mask": "a",
    }
    assert repr(resolve(Settings, given)) == repr(Settings(False, 3, 2.0, (0.0, 1.0), None, Path("a")))


@given(number=st.floats(0, 1e6), unit=st.sampled_from([("", 1), ("ms", 1e-3), (" min", 60), ("H", 3600)]))
def test_durations(number, unit):
    assert seconds(f"{number}{unit[0]}") == number * unit[1]


def test_the_api_loads_no_command_line_and_infer_stays_a_function():
    program = """import sys, bubbletool, bubbletool.infer.settings
assert callable(bubbletool.infer) and callable(bubbletool.extract)
assert not {"typer", "bubbletool.cli"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
