"""Takes up what was changed through another coordinator.

That one asks the rest to, and waits. The log of actions is watched too, so a change, and above all
a revocation, still arrives while NATS is down.
"""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence

from protocol.errors import LendwattError
from protocol.handshake import Models
from protocol.orders import BlockedDriver, Blocklist
from protocol.terms import Terms
from server.cluster.calls import Calls, Subject
from server.coordinator import Coordinator, now
from server.ledger.books import Books
from server.limits.limiter import Limiter
from server.storage import actions, approval, drivers, settings, usage
from server.storage.database import Database

LOOK_EVERY_S = 1.0
ANYWAY_EVERY_S = 30.0  # a coordinator may die between a change and its line in that log

_REFRESH = Subject("refresh", bool, bool)
_FORGET_MEMBER = Subject("forget member", str, bool)


class Refresh:
    def __init__(
        self,
        calls: Calls,
        coordinator: Coordinator,
        also: Sequence[Callable[[], Awaitable[None]]],
    ) -> None:
        self._calls, self._coordinator, self._also = calls, coordinator, also
        self._next: asyncio.Task[None] | None = None
        self._running = asyncio.Lock()
        self._last_action: int | None = None
        self._due_s = 0.0
        with coordinator.database.transaction(read_only=True) as db:
            self._blocked: tuple[BlockedDriver, ...] = drivers.listing(db)
        calls.answer(_REFRESH, self._on_asked)
        calls.answer(_FORGET_MEMBER, self._forget_member)

    async def spread(self) -> None:
        await self._calls.ask_all(_REFRESH, True)

    async def forget_member(self, member_id: str) -> None:
        await self._calls.ask_all(_FORGET_MEMBER, member_id)

    def soon(self) -> None:
        self._due_s = 0.0

    async def keep_looking(self) -> None:
        while True:
            with contextlib.suppress(LendwattError):  # the database has its own warning
                last = await self._coordinator.database.read(actions.last_id)
                if last != self._last_action or time.monotonic() >= self._due_s:
                    await self.now()
            await asyncio.sleep(LOOK_EVERY_S)

    async def now(self) -> None:
        """All who ask while one is under way share the next."""
        self._next = self._next or asyncio.create_task(self._run())
        await asyncio.shield(self._next)

    async def _run(self) -> None:
        async with self._running:
            self._next, coordinator = None, self._coordinator
            last = await coordinator.database.read(actions.last_id)
            coordinator.doorkeeper.forget()  # without waiting for a commit that is under way
            await coordinator.enforce_removals(await self._take_up_machines())
            await self._take_up_models()
            books, limiter = coordinator.bookkeeper.books, coordinator.desk.limiter
            await take_up_terms(coordinator.database, books, limiter)
            for reload in (coordinator.screen.reload, *self._also):
                await reload()
            self._last_action, self._due_s = last, time.monotonic() + ANYWAY_EVERY_S

    async def _take_up_machines(self) -> list[str]:
        """Return those that were removed."""
        coordinator, roster = self._coordinator, self._coordinator.roster
        # In order with admissions, so that each link was either here before or is of after.
        marks, blocked = await coordinator.database.read_in_order(
            lambda db: (approval.unusual(db, now()), drivers.listing(db))
        )
        for machine_id in roster.links:
            its = marks.get(machine_id, approval.USUAL)
            roster.mark(machine_id, trusted=its.trusted, approved=its.approved, drained=its.drained)
        if blocked != self._blocked:
            self._blocked = blocked
            roster.tell_everyone(Blocklist(blocked))
        return [machine_id for machine_id, its in marks.items() if its.removed]

    async def _take_up_models(self) -> None:
        coordinator, before = self._coordinator, self._coordinator.shelf.manifests
        for model in await coordinator.shelf.reload():
            coordinator.drop_answers_of(model)
        if coordinator.shelf.manifests != before:
            coordinator.roster.tell_everyone(Models(coordinator.shelf.manifests))

    async def _on_asked(self, _peer: str, _: bool) -> bool:
        await self.now()
        return True

    async def _forget_member(self, _peer: str, member_id: str) -> bool:
        await self.now()
        await self._coordinator.let_go_of(member_id)
        return True


async def take_up_terms(database: Database, books: Books, limiter: Limiter) -> None:
    terms, limiter.limits = await database.read_in_order(
        lambda db: (settings.read(db, settings.TERMS, Terms), usage.limits(db))
    )
    books.terms = terms or books.terms
