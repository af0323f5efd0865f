"""Appends postings, and reads what purses hold."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import (
    Column,
    Connection,
    Row,
    Select,
    bindparam,
    delete,
    exists,
    func,
    insert,
    literal_column,
    select,
)

from server.ledger.posting import BALANCE, DAY_S, HELD, Kind, Posting, Purse
from server.storage.bulk import first_values, for_each, insert_each
from server.storage.ledger_schema import balances, entries, movements, postings
from server.storage.schema import members
from server.storage.totals import Totals

_IDS_AT_ONCE = 500
_ROWS_AT_ONCE = 10_000
_NEW_POSTING, _NEW_ENTRY = insert(postings), insert(entries)
_LAST_NUMBER = select(func.max(postings.c.number))
_DROP_IF_EMPTY = delete(balances).where(
    balances.c.owner == bindparam("whose"),
    balances.c.purse == bindparam("which"),
    balances.c.nanos == literal_column("0"),
)


def post(db: Connection, offered: Sequence[Posting]) -> list[Posting]:
    """Return those that were new. Pass them to `Bookkeeper.transact` in a running pool."""
    by_id = {posting.id: posting for posting in reversed(offered)}
    known = known_ids(db, postings.c.id, list(by_id))
    new = [posting for posting in reversed(by_id.values()) if posting.id not in known]
    append(db, new)
    return new


def append(db: Connection, new: Sequence[Posting]) -> None:
    if not new:
        return
    last = last_number(db)
    heads, lines, held, moved = [], [], Totals(balances), Totals(movements)
    for number, p in enumerate(new, last + 1):
        heads.append((number, p.id, str(p.kind), p.at, p.note))
        for (owner, purse), nanos in p.entries.items():
            lines.append((number, owner, purse, nanos))
            held.add((owner, purse), nanos)
            name = HELD if purse.startswith(HELD) else purse
            moved.add((owner, p.at // DAY_S, name, p.kind), max(nanos, 0), max(-nanos, 0))
    insert_each(db, _NEW_POSTING, heads)
    insert_each(db, _NEW_ENTRY, lines)
    held.write(db)
    # Or each day would leave every owner one more empty purse.
    for_each(db, _DROP_IF_EMPTY, [{"whose": owner, "which": purse} for owner, purse in held.keys])
    moved.write(db)


def last_number(db: Connection) -> int:
    return first_values(db, _LAST_NUMBER)[0] or 0


def known_ids(db: Connection, column: Column[str], ids: Sequence[str]) -> set[str]:
    known: set[str] = set()
    for at in range(0, len(ids), _IDS_AT_ONCE):
        known.update(first_values(db, _among(column), ids[at : at + _IDS_AT_ONCE]))
    return known


@functools.cache
def _among(column: Column[str]) -> Select[str]:
    return select(column).where(column.in_(bindparam("among", expanding=True)))


def find(db: Connection, posting_id: str) -> Posting | None:
    number = db.scalar(select(postings.c.number).where(postings.c.id == posting_id))
    return None if number is None else numbered(db, [number])[0]


def numbered(db: Connection, numbers: Iterable[int]) -> list[Posting]:
    found = []
    for number in numbers:
        head = db.execute(select(postings).where(postings.c.number == number)).one()
        lines = db.execute(select(entries).where(entries.c.posting == number))
        moved = {Purse(line.owner, line.purse): line.nanos for line in lines}
        found.append(Posting(head.id, Kind(head.kind), head.at, moved, head.note))
    return found


def purses_of(db: Connection, owner: str) -> dict[str, int]:
    """Those that hold anything, by name."""
    query = select(balances).where(balances.c.owner == owner)
    return {row.purse: row.nanos for row in db.execute(query)}


def all_entries(db: Connection) -> Iterator[Sequence[Row[Any]]]:
    """In order, some at a time."""
    heads = postings.c.id, postings.c.at, postings.c.kind, postings.c.note
    query = (
        select(entries, *heads, members.c.name.label("member"))
        .join(postings)
        .outerjoin(members, members.c.id == entries.c.owner)
    )
    in_order = query.order_by(*entries.primary_key).execution_options(yield_per=_ROWS_AT_ONCE)
    return db.execute(in_order).partitions()


def member_balances(db: Connection) -> dict[str, int]:
    rows = db.execute(select(balances).where(balances.c.purse == BALANCE))
    return {row.owner: row.nanos for row in rows}


def latest(
    db: Connection, prefix: str, owner: str | None, limit: int, after: str | None
) -> list[int]:
    """The numbers of the newest postings whose ids start with `prefix`, which ends in a colon."""
    p = postings.c
    # A range of ids, which the index finds without reading the answers' postings. Adding 0 keeps
    # the planner from walking all those in the order of their numbers instead.
    query = select(p.number).where(p.id > prefix, p.id < prefix.replace(":", ";"))
    if owner is not None:
        query = query.where(exists().where(entries.c.posting == p.number, entries.c.owner == owner))
    if after is not None:
        last = db.scalar(select(p.number).where(p.id == prefix + after))
        query = query.where(p.number + 0 < (last or 0))
    return list(db.scalars(query.order_by((p.number + 0).desc()).limit(limit)))
