"""The id that a request's reply, its lines in the log and its row in the console share."""

import random
import time
from contextvars import ContextVar

HEADERS = ("x-request-id", "request-id")  # OpenAI's SDKs read one, and Anthropic's the other

CURRENT: ContextVar[str | None] = ContextVar("request_id", default=None)

_RANDOM = random.Random()  # an id is no secret, so it need not cost a call to the system


def new_request_id() -> str:
    """In order of time, so that their index grows at its end."""
    return f"req_{time.time_ns() // 10**6:011x}{_RANDOM.getrandbits(52):013x}"


def id_headers(request_id: str) -> dict[str, str]:
    return dict.fromkeys(HEADERS, request_id)


def raw_id_headers(request_id: str) -> list[tuple[bytes, bytes]]:
    return [(name.encode(), request_id.encode()) for name in HEADERS]
