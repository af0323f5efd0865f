"""The admin API for the content filter. All of it is the operator's."""

from fastapi import APIRouter
from msgspec.structs import replace

from protocol.admin import Scope
from protocol.screening import Endpoint, FilterInfo, OnePattern, Sample, Verdict
from server.api.declared import declared
from server.coordinator import Coordinator
from server.errors import RequestError
from server.screening.screen import Filter

router = APIRouter(prefix="/filter")


@router.get("")
@declared(Scope.OPERATOR)
async def show_filter(coordinator: Coordinator) -> FilterInfo:
    """Show the content filter."""
    return coordinator.screen.describe()


@router.delete("")
@declared(Scope.OPERATOR)
async def turn_off(coordinator: Coordinator) -> FilterInfo:
    """Turn the content filter off."""
    return await coordinator.screen.change(lambda _: Filter())


@router.post("/patterns")
@declared(Scope.OPERATOR)
async def add_pattern(coordinator: Coordinator, body: OnePattern) -> FilterInfo:
    """Add a pattern to the content filter."""
    pattern = body.pattern

    def add(before: Filter) -> Filter:
        return replace(before, patterns=tuple(dict.fromkeys([*before.patterns, pattern])))

    return await coordinator.screen.change(add)


@router.delete("/patterns")
@declared(Scope.OPERATOR)
async def remove_pattern(coordinator: Coordinator, query: OnePattern) -> FilterInfo:
    """Remove a pattern from the content filter."""
    pattern = query.pattern

    def remove(before: Filter) -> Filter:
        if pattern not in before.patterns:
            raise RequestError(404, "The filter has no such pattern, so check `lendwatt filter`.")
        return replace(before, patterns=tuple(p for p in before.patterns if p != pattern))

    return await coordinator.screen.change(remove)


@router.put("/endpoint")
@declared(Scope.OPERATOR)
async def set_endpoint(coordinator: Coordinator, body: Endpoint) -> FilterInfo:
    """Set the moderation service that judges prompts."""
    return await coordinator.screen.change(lambda before: replace(before, endpoint=body))


@router.delete("/endpoint")
@declared(Scope.OPERATOR)
async def remove_endpoint(coordinator: Coordinator) -> FilterInfo:
    """Stop using the moderation service."""
    return await coordinator.screen.change(lambda before: replace(before, endpoint=None))


@router.post("/test")
@declared(Scope.OPERATOR, changes=False)
async def try_sample(coordinator: Coordinator, body: Sample) -> Verdict:
    """Say what the content filter makes of a text."""
    return await coordinator.screen.judge(body.text)
