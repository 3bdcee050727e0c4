"""Results go to standard output; remarks and progress go to standard error."""

import contextlib
import logging
import math
import sys
import time
from collections.abc import Iterable, Iterator, Sequence

from bubbletool.progress import Update
from bubbletool.verdict import Verdict

FAILED_VERDICT = 3  #: the exit status when the outputs are written and their verdict has failed
LOG_INTERVAL = 5.0  #: seconds between progress lines in a log


def remark(text: str) -> None:
    with contextlib.suppress(OSError):  # a full log is no reason to lose a job
        print(text, file=sys.stderr, flush=True)


class LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        remark(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def cell(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table whose cells are never cut short or read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(header):
        grid.add_column(name, justify="right" if index else "left")
    for row in rows:
        grid.add_row(*map(cell, row))
    print(title)
    Console(markup=False, highlight=False, emoji=False, width=1000).print(grid)
    print()


def show_verdict(verdict: Verdict) -> None:
    """The first line of a report."""
    print(f"Verdict: {verdict}\n")


def end_with(verdict: Verdict) -> None:
    """The last step of a command that judges its result."""
    if verdict.failed:
        raise SystemExit(FAILED_VERDICT)


def wrote(*paths: object) -> None:
    """A command's last line."""
    print("Wrote " + ", ".join(str(path) for path in paths if path is not None))


@contextlib.contextmanager
def show_progress(label: str, total: float | None) -> Iterator[Update]:
    """A bar on a terminal, and plain lines in a log."""
    if sys.stderr.isatty():
        from rich import progress
        from rich.console import Console

        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[note]}", markup=False),
        )
        with progress.Progress(*columns, console=Console(stderr=True)) as bar:
            task = bar.add_task(label, total=total, note="")
            yield lambda done, note: bar.update(task, completed=done, note=note)
        return
    last = time.monotonic()

    def update(done: float, note: str) -> None:
        nonlocal last
        if time.monotonic() - last >= LOG_INTERVAL:
            last = time.monotonic()
            amount = f"{done:g} of {total:g}" if total else f"{done:g}"
            remark(f"{label}: {amount} {note}".rstrip())

    yield update
