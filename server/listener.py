"""One port for everything: plain HTTP on loopback, TLS on any other address."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Sequence

from starlette.types import ASGIApp

from protocol.address import LOOPBACK_HOST, Address, is_loopback
from protocol.errors import LendwattError
from server.acceptor import Acceptor
from server.certificate import OwnCertificate
from server.connection import Http
from server.sockets import WILDCARDS, allow_many_sockets, bind_with_loopback, own_addresses

EVERY_ADDRESS = "0.0.0.0"

_LAST_CALL_S = 1.0


class Listener:
    """Binds at once, so that a busy port is reported before any model is fetched."""

    def __init__(self, host: str, port: int) -> None:
        allow_many_sockets()
        self._bind(LOOPBACK_HOST if host.lower() == "localhost" else host, port)
        self.port: int = self._sockets[0].getsockname()[1]
        self._server: Acceptor | None = None
        # These are set before it serves.
        self.certificate: OwnCertificate | None = None
        self.trusted_proxies: Sequence[str] = ()  # whose X-Forwarded-For is believed

    @property
    def loopback(self) -> Address:
        return Address(LOOPBACK_HOST, self.port, tls=False)

    def outside_addresses(self) -> list[Address]:
        """Where other computers can reach this listener."""
        if not self.is_open:
            return []
        hosts = own_addresses(self._host == "::") if self._host in WILDCARDS else [self._host]
        return [Address(host, self.port, tls=True) for host in hosts]

    @contextlib.asynccontextmanager
    async def serving(self, app: ASGIApp, tls: ssl.SSLContext) -> AsyncIterator[None]:
        if own := self.certificate:
            own.offer_by_name(tls)

        def tls_for(own_end: str, peer: str) -> ssl.SSLContext:
            return (own and own.for_addresses(own_end, peer)) or tls

        server = self._server = Acceptor(app, tls_for, self._sockets, self.trusted_proxies)
        task = asyncio.create_task(server.serve(sockets=[]))
        try:
            yield
        finally:
            server.should_exit = True
            await task

    async def move_to(self, host: str) -> None:
        """Listen there instead, on the same port. Connections that are open stay open."""
        assert self._server is not None
        before = self._host
        await self._server.stop_accepting()
        # Linux will not bind every address beside one. No await parts the two, so the gap is tiny.
        try:
            self._bind(host, self.port)
        except LendwattError:
            self._bind(before, self.port)
            raise
        finally:
            self._server.accept_on(self._sockets)

    async def wind_down(self) -> None:
        """Take no more connections, so a proxy goes elsewhere, and end each after its reply."""
        server = self._server
        assert server is not None
        await server.stop_accepting()
        for headers in (server.config.encoded_headers, server.server_state.default_headers):
            headers.append((b"connection", b"close"))
        # Closing a busy one now could cross with its next request.
        await asyncio.sleep(_LAST_CALL_S)
        for connection in self._clients():
            connection.shutdown()

    @property
    def clients(self) -> int:
        return len(self._clients())

    def _clients(self) -> list[Http]:
        connections = self._server.server_state.connections if self._server else ()
        return [connection for connection in connections if isinstance(connection, Http)]

    def hang_up_on_outsiders(self) -> None:
        for connection in list(self._server.server_state.connections) if self._server else ():
            own_end = connection.transport.get_extra_info("sockname")
            if own_end and not is_loopback(own_end[0]):
                connection.transport.close()

    def close(self) -> None:
        for bound in self._sockets:
            bound.close()

    def _bind(self, host: str, port: int) -> None:
        self._sockets, self._host = bind_with_loopback(host, port), host
        self.is_open = not is_loopback(self._sockets[0].getsockname()[0])
