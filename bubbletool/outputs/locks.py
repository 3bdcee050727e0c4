"""Holding an output, so that two jobs never write it at once."""

import contextlib
import errno
from collections.abc import Iterator
from pathlib import Path

from bubbletool.errors import InputError
from bubbletool.outputs.files import PathLike, real

#: What `flock` gives on mounts that have no locks, as some of NFS, Lustre and Cray. 524 is Linux's ENOTSUPP.
NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, 524)
#: There a job holds a lease, which another may take once it has not been renewed for so many seconds.
LEASE = 15.0


def _lock_file(path: PathLike, ending: str) -> Path:
    target = real(path)
    if target.is_dir():
        return target / f".bubbletool.{ending}"
    return target.with_name(f".{target.name}.{ending}")


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


@contextlib.contextmanager
def sole_writer(path: PathLike) -> Iterator[None]:
    """Hold a file or folder, so that a second job with the same output stops.

    A killed job blocks no other: the operating system drops its lock, and its lease runs out.
    """
    import filelock

    lock = _lock_file(path, "lock")
    with contextlib.ExitStack() as held:
        try:
            try:
                held.enter_context(filelock.FileLock(lock, fallback_to_soft=False).acquire(blocking=False))
            except OSError as error:
                if error.errno not in NO_LOCKS:
                    raise
                _remove(lock)
                lease = filelock.SoftFileLease(_lock_file(path, "lease"), lease_duration=LEASE)
                held.enter_context(lease.acquire(timeout=1.2 * LEASE))
        except filelock.Timeout:
            raise InputError(
                f"Another job is writing {path}. Wait for it, or choose another output."
            ) from None
        held.callback(_remove, lock)
        yield
