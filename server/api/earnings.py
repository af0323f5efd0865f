"""The admin API's routes for a member's earnings."""

from typing import Annotated

from fastapi import APIRouter
from msgspec import Meta
from sqlalchemy import Connection

from protocol.admin import Scope
from protocol.earnings import MOST_DAYS, USUAL_DAYS, Earnings
from protocol.earnings_summary import EarningsSummary
from server.account import Account
from server.api.declared import declared
from server.api.whose import Whose
from server.coordinator import Coordinator, now
from server.ledger.posting import DAY_S
from server.storage import earnings, holders

router = APIRouter()


class EarningsQuery(Whose, frozen=True, kw_only=True):
    days: Annotated[int, Meta(ge=1, le=MOST_DAYS)] = USUAL_DAYS


@router.get("/earnings")
@declared(Scope.ACCOUNT)
async def show_earnings(
    coordinator: Coordinator, account: Account, query: EarningsQuery
) -> Earnings:
    """Show what a member's machines have done and earned."""
    # That is a day too many in UTC, so that it is enough in every time zone.
    since_day = now() // DAY_S - query.days

    def look(db: Connection) -> Earnings:
        member_id = holders.meant_by(db, account, query.member)
        return earnings.of_member(db, member_id, coordinator.bookkeeper.books.terms, since_day)

    await coordinator.roster.write_journal()
    await coordinator.bookkeeper.flush()
    return await coordinator.database.read(look)


@router.get("/earnings/summary")
@declared(Scope.ACCOUNT)
async def sum_up_earnings(
    coordinator: Coordinator, account: Account, query: EarningsQuery
) -> EarningsSummary:
    """Sum up a member's work for others, however many machines it has."""
    terms, since_day = coordinator.bookkeeper.books.terms, now() // DAY_S - query.days
    await coordinator.roster.write_journal()
    await coordinator.bookkeeper.flush()
    return await coordinator.database.read(
        lambda db: earnings.summary(
            db, holders.meant_by(db, account, query.member), terms, since_day
        )
    )
