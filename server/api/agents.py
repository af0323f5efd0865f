"""The routes that agents use: the pool's identity, its weights, and the link itself."""

import time

from fastapi import APIRouter, Response, WebSocket
from fastapi.responses import FileResponse
from msgspec import Struct

from protocol import handshake
from protocol.admin import Scope
from protocol.fields import Sha256
from server.api.declared import declared
from server.api.http import coordinator_of
from server.api.link_session import LinkSession
from server.coordinator import Coordinator
from server.errors import RequestError

router = APIRouter()


class NonceQuery(Struct, frozen=True):
    nonce: Sha256  # as its 32 bytes are written


@router.get(handshake.IDENTITY_PATH)
@declared(None)
async def identity(coordinator: Coordinator, query: NonceQuery) -> handshake.IdentityProof:
    """Prove that the pool has its key, by signing a nonce."""
    return coordinator.key.prove(bytes.fromhex(query.nonce))


@router.get(handshake.TIME_PATH)
@declared(None)
async def unix_time() -> float:
    """Tell the pool's time."""
    return time.time()


@router.get(handshake.FILES_PATH + "/{sha256}")
@declared(Scope.ACCOUNT, media_type="application/octet-stream")
async def weights(coordinator: Coordinator, sha256: str) -> Response:
    """Download a model's file."""
    path = await coordinator.shelf.weights_path(sha256)
    if path is None:
        raise RequestError(
            404, "The pool no longer has the model's file, so ask its operator to add it again."
        )
    response = FileResponse(path, media_type="application/octet-stream")
    response.chunk_size = 1024 * 1024
    return response


@router.websocket(handshake.LINK_PATH)
async def open_link(socket: WebSocket) -> None:
    await socket.accept()
    await LinkSession(coordinator_of(socket), socket).run()
