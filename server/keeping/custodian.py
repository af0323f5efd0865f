"""Looks after a running pool's data: the rounds that recur, and the steps of an erasure."""

import asyncio
import contextlib
import logging
from collections.abc import Sequence

from sqlalchemy import Connection

from protocol.errors import LendwattError
from protocol.keeping import Erasure, ErasurePlan
from server.batches.runner import Runner
from server.coordinator import Coordinator, now
from server.errors import RequestError
from server.keeping import erasure, retention, traces
from server.keeping.export import Exporter
from server.keeping.keeper import Keeper
from server.keeping.tables import TREATMENTS, Erasing
from server.storage import batches, files, machines, members

_ROUND_S = 60.0
_ROUNDS_BETWEEN_PRUNINGS = 60
_BATCHES_END_WITHIN_S = 30.0

log = logging.getLogger(__name__)


class Custodian:
    def __init__(self, coordinator: Coordinator, runner: Runner) -> None:
        self.keeper = Keeper(coordinator.database, coordinator.config.folder, coordinator.alerts)
        self.exporter = Exporter(coordinator)
        self._coordinator = coordinator
        self._database = coordinator.database
        self._runner = runner
        self._asked = asyncio.Event()
        self._erasing = asyncio.Lock()

    async def prepare(self) -> None:
        """Before the pool serves."""
        try:
            if not await traces.wipe(self._database, serving=False):
                log.warning("Traces of an erased member stay until a start with more free disk.")
        except LendwattError as error:
            log.warning("Traces of an erased member stay until the next start. %s", error)

    async def run(self) -> None:
        rounds = 0
        try:
            while True:
                prune = self._asked.is_set() or rounds % _ROUNDS_BETWEEN_PRUNINGS == 0
                self._asked.clear()
                try:
                    await self.keeper.do_what_is_due(now())
                    if prune:
                        await retention.prune(self._database, now())
                except Exception as error:  # whatever it was, the next round may succeed
                    log.warning("Deleting old backups and history is put off: %s", error)
                rounds += 1
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._asked.wait(), _ROUND_S)
        finally:
            await self.keeper.close()

    def round_soon(self) -> None:
        self._asked.set()

    async def erase(self, member_id: str, unsettled: bool) -> Erasure:
        database, unit = self._database, self._coordinator.bookkeeper.books.terms.unit

        def finish(db: Connection) -> None:
            erasure.erase(db, member_id)
            traces.note(db)

        async def planned() -> ErasurePlan:
            await self._coordinator.bookkeeper.flush()
            plan = await database.read(erasure.plan, member_id, unit)
            if not unsettled:
                erasure.require_settled(plan)
            return plan

        async with self._erasing:
            await planned()
            await self._cut_off(member_id)
            plan = await planned()  # its last answers have been billed since
            await self._delete_the_bulk(member_id)
            await database.run(finish)
            wiped = await traces.wipe(database, serving=True)
        return Erasure(
            member_id=member_id,
            now_called=erasure.new_name(member_id),
            unit=unit,
            standing=plan.standing,
            wiped=wiped,
            older_backups=len((await self.keeper.describe(now())).backups),
        )

    async def _cut_off(self, member_id: str) -> None:
        def remove(db: Connection) -> tuple[list[str], Sequence[str]]:
            if members.find(db, member_id) == member_id:
                members.remove(db, member_id, now())
            machine_ids = machines.remove_all_of(db, member_id, now())
            return machine_ids, batches.cancel_all_of(db, member_id, now())

        coordinator = self._coordinator
        machine_ids, batch_ids = await self._database.run(remove)
        await coordinator.enforce_removals(machine_ids)
        for batch_id in batch_ids:
            self._runner.cancel(batch_id)
        # A batch's last results share a commit with other members' bills, and need its rows.
        if not await self._runner.wait_for(batch_ids, _BATCHES_END_WITHIN_S):
            message = "The member is removed, but its batches are still ending, so erase it again."
            raise RequestError(503, message, code="batches_ending")
        await coordinator.peers.forget_member(member_id)
        await coordinator.let_go_of(member_id)

    async def _delete_the_bulk(self, member_id: str) -> None:
        """In small steps, which leaves little for the transaction that bills wait for."""
        while await self._database.run(files.erase_some, now()):
            pass
        for each in reversed(TREATMENTS):
            if each.personal and each.personal.erasing is Erasing.DELETES:
                theirs = each.personal.whose(member_id)
                await retention.delete_in_steps(self._database, each.table, theirs)
