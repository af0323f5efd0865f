"""Purses, and the postings that move amounts between them."""

from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

DAY_S = 86_400

# A member's purses.
BALANCE = "balance"  # what it can spend
AVAILABLE = "available"  # for a payout
PAID = "paid"
# Groups of its purses, which are each of one machine.
HELD = "held"  # a money pool's earnings, by the UTC day on which they were earned
BOND = "bond"
FROZEN = "frozen"  # by the day of the earnings; the bond has none

POOL = "pool"


class Purse(NamedTuple):
    """An account of the ledger. All purses together hold zero."""

    owner: str  # a member's id, or POOL
    name: str


FEES = Purse(POOL, "fees")
# What members were given comes out of these, so they go below zero.
GRANTS = Purse(POOL, "grants")
DEPOSITS = Purse(POOL, "deposits")
AUDITS = Purse(POOL, "audits")
FORFEITS = Purse(POOL, "forfeits")  # what no client had a claim to


class Kind(StrEnum):
    ANSWER = "answer"
    GRANT = "grant"
    DEPOSIT = "deposit"
    ALLOWANCE = "allowance"
    RELEASE = "release"  # of earnings that have been held for long enough
    PAYOUT = "payout"
    RETURN = "return"  # of a payout that failed
    WAGE = "wage"  # for audits and probes
    UNBOND = "unbond"
    FREEZE = "freeze"
    THAW = "thaw"
    FORFEIT = "forfeit"
    REVERSAL = "reversal"  # of a forfeit


class Posting(Struct, frozen=True):
    id: str  # one that the ledger already has changes nothing
    kind: Kind
    at: int
    entries: dict[Purse, int]  # nanos in, or out if negative
    note: str = ""

    def __post_init__(self) -> None:
        assert self.entries
        assert all(self.entries.values())
        assert sum(self.entries.values()) == 0


def transfer(
    posting_id: str, kind: Kind, at: int, source: Purse, target: Purse, nanos: int, note: str = ""
) -> Posting:
    return Posting(posting_id, kind, at, {source: -nanos, target: nanos}, note)


def held_on(member_id: str, machine_id: str, day: int) -> Purse:
    return Purse(member_id, f"{HELD}:{machine_id}:{day}")


def bond_of(member_id: str, machine_id: str) -> Purse:
    return Purse(member_id, f"{BOND}:{machine_id}")


def frozen_on(member_id: str, machine_id: str, day: int | None) -> Purse:
    return Purse(member_id, f"{FROZEN}:{machine_id}" + ("" if day is None else f":{day}"))


def group_of(name: str) -> str:
    return name.partition(":")[0]


def parts_of(name: str) -> tuple[str, str, int | None]:
    """Its group, its machine or else nothing, and its day."""
    group, _, rest = name.partition(":")
    machine_id, _, day = rest.partition(":")
    return group, machine_id, int(day) if day else None
