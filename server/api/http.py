"""What every route shares: keys, bounded bodies, JSON, and OpenAI's error shape."""

import re
from contextlib import nullcontext
from typing import Any, TypeVar

import msgspec
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import Response

from protocol.admin import Scope
from protocol.handshake import FILES_PATH
from protocol.origins import CSRF_HEADER, is_from_another_site
from server.account import Account
from server.api.bodies import parts_of
from server.api.nesting import check_shape
from server.console.cookies import Halves
from server.coordinator import Coordinator, now
from server.errors import RequestError
from server.intake import UNCOUNTED_BYTES, Place
from server.storage import sessions

MAX_BODY_BYTES = 16 * 1024 * 1024
MAX_KEYLESS_BYTES = 1024

T = TypeVar("T")

encode_json = msgspec.json.Encoder().encode

_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    429: "rate_limit_error",
}
_ACCOUNT, _KEYS_CHANGED = "account", "keys_changed"  # in a request's scope
_FOR_OWNERS = (FILES_PATH, "/admin/invites", "/admin/machines")  # closed to customers
_WHERE = re.compile(r"(?:field `(\w+)`)?(?: - at (?:`key` in )?`\$\.?([^`]*)`)?$")


def coordinator_of(connection: HTTPConnection) -> Coordinator:
    coordinator: Coordinator = connection.scope["app"].state["coordinator"]
    return coordinator


def peer_of(connection: HTTPConnection) -> str:
    return str(client[0]) if (client := connection.scope.get("client")) else ""


def api_key_of(connection: HTTPConnection) -> str | None:
    headers = dict(reversed(connection.scope["headers"]))  # the first of each name
    scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
    bearer = token.decode("latin-1").strip() if scheme.lower() == b"bearer" else ""
    return bearer or headers.get(b"x-api-key", b"").decode("latin-1") or None


def account_of(request: Request) -> Account | None:
    """Whom it has been let in as."""
    return request.scope.get(_ACCOUNT)


def act_as(request: Request, account: Account) -> None:
    request.scope[_ACCOUNT] = account


async def session_of(request: Request) -> tuple[Account, sessions.Pass] | None:
    coordinator, halves = coordinator_of(request), Halves.of(request)
    if halves is None or is_from_another_site("", request.headers, coordinator.addresses):
        return None
    if found := await coordinator.database.read(sessions.find, halves.secret, now()):
        account = await coordinator.doorkeeper.find_digest(found.key_sha256)
        if account and not account.has_expired(now()):
            return account, found
    return None


async def authenticate(request: Request, needed: Scope = Scope.USE) -> Account:
    if api_key := api_key_of(request):
        doorkeeper = coordinator_of(request).doorkeeper
        request.scope[_KEYS_CHANGED] = doorkeeper.changes
        account = await doorkeeper.let_in(api_key, peer_of(request))
    elif CSRF_HEADER not in request.headers:
        message = "No API key was given. Send one in the header `Authorization: Bearer KEY`."
        raise RequestError(401, message, code="invalid_api_key")
    elif session := await session_of(request):
        account = session[0]
    else:
        raise RequestError(401, "The session has ended, so sign in again.", code="invalid_session")
    require_scope(account, needed)
    if account.customer and request.scope["path"].startswith(_FOR_OWNERS):
        message = "A customer's account has no machines, so ask the pool's operator for an invite."
        raise RequestError(403, message, code="insufficient_scope")
    act_as(request, account)
    return account


def require_scope(account: Account, needed: Scope) -> None:
    if not account.scope.covers(needed):
        message = f"This needs a key with the scope {needed}, so ask the pool's operator."
        raise RequestError(403, message, code="insufficient_scope")


async def confirm_key(request: Request) -> None:
    """Or a client could hold a body back, and outlast its key's revocation or restriction."""
    before, changes = request.scope[_ACCOUNT], coordinator_of(request).doorkeeper.changes
    if request.scope.get(_KEYS_CHANGED) == changes and before.restrictions.expires_at is None:
        return
    after = await authenticate(request)
    if before is not after and before != after:
        message = "The API key was changed while this request was on its way, so send it again."
        raise RequestError(409, message, code="key_changed")


async def read_body(request: Request, kind: type[T]) -> T:
    member_id, size = request.scope[_ACCOUNT].member_id, request.headers.get("content-length")
    # An operator must get through to a pool that is overloaded.
    is_small = size is not None and int(size) <= UNCOUNTED_BYTES
    with (
        nullcontext() if is_small else coordinator_of(request).intake.place_for(member_id) as place
    ):
        body = await read_bytes(request, place)
        await confirm_key(request)
        return decode_body(body, kind)


async def read_keyless_body(request: Request, kind: type[T]) -> T:
    """Of a route that anybody may call."""
    headers = request.headers
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_KEYLESS_BYTES:
        message = f"Send a body of at most {MAX_KEYLESS_BYTES} bytes, with a Content-Length."
        raise RequestError(413, message, code="request_too_large")
    return decode_body(await read_bytes(request, None), kind)


async def read_bytes(request: Request, place: Place | None) -> bytes:
    parts, size = [], 0
    try:
        if int(request.headers.get("content-length", 0)) <= MAX_BODY_BYTES:
            async for part in parts_of(request):
                parts.append(part)
                if (size := size + len(part)) > MAX_BODY_BYTES:
                    break
                if place:
                    place.grow_to(size)
            else:
                return b"".join(parts)
    except ClientDisconnect:
        raise RequestError(400, "The request body was cut short.") from None
    message = f"The request body is over the limit of {MAX_BODY_BYTES // 2**20} MiB. Send less."
    raise RequestError(413, message, code="request_too_large")


def decode_body(body: bytes, kind: type[T]) -> T:
    check_shape(body)
    try:
        # Windows programs put a byte order mark before UTF-8.
        return msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"), type=kind)
    except msgspec.ValidationError as error:
        where = _WHERE.search(str(error))
        param = ".".join(filter(None, reversed(where.groups()))) if where else ""
        message = f"Invalid request: {str(error)[:300]}."
        raise RequestError(400, message, code="invalid_value", param=param or None) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        message = f"The request body is not valid UTF-8 JSON: {error}."
        raise RequestError(400, message, code="invalid_json") from None


def json_response(body: object, status: int = 200) -> Response:
    return Response(encode_json(body), status, media_type="application/json")


def event(body: object, name: str = "") -> bytes:
    """One server-sent event."""
    return (f"event: {name}\n".encode() if name else b"") + b"data: " + encode_json(body) + b"\n\n"


def error_body(error: RequestError) -> dict[str, Any]:
    usual = "server_error" if error.status >= 500 else "invalid_request_error"
    kind = _ERROR_TYPES.get(error.status, usual)
    return {
        "error": {"message": str(error), "type": kind, "param": error.param, "code": error.code}
    }


def error_response(error: RequestError) -> Response:
    response = json_response(error_body(error), error.status)
    if error.status in (429, 503):
        response.raw_headers.append((b"retry-after", b"5"))
    elif error.status == 502:  # it has been retried already, and may be what breaks workers
        response.headers["x-should-retry"] = "false"
    if error.headers:
        response.headers.update(error.headers)
    return response
