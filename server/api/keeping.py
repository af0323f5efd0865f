"""The admin API for backups, retention, and members' personal data."""

import asyncio

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse, StreamingResponse
from msgspec import Struct

from protocol.admin import Scope
from protocol.fields import Name
from protocol.keeping import (
    BackupInfo,
    Backups,
    Erasure,
    ErasurePlan,
    NewBackup,
    NewErasure,
    Occasion,
    Retention,
    Schedule,
)
from server.account import Account
from server.api.declared import JSON, declared
from server.coordinator import Coordinator, now
from server.keeping import erasure, retention
from server.keeping.custodian import Custodian
from server.limits import restrictions
from server.storage import holders, settings

router = APIRouter()

_ZIP = "application/zip"


class OfAnyMember(Struct, frozen=True):
    member: Name | None = None  # a name or an id; the caller if none


class OfMember(Struct, frozen=True):
    member: Name  # a name or an id


@router.get("/backups")
@declared(Scope.OPERATOR)
async def list_backups(request: Request) -> Backups:
    """List the backups in the pool's care, and their schedule."""
    return await _custodian(request).keeper.describe(now())


@router.post("/backups")
@declared(Scope.OPERATOR)
async def make_backup(request: Request, account: Account, body: NewBackup) -> BackupInfo:
    """Make a backup.

    It answers within 20 seconds. While `bytes` is null, ask for the backup by its name.
    """
    restrictions.require_none(account, "make a backup")
    keeper = _custodian(request).keeper
    occasion = Occasion.DOWNLOAD if body.for_download else Occasion.MANUAL
    making = await keeper.start(occasion, body.batch_files, now())
    return await keeper.wait_for(making.get_name())


@router.put("/backups/schedule")
@declared(Scope.OPERATOR)
async def schedule_backups(request: Request, account: Account, body: Schedule) -> Backups:
    """Set the schedule of backups."""
    restrictions.require_none(account, "schedule backups")
    custodian = _custodian(request)
    await custodian.keeper.set_schedule(body)
    custodian.round_soon()
    return await custodian.keeper.describe(now())


@router.get("/backups/{name}")
@declared(Scope.OPERATOR)
async def show_backup(request: Request, name: str) -> BackupInfo:
    """Describe a backup, waiting up to 20 seconds for one that is being made."""
    return await _custodian(request).keeper.wait_for(name)


@router.get("/backups/{name}/file")
@declared(Scope.OPERATOR, media_type=_ZIP, discloses=True)
async def download_backup(request: Request, account: Account, name: str) -> Response:
    """Download a backup. It holds the pool's private key."""
    restrictions.require_none(account, "download a backup")
    path = await _custodian(request).keeper.path_of(name)
    return FileResponse(path, media_type=_ZIP, filename=name)


@router.delete("/backups/{name}")
@declared(Scope.OPERATOR)
async def delete_backup(request: Request, account: Account, name: str) -> BackupInfo:
    """Delete a backup."""
    restrictions.require_none(account, "delete a backup")
    return await _custodian(request).keeper.discard(name)


@router.get("/retention")
@declared(Scope.ACCOUNT)
async def show_retention(coordinator: Coordinator) -> Retention:
    """Show how long history is kept."""
    return await coordinator.database.read(retention.read)


@router.put("/retention")
@declared(Scope.OPERATOR)
async def set_retention(request: Request, coordinator: Coordinator, body: Retention) -> Retention:
    """Set how long history is kept.

    What is older is deleted at once. The ledger is kept for good.
    """
    await coordinator.database.run(settings.write, retention.SETTING, body)
    _custodian(request).round_soon()
    return body


@router.get("/personal-data")
@declared(Scope.ACCOUNT, discloses=True)
async def export_personal_data(
    request: Request, coordinator: Coordinator, account: Account, query: OfAnyMember
) -> Response:
    """Export all that the pool holds about a member.

    `tables` has its rows of each table. Only a member's own export has `file_contents`.
    """
    restrictions.require_none(account, "export a member's data")
    member_id = await coordinator.database.read(holders.meant_by, account, query.member)
    is_own = member_id == account.member_id
    pieces = await _custodian(request).exporter.export(member_id, is_own, now())
    saved = {"content-disposition": f'attachment; filename="{member_id}.json"'}
    return StreamingResponse(pieces, media_type=JSON, headers=saved)


@router.get("/erasure")
@declared(Scope.OPERATOR)
async def plan_erasure(coordinator: Coordinator, query: OfMember) -> ErasurePlan:
    """Find a member to erase, removed or not, and what is still owed either way."""
    await coordinator.bookkeeper.flush()
    unit = coordinator.bookkeeper.books.terms.unit
    return await coordinator.database.read(
        lambda db: erasure.plan(db, holders.require(db, query.member), unit)
    )


@router.post("/erasure/{member_id}")
@declared(Scope.OPERATOR)
async def erase_member(
    request: Request, account: Account, member_id: str, body: NewErasure
) -> Erasure:
    """Remove a member and erase its personal data.

    It cannot be undone, so it takes an id and never a name. Amounts stay in the books.
    """
    restrictions.require_none(account, "erase a member")
    return await asyncio.shield(_custodian(request).erase(member_id, body.unsettled))


def _custodian(request: Request) -> Custodian:
    custodian: Custodian = request.app.state.custodian
    return custodian
