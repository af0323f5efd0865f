"""Writes holds and bills, with their postings and totals, in one transaction."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, insert, select

from protocol.money import Price
from server.ledger.bill import Bill
from server.ledger.books import Hold
from server.ledger.posting import DAY_S
from server.routing.answer import Finish
from server.storage import ledger
from server.storage.bulk import for_each
from server.storage.ledger_schema import answers, holds, segments, usage, work
from server.storage.rollups import roll_up
from server.storage.totals import ALL_TIME, Totals

_NEW_HOLD, _NEW_ANSWER, _NEW_SEGMENT = insert(holds), insert(answers), insert(segments)
_RELEASE = delete(holds).where(holds.c.id == bindparam("answer"))


def write(
    db: Connection,
    opened: Sequence[Hold],
    offered: Sequence[Bill],
    coordinator_id: str | None = None,
) -> None:
    """A bill that is there already changes nothing."""
    for_each(db, _NEW_HOLD, [_hold_row(hold, coordinator_id) for hold in opened])
    by_id = {bill.id: bill for bill in offered}
    known = ledger.known_ids(db, answers.c.id, list(by_id))
    bills = [bill for bill in by_id.values() if bill.id not in known]
    if not bills:
        return
    for_each(db, _RELEASE, [{"answer": bill.id} for bill in bills])
    for_each(db, _NEW_ANSWER, [_answer_row(bill) for bill in bills])
    for_each(db, _NEW_SEGMENT, [row for bill in bills for row in _segment_rows(bill)])
    ledger.append(db, [bill.posting for bill in bills if bill.posting])
    _add_to_totals(db, bills)


def release_stale_holds(db: Connection, now: int, spared: Collection[str] = ()) -> int:
    """`spared` are all the coordinators that run: any other hold is of an answer that was cut."""
    whose = holds.c.coordinator_id
    cut = [
        Bill(
            id=row.id,
            member_id=row.member_id,
            key_id=row.key_id,
            model=row.model,
            started_at=row.started_at,
            ended_at=now,
            finish=Finish.FAILED,
            price=Price(),
            prompt_tokens=row.prompt_tokens,
        )
        for row in db.execute(select(holds).where(whose.is_(None) | whose.not_in(spared))).all()
    ]
    write(db, (), cut)
    return len(cut)


def hold_ids(db: Connection, coordinator_id: str | None = None) -> set[str]:
    return set(db.scalars(select(holds.c.id).where(holds.c.coordinator_id == coordinator_id)))


def spent_by_key(db: Connection) -> dict[str, int]:
    query = select(usage.c.key_id, func.sum(usage.c.nanos)).where(usage.c.day == ALL_TIME)
    return {key_id: int(nanos) for key_id, nanos in db.execute(query.group_by(usage.c.key_id))}


def _add_to_totals(db: Connection, bills: Sequence[Bill]) -> None:
    used, worked = Totals(usage), Totals(work)
    for bill in bills:
        if bill.shares:
            counts = bill.prompt_tokens, bill.cached_tokens, bill.output_tokens, bill.charged_nanos
            used.add((bill.member_id, bill.ended_at // DAY_S, bill.key_id, bill.model), 1, *counts)
        counted: set[str] = set()  # an answer may come back to a machine
        for share in bill.shares:
            first, own = int(share.machine_id not in counted), share.member_id == bill.member_id
            counted.add(share.machine_id)
            key = share.member_id, share.day, share.machine_id, bill.model, own
            worked.add(key, first, share.input_tokens, share.tokens, share.earned_nanos)
    for totals in (used, worked):
        for (member_id, _, *rest), sums in totals.items:
            totals.add((member_id, ALL_TIME, *rest), *sums)
    for totals in (used, worked, *roll_up(used.rows, worked.rows)):
        totals.write(db)


def _hold_row(hold: Hold, coordinator_id: str | None) -> dict[str, Any]:
    answer = hold.answer
    return {
        "id": answer.id,
        "member_id": answer.account.member_id,
        "key_id": answer.account.key_id,
        "model": answer.model.manifest.name,
        "started_at": answer.started_at,
        "prompt_tokens": len(answer.prompt.tokens),
        "nanos": hold.nanos,
        "coordinator_id": coordinator_id,
    }


def _answer_row(bill: Bill) -> dict[str, Any]:
    return {
        "id": bill.id,
        "member_id": bill.member_id,
        "key_id": bill.key_id,
        "model": bill.model,
        "started_at": bill.started_at,
        "prompt_tokens": bill.prompt_tokens,
        "output_tokens": bill.output_tokens,
        "finish": bill.finish,
        "ended_at": bill.ended_at,
        "cached_tokens": bill.cached_tokens,
        "input_price_nanos": bill.price.input_nanos,
        "output_price_nanos": bill.price.output_nanos,
        "charged_nanos": bill.charged_nanos,
        "fee_bps": bill.fee_bps,
    }


def _segment_rows(bill: Bill) -> list[dict[str, Any]]:
    return [
        {
            "answer_id": bill.id,
            "first_token": share.first_token,
            "machine_id": share.machine_id,
            "variant": share.variant,
            "tokens": share.tokens,
            "day": share.day,
            "input_tokens": share.input_tokens,
            "earned_nanos": share.earned_nanos,
        }
        for share in bill.shares
    ]
