"""The bookkeeper of one of several coordinators. Each of its commits is a turn.

With the write lock held, it reads what the others have done, writes its bills, has the event loop
decide all that waits, and writes what it now claims. So each decision knows the whole pool.
"""

import asyncio
import concurrent.futures
import contextlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from sqlalchemy import Connection

from protocol.limits import Subject
from protocol.terms import Terms
from server.account import Account
from server.errors import RequestError
from server.ledger.bill import Bill
from server.ledger.bookkeeper import Bookkeeper
from server.ledger.posting import Posting
from server.limits.limiter import Limiter
from server.storage import bills, ledger, news
from server.storage.database import Database
from server.storage.news import News, Position
from server.storage.stored import Stored
from server.turns.claim import NO_CLAIM, Claim
from server.turns.funds import SharedBooks
from server.turns.gauge import Gauge, Name
from server.turns.gauges import Gauges
from server.turns.petitions import Petition, Petitions

T = TypeVar("T")

BUSY_TURN_S = 0.2  # the longest between turns while an answer is under way
WAITING_TURN_S = 0.05  # and while one waits for the others

_LOOP_WAIT_S = 4.0  # the others wait meanwhile
_LOOK_S = 0.05  # whether the loop has ended


class SharedBookkeeper(Bookkeeper):
    books: SharedBooks

    def __init__(self, database: Database, terms: Terms, folder: Path, limiter: Limiter) -> None:
        super().__init__(database, terms, folder)
        assert database.coordinator_id
        self.gauges = Gauges(database.coordinator_id, limiter)
        self._petitions = Petitions()
        self._claimants: list[Account] = []  # in the turn under way
        self._timer: asyncio.TimerHandle | None = None
        self._comparisons = 0  # that wait
        self._stored: Stored | None = None  # for those

    def in_turn(
        self,
        decide: Callable[[], T],
        undo: Callable[[T], None] | None = None,
        patient: bool = False,
    ) -> asyncio.Future[T]:
        """Its result, once the turn is committed. `undo` gets one that fails or nobody awaits."""
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._petitions.waiting.append(Petition(decide, undo, outcome, time.monotonic(), patient))
        self.take_turn()
        return outcome

    def take_turn(self) -> None:
        self._is_due = True
        self._start_writing()

    async def flush(self) -> None:
        """And catch up with the others."""
        await super().flush()
        with contextlib.suppress(RequestError):
            await self.in_turn(lambda: None)

    async def tend(self) -> None:
        self.take_turn()
        await super().tend()

    async def disagreements(self) -> list[str]:
        def compare() -> list[str] | None:
            return None if self._stored is None else self._compare(self._stored)

        found = None
        self._comparisons += 1
        try:
            while found is None:  # a turn that had begun has not read the totals
                found = await self.in_turn(compare)
        finally:
            self._comparisons -= 1
        return found

    def _open_books(self, db: Connection, terms: Terms) -> SharedBooks:
        self._position = Position(ledger.last_number(db))
        return SharedBooks(terms, ledger.member_balances(db), bills.spent_by_key(db))

    def _refuses_paid_work(self) -> bool:
        return not self.books.in_turn  # whose commit will tell

    async def _apply(self, posted: Sequence[Posting]) -> None:
        if posted:
            await self.flush()

    async def _write(self) -> None:
        began_s = time.monotonic()
        await super()._write()
        if self._is_cut_off:
            self._petitions.give_up(began_s, self._away, time.monotonic())
        if self._timer:
            self._timer.cancel()
        if self._petitions.waiting or self.books.holds:
            is_urgent = self._petitions.waiting and not self._is_cut_off
            delay_s = WAITING_TURN_S if is_urgent else BUSY_TURN_S
            self._timer = asyncio.get_running_loop().call_later(delay_s, self.take_turn)

    async def _run(self, write: Callable[[Connection], None], group: list[Bill]) -> None:
        loop = asyncio.get_running_loop()

        def turn(db: Connection) -> Position:
            heard = news.since(db, self._position)
            stored = self._read_stored(db) if self._comparisons else None
            write(db)
            changed = _on(loop, lambda: self._decide(heard, stored, group))
            posting = ledger.last_number(db) if group else heard.until.posting
            return Position(posting, news.publish(db, heard.until.turn, changed))

        try:
            self._position = await self._database.run(turn)
        except Exception:
            self._is_cut_off = True
            self.books.roll_back(self._claimants)
            self.gauges.roll_back()
            self._petitions.roll_back(self._away)
            raise
        if self._is_cut_off:
            self._is_cut_off = False
            self._note_trouble(None)
        self.books.confirm()
        self.gauges.confirm()
        self._petitions.confirm()

    def _decide(self, heard: News, stored: Stored | None, group: list[Bill]) -> dict[Name, Gauge]:
        books, now_s = self.books, time.monotonic()
        self._position, self._is_due = heard.until, False
        books.balances.update(heard.moved)
        books.spent.update(heard.spent)
        theirs = self.gauges.hear(heard.gauges, heard.seated, heard.ahead_s, now_s)
        for holder, claim in theirs.items():
            books.elsewhere[holder] = claim
            if claim == NO_CLAIM:
                del books.elsewhere[holder]
        books.review([*theirs, *heard.moved])
        books.begin_turn()
        self._stored = stored
        self._petitions.decide(now_s)
        self._stored, self._claimants = None, []
        claims: dict[Name, Claim] = {}
        for holder, (account, claim) in books.end_turn(group).items():
            claims[Subject.KEY if holder == account.key_id else Subject.MEMBER, holder] = claim
            self._claimants.append(account)
        return self.gauges.offer(claims, heard.ahead_s)

    def _away(self) -> RequestError:
        why = self.trouble or "The pool's database (PostgreSQL) failed, so try again soon."
        return RequestError(503, why, code="storage_failed")


def _on(loop: asyncio.AbstractEventLoop, work: Callable[[], T]) -> T:
    """From the database's thread. If it is late, it still runs before the failure is heard of."""
    done: concurrent.futures.Future[T] = concurrent.futures.Future()

    def run() -> None:
        try:
            done.set_result(work())
        except Exception as error:
            done.set_exception(error)

    loop.call_soon_threadsafe(run)
    until_s = time.monotonic() + _LOOP_WAIT_S
    while loop.is_running() and time.monotonic() < until_s:
        with contextlib.suppress(TimeoutError):
            return done.result(_LOOK_S)
    message = "This coordinator is too busy to write its books, so try again soon."
    raise RequestError(503, message, code="storage_failed")
