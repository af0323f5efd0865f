"""The admin API for members."""

import time

import msgspec
from fastapi import APIRouter
from sqlalchemy import Connection

from protocol.admin import AddedMember, MemberInfo, NewMember, Scope
from protocol.audits import Verdict
from protocol.limits import MemberChange, Restrictions
from protocol.overview import AccountRow, AccountsQuery
from protocol.paging import Page
from server.account import Account
from server.api.balances import balance_of
from server.api.declared import declared
from server.api.naming import with_models_named
from server.coordinator import Coordinator, now
from server.errors import RequestError
from server.limits import restrictions
from server.storage import directory, holders, keys, machines, members
from server.storage.paging import page_of

FIRST_KEY_NAME = "account"

router = APIRouter()


class RemovedMember(msgspec.Struct):
    removed: str


@router.post("/members")
@declared(Scope.OPERATOR)
async def add_member(coordinator: Coordinator, account: Account, body: NewMember) -> AddedMember:
    """Add a member or a customer, with a first key."""

    def add(db: Connection) -> AddedMember:
        if members.find(db, body.name):
            raise RequestError(
                400,
                f"There is a member {body.name!r} already, so choose another name, or give that "
                "one a key with `lendwatt keys create NAME --member`.",
                code="member_exists",
            )
        member_id = members.create(db, body.name, now(), customer=body.customer)
        key = keys.issue(
            db, member_id, None, FIRST_KEY_NAME, Scope.ACCOUNT, now(), made_by=account.key_id
        )
        asked = msgspec.structs.asdict(body)
        return AddedMember(id=member_id, key_id=key.id, api_key=key.api_key, **asked)

    return await coordinator.database.run(add)


@router.get("/members")
@declared(Scope.ACCOUNT)
async def list_members(coordinator: Coordinator, account: Account) -> list[MemberInfo]:
    """List every member with all its machines. In a large pool, page through /admin/accounts."""
    await coordinator.roster.write_journal()
    await coordinator.bookkeeper.flush()
    whose, relay = account.confined_to, coordinator.relay
    online = {
        machine.id: {
            "heartbeat": machine.heartbeat,
            "health": machine.health(time.monotonic()),
            "stopped": machine.verdict is Verdict.STOPPED,
            "reliability": round(machine.record.reliability.value, 3),
        }
        for machine in (relay.fleet.machines_of(whose) if whose else relay.machines).values()
    }
    return await coordinator.database.read(machines.by_member, whose, online, now())


@router.get("/accounts")
@declared(Scope.ACCOUNT)
async def list_accounts(
    coordinator: Coordinator, account: Account, query: AccountsQuery
) -> Page[AccountRow]:
    """List members by name, with their balances."""
    return await _accounts(coordinator, query, account.confined_to)


@router.get("/accounts/{member:path}")
@declared(Scope.ACCOUNT)
async def show_account(coordinator: Coordinator, account: Account, member: str) -> AccountRow:
    """Show one member, with its balance."""
    member_id = await coordinator.database.read(holders.meant_by, account, member, False)
    if found := (await _accounts(coordinator, AccountsQuery(), member_id)).items:
        return found[0]
    raise RequestError(404, "That member has just been removed.")


@router.patch("/members/{member:path}")
@declared(Scope.OPERATOR)
async def change_member(
    coordinator: Coordinator, account: Account, member: str, body: MemberChange
) -> Restrictions:
    """Restrict all of a member's keys, present and future."""
    wanted = with_models_named(coordinator, account, body)

    def change(db: Connection) -> Restrictions:
        member_id = members.require(db, member)
        after = restrictions.changed(members.restrictions_of(db, member_id), wanted, now())
        members.restrict(db, member_id, after)
        return after

    changed = await coordinator.database.run(change)
    coordinator.doorkeeper.forget()
    return changed


@router.delete("/members/{member:path}")
@declared(Scope.OPERATOR)
async def remove_member(coordinator: Coordinator, member: str) -> RemovedMember:
    """Cut a member off, with all its keys and machines. Its balance stays in the books."""

    def remove(db: Connection) -> tuple[str, list[str]]:
        member_id = members.require(db, member)
        members.remove(db, member_id, now())
        return member_id, machines.remove_all_of(db, member_id, now())

    member_id, machine_ids = await coordinator.database.run(remove)
    await coordinator.enforce_removals(machine_ids)
    return RemovedMember(member_id)


async def _accounts(
    coordinator: Coordinator, query: AccountsQuery, member_id: str | None
) -> Page[AccountRow]:
    books = coordinator.bookkeeper.books

    def read(db: Connection) -> Page[AccountRow]:
        rows = directory.member_rows(db, query.limit, query.after, member_id, query.q)
        holder_of = {h.id: h for h in holders.with_ids(db, [row.id for row in rows])}
        return page_of(
            rows,
            query.limit,
            lambda row: row.handle,
            lambda row: AccountRow(
                id=row.id,
                name=row.name,
                operator=row.operator,
                customer=row.customer,
                joined_at=row.joined_at,
                restrictions=members.restrictions_in(row.restrictions),
                machines=row.machines,
                keys=row.key_count,
                balance=balance_of(books, holder_of[row.id]),
            ),
        )

    await coordinator.bookkeeper.flush()
    return await coordinator.database.read(read)
