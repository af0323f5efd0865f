"""Accepts connections, up to a limit, and gives each to uvicorn as plain HTTP or TLS."""

import asyncio
import contextlib
import ipaddress
import socket
import ssl
from collections.abc import Callable, Iterator, Sequence

import uvicorn
from starlette.types import ASGIApp

from protocol.address import is_loopback
from protocol.codec import MAX_PAYLOAD_BYTES
from server.connection import Http
from server.link_socket import LinkSocket

MOST_CONNECTIONS = 16_384  # besides machines' links
HEAD_WAIT_S = 75  # longer than clients keep a connection, so that they close first

_BEING_REFUSED = 1024  # more connections, which get a 503; any beyond are closed unread
_ACCEPTS_IN_A_TURN = 256
_TLS_HANDSHAKE_S = 10.0
_HANDSHAKES_IN_A_TURN = 32  # so that a fleet's return holds up no stream for long


class Acceptor(uvicorn.Server):
    """uvicorn decides on TLS for a whole socket, so this accepts connections itself."""

    def __init__(
        self,
        app: ASGIApp,
        tls_for: Callable[[str, str], ssl.SSLContext],
        sockets: list[socket.socket],
        trusted_proxies: Sequence[str],
    ) -> None:
        config = uvicorn.Config(
            app,
            interface="asgi3",
            http=Http,
            ws=LinkSocket,
            ws_max_size=MAX_PAYLOAD_BYTES,
            ws_per_message_deflate=False,  # token ids hardly compress, and it doubles idle memory
            ws_ping_interval=None,  # heartbeats do this
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=bool(trusted_proxies),
            forwarded_allow_ips=_with_mapped(trusted_proxies),
            timeout_keep_alive=HEAD_WAIT_S,
            timeout_graceful_shutdown=2,
        )
        super().__init__(config)
        self._tls_for = tls_for
        self._listening = sockets
        self._accepting: list[asyncio.Task[None]] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._handshaking = asyncio.Semaphore(_HANDSHAKES_IN_A_TURN)
        self._open_http: set[Http] = set()

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self.accept_on(self._listening)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self.stop_accepting()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await super().shutdown(sockets)

    def accept_on(self, sockets: list[socket.socket]) -> None:
        self._listening = sockets
        self._accepting = [asyncio.create_task(self._accept(bound)) for bound in sockets]

    async def stop_accepting(self) -> None:
        for task in self._accepting:
            task.cancel()
        await asyncio.gather(*self._accepting, return_exceptions=True)
        listening, self._listening = self._listening, []
        for bound in listening:
            with bound, contextlib.suppress(OSError):
                while True:  # closing would reset those that wait in its queue
                    self._take(bound.accept()[0])

    async def _accept(self, bound: socket.socket) -> None:
        while True:
            try:
                connection, _ = await asyncio.get_running_loop().sock_accept(bound)
            except OSError:  # out of file handles, for now
                await asyncio.sleep(0.1)
                continue
            self._take(connection)
            with contextlib.suppress(OSError):  # or a busy loop would accept one in each turn
                for _ in range(_ACCEPTS_IN_A_TURN):
                    self._take(bound.accept()[0])

    def _take(self, connection: socket.socket) -> None:
        if len(self._open_http) + len(self._tasks) >= MOST_CONNECTIONS + _BEING_REFUSED:
            connection.close()
            return
        task = asyncio.create_task(self._open(connection))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _open(self, connection: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        with contextlib.suppress(OSError):  # a failed handshake is the client's to report
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if is_loopback(own_end := connection.getsockname()[0]):
                await loop.connect_accepted_socket(self._protocol, connection)
            else:
                async with self._handshaking:
                    await asyncio.sleep(0)
                await loop.connect_accepted_socket(
                    self._protocol,
                    connection,
                    ssl=self._tls_for(own_end, connection.getpeername()[0]),
                    ssl_handshake_timeout=_TLS_HANDSHAKE_S,
                )

    def _protocol(self) -> asyncio.Protocol:
        http = Http(config=self.config, server_state=self.server_state, app_state={})
        http.join(self._open_http, is_surplus=len(self._open_http) >= MOST_CONNECTIONS)
        return http


def _with_mapped(networks: Sequence[str]) -> list[str]:
    """A socket for both families gives an IPv4 peer as ::ffff:a.b.c.d."""
    ipv4 = [n for n in map(ipaddress.ip_network, networks) if n.version == 4]
    return [*networks, *(f"::ffff:{n.network_address}/{96 + n.prefixlen}" for n in ipv4)]
