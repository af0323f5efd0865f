"""Machines and members a page at a time, and how many there are."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sqlalchemy import Column, Connection, Row, func, or_, select, true

from protocol.earnings import date_of
from protocol.overview import WorkDay
from server.storage.ledger_schema import work
from server.storage.paging import newest_first
from server.storage.schema import api_keys, machines, members

AnyRow = Row[*tuple[Any, ...]]

_FEW_IDS = 500
_LIVE_MACHINE, _LIVE_KEY = machines.c.removed_at.is_(None), api_keys.c.revoked_at.is_(None)
_MACHINES = select(machines, members.c.name.label("member")).join(members)


@dataclass(frozen=True, slots=True)
class Sought:
    limit: int
    after_id: str | None = None
    member_id: str | None = None
    words: str = ""
    among: Collection[str] | None = None  # if only connected machines can match
    fits: Callable[[AnyRow], bool] = lambda _: True


def machine_rows(db: Connection, sought: Sought) -> Sequence[AnyRow]:
    """Up to one more than the limit, the newest first."""
    m, words, among = machines.c, sought.words.casefold(), sought.among
    query = select(m.id, m.name, m.approved, m.drained, members.c.handle).join(members)
    query = query.where(_LIVE_MACHINE, _of(m.member_id, sought.member_id))
    if among is not None and len(among) <= _FEW_IDS:
        query = query.where(m.id.in_(among))
    # In Python, since SQLite folds the case of ASCII letters only.
    with db.execute(newest_first(query, m.joined_at, sought.after_id)) as rows:
        found = (
            row.id
            for row in rows
            if (among is None or row.id in among)
            and (not words or words in f"{row.id}\n{row.name.casefold()}\n{row.handle}")
            and sought.fits(row)
        )
        ids = list(islice(found, sought.limit + 1))
    return db.execute(newest_first(_MACHINES.where(m.id.in_(ids)), m.joined_at, None)).all()


def machine_row(db: Connection, machine_id: str) -> AnyRow:
    return db.execute(_MACHINES.where(machines.c.id == machine_id)).one()


def work_days(db: Connection, machine: AnyRow, days: range) -> list[WorkDay]:
    w = work.c
    query = select(w.day, *map(func.sum, (w.answers, w.output_tokens, w.nanos))).group_by(w.day)
    mine = query.where(w.member_id == machine.member_id, w.machine_id == machine.id)
    done = {day: sums for day, *sums in db.execute(mine.where(w.day >= days[0]))}
    return [
        WorkDay(day=date_of(day), answers=answers, output_tokens=tokens, earned_nanos=nanos)
        for day in range(days[0], max([days[-1], *done]) + 1)  # its own day may be UTC's tomorrow
        for answers, tokens, nanos in [map(int, done.get(day, (0, 0, 0)))]
    ]


def member_rows(
    db: Connection, limit: int, after: str | None, member_id: str | None, words: str = ""
) -> Sequence[AnyRow]:
    """Up to one more than the limit, in the order of `handle`."""
    m = members.c
    its_machines = select(func.count()).where(machines.c.member_id == m.id, _LIVE_MACHINE)
    its_keys = select(func.count()).where(api_keys.c.member_id == m.id, _LIVE_KEY)
    query = select(members, its_machines.label("machines"), its_keys.label("key_count"))
    query = query.where(m.handle > (after or ""), _of(m.id, member_id))
    if words:
        query = query.where(
            or_(m.handle.contains(words.casefold(), autoescape=True), m.id == words)
        )
    return db.execute(query.order_by(m.handle).limit(limit + 1)).all()


def count_members(db: Connection, member_id: str | None) -> int:
    present = select(func.count(members.c.handle))
    return db.scalar(present.where(_of(members.c.id, member_id))) or 0


def count_machines(db: Connection, member_id: str | None) -> int:
    mine = _of(machines.c.member_id, member_id)
    return db.scalar(select(func.count()).where(_LIVE_MACHINE, mine)) or 0


def barred_machines(db: Connection, member_id: str | None) -> Sequence[AnyRow]:
    """Those that are drained or wait for approval, which they are also while offline."""
    m = machines.c
    query = select(m.id, m.approved, m.drained).where(_LIVE_MACHINE, _of(m.member_id, member_id))
    return db.execute(query.where(~m.approved | m.drained)).all()


def _of(column: Column[Any], member_id: str | None) -> Any:
    return true() if member_id is None else column == member_id
