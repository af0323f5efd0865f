"""What the app runs on this computer."""

from dataclasses import dataclass
from enum import StrEnum

import msgspec
from PySide6.QtCore import QCoreApplication

from agent_core.home import Home
from agent_core.pool.client import PoolClient
from agent_core.pool.enrolment import Enrolment
from agent_core.pool.membership import Membership, MembershipFile
from agent_core.state_file import State, read_state, write_state
from app.pool_settings import read_settings
from app.reach import joined_pool, own_pool, reach_pool
from protocol.errors import LendwattError
from protocol.invite import Invite


class Role(StrEnum):
    """Each is the command that the app keeps running."""

    LEND = "share"
    USE = "join"
    HOST = "up"


@dataclass(frozen=True, slots=True)
class Account:
    fingerprint: bytes  # the pool's
    member_id: str | None  # None: its operator


class _Chosen(State, frozen=True, kw_only=True):
    role: Role | None
    lends_to: bytes | None = None  # the fingerprint of the pool whose terms the owner accepted


def read_role(home: Home) -> Role | None:
    """None means a first run. A home that was set up in a terminal is taken as it is."""
    if chosen := _read_chosen(home):
        if chosen.role is Role.LEND and (joined := MembershipFile(home).read()):
            # A terminal may have joined another pool since.
            agreed = joined.fingerprint in (chosen.lends_to, Enrolment(home).pool())
            return Role.LEND if agreed else Role.USE
        return chosen.role
    if MembershipFile(home).read():
        return Role.USE  # it may never have agreed to lend
    return Role.HOST if read_settings(home) else None


def write_role(home: Home, role: Role | None) -> None:
    pool = _pool_joined(home) if role is Role.LEND else None
    lends_to = pool.fingerprint if pool else None
    write_state(home.root / "app.json", _Chosen(role=role, lends_to=lends_to))


def follow_policy(home: Home) -> None:
    """A computer with no pool takes up its organisation's invite, and nobody is asked."""
    if read_role(home) is None and Enrolment(home).pending():
        from app.tray import autostart

        write_role(home, Role.LEND)
        autostart.set_on(home, True)


def settled_role(home: Home) -> Role | None:
    """A first run that was broken off before there was a pool begins again."""
    role = read_role(home)
    if role and not (read_settings(home) if role is Role.HOST else _pool_joined(home)):
        write_role(home, role := None)
    return role


def account_of(home: Home) -> Account | None:
    """A home may remember both a pool that it ran and one that it joined. Its role decides."""
    if read_role(home) is Role.HOST:
        hosted = read_settings(home)
        return Account(hosted.fingerprint, None) if hosted else None
    joined = MembershipFile(home).read()
    return Account(joined.fingerprint, joined.member_id or "") if joined else None


def pool_of_role(home: Home) -> PoolClient:
    """A home can have both a pool of its own and one that it joined. The role says which counts."""
    if read_role(home) is not Role.HOST:
        return joined_pool(home) or reach_pool(home)
    if client := own_pool(home):
        return client
    raise LendwattError(QCoreApplication.translate("Role", "Your pool is not running."))


def _pool_joined(home: Home) -> Membership | Invite | None:
    """Or the one that a policy has it join, as soon as that answers."""
    return MembershipFile(home).read() or Enrolment(home).pending()


def _read_chosen(home: Home) -> _Chosen | None:
    """A damaged file counts as none. One from a newer Lendwatt is still refused."""
    try:
        return read_state(home.root / "app.json", _Chosen)
    except LendwattError as error:
        if isinstance(error.__context__, msgspec.DecodeError | UnicodeDecodeError):
            return None
        raise
