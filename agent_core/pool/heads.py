"""What the gateway makes of the heads of requests and replies.

A browser shows the pool's pages as this computer's own, and gives them the cookies of every
program on loopback. The pool is trusted with neither.
"""

import logging
from dataclasses import dataclass

import msgspec

from protocol.address import Address
from protocol.origins import (
    CONTENT_POLICY,
    COOKIE_PREFIX,
    CSRF_HEADER,
    OTHER_SITE,
    cookie_name,
    is_from_another_site,
    is_safe_host,
)
from protocol.request_id import HEADERS, new_request_id

_SERVED = ("v1", "console", "admin", "docs", "openapi.json", "status", "status.json")
_REPLACED = ("host", "connection", "cookie", "sec-fetch-site")
_KINDS = {  # OpenAI's and Anthropic's
    403: ("permission_error", "permission_error"),
    404: ("invalid_request_error", "not_found_error"),
    503: ("server_error", "overloaded_error"),
}

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Head:
    request_line: str
    fields: tuple[tuple[str, str], ...]  # with names in lower case

    @classmethod
    def parse(cls, head: bytes) -> "Head":
        request_line, *lines = head.decode("latin-1").rstrip("\r\n").split("\r\n")
        pairs = (line.partition(":") for line in lines)
        return cls(
            request_line, tuple((name.lower(), value.strip(" \t")) for name, _, value in pairs)
        )

    @property
    def has_key(self) -> bool:
        """A browser can be led to send a password of its own accord, but never a key."""
        headers = dict(self.fields)
        return "x-api-key" in headers or headers.get("authorization", "")[:7].lower() == "bearer "

    def refusal(self) -> bytes | None:
        method, _, target = self.request_line.partition(" ")
        path, headers = target.partition(" ")[0].partition("?")[0], dict(self.fields)
        if self.has_key and path.startswith("/v1/"):
            return None  # the pool checks the key, which no other site's page has
        if is_from_another_site(method, headers):
            return self.error(403, "cross_origin", OTHER_SITE)
        if not is_safe_host(headers):
            return self.error(403, "unknown_host", "Use 127.0.0.1 or localhost as the host's name.")
        if not path.startswith("/") or path.split("/")[1] not in _SERVED:
            message = (
                "Only /v1 and the console are served here. Check that the base URL ends in /v1."
            )
            return self.error(404, "unknown_url", message)
        return None

    def for_the_pool(self, address: Address) -> bytes:
        headers = dict(self.fields)
        fields = [("host", address.authority), ("connection", "close")]
        fields += [field for field in self.fields if field[0] not in _REPLACED]
        if "origin" in headers:  # it has been checked, and the pool could not tell it for its own
            fields.append(("sec-fetch-site", "same-origin"))
        if token := headers.get(CSRF_HEADER):
            cookies = map(str.strip, headers.get("cookie", "").split(";"))
            fields += [("cookie", c) for c in cookies if c.startswith(cookie_name(token) + "=")]
        lines = [self.request_line, *(f"{name}: {value}" for name, value in fields), "", ""]
        return "\r\n".join(lines).encode("latin-1")

    def error(self, status: int, code: str, message: str) -> bytes:
        """A whole reply, which both vendors' SDKs can read."""
        for_anthropic = "anthropic-version" in dict(self.fields)
        kind = _KINDS[status][for_anthropic]
        error = {"message": message, "type": kind, "param": None, "code": code}
        request_id = new_request_id()  # the pool never saw it, so the id is in this computer's log
        body = msgspec.json.encode({"type": "error", "error": error, "request_id": request_id})
        status = 529 if for_anthropic and status == 503 else status
        head = f"HTTP/1.1 {status} \r\nContent-Type: application/json\r\nConnection: close\r\n"
        head += "".join(f"{name}: {request_id}\r\n" for name in HEADERS)
        fields = {"status": status, "request_id": request_id, "error": code}
        log.info("The gateway refused a request.", extra={"fields": fields})
        return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def for_a_browser(head: bytes) -> bytes:
    """A reply's head, always under the content policy, and with no cookie but a session's."""
    status_line, *lines = head.strip().splitlines() or [b""]
    # An interim reply would be followed by another head, which would go unseen.
    status = int(status_line[9:12]) if status_line[9:12].isdigit() else 0
    kept = [f"HTTP/1.1 {status if status >= 200 else 502} ".encode()]
    kept.append(f"content-security-policy: {CONTENT_POLICY}".encode())
    for line in lines:
        name, _, value = line.lower().partition(b":")
        if name.strip() == b"set-cookie" and not value.lstrip().startswith(COOKIE_PREFIX.encode()):
            continue
        # Not blank, which would end the head, nor the rest of the one before.
        if line[:1].isalpha():
            kept.append(line)
    return b"\r\n".join([*kept, b"", b""])
