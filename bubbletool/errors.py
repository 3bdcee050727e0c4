"""The two kinds of expected error. A message names the file, the cause and the remedy."""

import errno

#: The disk, a quota or the limit on a file's size is full.
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class InputError(ValueError):
    """A wrong call or unusable input (exit status 2)."""


class RunError(RuntimeError):
    """A run that started and failed (exit status 1)."""
