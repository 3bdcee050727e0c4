"""`bubbletool doctor`"""

from typing import Any

from bubbletool.api.options import OPTIONS
from bubbletool.cli import console
from bubbletool.cli.options import with_options


@with_options(OPTIONS["doctor"])
def command(**options: Any) -> None:
    """Report versions and devices, and run a one-second compiled self-test.

    Example: bubbletool doctor --device gpu
    """
    from bubbletool.api.doctor import self_test, versions

    console.table("Versions", ["package", "version"], versions().items())
    console.table("Self-test: passed", ["item", "result"], self_test(**options).items())
