"""Works the books out anew from their entries, and says wherever they disagree."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sqlalchemy import Connection, Select, case, func, literal, select, union_all

from protocol.earnings import AUDITING
from protocol.money import Price
from protocol.terms import WHOLE_FEE
from server.ledger.posting import DAY_S, HELD, POOL, Kind
from server.ledger.pricing import input_cost, output_cost
from server.storage import payout_proof, stake_proof
from server.storage.ledger_schema import (
    answers,
    balances,
    entries,
    holds,
    movements,
    postings,
    segments,
    usage,
    wages,
    work,
)
from server.storage.rollups import roll_up
from server.storage.schema import machines
from server.storage.totals import ALL_TIME

_MOST_OF_A_KIND = 10

_Query = Select[*tuple[Any, ...]]


@dataclass(frozen=True, slots=True)
class Proof:
    postings: int
    entries: int
    answers: int
    holds: int
    problems: list[str]


def prove(db: Connection) -> Proof:
    """Give it a snapshot: it reads every row."""
    own = _file, _postings, _charges, _answer_postings, _totals
    checks = *own, payout_proof.problems, *stake_proof.CHECKS
    problems = [problem for check in checks for problem in islice(check(db), _MOST_OF_A_KIND)]
    tables = postings, entries, answers, holds
    counts = [db.scalar(select(func.count()).select_from(table)) or 0 for table in tables]
    return Proof(counts[0], counts[1], counts[2], counts[3], problems)


def _file(db: Connection) -> Iterator[str]:
    if db.dialect.name != "sqlite":  # a server checks its own pages, and always its references
        return
    for finding in db.exec_driver_sql("PRAGMA quick_check").scalars():
        if finding != "ok":
            yield f"the database is damaged ({finding})"
    for table, *_ in db.exec_driver_sql("PRAGMA foreign_key_check"):
        yield f"a row of {table} refers to one that is missing"


def _postings(db: Connection) -> Iterator[str]:
    count, last = db.execute(select(func.count(), func.max(postings.c.number))).one()
    if count != (last or 0):
        yield f"{last - count} of {last} postings are missing"
    total = func.sum(entries.c.nanos)
    uneven = select(postings.c.id).outerjoin(entries).group_by(postings.c.number)
    for posting_id in db.scalars(uneven.having(total.is_(None) | (total != 0))):
        yield f"the entries of posting {posting_id} do not add up to zero"
    for answer_id in db.scalars(select(holds.c.id).join(answers, answers.c.id == holds.c.id)):
        yield f"answer {answer_id} is settled, but still has a hold"


def _charges(db: Connection) -> Iterator[str]:
    """In Python, since tokens times a price may not fit 64 bits."""
    own = machines.c.member_id == answers.c.member_id
    query = select(
        answers,
        func.count(segments.c.tokens).label("shares"),
        func.count(case((own, 1))).label("own_shares"),
        func.coalesce(func.sum(segments.c.tokens), 0).label("tokens"),
        func.coalesce(func.sum(segments.c.earned_nanos), 0).label("earned_nanos"),
        func.coalesce(func.sum(segments.c.input_tokens), 0).label("input_tokens"),
        func.coalesce(func.sum(case((own, 0), else_=segments.c.tokens)), 0).label("paid_tokens"),
    )
    joined = answers.outerjoin(segments).outerjoin(machines)
    for row in db.execute(query.select_from(joined).group_by(answers.c.id)):
        price = Price(row.input_price_nanos, row.output_price_nanos)
        for_input = row.charged_nanos - output_cost(price, row.paid_tokens)
        all_input = input_cost(price, row.prompt_tokens, row.cached_tokens)
        least = all_input if row.shares and not row.own_shares else 0
        most = all_input if row.shares > row.own_shares else 0
        if not least <= for_input <= most:
            yield f"answer {row.id} was not charged its tokens at its price"
        rounding = (
            row.earned_nanos - row.charged_nanos + row.charged_nanos * row.fee_bps // WHOLE_FEE
        )
        if not 0 <= rounding < max(row.shares, 1):
            yield f"the machines of answer {row.id} did not earn its charge less its fee"
        if (row.tokens, row.input_tokens) != (row.output_tokens, row.shares and row.prompt_tokens):
            yield f"the machines' tokens in answer {row.id} are not its client's"


def _answer_postings(db: Connection) -> Iterator[str]:
    """Each member's entry is what the answer's records say. What is left over is the fee."""
    recorded = union_all(
        select(
            answers.c.id, answers.c.member_id.label("owner"), answers.c.charged_nanos.label("n")
        ),
        select(segments.c.answer_id, machines.c.member_id, -segments.c.earned_nanos).join(machines),
        select(postings.c.id, entries.c.owner, entries.c.nanos)
        .join(entries)
        .where(postings.c.kind == Kind.ANSWER, entries.c.owner != POOL),
    ).subquery()
    uneven = select(recorded.c.id, recorded.c.owner).group_by(recorded.c.id, recorded.c.owner)
    for answer_id, owner in db.execute(uneven.having(func.sum(recorded.c.n) != 0)):
        yield f"the entry of {owner} for answer {answer_id} is not what its tokens came to"


def _totals(db: Connection) -> Iterator[str]:
    purse = entries.c.owner, entries.c.purse
    anew = {
        balances: [_grouped(purse, entries.c.nanos).having(func.sum(entries.c.nanos) != 0)],
        movements: [_movements()],
        usage: [_usage(answers.c.ended_at // DAY_S), _usage(literal(ALL_TIME))],
        work: [
            *(_work(day) for day in (segments.c.day, literal(ALL_TIME))),
            *(_auditing(day) for day in (postings.c.at // DAY_S, literal(ALL_TIME))),
        ],
    }
    rows = {t: {tuple(r) for q in queries for r in db.execute(q)} for t, queries in anew.items()}
    rows |= {totals.table: set(totals.rows) for totals in roll_up(rows[usage], rows[work])}
    for table, right in rows.items():
        kept = {tuple(row) for row in db.execute(select(table))}
        for key in sorted({row[: len(table.primary_key)] for row in right ^ kept}):
            yield f"the total in {table.name} for {' '.join(map(str, key))} is not that of the rows"


def _grouped(key: tuple[Any, ...], *summed: Any, count: Any = None) -> _Query:
    counts = () if count is None else (count,)
    return select(*key, *counts, *map(func.sum, summed)).group_by(*key)


def _movements() -> _Query:
    purse = case((entries.c.purse.startswith(HELD), HELD), else_=entries.c.purse)
    key, nanos = (entries.c.owner, postings.c.at // DAY_S, purse), entries.c.nanos
    flows = case((nanos > 0, nanos), else_=0), case((nanos < 0, -nanos), else_=0)
    return _grouped((*key, postings.c.kind), *flows).select_from(entries.join(postings))


def _usage(day: Any) -> _Query:
    a = answers.c
    sums = a.prompt_tokens, a.cached_tokens, a.output_tokens, a.charged_nanos
    query = _grouped((a.member_id, day, a.key_id, a.model), *sums, count=func.count())
    return query.where(a.id.in_(select(segments.c.answer_id)))


def _work(day: Any) -> _Query:
    s, owner = segments.c, machines.c.member_id
    key = owner, day, s.machine_id, answers.c.model, owner == answers.c.member_id
    sums = s.input_tokens, s.tokens, s.earned_nanos
    query = _grouped(key, *sums, count=func.count(s.answer_id.distinct()))
    return query.select_from(segments.join(answers).join(machines))


def _auditing(day: Any) -> _Query:
    key = machines.c.member_id, day, wages.c.machine_id, literal(AUDITING), literal(False)
    query = _grouped(key, literal(0), literal(0), literal(0), wages.c.nanos)
    return query.select_from(wages.join(postings).join(machines))
