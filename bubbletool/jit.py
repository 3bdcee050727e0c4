"""Compiling loops with Numba."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, which keeps the machine code on disk if there is anywhere to write it."""

    def decorate(function: Function) -> Function:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # a read-only install and no home, as in a container
            return numba.njit(**options)(function)

    return decorate
