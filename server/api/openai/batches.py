"""OpenAI's Batches."""

import asyncio
import re

from fastapi import APIRouter, Request, Response

from protocol.batches import BatchInfo, NewBatch
from server.api.http import authenticate, coordinator_of, json_response, read_body
from server.api.openai.paging import limit_in, page
from server.api.request import wants_in
from server.batches.runner import Runner
from server.coordinator import now
from server.errors import invalid
from server.storage import batches
from server.storage.batches import Batch

_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_LONGEST_WINDOW_S = 7 * _UNITS_S["d"]

router = APIRouter(prefix="/v1")


def runner_of(request: Request) -> Runner:
    runner: Runner = request.app.state.batches
    return runner


@router.post("/batches")
async def create_batch(request: Request) -> Response:
    account, runner = await authenticate(request), runner_of(request)
    new, wants = await read_body(request, NewBatch), wants_in(request.headers.raw)
    trust = wants.trust if wants.trust_is_stated else ""
    if new.endpoint not in runner.endpoints:
        raise invalid(f"endpoint must be one of: {', '.join(runner.endpoints)}.", "endpoint")
    window_s, database = _window_s(new.completion_window), coordinator_of(request).database

    async def create() -> Batch:
        batch = await database.run(batches.create, account, new, trust, window_s, now())
        runner.take_up(batch.id)
        return batch

    return json_response(_info(request, await asyncio.shield(create())))


@router.get("/batches")
async def list_batches(request: Request) -> Response:
    account, limit = await authenticate(request), limit_in(request, 20, 100)
    after, database = request.query_params.get("after", ""), coordinator_of(request).database
    found = await database.read(batches.listing, account, after, limit + 1)
    return page([_info(request, batch) for batch in found], limit)


@router.get("/batches/{batch_id}")
async def retrieve_batch(request: Request, batch_id: str) -> Response:
    account, database = await authenticate(request), coordinator_of(request).database
    return json_response(_info(request, await database.read(batches.require, account, batch_id)))


@router.post("/batches/{batch_id}/cancel")
async def cancel_batch(request: Request, batch_id: str) -> Response:
    account, database = await authenticate(request), coordinator_of(request).database
    batch = await database.run(batches.cancel, account, batch_id, now())
    runner_of(request).cancel(batch_id)
    return json_response(_info(request, batch))


def _info(request: Request, batch: Batch) -> BatchInfo:
    return batches.info(batch, runner_of(request).waiting_because(batch.id))


def _window_s(window: str) -> int:
    match = re.fullmatch(r"([1-9][0-9]{0,5})([smhd])", window)
    if not match or (seconds := int(match[1]) * _UNITS_S[match[2]]) > _LONGEST_WINDOW_S:
        problem = "completion_window must be a time such as 24h or 30m, up to 7d."
        raise invalid(problem, "completion_window")
    return seconds
