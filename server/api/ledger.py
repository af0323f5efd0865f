"""What only a running coordinator can say about its books."""

from fastapi import APIRouter

from protocol.admin import Scope
from server.api.declared import declared
from server.coordinator import Coordinator

router = APIRouter()


@router.get("/ledger/disagreements")
@declared(Scope.OPERATOR)
async def disagreements(coordinator: Coordinator) -> list[str]:
    """List where the books in memory differ from those on disk."""
    return await coordinator.bookkeeper.disagreements()
