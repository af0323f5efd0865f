"""Keeps the books in memory and on disk in step. Bills that end together share one commit."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Connection

from protocol.money import Price
from protocol.terms import Terms
from server.errors import RequestError
from server.ledger.bill import Bill
from server.ledger.books import Books, Hold, needs_funds
from server.ledger.posting import Posting
from server.ledger.reserve import Reserve
from server.routing.answer import Answer, Finish
from server.storage import bills, ledger, seats, settings
from server.storage.database import Database
from server.storage.stored import Stored

T = TypeVar("T")
# It gets None once its bill is durable, or else why the bill was refunded instead.
Receipt = asyncio.Future[RequestError | None]
Writer = Callable[[Connection, list[Any]], None]  # of the results that share a commit

_MOST_JOINTS = 32  # live requests wait for the same commit
_TEND_WAIT_S = 1.0  # under load, the writer never rests
_FULL = "The pool's disk is full, so free some space."
_FAILED = "The pool's books cannot be written, and its log says why."

log = logging.getLogger(__name__)


@dataclass(slots=True, eq=False)
class Joint:
    """Bills that go in one transaction with what they pay for, or else are refunded."""

    write: Writer
    result: object | None = None
    bills: list[tuple[Bill, Receipt]] = field(default_factory=list)


class Bookkeeper:
    def __init__(self, database: Database, terms: Terms, folder: Path) -> None:
        self._database = database
        self._reserve = Reserve(folder / "reserve")
        self.trouble: str | None = None  # why paid work is refused
        self._note_trouble(None if self._reserve.keep() else _FULL)
        with database.transaction() as db:
            bills.release_stale_holds(db, int(time.time()), spared=seats.ids(db))
            self.books = self._open_books(db, terms)
        self._unwritten_holds: dict[str, Hold] = {}
        self._unwritten: list[tuple[Bill, Receipt]] = []
        self._joints: list[Joint] = []  # of those
        self._backlog: list[Bill] = []  # records that move nothing, and wait for the disk
        self._writer: asyncio.Task[None] | None = None
        self._unwritten_since_s = 0.0
        # Only for one of several coordinators: a commit is wanted with no bill; the last failed.
        self._is_due = self._is_cut_off = False

    @property
    def lag_s(self) -> float:
        """How long the oldest bill that is not on disk has waited."""
        if self._backlog:
            return max(time.time() - self._backlog[0].ended_at, 0)
        return time.monotonic() - self._unwritten_since_s if self._unwritten else 0.0

    @property
    def is_behind(self) -> bool:
        """Whether work that can wait should."""
        return len(self._joints) >= _MOST_JOINTS

    def open(self, answer: Answer, price: Price) -> Hold:
        """Nothing waits for the disk here: a hold that a crash loses is thereby released."""
        if self.trouble and self._refuses_paid_work() and needs_funds(answer, price):
            raise self._refusal("The pool takes no paid work until its operator mends this")
        hold = self._unwritten_holds[answer.id] = self.books.open(answer, price, time.monotonic())
        return hold

    def close(
        self, hold: Hold, finish: Finish, delivered_tokens: int, joint: Joint | None = None
    ) -> tuple[Bill, Receipt]:
        """A joint's bills wait for `commit`."""
        bill = self.books.close(hold, finish, delivered_tokens, int(time.time()), time.monotonic())
        receipt: Receipt = asyncio.get_running_loop().create_future()
        self._unwritten_holds.pop(bill.id, None)
        if joint:
            joint.bills.append((bill, receipt))
        else:
            self._unwritten.append((bill, receipt))
            self._start_writing()
        return bill, receipt

    def commit(self, joint: Joint) -> None:
        self._unwritten += [(b if joint.result else b.refunded(), r) for b, r in joint.bills]
        self._joints.append(joint)
        self._start_writing()

    async def transact(self, change: Callable[[Connection], tuple[Sequence[Posting], T]]) -> T:
        """`change` returns what `ledger.post` found new, and its own result."""

        async def run() -> T:
            posted, result = await self._database.run(change)
            await self._apply(posted)
            return result

        return await asyncio.shield(run())

    async def change_terms(self, change: Callable[[Terms], Terms]) -> Terms:
        def rewrite(db: Connection) -> Terms:
            terms = change(settings.read(db, settings.TERMS, Terms) or self.books.terms)
            settings.write(db, settings.TERMS, terms)
            return terms

        async def run() -> Terms:
            self.books.terms = await self._database.run(rewrite)
            return self.books.terms

        return await asyncio.shield(run())

    async def flush(self) -> None:
        """Wait for the answers that have ended so far."""
        if self._unwritten:
            await asyncio.shield(self._unwritten[-1][1])

    async def tend(self) -> None:
        """Call this about every second, and before closing."""
        has_room = await asyncio.to_thread(self._reserve.keep)
        if self._backlog or self._unwritten_holds:
            self._start_writing()
        if self._writer:
            await asyncio.wait([self._writer], timeout=_TEND_WAIT_S)
        if not (self._backlog or self._is_cut_off):
            self._note_trouble(None if has_room else _FULL)

    async def disagreements(self) -> list[str]:
        """Between memory and disk. Commits are heard of in order, so both are of one moment."""
        return self._compare(await self._database.run(self._read_stored))

    def _read_stored(self, db: Connection) -> Stored:
        return Stored.read(db, self._database.coordinator_id)

    def _compare(self, stored: Stored) -> list[str]:
        return stored.differences_from(self.books, {bill.id for bill in self._backlog})

    def _open_books(self, db: Connection, terms: Terms) -> Books:
        return Books(terms, ledger.member_balances(db), bills.spent_by_key(db))

    def _refuses_paid_work(self) -> bool:
        return True

    async def _apply(self, posted: Sequence[Posting]) -> None:
        self.books.apply(posted)

    async def _run(self, write: Callable[[Connection], None], group: list[Bill]) -> None:
        await self._database.run_ahead(write)

    def _start_writing(self) -> None:
        if self._writer is None:
            self._unwritten_since_s = time.monotonic()
            self._writer = asyncio.create_task(self._write_all())

    async def _write_all(self) -> None:
        try:
            await self._write()
            while self._unwritten or self._is_due:
                await self._write()
        finally:
            self._writer = None

    async def _write(self) -> None:
        self._is_due = False
        holds, self._unwritten_holds = list(self._unwritten_holds.values()), {}
        group, joints, self._joints = self._unwritten.copy(), self._joints, []
        joined, began_s = {bill.id for joint in joints for bill, _ in joint.bills}, time.monotonic()
        written = await self._commit(holds, [*self._backlog, *(bill for bill, _ in group)], joints)
        del self._unwritten[: len(group)]
        self._unwritten_since_s = began_s  # the rest came after that
        if written:
            self._backlog.clear()
        for bill, receipt in group:
            lost = not written and (bill.posting or bill.id in joined)
            if written:
                self.books.post(bill)
            else:
                self.books.void(bill)
                self._backlog.append(bill.refunded() if lost else bill)
            receipt.set_result(self._refusal("This answer is refunded") if lost else None)

    async def _commit(self, holds: list[Hold], group: list[Bill], joints: list[Joint]) -> bool:
        def write(db: Connection) -> None:
            bills.write(db, holds, group, self._database.coordinator_id)
            results: dict[Writer, list[object]] = {}
            for joint in joints:
                if joint.result:
                    results.setdefault(joint.write, []).append(joint.result)
            for writer, together in results.items():
                writer(db, together)

        for last_try in (False, True):
            try:
                await self._run(write, group)
            except Exception as error:  # whatever it was, clients are waiting to hear
                known = isinstance(error, RequestError)
                self._note_trouble(str(error) if known else _FAILED, None if known else error)
                if not last_try:
                    await asyncio.to_thread(self._reserve.give_up)
            else:
                return True
        return False

    def _note_trouble(self, trouble: str | None, error: Exception | None = None) -> None:
        if trouble and not self.trouble:
            log.warning("Paid work is refused. %s", trouble, exc_info=error)
        elif self.trouble and not trouble:
            log.warning("The books can be written again, and paid work goes on.")
        self.trouble = trouble

    def _refusal(self, result: str) -> RequestError:
        return RequestError(503, f"{result}. {self.trouble}", code="storage_failed")
