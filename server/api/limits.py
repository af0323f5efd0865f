"""The admin API for limits and usage. A key's or member's own limits change with it."""

import time
from typing import Annotated

from fastapi import APIRouter
from msgspec import Meta
from msgspec.structs import replace
from sqlalchemy import Connection

from protocol.admin import MemberInfo, Scope
from protocol.earnings import date_of
from protocol.limits import LimitInfo, PoolLimitsChange
from protocol.usage import DEFAULT_DAYS, MOST_DAYS, Usage, UsageRow, Used
from server.account import Account
from server.api.declared import declared
from server.api.whose import Whose
from server.coordinator import Coordinator, now
from server.errors import RequestError
from server.ledger.posting import DAY_S
from server.limits.limiter import PoolLimits
from server.limits.meter import Moment
from server.limits.report import report
from server.limits.restrictions import changed_limits
from server.storage import holders, keys, members, settings, usage

router = APIRouter()


class LimitsQuery(Whose, frozen=True, kw_only=True):
    pool_only: bool = False  # leaves out those of each member and key


class UsageQuery(Whose, frozen=True, kw_only=True):
    days: Annotated[int, Meta(ge=1, le=MOST_DAYS)] = DEFAULT_DAYS


@router.get("/limits")
@declared(Scope.ACCOUNT)
async def list_limits(
    coordinator: Coordinator, account: Account, query: LimitsQuery
) -> list[LimitInfo]:
    """List the limits in force, and how much of each is used."""
    return await _in_force(coordinator, account, query)


@router.patch("/limits")
@declared(Scope.OPERATOR)
async def change_limits(
    coordinator: Coordinator, account: Account, body: PoolLimitsChange, query: LimitsQuery
) -> list[LimitInfo]:
    """Change the pool's limits. A null lifts one."""
    if (body.subject == "model") != (body.model is not None):
        raise RequestError(400, "Name a model if, and only if, the subject is one.", param="model")
    model = body.model and body.model.casefold()
    if model and model not in coordinator.desk.limiter.limits.models:  # it may have been removed
        model = coordinator.shelf.get(model).manifest.name.casefold()

    def change(db: Connection) -> PoolLimits:
        before = usage.limits(db)
        if model:
            one = {model: changed_limits(before.models.get(model, {}), body.limits)}
            after = replace(before, models={m: v for m, v in (before.models | one).items() if v})
        else:
            limits = changed_limits(getattr(before, body.subject), body.limits)
            after = replace(before, **{body.subject: limits})
        settings.write(db, usage.LIMITS, after)
        return after

    coordinator.desk.limiter.limits = await coordinator.database.run(change)
    return await _in_force(coordinator, account, query)


@router.get("/usage")
@declared(Scope.ACCOUNT)
async def show_usage(coordinator: Coordinator, account: Account, query: UsageQuery) -> Usage:
    """Show use by day, key and model."""
    first_day = max(now() // DAY_S - query.days + 1, 0)

    def read(db: Connection) -> list[UsageRow]:
        return usage.since(db, holders.chosen_by(db, account, query.member), first_day)

    await coordinator.bookkeeper.flush()
    rows = await coordinator.database.read(read)
    total = Used(**{name: sum(getattr(r, name) for r in rows) for name in Used.__struct_fields__})
    unit = coordinator.bookkeeper.books.terms.unit
    return Usage(unit=unit, since=date_of(first_day), total=total, rows=rows)


async def _in_force(
    coordinator: Coordinator, account: Account, query: LimitsQuery
) -> list[LimitInfo]:
    def read(db: Connection) -> tuple[list[MemberInfo], list[keys.StoredKey]]:
        whose = holders.chosen_by(db, account, query.member)
        return (
            ([], []) if query.pool_only else (members.listing(db, whose), keys.listing(db, whose))
        )

    await coordinator.bookkeeper.flush()
    found, stored = await coordinator.database.read(read)
    own_keys = [(key.info, key.account) for key in stored]
    moment, is_operator = Moment(time.monotonic(), time.time()), account.confined_to is None
    return list(report(coordinator.desk.limiter, found, own_keys, is_operator, moment))
