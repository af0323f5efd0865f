"""Gives each request its id, and the log one line when it ends. No line has a client's text."""

import logging
import time
from collections.abc import Awaitable
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from protocol.request_id import CURRENT, new_request_id, raw_id_headers
from server.outcomes import RequestOutcome
from server.watch.counts import result_of

_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"))
_PROBES = ("/healthz", "/readyz")

log = logging.getLogger(__name__)

Fields = dict[str, Any]


class Tracer:
    def __init__(self) -> None:
        self._outcomes: dict[str, RequestOutcome] = {}  # of those that are still being answered

    def note(self, outcome: RequestOutcome) -> None:
        if outcome.batch:
            _log(logging.INFO, {"method": "BATCH", "route": outcome.route}, outcome)
        elif outcome.request_id == CURRENT.get():
            self._outcomes[outcome.request_id] = outcome

    async def trace(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            CURRENT.set(None)
            return await app(scope, receive, send)
        request_id = scope.setdefault("state", {})["request_id"] = new_request_id()
        began_s, status = time.monotonic(), 0
        # It is left set for the server, which logs a route's exception after this has returned.
        CURRENT.set(request_id)

        def stamping(message: Message) -> Awaitable[None]:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), *raw_id_headers(request_id)]
            return send(message)

        try:
            await app(scope, receive, stamping)
            status = status or 200  # it wrote to its wire
        finally:
            self._end(scope, request_id, status or 500, time.monotonic() - began_s)

    def _end(self, scope: Scope, request_id: str, status: int, took_s: float) -> None:
        method, route = scope["method"], _route(scope)
        # Scrapers, probes and an open console would drown the rest.
        looks = method in ("GET", "HEAD") and status < 400 and not route.startswith("/v1/")
        fields = {
            "request_id": request_id,
            "method": method if method in _METHODS else "OTHER",
            "route": route,
            "status": status,
            "duration_ms": _ms(took_s),
            "client": (scope.get("client") or (None,))[0],
        }
        level = logging.DEBUG if looks or route in _PROBES else logging.INFO
        _log(level, fields, self._outcomes.pop(request_id, None))


def _route(scope: Scope) -> str:
    """As it is declared: the path itself could hold a name, or a key pasted by mistake."""
    declared: str = getattr(scope.get("route"), "path", "")
    if not declared:
        return "(unknown)"
    if declared == scope["path"]:
        return declared
    # A router knows nothing of the prefixes under which it was included.
    path, depth = scope["path"], declared.count("/")
    for value in scope.get("path_params", {}).values():
        depth += str(value).count("/")
    return "/".join(path.split("/")[:-depth]) + declared


def _log(level: int, fields: Fields, outcome: RequestOutcome | None) -> None:
    if log.isEnabledFor(level):
        fields |= _details(outcome) if outcome else {}
        record = logging.LogRecord(log.name, level, "", 0, "request", (), None)
        record.fields = {name: value for name, value in fields.items() if value is not None}
        log.handle(record)  # `log.log` would search the stack for its caller


def _ms(seconds: float | None) -> int | None:
    return None if seconds is None else round(seconds * 1000)


def _details(outcome: RequestOutcome) -> Fields:
    account = outcome.account
    fields: Fields = {
        "request_id": outcome.request_id,
        "result": result_of(outcome),
        "error": outcome.error_code,
        "model": outcome.model,
        "member": account and account.member_id,
        "key": account and account.key_id,
        "duration_ms": _ms(outcome.total_s),
    }
    if outcome.segments:
        fields |= {
            "input_tokens": outcome.prompt_tokens,
            "cached_tokens": outcome.cached_tokens,
            "output_tokens": outcome.output_tokens,
            "queue_ms": _ms(outcome.placed_s),
            "first_token_ms": _ms(outcome.first_token_s),
            "failovers": outcome.failovers,
            "machines": ",".join(dict.fromkeys(each.machine_id for each in outcome.segments)),
        }
    return fields
