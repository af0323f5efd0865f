"""The admin API. The operator's key sees everything, and a member's only what is theirs."""

from fastapi import APIRouter

from server.api import (
    aliases,
    audits,
    balances,
    earnings,
    fleet,
    hosting,
    invites,
    keeping,
    keys,
    ledger,
    limits,
    machines,
    members,
    overview,
    payouts,
    prices,
    screening,
    shelf,
    stakes,
)

_SUBJECTS = (
    *(aliases, audits, invites, keys, limits, machines, members, overview, screening, shelf),
    *(hosting, fleet, earnings, balances, prices, payouts, stakes, ledger, keeping),
)

router = APIRouter(prefix="/admin")
for _subject in _SUBJECTS:
    router.include_router(_subject.router)
