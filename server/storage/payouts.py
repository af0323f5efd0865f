"""A money pool's earnings on their way out: available, paid, and perhaps put back.

Each change reads a purse and empties it in one transaction, so doing it twice does nothing more.
"""

from collections import Counter
from typing import Any

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, Select, delete, func, insert, or_, select, true

from protocol.payouts import BatchFile, BatchOutcome, Due, Payout
from protocol.terms import Terms
from server.errors import RequestError
from server.ledger import economies
from server.ledger.batch import is_ripe, plan_batch
from server.ledger.posting import AVAILABLE, PAID, Kind, Posting, Purse, transfer
from server.ledger.rail import RAIL
from server.storage import holdings, ledger
from server.storage.ledger_schema import balances, payout_addresses, payouts, postings
from server.storage.schema import members, new_id

MOST_LISTED = 10_000

PAYOUT = "payout:"
RETURN = "return:"
_paying, _returning = postings.alias(), postings.alias()


def set_address(db: Connection, member_id: str, address: str | None) -> None:
    if address is not None:
        RAIL.check_address(address)
    db.execute(delete(payout_addresses).where(payout_addresses.c.member_id == member_id))
    if address is not None:
        db.execute(insert(payout_addresses).values(member_id=member_id, address=address))


def make_batch(
    db: Connection, terms: Terms, now: int, dry_run: bool = False
) -> tuple[list[Posting], BatchOutcome]:
    economies.require(terms, "payouts")
    available = (
        select(members.c.id, members.c.name, payout_addresses.c.address, balances.c.nanos)
        .select_from(members.outerjoin(payout_addresses))
        .join(balances, balances.c.owner == members.c.id)
        .where(balances.c.purse == AVAILABLE)
    )
    dues = [
        Due(member=row.name, member_id=row.id, address=row.address, nanos=row.nanos)
        for row in db.execute(available)
    ]
    plan = plan_batch(dues, terms.payout_threshold_nanos, RAIL.limits(terms.unit))
    standing = _payouts().where(_returning.c.id.is_(None))
    previous = db.execute(standing.order_by(_paying.c.number.desc()).limit(1)).first()
    batch_id = new_id("batch") if plan.payouts and not dry_run else None
    new = []
    for due in plan.payouts if batch_id else ():
        payout_id, who = new_id("pay"), due.member_id
        row = {"member_id": who, "address": due.address, "nanos": due.nanos}
        db.execute(insert(payouts), {"id": payout_id, "batch_id": batch_id, **row})
        purses = Purse(who, AVAILABLE), Purse(who, PAID)
        new.append(transfer(PAYOUT + payout_id, Kind.PAYOUT, now, *purses, due.nanos))
    return ledger.post(db, new), BatchOutcome(
        batch=batch_id,
        previous_batch=previous.batch_id if previous else None,
        unit=terms.unit,
        threshold_nanos=terms.payout_threshold_nanos,
        payouts=plan.payouts,
        without_address=plan.without_address,
        deferred=plan.deferred,
        waiting=_waiting(db, now),
    )


def put_back(db: Connection, payout_or_batch: str, now: int) -> tuple[list[Posting], list[Payout]]:
    """Its result is the payouts that had not been put back already."""
    named = or_(payouts.c.id == payout_or_batch, payouts.c.batch_id == payout_or_batch)
    out = [p for p in _require(db, named, payout_or_batch) if p.put_back_at is None]
    returns = [
        transfer(
            RETURN + p.id,
            Kind.RETURN,
            now,
            Purse(p.member_id, PAID),
            Purse(p.member_id, AVAILABLE),
            p.nanos,
        )
        for p in out
    ]
    return ledger.post(db, returns), [replace(p, put_back_at=now) for p in out]


def file_of(db: Connection, terms: Terms, batch_id: str, decimal_comma: bool = False) -> BatchFile:
    """What was put back is left out, as a later batch pays it."""
    batch = _require(db, payouts.c.batch_id == batch_id, batch_id, "batch")
    if not (out := [payout for payout in batch if payout.put_back_at is None]):
        message = f"All of {batch_id} was put back, so make a new batch with `lendwatt payouts`."
        raise RequestError(409, message)
    if not all(payout.address for payout in out):
        message = (
            f"A member that {batch_id} pays was erased, so its file cannot be made again; if it "
            "was never paid, put it back with `lendwatt payouts put-back`."
        )
        raise RequestError(409, message)
    text = RAIL.file(out, terms.unit, decimal_comma)
    return BatchFile(batch=batch_id, csv=text, left_out=len(batch) - len(out))


def listing(
    db: Connection, member_id: str | None, limit: int | None = None, after: str | None = None
) -> list[Payout]:
    """The newest first."""
    latest = ledger.latest(db, PAYOUT, member_id, limit or MOST_LISTED, after)
    ids = select(func.substr(postings.c.id, len(PAYOUT) + 1)).where(postings.c.number.in_(latest))
    return _read(db, _payouts().where(payouts.c.id.in_(ids)).order_by(_paying.c.number.desc()))


def _waiting(db: Connection, now: int) -> list[Due]:
    ripe: Counter[str] = Counter()
    for holding in holdings.read(db, true()).values():
        if not holding.is_cleared:
            ripe[holding.member_id] += sum(n for d, n in holding.held.items() if is_ripe(d, now))
    people = select(members.c.id, members.c.name, payout_addresses.c.address)
    dues = [
        Due(member=row.name, member_id=row.id, address=row.address, nanos=ripe[row.id])
        for row in db.execute(people.outerjoin(payout_addresses))
        if ripe[row.id]
    ]
    return sorted(dues, key=lambda due: -due.nanos)


def _payouts() -> Select[Any]:
    return (
        select(payouts, members.c.name, _paying.c.at, _returning.c.at.label("put_back_at"))
        .join_from(payouts, members)
        # Outer, or the database may go through all postings to have them in order.
        .outerjoin(_paying, _paying.c.id == PAYOUT + payouts.c.id)
        .outerjoin(_returning, _returning.c.id == RETURN + payouts.c.id)
    )


def _read(db: Connection, query: Select[Any]) -> list[Payout]:
    return [
        Payout(
            id=row.id,
            batch=row.batch_id,
            member=row.name,
            member_id=row.member_id,
            address=row.address,
            nanos=row.nanos,
            at=row.at,
            put_back_at=row.put_back_at,
        )
        for row in db.execute(query)
    ]


def _require(
    db: Connection, matches: ColumnElement[bool], name: str, what: str = "payout or batch"
) -> list[Payout]:
    if not (found := _read(db, _payouts().where(matches).order_by(_paying.c.number))):
        message = f"There is no {what} {name[:64]!r}, so find its id with `lendwatt payouts list`."
        raise RequestError(404, message)
    return found
