"""Takes a request for a model from its connection to the start of its delivery."""

import time

from starlette.requests import Request
from starlette.responses import Response

from server.api.delivery import Delivery
from server.api.http import authenticate, confirm_key, coordinator_of, read_bytes
from server.api.reply import Endpoint
from server.api.request import new_id, wants_in
from server.api.stride import in_stride
from server.errors import as_refusal
from server.outcomes import RequestOutcome
from server.wire import WIRE, Wire


async def serve(request: Request, endpoint: Endpoint) -> Response:
    coordinator, scope = coordinator_of(request), request.scope
    request_id = scope["state"].get("request_id") or new_id()
    outcome = RequestOutcome(request_id, scope["path"], time.monotonic())
    try:
        account = outcome.account = await authenticate(request)
        with coordinator.intake.place_for(account.member_id) as place:
            wire: Wire | None = scope["state"].get(WIRE)
            if wire and (body := wire.whole_body()) is not None:  # so it is not large
                place.grow_to(len(body))
            else:
                body = await read_bytes(request, place)
            wants = wants_in(scope["headers"])
            await in_stride(coordinator.intake)
            reply = await endpoint(coordinator, account, body, wants)
        await in_stride(coordinator.intake)
        await confirm_key(request)
    except Exception as error:
        outcome.end((), as_refusal(error), left=False)
        coordinator.desk.outcomes.publish(outcome)
        raise
    return Delivery(coordinator.desk, coordinator.intake, reply, outcome)
