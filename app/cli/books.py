"""What the commands for credits, prices, payouts and statements have in common."""

from agent_core.home import Home
from app.reach import reach_pool
from protocol.credits import TermsChange
from protocol.money import decimal
from protocol.terms import Terms

FREE_POOL = "This pool is free: nothing is charged, and `lendwatt statements` shows what was used."


def amount(nanos: int, unit: str) -> str:
    return f"{decimal(nanos)} {unit}"


def change_terms(home: Home, change: TermsChange) -> Terms:
    return reach_pool(home).call("PATCH", "/admin/terms", Terms, change)
