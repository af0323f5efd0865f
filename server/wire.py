"""What ASGI does not say about a client's connection, and cannot do to it."""

import weakref
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from server.connection import Http

WIRE = "wire"  # its name in a request's state

_REPLY = b"HTTP/1.1 200 OK\r\n%b%bcontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"


class Wire(Protocol):
    on_close: Callable[[], None] | None

    @property
    def is_closed(self) -> bool: ...
    def hang_up(self) -> None: ...
    def whole_body(self) -> bytes | None:
        """Take the request's body, if all of it has come and none has been received."""

    async def reply(self, headers: Mapping[str, str], json: bytes) -> None:
        """Send a 200 in one write. No header may have a client's text."""

    def write_now(self, part: bytes) -> bool:
        """Add to a streamed reply that has begun. Return whether the socket has taken it all."""

    async def flush(self) -> None:
        """Wait until the socket has taken all that was sent, or has closed."""


class HttpWire:
    def __init__(self, http: "Http") -> None:
        self._http = weakref.ref(http)
        self.on_close: Callable[[], None] | None = None

    @property
    def is_closed(self) -> bool:
        return not (http := self._http()) or http.transport.is_closing()

    def hang_up(self) -> None:
        """A polite close would wait for a client that may never read."""
        if http := self._http():
            http.transport.abort()

    def whole_body(self) -> bytes | None:
        if not (http := self._http()) or (cycle := http.being_answered).more_body:
            return None
        body, cycle.body = bytes(cycle.body), bytearray()
        cycle.waiting_for_100_continue = False
        http.flow.resume_reading()  # a request sent ahead pauses it, which would hide a leaving
        return body

    async def reply(self, headers: Mapping[str, str], json: bytes) -> None:
        if not (http := self._http()):
            return
        cycle = http.being_answered
        if http.flow.write_paused and not cycle.disconnected:
            await http.flow.drain()
        cycle.response_started = cycle.response_complete = True
        if http.transport.is_closing():
            return
        usual = dict(cycle.default_headers)
        if not cycle.keep_alive:
            usual[b"connection"] = b"close"
        lines = b"".join([b"%b: %b\r\n" % header for header in usual.items()])
        own = "".join([f"{name}: {value}\r\n" for name, value in headers.items()]).encode()
        http.transport.write(_REPLY % (lines, own, len(json), json))
        if b"connection" in usual:
            http.transport.close()
        http.on_response_complete()

    def write_now(self, part: bytes) -> bool:
        if not (http := self._http()) or (transport := http.transport).is_closing():
            return False
        transport.write(b"%x\r\n%b\r\n" % (len(part), part))
        return not (transport.get_write_buffer_size() or transport.is_closing())

    async def flush(self) -> None:
        if (http := self._http()) and not self.is_closed and http.transport.get_write_buffer_size():
            http.transport.set_write_buffer_limits(0)  # so that draining means emptying
            await http.flow.drain()
