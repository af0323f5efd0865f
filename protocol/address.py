"""Where a pool can be reached. Loopback is plain HTTP; anything else must be TLS."""

import ipaddress
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

LOOPBACK_HOST = "127.0.0.1"


def is_loopback(host: str) -> bool:
    try:
        ip = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(ip, "ipv4_mapped", None) or ip).is_loopback


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    port: int
    tls: bool

    @classmethod
    def parse(cls, url: str) -> "Address":
        """Read `https://host[:port]`, or `http://` for loopback. Raises ValueError."""
        parts = urlsplit(url.strip())
        host = (parts.hostname or "").encode("idna").decode()
        if parts.scheme not in ("http", "https") or not re.fullmatch(r"[\w.:-]{1,253}", host):
            raise ValueError("it must look like https://host or https://host:port")
        if parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc:
            raise ValueError("it must have a host and a port only")
        tls = parts.scheme == "https"
        if not tls and not is_loopback(host):
            raise ValueError("only a loopback address may use plain http")
        return cls(host, parts.port or (443 if tls else 80), tls)

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        return f"{'https' if self.tls else 'http'}://{self.authority}"


def loopback_base_url(port: int) -> str:
    return f"{Address(LOOPBACK_HOST, port, tls=False)}/v1"
