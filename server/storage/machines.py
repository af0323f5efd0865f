"""Machines: letting them in, listing them with their members, and removing them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection, Row, func, insert, or_, select, update

from protocol.admin import MachineInfo, MemberInfo, Scope
from protocol.handshake import Credentials
from server.errors import RequestError
from server.routing.record import Reliability
from server.storage import approval, history, invites, keys
from server.storage import members as member_queries
from server.storage.ledger_schema import work
from server.storage.revocation import revoke_all
from server.storage.schema import machines, new_id
from server.storage.totals import ALL_TIME

REMOVED = "This computer was removed from the pool, so ask its operator for a new invite."

_UNKNOWN = "The pool does not know this computer, so ask for a new invite."
_LIVE = machines.c.removed_at.is_(None)


@dataclass(frozen=True, slots=True)
class Admission:
    machine_id: str
    member_id: str
    member_name: str
    new_api_key: str | None
    trusted: bool
    approved: bool
    drained: bool
    reliability: Reliability  # as of now


def vet(db: Connection, credentials: Credentials, now: int) -> Row[Any] | None:
    """Raises unless it would be admitted, and writes nothing. Return its row if it is in."""
    known = db.execute(
        select(machines).where(machines.c.public_key == credentials.public_key)
    ).first()
    if known is not None and known.removed_at is None:
        return known
    if credentials.invite_secret is None:
        raise RequestError(403, _UNKNOWN if known is None else REMOVED)
    invites.check(db, credentials.invite_secret, now)
    return None


def admit(db: Connection, credentials: Credentials, now: int) -> Admission:
    """A known machine needs no invite and spends none, so joining twice is harmless."""
    name = credentials.machine_name
    if (known := vet(db, credentials, now)) is not None:
        machine_id, member_id = known.id, known.member_id
    else:
        invite = invites.redeem(db, credentials.invite_secret or b"", now)
        member_id = invite.member_id or member_queries.create(db, name, now)
        machine_id = _enrol(db, member_id, credentials.public_key, name, invite.trusted, now)
        history.note(db, machine_id, now, "joined", f"with invite {invite.id}")
        approval.hold_if_required(db, machine_id)

    row = db.execute(select(machines).where(machines.c.id == machine_id)).one()
    earned = reliability_of(row, now)
    this = update(machines).where(machines.c.id == machine_id)
    db.execute(
        this.values(name=name, last_seen_at=now, successes=earned.successes, jobs=earned.jobs)
    )
    if credentials.job_kinds:
        db.execute(this.values(lends=True))
    history.note(db, machine_id, now, "connected")

    held = keys.account_for(db, credentials.api_key_sha256 or "")
    new_api_key = None
    if held is None or held.member_id != member_id:
        new_api_key = keys.issue(db, member_id, machine_id, name, Scope.ACCOUNT, now).api_key
    return Admission(
        machine_id,
        member_id,
        member_queries.name_of(db, member_id),
        new_api_key,
        row.trusted,
        row.approved,
        row.drained,
        earned,
    )


def any_lent_since(db: Connection, since: int) -> bool:
    recent = select(machines.c.id).where(_LIVE, machines.c.lends, machines.c.last_seen_at >= since)
    return db.scalar(recent.limit(1)) is not None


def enrol_host(db: Connection, public_key: bytes, name: str, now: int) -> None:
    """The computer that runs the pool is the operator's, and is trusted."""
    if not db.scalar(select(machines.c.id).where(machines.c.public_key == public_key, _LIVE)):
        machine_id = _enrol(db, member_queries.operator_id(db, now), public_key, name, True, now)
        history.note(db, machine_id, now, "joined", "as the pool's host")


def require(db: Connection, name_or_id: str, member_id: str | None) -> str:
    """Find a machine by id, or by a name that only one has. Removed ones are found by id."""
    query = select(machines.c.id).where(
        or_(machines.c.id == name_or_id, (machines.c.name == name_or_id) & _LIVE)
    )
    if member_id is not None:
        query = query.where(machines.c.member_id == member_id)
    found: list[str] = list(db.scalars(query))
    if name_or_id in found:
        return name_or_id
    if len(found) != 1:
        problem = "Several machines are called" if found else "There is no machine"
        raise RequestError(
            400 if found else 404,
            f"{problem} {name_or_id!r}, so give an id from `lendwatt members`.",
        )
    return found[0]


def name_of(db: Connection, machine_id: str) -> str:
    return str(db.scalar(select(machines.c.name).where(machines.c.id == machine_id)))


def remove(db: Connection, machine_id: str, now: int) -> None:
    """The keys and invites that came from it end too: it may be in other hands."""
    this = update(machines).where(machines.c.id == machine_id, _LIVE)
    if db.execute(this.values(removed_at=now)).rowcount:
        history.note(db, machine_id, now, "removed")
    revoke_all(db, "machine_id", machine_id, now)


def remove_all_of(db: Connection, member_id: str, now: int) -> list[str]:
    theirs = select(machines.c.id).where(machines.c.member_id == member_id, _LIVE)
    for machine_id in (machine_ids := list(db.scalars(theirs))):
        remove(db, machine_id, now)
    return machine_ids


def by_member(
    db: Connection, member_id: str | None, online: Mapping[str, Mapping[str, Any]], now: int
) -> list[MemberInfo]:
    """`online` has the fields that only a live link can give, by machine."""
    done = (
        select(
            work.c.machine_id,
            func.sum(work.c.answers).label("answers"),
            func.sum(work.c.output_tokens).label("tokens"),
        )
        .where(work.c.day == ALL_TIME, *([work.c.member_id == member_id] if member_id else []))
        .group_by(work.c.machine_id)
        .subquery()
    )
    rows = db.execute(
        select(machines, done.c.answers, done.c.tokens)
        .outerjoin(done, done.c.machine_id == machines.c.id)
        .where(_LIVE, *([machines.c.member_id == member_id] if member_id else []))
        .order_by(machines.c.joined_at, machines.c.name)
    )
    owned: defaultdict[tuple[str, bool], list[MachineInfo]] = defaultdict(list)
    for row in rows:
        owned[row.member_id, row.lends].append(
            MachineInfo(
                id=row.id,
                name=row.name,
                trusted=row.trusted,
                approved=row.approved,
                drained=row.drained,
                joined_at=row.joined_at,
                last_seen_at=row.last_seen_at,
                answers=row.answers or 0,
                output_tokens=row.tokens or 0,
                **online.get(row.id, {"reliability": round(reliability_of(row, now).value, 3)}),
            )
        )
    return [
        replace(member, machines=owned[member.id, True], clients=owned[member.id, False])
        for member in member_queries.listing(db, member_id)
    ]


def reliability_of(row: Row[Any], now: int) -> Reliability:
    reliability = Reliability(row.successes, row.jobs, row.last_seen_at)
    reliability.fade_to(now)
    return reliability


def _enrol(
    db: Connection, member_id: str, public_key: bytes, name: str, trusted: bool, now: int
) -> str:
    db.execute(update(machines).where(machines.c.public_key == public_key).values(public_key=None))
    machine_id = new_id("mch")
    db.execute(
        insert(machines).values(
            id=machine_id,
            member_id=member_id,
            public_key=public_key,
            name=name,
            lends=False,
            trusted=trusted,
            joined_at=now,
            last_seen_at=now,
        )
    )
    return machine_id
