"""What a coordinator reads at the start of its turn to write, and leaves for the others."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec
from sqlalchemy import BigInteger, Connection, bindparam, func, select
from sqlalchemy.dialects.postgresql import insert

from server.ledger.posting import BALANCE
from server.storage import marks
from server.storage.bulk import for_each
from server.storage.cluster_schema import coordinators, gauges
from server.storage.ledger_schema import answers, entries, postings
from server.turns.gauge import Gauge, Name

_GAUGE = msgspec.msgpack.Decoder(Gauge)
_AFTER = bindparam("after", type_=BigInteger)
_HEAD = select(
    marks.NOW_S,
    select(func.array_agg(coordinators.c.id)).scalar_subquery(),
    select(func.coalesce(func.max(postings.c.number), 0)).scalar_subquery(),
    select(func.coalesce(func.max(gauges.c.turn), 0)).scalar_subquery(),
)
_GAUGES = select(gauges.c.subject, gauges.c.name, gauges.c.gauge).where(gauges.c.turn > _AFTER)
_MOVED = (
    select(entries.c.owner, func.sum(entries.c.nanos))
    .where(entries.c.posting > _AFTER, entries.c.purse == BALANCE)
    .group_by(entries.c.owner)
)
_SPENT = (
    select(answers.c.key_id, func.sum(answers.c.charged_nanos))
    .join(postings, postings.c.id == answers.c.id)
    .where(postings.c.number > _AFTER)
    .group_by(answers.c.key_id)
)
_NEW = insert(gauges)
_PUT = _NEW.on_conflict_do_update(
    index_elements=gauges.primary_key,
    set_={name: _NEW.excluded[name] for name in ("turn", "gauge")},
)


@dataclass(frozen=True, slots=True)
class Position:
    """How far a coordinator has read."""

    posting: int
    turn: int = 0


@dataclass(frozen=True, slots=True)
class News:
    until: Position
    ahead_s: float  # of this process's steady clock, the database's is
    seated: frozenset[str]
    moved: dict[str, int]  # in members' balances
    spent: dict[str, int]  # by key
    gauges: dict[Name, Gauge]


def since(db: Connection, known: Position) -> News:
    now_s, seated, posting, turn = db.execute(_HEAD).one()
    news = News(Position(posting, turn), now_s - time.monotonic(), frozenset(seated), {}, {}, {})
    if posting > known.posting:
        for found, query in ((news.moved, _MOVED), (news.spent, _SPENT)):
            found.update((who, n) for who, n in db.execute(query, {"after": known.posting}))
    if turn > known.turn:
        for subject, name, gauge in db.execute(_GAUGES, {"after": known.turn}):
            news.gauges[subject, name] = _GAUGE.decode(gauge)
    return news


def publish(db: Connection, last_turn: int, changed: Mapping[Name, Gauge]) -> int:
    """Return the number of the last turn that has left any."""
    turn, encode = last_turn + bool(changed), msgspec.msgpack.encode
    rows = [
        {"subject": str(subject), "name": name, "turn": turn, "gauge": encode(gauge)}
        for (subject, name), gauge in changed.items()
    ]
    for_each(db, _PUT, rows)
    return turn
