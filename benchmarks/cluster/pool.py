"""One pool of several coordinators behind nginx, each with a home of its own."""

import contextlib
import secrets
import ssl
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2

from benchmarks.cluster.certificate import certified
from benchmarks.cluster.nats import NatsServer
from benchmarks.cluster.nginx import Nginx, deployed
from benchmarks.cluster.postgres import DatabaseServer
from benchmarks.cluster.programs import Daemon, free_port
from benchmarks.members import own_home
from protocol.address import LOOPBACK_HOST

LENDWATT = (sys.executable, "-m", "app")
SENT_TO = "x-sent-to"  # a header of nginx's: the coordinators that it tried, in order

_UPSTREAM = "    server 127.0.0.1:{} max_fails=0;\n"


class CoordinatorProcess(Daemon):
    """It keeps its port and its home from one start to the next."""

    def __init__(self, command: Sequence[str], home: Path, environment: Mapping[str, str]) -> None:
        self.port = free_port()
        self.origin = f"http://{LOOPBACK_HOST}:{self.port}"
        self.environment = environment
        self._starts = 0
        command = [*command, "--json", "--port", str(self.port)]
        super().__init__(command, home.with_suffix(".log"), environment)

    def launch(self) -> None:
        self._starts = self._ready_lines() if self._process else 0
        super().launch()

    def wait_until_ready(self) -> None:
        self.wait_until(lambda: self._ready_lines() > self._starts)

    def start(self) -> None:
        self.launch()
        self.wait_until_ready()

    def _ready_lines(self) -> int:
        return self.said.count('{"base_url"')


@dataclass(frozen=True, slots=True)
class Cluster:
    postgres: DatabaseServer
    database_url: str
    nats: NatsServer
    coordinators: Sequence[CoordinatorProcess]
    origin: str  # nginx's
    certificate: Path  # nginx's, for SSL_CERT_FILE
    tls: ssl.SSLContext  # trusts it
    api_key: str  # the operator's

    def client(self, origin: str | None = None, api_key: str | None = None) -> httpx2.Client:
        """By default the operator's, through nginx."""
        return httpx2.Client(
            base_url=origin or self.origin,
            headers={"authorization": f"Bearer {api_key or self.api_key}"},
            verify=self.tls,
            timeout=60,
            trust_env=False,
        )

    def call(self, method: str, path: str, body: object = None, origin: str | None = None) -> Any:
        with self.client(origin) as client:
            return client.request(method, path, json=body).raise_for_status().json()

    def sql(self, statement: str) -> Any:
        return self.postgres.sql(self.database_url, statement)


@contextlib.contextmanager
def running_cluster(
    folder: Path,
    models: Path,
    flags: Sequence[str],
    size: int = 2,
    program: Sequence[str] = LENDWATT,
) -> Iterator[Cluster]:
    """`flags` are for each `serve`. The coordinators start at once, on an empty database."""
    with contextlib.ExitStack() as stack:
        postgres = stack.enter_context(DatabaseServer.started())
        nats = stack.enter_context(NatsServer.started(folder))
        port, certificate = free_port(), folder / "nginx.pem"
        certified(LOOPBACK_HOST, certificate)
        origin, api_key = f"https://{LOOPBACK_HOST}:{port}", f"lw-{secrets.token_hex(20)}"
        shared = {
            "LENDWATT_DATABASE_URL": (database_url := postgres.new_database()),
            "LENDWATT_NATS_URL": nats.url,
            "LENDWATT_OPERATOR_KEY": api_key,
            "SSL_CERT_FILE": str(certificate),
        }
        serve = [*program, "serve", "--public-url", origin, "--trusted-proxies", LOOPBACK_HOST]
        homes = [folder / f"coordinator-{number}" for number in range(size)]
        coordinators = [
            CoordinatorProcess([*serve, *flags], home, own_home(home, models) | shared)
            for home in homes
        ]
        example = _UPSTREAM.format(8470) + _UPSTREAM.format(8471)
        upstreams = "".join(_UPSTREAM.format(coordinator.port) for coordinator in coordinators)
        config = deployed("nginx-cluster.conf", port, certificate, {example: upstreams})
        naming = f"add_header {SENT_TO} $upstream_addr always;\n"
        stack.enter_context(Nginx.started(folder, port, naming + config))
        for coordinator in coordinators:
            stack.callback(coordinator.kill)
            coordinator.launch()
        for coordinator in coordinators:
            coordinator.wait_until_ready()
        tls = ssl.create_default_context(cafile=certificate)
        yield Cluster(postgres, database_url, nats, coordinators, origin, certificate, tls, api_key)
