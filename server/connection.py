"""uvicorn's HTTP connection, with bounds on how long and how large a request's head may be."""

import asyncio
from typing import Any

from starlette.responses import JSONResponse
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from server.wire import WIRE, HttpWire

MOST_HEAD_BYTES = 64 * 1024

_SURPLUS_WAIT_S = 2
_LEAST_WAIT_S = 0.01
_TOO_MANY: Any = JSONResponse(
    {
        "error": {
            "message": "The pool has too many connections, so try again soon.",
            "type": "server_error",
            "code": "overloaded",
        }
    },
    503,
    {"retry-after": "5", "connection": "close"},
)


class Http(HttpToolsProtocol):
    """The wait for a request runs until its head is whole. uvicorn's stops at any byte."""

    being_answered: RequestResponseCycle  # `cycle` may be a later one, sent ahead

    def join(self, clients: set["Http"], is_surplus: bool) -> None:
        """It is among `clients` while it is open and no link. A surplus one may only become one."""
        self._clients = clients
        if is_surplus:
            self.app, self.timeout_keep_alive = _TOO_MANY, _SURPLUS_WAIT_S

    def handle_websocket_upgrade(self) -> None:
        self._leave()
        super().handle_websocket_upgrade()
        del self.parser  # it refers back to this, which has no more to do

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._clients.add(self)
        self._wire = self.app_state[WIRE] = HttpWire(self)
        self._head_bytes = 0  # trailers count too: all since the last piece of a body
        self._idle_since_s: float | None = self.loop.time()
        self._timer = self.loop.call_later(self.timeout_keep_alive, self._close_if_idle)

    def connection_lost(self, exc: Exception | None) -> None:
        self._leave()
        super().connection_lost(exc)
        if self._wire.on_close:
            self._wire.on_close()

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MOST_HEAD_BYTES:
            self.send_400_response("The request's headers are too large, so send fewer.")

    def on_headers_complete(self) -> None:
        self._head_bytes, self._idle_since_s = 0, None
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()
        if not self.pipeline:  # a large body pauses reading, which would hide the client's leaving
            self.flow.resume_reading()

    def on_response_complete(self) -> None:
        """uvicorn would set a timer for each request."""
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            self.flow.resume_reading()
            self._idle_since_s = self.loop.time()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self.being_answered = cycle
        super()._start_asgi_task(cycle, app)

    def _close_if_idle(self) -> None:
        idle_s = 0 if self._idle_since_s is None else self.loop.time() - self._idle_since_s
        if idle_s >= self.timeout_keep_alive:
            self.transport.close()
        else:
            wait_s = max(self.timeout_keep_alive - idle_s, _LEAST_WAIT_S)
            self._timer = self.loop.call_later(wait_s, self._close_if_idle)

    def _leave(self) -> None:
        self._clients.discard(self)
        self._timer.cancel()

    def eof_received(self) -> None:
        """The client has left, and what is unwritten is not billed, so it must not get that."""
        unfinished = self.cycle and not self.cycle.response_complete
        if unfinished and self.transport.get_write_buffer_size():
            self.transport.abort()
