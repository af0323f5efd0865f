"""Finds an address at which the right pool answers. No secret is sent before that is known."""

import http.client
import secrets
import socket
import ssl
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import truststore
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm

from protocol.address import Address, is_loopback
from protocol.errors import LendwattError
from protocol.handshake import IDENTITY_PATH, IdentityProof
from protocol.identity import fingerprint_of, pool_is_proven

CONNECT_TIMEOUT_S = 5.0


class Unreachable(LendwattError):
    pass


@dataclass(frozen=True, slots=True)
class Route:
    address: Address
    tls: ssl.SSLContext | None  # accepts this pool only

    def http(self, timeout_s: float) -> http.client.HTTPConnection:
        host, port = self.address.host, self.address.port
        if self.tls is None:
            return http.client.HTTPConnection(host, port, timeout=timeout_s)
        return http.client.HTTPSConnection(host, port, timeout=timeout_s, context=self.tls)


def find_route(addresses: Sequence[Address], fingerprint: bytes) -> Route:
    stranger: Address | None = None
    cause = ""
    for address in addresses:
        try:
            if route := _verified_route(address, fingerprint):
                return route
            stranger = address
        except (OSError, http.client.HTTPException) as error:
            cause = cause or str(getattr(error, "strerror", None) or error)[:80]
    if stranger is not None:
        raise Unreachable(
            f"The server at {stranger} does not have the fingerprint of the pool that invited "
            "you, so nothing was sent to it; ask the pool's operator for a new invite."
        )
    if all(is_loopback(address.host) for address in addresses):
        remedy = "start it on this computer, or have its operator run it with --listen 0.0.0.0 and "
        remedy += "send a new invite"
    else:
        remedy = "check that it is running and that no firewall is in the way"
    raise Unreachable(f"The pool does not answer at {addresses[0]} ({cause}), so {remedy}.")


def _verified_route(address: Address, fingerprint: bytes) -> Route | None:
    if not address.tls:
        route = Route(address, None)
    elif pinned := _pinned_context(address, fingerprint):
        return Route(address, pinned)
    else:
        # Perhaps a reverse proxy with a public certificate, in front of the pool.
        route = Route(address, truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    try:
        return route if _proves_identity(route, fingerprint) else None
    except ssl.SSLCertVerificationError:
        return None


def _pinned_context(address: Address, fingerprint: bytes) -> ssl.SSLContext | None:
    """Look at the certificate. If it holds the pool's key, trust that certificate alone."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    with (
        socket.create_connection((address.host, address.port), CONNECT_TIMEOUT_S) as plain,
        context.wrap_socket(plain, server_hostname=address.host) as secured,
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
