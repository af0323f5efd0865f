import ipaddress
import ssl
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from agent_core.pool.backoff import retry_delay_s
from agent_core.pool.route import Route, Unreachable, find_route
from protocol.address import Address
from server.pool_key import PoolKey


@pytest.fixture
def pool(tmp_path):
    return PoolKey(tmp_path / "pool.pem")


@pytest.fixture
def stranger(tmp_path):
    return PoolKey(tmp_path / "stranger.pem")


@pytest.fixture
def serve():
    servers = []

    def start(key, tls):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.end_headers()
                nonce = bytes.fromhex(self.path.partition("=")[2])
                self.wfile.write(msgspec.json.encode(key.prove(nonce)))

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return Address("127.0.0.1", server.server_port, tls=bool(tls))

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize("tls", [True, False])
def test_the_pool_is_found_past_a_server_with_another_key(pool, stranger, serve, tls):
    wrong, right = (serve(key, key.tls if tls else None) for key in (stranger, pool))
    assert find_route([wrong, right], pool.fingerprint).address == right
    with pytest.raises(Unreachable, match="fingerprint"):
        find_route([wrong], pool.fingerprint)


def test_a_pinned_route_accepts_no_other_certificate_later(pool, stranger, serve):
    route = find_route([serve(pool, pool.tls)], pool.fingerprint)
    with closing(route.http(5)) as connection:
        connection.connect()
    with pytest.raises(ssl.SSLCertVerificationError):
        Route(serve(pool, stranger.tls), route.tls).http(5).connect()


def test_behind_a_proxy_it_takes_both_a_trusted_certificate_and_the_pools_proof(
    pool, stranger, serve, tmp_path, monkeypatch
):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "proxy")])
    hosts = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    day = timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(hosts, critical=False).sign(key, hashes.SHA256())
    pem, path = serialization.Encoding.PEM, tmp_path / "proxy.pem"
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(certificate.public_bytes(pem) + private)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(path)

    with pytest.raises(Unreachable, match="fingerprint"):
        find_route([serve(pool, tls)], pool.fingerprint)
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    assert find_route([serve(pool, tls)], pool.fingerprint).tls.check_hostname
    with pytest.raises(Unreachable, match="fingerprint"):
        find_route([serve(stranger, tls)], pool.fingerprint)


def test_backoff_is_jittered_and_runs_from_one_second_to_sixty():
    spans = [(retry_delay_s(n, 0), retry_delay_s(n, 1)) for n in (0, 1, 4, 5, 10_000)]
    assert spans == [(1, 2), (2, 4), (16, 32), (30, 60), (30, 60)]
