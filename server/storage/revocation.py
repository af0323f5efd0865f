"""Ends the keys and invites of a member or machine that is being removed."""

from typing import Literal

from sqlalchemy import Connection, update

from server.storage.schema import api_keys, invites


def revoke_all(
    db: Connection, holder: Literal["member_id", "machine_id"], holder_id: str, now: int
) -> None:
    for table in (api_keys, invites):
        live = (table.c[holder] == holder_id) & table.c.revoked_at.is_(None)
        db.execute(update(table).where(live).values(revoked_at=now))
