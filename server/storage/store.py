"""Where a pool keeps its state: a SQLite file in its folder, or the PostgreSQL that it names."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from sqlalchemy import Connection

from protocol.errors import LendwattError
from server.keeping import disk
from server.keeping.backup import DATABASE, KEY, Source
from server.storage.sqlite_file import SqliteFile

if TYPE_CHECKING:
    from server.storage.postgres.server import Postgres

URL_VARIABLE = "LENDWATT_DATABASE_URL"
URL_FILE = "database-url"


class Connections(Protocol):
    def transaction(self, read_only: bool) -> AbstractContextManager[Connection]:
        """Those that write run one after another. Those that read each see one snapshot."""

    def migrated(self) -> None:
        """Called once the schema is this version's."""

    def stop_waiting(self) -> None: ...

    def close(self) -> None: ...


class Store(Source, Protocol):
    @property
    def name(self) -> str:
        """For messages to the operator, so with no password."""

    @property
    def engine(self) -> str: ...

    @property
    def is_server(self) -> bool: ...

    def revision(self) -> str | None: ...

    def connect(self, sole: bool) -> Connections: ...

    def rewrite(self) -> bool: ...

    def empty_log(self) -> bool: ...


def store_of(folder: Path) -> Store:
    return server_of(folder) or SqliteFile(folder / DATABASE)


def server_of(folder: Path) -> "Postgres | None":
    """The folder remembers a server, so that no forgotten or stale variable starts other books."""
    noted = _noted_url(folder)
    if not (url := os.environ.get(URL_VARIABLE, "").strip() or noted):
        return None
    if not noted and (folder / DATABASE).exists():
        raise LendwattError(
            f"{URL_VARIABLE} is set, but the pool in {folder} is on SQLite, so unset it, or move "
            "the pool with `lendwatt database move`."
        )
    server = postgres_at(url)
    if noted and (known := postgres_at(noted)).place != server.place:
        raise LendwattError(
            f"{URL_VARIABLE} names {server.name}, but the pool in {folder} is in {known.name}, so "
            f"correct the variable, or {folder / URL_FILE} if the database has moved."
        )
    return server


def postgres_at(url: str) -> "Postgres":
    try:
        from server.storage.postgres.server import Postgres
    except ImportError:
        raise LendwattError(
            "PostgreSQL needs a driver that is not installed, so install `lendwatt[postgres]`, or "
            "in a clone run `scripts/setup postgres`."
        ) from None
    return Postgres(url)


def require_same_pool(folder: Path, server: Store, has_pool: bool) -> None:
    """A pool's key is in its folder, and is of no use without its database, or the other way."""
    has_key, is_known = (folder / KEY).exists(), is_on_a_server(folder)
    if has_key and is_known and not has_pool:
        raise LendwattError(
            f"{server.name} is empty, but {folder} is of a pool that has run, so correct the URL "
            "or restore a backup."
        )
    if has_pool and not (has_key or is_known):
        raise LendwattError(
            f"{server.name} holds a pool whose key is not in {folder}, so copy that pool's folder "
            "here, or use a new database."
        )


def is_on_a_server(folder: Path) -> bool:
    return (folder / URL_FILE).exists()


def note_url(folder: Path, url: str) -> None:
    with disk.new_file(folder / URL_FILE) as file:
        file.write(f"{url}\n".encode())


def _noted_url(folder: Path) -> str | None:
    if not is_on_a_server(folder):
        return None
    data = (path := folder / URL_FILE).read_bytes()
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    if not (url := data.decode(encoding, "replace").strip()):
        raise LendwattError(f"{path} is empty, so write the URL of the pool's database in it.")
    return url
