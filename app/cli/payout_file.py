"""Writes a batch's file, whole or not at all, and never over another."""

import contextlib
import tempfile
from pathlib import Path

from protocol.errors import LendwattError
from server.keeping import disk


def require_free(name: str | None) -> None:
    """Find out before a batch is made whether its file could be written."""
    path = Path(name or "batch.csv").absolute()
    if name:
        disk.require_new(path)
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        problem = f"{path.parent} cannot be written ({error.strerror})"
        raise LendwattError(f"{problem}, so name a file elsewhere with --output.") from None


def write(name: str, data: bytes) -> str:
    """Return its full path. Only this user can read it, since it holds people's addresses."""
    path = Path(name).absolute()
    with contextlib.suppress(OSError):
        if path.is_file() and path.read_bytes() == data:
            return str(path)
    with disk.new_file(path) as file:  # half a file would pay half the owners
        file.write(data)
    return str(path)
