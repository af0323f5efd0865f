"""Disk space that is set aside, so that answers under way can be posted when the disk fills."""

import contextlib
import os
import shutil
from pathlib import Path

RESERVE_BYTES = 8 * 2**20
LEAST_FREE_BYTES = 2**20

_PIECE_BYTES = 2**16  # glibc keeps for good the most that a thread has held, and any may do this


class Reserve:
    def __init__(self, path: Path) -> None:
        self._path = path

    def keep(self) -> bool:
        """Return whether the disk has room beside it. If not, it is given up."""
        try:
            missing = RESERVE_BYTES - (self._path.stat().st_size if self._path.exists() else 0)
            if shutil.disk_usage(self._path.parent).free >= missing + LEAST_FREE_BYTES:
                if missing:
                    self._fill()
                return True
        except OSError:
            pass
        self.give_up()
        return False

    def give_up(self) -> None:
        with contextlib.suppress(OSError):
            self._path.unlink()

    def _fill(self) -> None:
        """Zeros would take no room on a disk that compresses."""
        with self._path.open("wb") as file:
            for at in range(0, RESERVE_BYTES, _PIECE_BYTES):
                file.write(os.urandom(min(_PIECE_BYTES, RESERVE_BYTES - at)))
