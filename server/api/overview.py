"""The admin API's routes that sum a pool up: now, request by request, and day by day."""

import time
from collections.abc import Collection

from fastapi import APIRouter
from sqlalchemy import Connection

from protocol.activity import RequestRow, RequestsQuery, Series, SeriesQuery
from protocol.admin import Scope
from protocol.overview import MachineState, Overview, Placement
from protocol.paging import Page
from server.account import Account
from server.api.declared import declared
from server.api.lookup import models_for
from server.api.query import number_in
from server.census import elsewhere, placement_of, state_of, state_while_away
from server.coordinator import Coordinator, now
from server.ledger.posting import DAY_S
from server.routing.answer import Answer
from server.storage import directory, holders, invites, keys, machines, requests, series
from server.storage.totals import ALL_TIME

router = APIRouter()


@router.get("/overview")
@declared(Scope.ACCOUNT)
async def show_overview(coordinator: Coordinator, account: Account) -> Overview:
    """Sum up the pool for its operator, or what is theirs for a member."""
    whose, relay, now_s = account.confined_to, coordinator.relay, time.monotonic()
    online = dict(relay.fleet.machines_of(whose) if whose else relay.machines)
    states = dict.fromkeys(MachineState, 0)
    for machine in online.values():
        states[state_of(machine, now_s)] += 1

    def count(answers: Collection[Answer]) -> int:
        return sum(a.account.member_id == whose for a in answers) if whose else len(answers)

    running, queued = elsewhere(() if whose else relay.dispatcher.demands.values())
    running += count(relay.dispatcher.placed)
    queued += count(relay.dispatcher.queue.waits)
    terms = coordinator.bookkeeper.books.terms
    models = [model.manifest.name for model in models_for(coordinator, account)]

    def read(db: Connection) -> Overview:
        for row in directory.barred_machines(db, whose):
            states[state_while_away(row)] += row.id not in online
        states[MachineState.OFFLINE] = max(
            directory.count_machines(db, whose) - sum(states.values()), 0
        )
        return Overview(
            pool=coordinator.config.name,
            economy=terms.economy,
            unit=terms.unit,
            member=account.member_name,
            member_id=account.member_id,
            customer=account.customer,
            scope=account.scope,
            models=models,
            machines=states,
            members=directory.count_members(db, whose),
            keys=keys.count(db, whose),
            open_invites=invites.count(db, whose, now()),
            running=running,
            queued=queued,
            today=series.used_on(db, whose, now() // DAY_S),
            all_time=series.used_on(db, whose, ALL_TIME),
        )

    await coordinator.bookkeeper.flush()
    return await coordinator.database.read(read)


@router.get("/placement")
@declared(Scope.OPERATOR)
async def show_placement(coordinator: Coordinator) -> list[Placement]:
    """Show how many machines hold each model, and how busy it is. The default comes first."""
    return [placement_of(model, coordinator.relay) for model in coordinator.shelf.served]


@router.get("/requests")
@declared(Scope.ACCOUNT)
async def list_requests(
    coordinator: Coordinator, account: Account, query: RequestsQuery
) -> Page[RequestRow]:
    """List recent requests, the newest first, with their timing and failovers.

    What they said is never stored. A member sees its own, and the names of only its own machines.
    """
    before, whose = number_in(query.after), account.confined_to

    def read(db: Connection) -> Page[RequestRow]:
        wanted = requests.Wanted(
            limit=query.limit,
            before=before,
            id=query.id,
            member_id=holders.chosen_by(db, account, query.member),
            machine_id=machines.require(db, query.machine, whose) if query.machine else None,
            model=query.model,
            only=query.only,
        )
        return requests.page(db, wanted, whose)

    await coordinator.request_log.write()
    return await coordinator.database.read(read)


@router.get("/series")
@declared(Scope.ACCOUNT)
async def show_series(coordinator: Coordinator, account: Account, query: SeriesQuery) -> Series:
    """Give use, earnings, fees and payouts by day, for the pool or for one member."""
    today, unit = now() // DAY_S, coordinator.bookkeeper.books.terms.unit
    days = range(today - query.days + 1, today + 1)
    await coordinator.bookkeeper.flush()
    return await coordinator.database.read(
        lambda db: series.read(db, holders.chosen_by(db, account, query.member), days, unit)
    )
