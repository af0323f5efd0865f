"""The limits and checks that every dialect's body shares."""

from typing import Annotated, Any

from msgspec import Meta

from protocol import jobs
from server.errors import RequestError, invalid

MAX_MESSAGES = 10_000
MAX_TOOLS = 512
MAX_STOPS = 16
MAX_STOP_CHARS = 256

Positive = Annotated[int, Meta(ge=1)]
Stop = Annotated[str, Meta(max_length=MAX_STOP_CHARS)]
Stops = Annotated[list[Stop], Meta(max_length=MAX_STOPS)]
ToolName = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.:-]{1,128}\Z")]
TopK = Annotated[int, Meta(ge=-1)]

_SAMPLING = [name for name in jobs.Sampling.__struct_fields__ if name != "choice"]


def sampling_in(body: object) -> dict[str, Any]:
    """What the client set, among the fields that have a name in `Sampling`."""
    given = {name: value for name in _SAMPLING if (value := getattr(body, name, None)) is not None}
    if not 0 < given.get("top_k", 1) <= jobs.MAX_TOP_K:
        given["top_k"] = jobs.MAX_TOP_K  # other servers read 0 and -1 as "no limit"
    return given


def missing(param: str, field: str) -> RequestError:
    return invalid(f"{param} has no {field}.", f"{param}.{field}")


def unsupported(what: str, param: str) -> RequestError:
    message = f"This pool does not support {what}. Send the request without."
    return RequestError(400, message, code="unsupported_parameter", param=param)
