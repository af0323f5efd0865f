"""API keys. Only their hashes are kept."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import asdict, replace
from sqlalchemy import ColumnElement, Connection, Row, func, insert, or_, select, true, update

from protocol.admin import IssuedKey, KeyInfo, Scope
from protocol.identity import secret_digest
from protocol.limits import Restrictions
from server.account import UNRESTRICTED, Account
from server.errors import RequestError
from server.storage.members import restrictions_in
from server.storage.paging import newest_first
from server.storage.schema import api_keys, members, new_id

_LIVE = api_keys.c.revoked_at.is_(None)
_PER_QUERY = 500


@dataclass(frozen=True, slots=True)
class StoredKey:
    info: KeyInfo
    account: Account
    of_a_computer: bool  # the pool gave it to one, and gives another if it stops working


def issue(
    db: Connection,
    member_id: str,
    machine_id: str | None,
    name: str,
    scope: Scope,
    now: int,
    *,
    made_by: str | None = None,
    restrictions: Restrictions = UNRESTRICTED,
    imposed: Restrictions = UNRESTRICTED,
    secret: str | None = None,
) -> IssuedKey:
    secret, key_id = secret or "lw-" + secrets.token_hex(24), new_id("key")
    db.execute(
        insert(api_keys).values(
            id=key_id,
            member_id=member_id,
            machine_id=machine_id,
            name=name,
            scope=scope,
            sha256=secret_digest(secret),
            hint=f"lw-...{secret[-4:]}",
            created_at=now,
            made_by=made_by,
            **_columns(restrictions, imposed),
        )
    )
    (row,) = _rows(db, api_keys.c.id == key_id)
    return IssuedKey(**asdict(_stored(row).info), api_key=secret)


def account_for(db: Connection, sha256: str) -> Account | None:
    return accounts_for(db, [sha256]).get(sha256)


def accounts_for(db: Connection, hashes: Sequence[str]) -> dict[str, Account]:
    """Those that are not revoked, by hash. They may have expired."""
    return {
        row.sha256: _account(row)
        for start in range(0, len(hashes), _PER_QUERY)
        for row in _rows(db, api_keys.c.sha256.in_(hashes[start : start + _PER_QUERY]))
    }


def listing(db: Connection, member_id: str | None) -> list[StoredKey]:
    """One member's live keys, or everybody's."""
    return [_stored(row) for row in _rows(db, _of(member_id))]


def search(
    db: Connection, member_id: str | None, words: str, limit: int | None, after_id: str | None
) -> list[StoredKey]:
    k, words = api_keys.c, words.casefold()
    query = (
        select(k.id, k.name, k.hint, members.c.handle).join(members).where(_of(member_id), _LIVE)
    )
    with db.execute(newest_first(query, k.created_at, after_id)) as rows:
        found = (row.id for row in rows if words in "\n".join(row).casefold())
        ids = list(islice(found, limit))
    stored = {
        row.id: _stored(row)
        for start in range(0, len(ids), _PER_QUERY)
        for row in _rows(db, k.id.in_(ids[start : start + _PER_QUERY]))
    }
    return [stored[key_id] for key_id in ids]


def count(db: Connection, member_id: str | None) -> int:
    return db.scalar(select(func.count()).where(_of(member_id), _LIVE)) or 0


def live_ids(db: Connection, key_ids: set[str]) -> set[str]:
    return set(db.scalars(select(api_keys.c.id).where(api_keys.c.id.in_(key_ids), _LIVE)))


def require(db: Connection, name_or_id: str, caller: Account) -> StoredKey:
    """Find a key that the caller may manage, by id or by a name that only one has."""
    named = or_(api_keys.c.id == name_or_id, api_keys.c.name == name_or_id)
    rows = _rows(db, named & _of(caller.confined_to))
    found = [row for row in rows if caller.scope.covers(Scope(row.scope))]
    found = [row for row in found if row.id == name_or_id] or found
    if not found:
        raise RequestError(404, f"There is no key {name_or_id!r}, so check `lendwatt keys list`.")
    if len(found) > 1:
        raise RequestError(
            400, f"Several keys are called {name_or_id!r}, so give an id from `lendwatt keys list`."
        )
    return _stored(found[0])


def restrict(
    db: Connection, key_id: str, restrictions: Restrictions, imposed: Restrictions
) -> KeyInfo:
    this = api_keys.c.id == key_id
    db.execute(update(api_keys).where(this).values(_columns(restrictions, imposed)))
    return _stored(_rows(db, this)[0]).info


def revoke(db: Connection, name_or_id: str, caller: Account, now: int) -> KeyInfo:
    key = require(db, name_or_id, caller).info
    db.execute(update(api_keys).where(api_keys.c.id == key.id).values(revoked_at=now))
    return key


def _of(member_id: str | None) -> ColumnElement[bool]:
    return true() if member_id is None else api_keys.c.member_id == member_id


def _columns(restrictions: Restrictions, imposed: Restrictions) -> dict[str, Any]:
    return {
        "budget_nanos": restrictions.budget_nanos,
        "restrictions": msgspec.json.encode(replace(restrictions, budget_nanos=None)),
        "imposed": msgspec.json.encode(imposed),
    }


def _rows(db: Connection, condition: ColumnElement[bool]) -> Sequence[Row[Any]]:
    query = select(
        api_keys,
        members.c.name.label("member"),
        members.c.restrictions.label("of_member"),
        members.c.cache_scope,
        members.c.operator,
        members.c.customer,
    ).join(members)
    in_order = query.where(condition, _LIVE).order_by(api_keys.c.created_at, api_keys.c.name)
    return db.execute(in_order).all()


def _account(row: Row[Any]) -> Account:
    return Account(
        row.id,
        Scope(row.scope),
        row.member_id,
        row.member,
        row.machine_id,
        row.cache_scope,
        row.operator,
        row.customer,
        row.budget_nanos,
        replace(restrictions_in(row.restrictions), budget_nanos=row.budget_nanos),
        restrictions_in(row.imposed),
        restrictions_in(row.of_member),
    )


def _stored(row: Row[Any]) -> StoredKey:
    account = _account(row)
    info = KeyInfo(
        id=row.id,
        name=row.name,
        member=row.member,
        scope=account.scope,
        hint=row.hint,
        created_at=row.created_at,
        **asdict(account.restrictions),
    )
    return StoredKey(info, account, account.scope is not Scope.USE and row.made_by is None)
