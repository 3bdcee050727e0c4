"""A folder of files with the time, or the number of a step, in their names."""

import contextlib
import dataclasses
import functools
import logging
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bubbletool.errors import InputError
from bubbletool.flow.readers.names import listing
from bubbletool.flow.readers.source import Part, Request, Source

log = logging.getLogger(__name__)

_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")


def has_ending(file: Path) -> bool:
    """Fluent and Basilisk write names such as `flow-0.25`, whose `.25` is no ending."""
    return bool(re.fullmatch(r"\.[a-zA-Z]\w*", file.suffix))


def _stem(file: Path) -> str:
    return file.stem if has_ending(file) else file.name


def files_in(folder: Path) -> list[Path]:
    """Those with a number in their names, but for hidden files and editors' copies."""
    shown = (file for file in folder.iterdir() if not file.name.startswith((".", "~")))
    return sorted(file for file in shown if _NUMBER.search(_stem(file)))


def check_one_series(folder: Path, files: list[Path]) -> None:
    examples = {_NUMBER.sub("#", file.name).lower(): file.name for file in files}
    if len(examples) > 1:
        raise InputError(
            f"{folder} holds several series ({listing(examples.values(), 4)}). Give each its own folder."
        )


def _counts_after_dot(numbers: list[str], before: str) -> bool:
    """Whether `0.1, 0.2 ... 0.10` are a constant and a count, as in ParaView's `name0.N.csv`."""
    heads, _, tails = zip(*(number.partition(".") for number in numbers), strict=True)
    are_counts = all(tail.isdigit() and tail == str(int(tail)) for tail in tails)
    if len(set(heads)) > 1 or not are_counts:
        return False
    # Decimals of unlike lengths would not end in a zero.
    unlike_lengths = len(set(map(len, tails))) > 1
    if unlike_lengths and any(tail.endswith("0") and tail != "0" for tail in tails):
        return True
    in_a_word = before[-1:].isalpha() and not re.search(r"(^|[^a-z])(t|time)$", before.lower())
    consecutive = (np.diff(sorted(map(int, tails))) == 1).all()
    return in_a_word and bool(consecutive)


def times_in_names(request: Request) -> list[float]:
    """For each of the request's files, the number that differs between the names."""
    files = request.files
    found = [_NUMBER.findall(_stem(file)) for file in files]
    varying = [place for place, numbers in enumerate(zip(*found, strict=True)) if len(set(numbers)) > 1]
    if len(varying) > 1:
        raise InputError(
            f"{request.path}: more than one number differs between names such as {files[0].name} and "
            f"{files[-1].name}. Leave only the time in them, or export a Time column."
        )
    place = varying[0] if varying else -1
    numbers = [each[place] for each in found]
    in_first_name = list(_NUMBER.finditer(_stem(files[0])))[place]
    if len(files) > 1 and _counts_after_dot(numbers, _stem(files[0])[: in_first_name.start()]):
        numbers = [number.partition(".")[2] for number in numbers]
    times = [float(number) for number in numbers]

    last = f"{files[int(np.argmax(times))].name} gives {max(times):.12g}"
    if request.options.time_step:
        log.info("Times are from the file names: %s steps of %s.", last, request.options.time_step)
    elif all(number.isdigit() for number in numbers):
        log.info("Times are from the file names: %s. If those count steps, give --time-step.", last)
    else:
        log.info("Times are from the file names: %s.", last)
    return times


def file_by_file(read: Callable[[Request], Source], request: Request) -> Source:
    """A folder, by a reader of single files. One is open at a time."""
    files = request.files
    open_now = request.cleanup.enter_context(contextlib.ExitStack())

    @functools.lru_cache(1)
    def opened(file: Path) -> Source:
        open_now.close()
        return read(dataclasses.replace(request, path=file, files=[file], cleanup=open_now))

    def load(file: Path, index: int) -> Part:
        _, loader = opened(file).parts[index]
        return loader()

    first = opened(files[0])
    named_times = times_in_names(request) if first.timeless else None
    parts = []
    for place, file in enumerate(files):
        source = opened(file)
        if source.naming.labels != first.naming.labels or source.naming.units != first.naming.units:
            raise InputError(f"{file} has other variables or units than {files[0].name}. Move it away.")
        if source.attrs.get("verdict") != first.attrs.get("verdict") and not request.options.despite_verdict:
            raise InputError(
                f"{file} has another verdict than {files[0].name}. Read it alone, or add --despite-verdict."
            )
        for index, (own_time, _) in enumerate(source.parts):
            time = named_times[place] if named_times else own_time
            parts.append((time, functools.partial(load, file, index)))
    return dataclasses.replace(first, parts=list(parts), timeless=False)
