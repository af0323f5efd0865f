"""The admin API's routes that steer machines: the driver blocklist, and which model is where."""

from fastapi import APIRouter
from msgspec import Struct

from protocol.admin import Arrangement, Scope
from protocol.manifest import Manifest
from protocol.orders import Action, Arrange, BlockedDriver, Blocklist
from server.account import Account
from server.api.declared import declared
from server.coordinator import Coordinator
from server.errors import RequestError
from server.storage import drivers, machines

router = APIRouter()


class Arranged(Struct, frozen=True, kw_only=True):
    machine: str
    model: str
    asked: Action


@router.get("/manifests")
@declared(Scope.ACCOUNT)
async def list_manifests(coordinator: Coordinator) -> tuple[Manifest, ...]:
    """List the manifests of the pool's models."""
    return coordinator.shelf.manifests


@router.get("/drivers")
@declared(Scope.ACCOUNT)
async def list_blocked_drivers(coordinator: Coordinator) -> tuple[BlockedDriver, ...]:
    """List the blocked drivers."""
    return await coordinator.database.run(drivers.listing)


@router.post("/drivers")
@declared(Scope.OPERATOR)
async def block_driver(coordinator: Coordinator, body: BlockedDriver) -> tuple[BlockedDriver, ...]:
    """Block a driver version."""
    blocked = await coordinator.database.run(drivers.block, body)
    coordinator.roster.tell_everyone(Blocklist(blocked))
    return blocked


@router.delete("/drivers/{version:path}")
@declared(Scope.OPERATOR)
async def unblock_driver(coordinator: Coordinator, version: str) -> tuple[BlockedDriver, ...]:
    """Allow a driver version again."""
    blocked = await coordinator.database.run(drivers.unblock, version)
    coordinator.roster.tell_everyone(Blocklist(blocked))
    return blocked


@router.post("/machines/{machine:path}/models")
@declared(Scope.ACCOUNT)
async def arrange_model(
    coordinator: Coordinator, account: Account, machine: str, body: Arrangement
) -> Arranged:
    """Ask a machine to load, unload or update a model."""
    model = coordinator.shelf.get(body.model)
    machine_id = await coordinator.database.run(machines.require, machine, account.confined_to)
    found = coordinator.relay.machines.get(machine_id)
    lanes = coordinator.relay.fleet.lanes_for(model)
    lane = next((lane for lane in lanes if lane.machine is found), None)
    if found is None or lane is None:
        raise RequestError(409, f"{machine} is not lending now, so try again when it is.")
    if body.action is Action.LOAD and not found.takes_jobs_of(None):
        raise RequestError(
            409, f"{machine} takes no pool work now, so ask again when it is sharing."
        )
    found.send(Arrange(lane.state.variant, body.action))
    return Arranged(machine=machine_id, model=model.manifest.name, asked=body.action)
