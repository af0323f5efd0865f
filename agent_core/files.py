"""Writing files so that a crash or a full disk leaves the old contents whole."""

import errno
import os
import shutil
import tempfile
from pathlib import Path

from protocol.errors import LendwattError


class DiskFull(LendwattError):
    pass


def write_private(path: Path, data: bytes) -> None:
    """Replace a file in one step. Only this user can read the result."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, suffix=".partial")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def require_space(folder: Path, needed_bytes: int) -> None:
    free_bytes = shutil.disk_usage(folder).free
    if free_bytes < needed_bytes:
        raise DiskFull(
            f"The disk that holds {folder} has {human_size(free_bytes)} free and the model needs "
            f"{human_size(needed_bytes)}, so free some space or set LENDWATT_MODELS to a folder "
            "on another disk."
        )


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def human_size(size_bytes: int) -> str:
    return f"{size_bytes / 1e9:.1f} GB" if size_bytes >= 1e9 else f"{size_bytes / 1e6:.0f} MB"
