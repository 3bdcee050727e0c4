import re
import shlex

import pytest

from bubbletool import InputError, read_fields


@pytest.fixture
def advised():
    """Reads a source that is refused for `cause`, with the first `count` options that the refusal advises."""

    def follow(source, cause, count=1, skip=0, **options):
        with pytest.raises(InputError, match=cause) as refusal:
            read_fields(source, **options)
        advice = re.findall(r"--([\w-]+) ('[^']*'|\S+?(?=[.,;]?(?:\s|$)))", str(refusal.value))
        for name, value in advice[skip : skip + count]:
            value = shlex.split(value)[0]
            options[name] = [*options.get(name, []), value] if name in ("field", "missing") else value
        return read_fields(source, **options)

    return follow


@pytest.fixture
def rows(grid_flow):
    return grid_flow.to_dataframe().reset_index().rename(columns={"time": "t"}).drop(columns="node")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="flow.csv"):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save
