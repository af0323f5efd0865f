"""Room on a disk, and files that appear whole or not at all."""

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from protocol.errors import LendwattError
from server.errors import RequestError

SPARE_BYTES = 32 * 2**20  # left for the books

_SCRATCH = ".lendwatt-partial-"
_ABANDONED_AFTER_S = 3600


def require_room(folder: Path, needed_bytes: int, purpose: str) -> None:
    needed, free = needed_bytes + SPARE_BYTES, shutil.disk_usage(folder).free
    if free < needed:
        message = (
            f"{purpose} needs {needed / 1e6:,.0f} MB in {folder} and {free / 1e6:,.0f} MB is free, "
            "so free some space there."
        )
        raise RequestError(507, message, code="no_room")


def require_new(path: Path) -> None:
    if os.path.lexists(path):
        raise LendwattError(f"{path} exists already, so name another file.")
    if not path.parent.is_dir():
        raise LendwattError(f"There is no folder {path.parent}, so make or mount it first.")


@contextlib.contextmanager
def appearing(target: Path) -> Iterator[Path]:
    """Yield a path in a private folder beside the target, which it becomes if all goes well."""
    require_new(target)
    try:
        with scratch_in(target.parent) as scratch:
            yield (partial := scratch / "partial")
            require_new(target)
            partial.rename(target)
    except OSError as error:
        raise LendwattError(
            f"{target} cannot be written ({error.strerror}), so mend that or choose another place."
        ) from None
    flush_names(target.parent)


@contextlib.contextmanager
def durable(path: Path) -> Iterator[IO[bytes]]:
    """A new file that only this user can read, on the disk when the block ends."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextlib.contextmanager
def new_file(target: Path) -> Iterator[IO[bytes]]:
    with appearing(target) as partial, durable(partial) as file:
        yield file


@contextlib.contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    clear_abandoned(folder)
    with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=folder) as scratch:
        yield Path(scratch)


def clear_abandoned(folder: Path) -> None:
    """What a crash left half made. Another process may be at work in a folder that is newer."""
    for scratch in folder.glob(f"{_SCRATCH}*"):
        with contextlib.suppress(OSError):
            used_at = max(path.stat().st_mtime for path in (scratch, *scratch.iterdir()))
            if time.time() - used_at > _ABANDONED_AFTER_S:
                shutil.rmtree(scratch)


def flush_names(folder: Path) -> None:
    """Make a rename outlast a power cut, where the system offers a way."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
