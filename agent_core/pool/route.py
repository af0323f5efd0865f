"""Finds an address at which the right pool answers. No secret is sent before that is known."""

import http.client
import ipaddress
import secrets
import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import msgspec
from cryptography.exceptions import UnsupportedAlgorithm

from agent_core.pool.connection import BROKEN, Connection, dial, system_tls, trouble
from agent_core.pool.proxy import Proxy, proxy_for
from agent_core.threads import off_loop
from protocol.address import Address, is_loopback
from protocol.errors import LendwattError
from protocol.handshake import IDENTITY_PATH, IdentityProof
from protocol.identity import fingerprint_of, pool_is_proven

CONNECT_TIMEOUT_S = 5.0


class Unreachable(LendwattError):
    pass


class WrongPool(Unreachable):
    """Something answers, and it is not the pool."""


class NotTrusted(Unreachable):
    """Something answers, with a certificate that the system does not trust."""


@dataclass(frozen=True, slots=True)
class Route:
    address: Address
    tls: ssl.SSLContext | None  # accepts this pool only
    proxy: Proxy | None = None
    is_pinned: bool = False  # to the pool's own certificate, so each handshake proves it anew

    def http(self, timeout_s: float) -> http.client.HTTPConnection:
        return Connection(self.address, self.tls, self.proxy, timeout_s)

    async def dial(self) -> socket.socket:
        """The caller starts TLS on it, with `tls` and `tls_name`."""
        return await off_loop(lambda: dial(self.address, self.proxy, CONNECT_TIMEOUT_S))

    @property
    def tls_name(self) -> str | None:
        return self.address.host if self.tls else None


def find_route(addresses: Sequence[Address], fingerprint: bytes) -> Route:
    stranger: Address | None = None
    failures: list[Exception] = []
    for address in addresses:
        for proxy in _ways_to(address):
            try:
                if route := _verified_route(Route(address, None, proxy), fingerprint):
                    return route
                stranger = address
            except BROKEN as error:
                failures.append(error)
    if stranger is not None:
        raise WrongPool(
            f"The server at {stranger} does not have the fingerprint of the pool that invited "
            "you, so nothing was sent to it; ask the pool's operator for a new invite."
        )
    if all(is_loopback(address.host) for address in addresses):
        remedy = "start it on this computer, or have its operator run it with --listen 0.0.0.0 and "
        remedy += "send a new invite"
    else:
        remedy = "check that it is running and that no firewall is in the way"
    raise Unreachable(f"The pool does not answer at {addresses[0]}{trouble(failures[0], remedy)}.")


def route_by_authority(address: Address) -> Route:
    """To whatever has a certificate for that address which the system trusts."""
    failures: list[Exception] = []
    for proxy in _ways_to(address):
        route = Route(address, system_tls() if address.tls else None, proxy)
        try:
            with closing(route.http(CONNECT_TIMEOUT_S)) as connection:
                connection.connect()
            return route
        except ssl.SSLCertVerificationError:
            raise NotTrusted(f"The certificate of {address} is not trusted.") from None
        except BROKEN as error:
            failures.append(error)
    remedy = "check the address, that the pool is running, and that no firewall is in the way"
    raise Unreachable(f"The pool does not answer at {address}{trouble(failures[0], remedy)}.")


def _ways_to(address: Address) -> Iterator[Proxy | None]:
    """A proxy often cannot reach the local network, so only there may it be left out."""
    proxy = proxy_for(address)
    if proxy is None:
        yield None
    elif _is_local(address.host):
        yield from (None, proxy)
    else:
        yield proxy
        # Asked last: where only the proxy can look names up, the answer may be slow to come.
        if _resolves_locally(address.host):
            yield None


def _is_local(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return False


def _resolves_locally(host: str) -> bool:
    try:
        return all(_is_local(str(found[4][0])) for found in socket.getaddrinfo(host, None))
    except OSError:
        return False


def _verified_route(route: Route, fingerprint: bytes) -> Route | None:
    if route.address.tls:
        if pinned := _pinned_context(route, fingerprint):
            return replace(route, tls=pinned, is_pinned=True)
        # Perhaps a reverse proxy with a public certificate, in front of the pool.
        route = replace(route, tls=system_tls())
    try:
        return route if _proves_identity(route, fingerprint) else None
    except ssl.SSLCertVerificationError:
        return None


def _pinned_context(route: Route, fingerprint: bytes) -> ssl.SSLContext | None:
    """Look at the certificate. If it holds the pool's key, trust that certificate alone."""
    from cryptography import x509  # some MiB, which a pool on this computer does not need

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    with (
        dial(route.address, route.proxy, CONNECT_TIMEOUT_S) as plain,
        context.wrap_socket(plain, server_hostname=route.address.host) as secured,
    ):
        certificate = secured.getpeercert(binary_form=True) or b""
    try:
        if fingerprint_of(x509.load_der_x509_certificate(certificate).public_key()) != fingerprint:
            return None
    except (ValueError, UnsupportedAlgorithm):
        return None
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(cadata=certificate)
    return context


def _proves_identity(route: Route, fingerprint: bytes) -> bool:
    nonce = secrets.token_bytes(32)
    connection = route.http(CONNECT_TIMEOUT_S)
    try:
        connection.request("GET", f"{IDENTITY_PATH}?nonce={nonce.hex()}")
        response = connection.getresponse()
        if response.status >= 500:  # a proxy whose pool is down
            raise ConnectionError(f"HTTP status {response.status}")
        proof = msgspec.json.decode(response.read(4096), type=IdentityProof)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False
    finally:
        connection.close()
    return pool_is_proven(proof, fingerprint, nonce)
