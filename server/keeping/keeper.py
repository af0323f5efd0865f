"""A running pool's backups, one at a time, on request and on its schedule."""

import asyncio
import logging
import os
import threading
from pathlib import Path

from protocol.alerts import AlertKind
from protocol.errors import LendwattError
from protocol.keeping import BackupInfo, Backups, Occasion, Schedule
from server.errors import RequestError, invalid
from server.keeping import rotation
from server.keeping.backup import write_backup
from server.keeping.cupboard import Cupboard
from server.storage import settings
from server.storage.database import Database
from server.watch.alerts import Alerts
from server.watch.rules import Key

SETTING = "backups"

_PATIENCE_S = 20.0  # less than a client or a proxy waits for a reply
_MOST_LISTED = 500
_FAILED = Key(AlertKind.BACKUP_FAILED, "")
_ADVICE = "It is tried again every ten minutes, or at once when the schedule is set again."

log = logging.getLogger(__name__)


class Keeper:
    def __init__(self, database: Database, folder: Path, alerts: Alerts) -> None:
        self._database = database
        self._alerts = alerts
        self._folder = folder
        with database.transaction(read_only=True) as db:
            self._take_up(settings.read(db, SETTING, Schedule))
        self._latest: tuple[BackupInfo, asyncio.Task[None]] | None = None
        self._starting = asyncio.Lock()
        self._stop = threading.Event()
        self._failed_at: int | None = None

    async def reload(self) -> None:
        self._take_up(await self._database.read(settings.read, SETTING, Schedule))

    async def describe(self, now: int) -> Backups:
        kept = await asyncio.to_thread(self._cupboard.listing)
        making, alert = self._making(), self._alerts.open.get(_FAILED)
        return Backups(
            schedule=self._schedule,
            folder=str(self._cupboard.chosen or self._cupboard.own),
            next_at=rotation.next_at(self._schedule, kept, self._failed_at, now),
            problem=alert.summary if alert else None,
            backups=[
                *([making] if making else []),
                *(b for b in kept[:_MOST_LISTED] if not making or b.name != making.name),
            ],
        )

    async def set_schedule(self, schedule: Schedule) -> None:
        if schedule.every_s or schedule.folder != self._schedule.folder:
            await asyncio.to_thread(_require_usable, schedule.folder)
        await self._database.run(settings.write, SETTING, schedule)
        self._take_up(schedule)
        self._failed_at = None
        if schedule.every_s is None:
            self._alerts.clear(*_FAILED)

    async def start(self, occasion: Occasion, batch_files: bool, now: int) -> asyncio.Task[None]:
        """The task has the backup's name."""
        async with self._starting:
            if self._making():
                message = "A backup is being made already, so try again when it is done."
                raise RequestError(409, message, code="backup_under_way")
            path = await asyncio.to_thread(self._cupboard.place_for, occasion, now)
            info = rotation.described(path.name, self._cupboard.tag, None)
            assert info
            task = asyncio.create_task(self._make(path, batch_files, now), name=path.name)
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
            self._latest = info, task
            return task

    async def wait_for(self, name: str) -> BackupInfo:
        """For a while only: its size is None if it is still being made. Raises why it failed."""
        if self._latest and self._latest[0].name == name:
            info, task = self._latest
            await asyncio.wait([task], timeout=_PATIENCE_S)
            if not task.done():
                return info
            task.result()
        path = await self.path_of(name)
        found = rotation.described(name, self._cupboard.tag, path.stat().st_size)
        assert found
        return found

    async def path_of(self, name: str) -> Path:
        if path := await asyncio.to_thread(self._cupboard.find, name):
            return path
        message = f"There is no backup {name[:100]!r}, so check `lendwatt backups`."
        raise RequestError(404, message, code="not_found")

    async def discard(self, name: str) -> BackupInfo:
        info = await self.wait_for(name)
        await asyncio.to_thread((await self.path_of(name)).unlink, missing_ok=True)
        return info

    async def do_what_is_due(self, now: int) -> None:
        schedule, cupboard = self._schedule, self._cupboard
        if (await self.describe(now)).next_at == now and self._is_idle():
            try:
                await asyncio.shield(
                    await self.start(Occasion.SCHEDULED, schedule.batch_files, now)
                )
            except (LendwattError, OSError) as error:
                self._failed_at = now
                self._alerts.raise_(_FAILED.kind, str(error), _ADVICE)
            else:
                self._failed_at = None
                self._alerts.clear(*_FAILED)
                await asyncio.to_thread(cupboard.thin_out, Occasion.SCHEDULED, schedule.keep, now)
        if self._is_idle():
            await asyncio.to_thread(cupboard.tidy, now)

    async def close(self) -> None:
        self._stop.set()
        if self._latest:
            await asyncio.wait([self._latest[1]])

    def _take_up(self, kept: Schedule | None) -> None:
        self._schedule = kept or Schedule()
        self._cupboard = Cupboard.of(self._folder, self._schedule.folder)

    def _is_idle(self) -> bool:
        return not (self._making() or self._starting.locked())

    def _making(self) -> BackupInfo | None:
        return self._latest[0] if self._latest and not self._latest[1].done() else None

    async def _make(self, path: Path, batch_files: bool, now: int) -> None:
        source = self._database.store
        try:
            await asyncio.to_thread(
                write_backup, source, self._folder, path, now, batch_files, self._stop
            )
        except RequestError:
            raise
        except LendwattError as error:
            raise RequestError(503, str(error), code="backup_failed") from None
        except Exception:
            message = "The backup was given up as the pool is stopping, so try again later."
            if not self._stop.is_set():
                log.exception("A backup failed.")
                message = "The backup failed, and the pool's log says why."
            raise RequestError(503, message, code="backup_failed") from None


def _require_usable(folder: str | None) -> None:
    if folder is None:
        return
    if not Path(folder).is_absolute():
        problem = "is not a full path, so give one"
    elif not os.path.isdir(folder):  # noqa: PTH112  (Path raises on a name that is too long)
        problem = "is not a folder on the pool's computer, so make or mount it first"
    elif not os.access(folder, os.W_OK | os.X_OK):
        problem = "cannot be written by the pool, so change its permissions, or its service's"
    else:
        return
    raise invalid(f"{folder!r} {problem}.", "folder")
