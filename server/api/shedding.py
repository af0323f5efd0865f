"""Refuses what the coordinator is too far behind for, for far less than answering it costs.

So these requests are counted, but get no line in the log and no row in the console.
"""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable

from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from protocol.request_id import CURRENT, new_request_id, raw_id_headers
from server.api.anthropic import errors as anthropic
from server.api.http import api_key_of, error_response
from server.coordinator import Coordinator
from server.errors import RequestError
from server.outcomes import RequestOutcome

_WARN_EVERY_S = 60.0

log = logging.getLogger(__name__)


class Shedder:
    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator = coordinator
        self._warned_s = -math.inf

    def refusal(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None] | None:
        """Only a known key counts, or a stranger could have members turned away."""
        request, intake = Request(scope), self._coordinator.intake
        api_key = api_key_of(request)
        if not (api_key and (account := self._coordinator.doorkeeper.remembered(api_key))):
            return None
        if not intake.turn_is_open:
            asyncio.get_running_loop().call_soon(intake.end_turn)
        if error := intake.arrive(account.member_id, time.monotonic()):
            return self._refuse(request, error, receive, send)
        return None

    def _refuse(
        self, request: Request, error: RequestError, receive: Receive, send: Send
    ) -> Awaitable[None]:
        now_s, request_id = time.monotonic(), new_request_id()
        outcome = RequestOutcome(request_id, request.scope["path"], now_s)
        outcome.end((), error, left=False)
        self._coordinator.desk.outcomes.publish(outcome)
        if now_s - self._warned_s >= _WARN_EVERY_S:
            self._warned_s = now_s
            log.warning("Requests come faster than they can be answered, so some are refused.")
        CURRENT.set(request_id)
        is_anthropic = anthropic.is_for_anthropic(request)
        response = (anthropic.error_response if is_anthropic else error_response)(error)
        response.raw_headers += raw_id_headers(request_id)
        return response(request.scope, receive, send)
