"""The command line: parse, call the API, print. Modules here import the library only when they run."""

import errno
import gc
import importlib
import io
import logging
import pkgutil
import shlex
import signal
import sys
from typing import Annotated

import typer

from bubbletool import __version__, progress, provenance
from bubbletool.cli import console
from bubbletool.cli.options import tidy_help
from bubbletool.errors import InputError, RunError
from bubbletool.provenance import readable

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
WRONG_PATH = {
    *(errno.ENOENT, errno.EACCES, errno.EPERM, errno.EISDIR, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)
}
#: The order in `--help`: each pipeline's steps, then what both share. Any other command follows these.
ORDER = [
    *("convert", "coarsen", "train-pinn", "infer", "extract", "train-segmenter", "learn-rules"),
    *("predict", "measure", "score", "plot"),
]


def _add_commands() -> None:
    """`cli/some_name.py` is `bubbletool some-name` if it has a `command`, or an `app` of subcommands.

    A module whose name extends that of an `app`, as `simulate_raft` does, is left to that app.
    """
    names = {found.name.replace("_", "-") for found in pkgutil.iter_modules(__path__)}
    for name in [*(name for name in ORDER if name in names), *sorted(names - set(ORDER))]:
        if "-" in name and name.partition("-")[0] in names:
            continue
        module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        elif hasattr(module, "command"):
            app.command(name)(module.command)


_add_commands()
tidy_help(app)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"bubbletool {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Physics-informed models of bubbly flows and readable growth rules of foams.

    Flow: coarsen, train-pinn, predict, score. Foam: extract, learn-rules, predict, score.
    """


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit status."""
    log, handler = logging.getLogger("bubbletool"), console.LogHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    command = provenance.command.set(readable(shlex.join(["bubbletool", *arguments])))
    display = progress.display.set(console.show_progress)
    try:
        app(arguments, prog_name="bubbletool")
    except SystemExit as end:
        return int(end.code or 0)
    except (InputError, RunError) as error:
        console.remark(f"Error: {error}")
        return 2 if isinstance(error, InputError) else 1
    except OSError as error:
        if error.errno not in WRONG_PATH:
            raise
        console.remark(f"Error: {error.filename}: {error.strerror}. Check the path.")
        return 2
    except MemoryError:
        console.remark("Error: out of memory. Use less data, or ask for more memory.")
        return 1
    finally:
        log.removeHandler(handler)
        provenance.command.reset(command)
        progress.display.reset(display)
    return 0


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name need not be valid text
    # Leaving by an exception removes half-written outputs.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    status = run(sys.argv[1:])
    gc.freeze()  # with TensorFlow loaded, the last collection would take a second
    sys.exit(status)
