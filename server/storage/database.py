"""Opens the database, migrates it, and runs transactions off the event loop."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection

from protocol.errors import LendwattError
from protocol.keeping import Occasion
from server.keeping.archive import too_new
from server.keeping.backup import DATABASE
from server.keeping.cupboard import Cupboard, back_up_before_upgrade
from server.keeping.rotation import UPGRADES_KEPT
from server.storage import shared_key, upgrading
from server.storage.sqlite_file import SqliteFile
from server.storage.store import (
    URL_VARIABLE,
    Store,
    is_on_a_server,
    note_url,
    require_same_pool,
    server_of,
    store_of,
)
from server.storage.upgrading import revisions

if TYPE_CHECKING:
    from server.storage.postgres.pulse import Pulse

P = ParamSpec("P")
T = TypeVar("T")

FILE_NAME = DATABASE

_READERS = 3
_LONGEST_ASIDE_S = 0.003

log = logging.getLogger(__name__)


class Database:
    def __init__(self, place: Path, migrate: bool = True, shared: bool = False) -> None:
        """`place` is a pool's folder, or a SQLite file.

        Whoever may migrate is a coordinator or stands in for one. Unless `shared`, it is the only
        such.
        """
        self.coordinator_id: str | None = None  # these two are a shared one's
        self.pulse: Pulse | None = None
        self._readers = ThreadPoolExecutor(_READERS, thread_name_prefix="database-reader")
        # One thread, so results come back in the order in which they were committed.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="database")
        if shared:
            self._join(place)
        else:
            self._open(place, migrate)

    async def run(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        def transact() -> T:
            with self.transaction() as db:
                return query(db, *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._thread, transact)

    async def run_ahead(self, change: Callable[[Connection], None]) -> None:
        """As `run`, for what clients wait on. The event loop stands aside until its statements end.

        Or else each would wait its turn for the interpreter, which takes longer than running it.
        """
        if self.store.is_server:
            await self.run(change)
            return
        (under_way := threading.Lock()).acquire()

        def transact() -> None:
            with self.transaction() as db:
                change(db)
                under_way.release()

        committed = asyncio.get_running_loop().run_in_executor(self._thread, transact)
        under_way.acquire(timeout=_LONGEST_ASIDE_S)
        await committed

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """On a snapshot, so that a long query holds up no commit."""
        look = partial(self._look, query, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._readers, look)

    async def read_in_order(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Its result comes before that of any later commit from here. It takes no write lock."""
        return await self.between_commits(partial(self._look, query, *args, **kwargs))

    async def between_commits(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    def transaction(self, read_only: bool = False) -> AbstractContextManager[Connection]:
        return self._connections.transaction(read_only)

    def stop_waiting(self) -> None:
        """For a server that is away, so that the pool can stop."""
        self._connections.stop_waiting()

    def close(self) -> None:
        self.stop_waiting()
        self._thread.shutdown()
        self._readers.shutdown()
        self._connections.close()

    def upgrade(self) -> None:
        """All migrations in one transaction, with no backup."""
        with self.transaction() as db:
            upgrading.upgrade(db)

    def _look(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        with self.transaction(read_only=True) as db:
            return query(db, *args, **kwargs)

    def _open(self, place: Path, migrate: bool) -> None:
        is_folder = place.is_dir()
        self.store: Store = store_of(place) if is_folder else SqliteFile(place)
        folder, revision = place if is_folder else place.parent, self._known_revision()
        if migrate and self.store.is_server:
            require_same_pool(folder, self.store, has_pool=revision is not None)
        self._connections = self.store.connect(sole=migrate)
        if migrate:
            with self._closed_on_failure():
                self._migrate(folder, revision)
                self._begin(folder)

    def _join(self, folder: Path) -> None:
        if (server := server_of(folder)) is None:
            raise LendwattError(
                f"Several coordinators need PostgreSQL, so set {URL_VARIABLE}, and move a pool "
                "that is on SQLite with `lendwatt database move`."
            )
        self.store = server
        with server.starting():
            if self._known_revision() != revisions()[0]:
                _migrate_alone(folder, server)
            self._connections = connections = server.share()
            self.coordinator_id, self.pulse = connections.id, connections.pulse
            with self._closed_on_failure():
                with self.transaction() as db:
                    shared_key.share(db, folder, server.name)
                self._begin(folder)

    def _known_revision(self) -> str | None:
        if (revision := self.store.revision()) and revision not in revisions():
            raise too_new(self.store.name)
        return revision

    @contextmanager
    def _closed_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    def _migrate(self, folder: Path, revision: str | None) -> None:
        if revision is None:
            self.upgrade()
        elif revision != revisions()[0]:
            self._back_up_and_upgrade(folder)

    def _begin(self, folder: Path) -> None:
        self._connections.migrated()
        if self.store.is_server and not is_on_a_server(folder):
            note_url(folder, self.store.name)

    def _back_up_and_upgrade(self, folder: Path) -> None:
        backup = back_up_before_upgrade(self.store, folder, now := int(time.time()))
        try:
            self.upgrade()
        except Exception:  # nothing changed, and a service that keeps trying must not fill the disk
            backup.unlink()
            raise
        log.warning("The pool's database was upgraded, and %s has it as it was.", backup)
        Cupboard.of(folder).thin_out(Occasion.UPGRADE, UPGRADES_KEPT, now)


def _migrate_alone(folder: Path, server: Store) -> None:
    from server.storage.postgres.locks import InUse

    with closing(server.connect(sole=False)) as link, link.transaction(read_only=True) as db:
        shared_key.fetch(db, folder, server.name)  # for the backup
    try:
        Database(folder).close()
    except InUse:
        raise LendwattError(
            f"This version must upgrade {server.name}, which other coordinators are using, so stop "
            "them all first."
        ) from None
