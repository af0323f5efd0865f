"""The operator's key: a new one, or one of their choosing, which several coordinators can share."""

from sqlalchemy import Connection, select

from protocol.admin import API_KEY, Scope
from protocol.errors import LendwattError
from protocol.identity import secret_digest
from server.storage import keys, members
from server.storage.schema import api_keys

_MAKE_ONE = "make one with `echo lw-$(openssl rand -hex 24)`"


def issue(db: Connection, given: str | None, now: int) -> str:
    if given is not None:
        if not API_KEY.fullmatch(given):
            raise LendwattError(
                "LENDWATT_OPERATOR_KEY is not lw- followed by at least 29 letters or digits, so "
                f"{_MAKE_ONE}."
            )
        account = keys.account_for(db, digest := secret_digest(given))
        if account and account.scope is Scope.OPERATOR and not account.has_expired(now):
            return given
        if db.scalar(select(api_keys.c.id).where(api_keys.c.sha256 == digest)):
            raise LendwattError(
                f"LENDWATT_OPERATOR_KEY is revoked, expired or a member's key, so {_MAKE_ONE}."
            )
    member_id, name = members.operator_id(db, now), members.OPERATOR_NAME
    return keys.issue(db, member_id, None, name, Scope.OPERATOR, now, secret=given).api_key
