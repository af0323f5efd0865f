"""Writes one backup. It blocks, and works whether or not the pool runs."""

import threading
from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path
from typing import Protocol

from server.keeping import archive, disk
from server.keeping.archive import Contents, Part
from server.keeping.tables import left_out_of_backups

DATABASE: Part = "pool.sqlite3"
KEY: Part = "pool-key.pem"
SETTINGS: Part = "settings.json"


class Source(Protocol):
    """All that a backup needs of a kind of database."""

    @property
    def kind(self) -> str: ...

    def size_bytes(self, left_out: Collection[str]) -> int: ...

    def copy(self, target: Path, left_out: Collection[str], stop: threading.Event) -> str:
        """Write one snapshot, less those tables' rows, and return its schema's revision."""


def write_backup(
    source: Source,
    pool_folder: Path,
    target: Path,
    now: int,
    batch_files: bool = False,
    stop: threading.Event | None = None,
    purpose: str = "A backup",
) -> None:
    left_out, stop = left_out_of_backups(batch_files), stop or threading.Event()
    with disk.appearing(target) as partial:
        disk.require_room(target.parent, 2 * source.size_bytes(left_out), purpose)
        parts = {DATABASE: partial.with_name(DATABASE)}
        revision = source.copy(parts[DATABASE], left_out, stop)
        for name in (KEY, SETTINGS):
            if (pool_folder / name).exists():  # copied, as settings may change meanwhile
                parts[name] = partial.with_name(name)
                parts[name].write_bytes((pool_folder / name).read_bytes())
        contents = Contents(
            made_at=now,
            lendwatt=version("lendwatt"),
            database=source.kind,
            revision=revision,
            batch_files=batch_files,
            parts={name: archive.checksum_of(path) for name, path in parts.items()},
        )
        with disk.durable(partial) as file:
            archive.pack(file, contents, parts, stop)
