"""The admin API for models' other names."""

from fastapi import APIRouter

from protocol.admin import NewAlias, Scope
from server.api.declared import declared
from server.coordinator import Coordinator

router = APIRouter()


@router.get("/aliases")
@declared(Scope.OPERATOR)
async def list_aliases(coordinator: Coordinator) -> dict[str, str]:
    """List the aliases of models."""
    return coordinator.shelf.aliases


@router.post("/aliases")
@declared(Scope.OPERATOR)
async def set_alias(coordinator: Coordinator, body: NewAlias) -> dict[str, str]:
    """Give a model an alias. It may have `*`, as in `claude-*`."""
    await coordinator.shelf.set_alias(body.pattern, body.model)
    return coordinator.shelf.aliases


@router.delete("/aliases/{pattern:path}")
@declared(Scope.OPERATOR)
async def remove_alias(coordinator: Coordinator, pattern: str) -> dict[str, str]:
    """Remove an alias."""
    await coordinator.shelf.remove_alias(pattern)
    return coordinator.shelf.aliases
