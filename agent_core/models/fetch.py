"""Gets the weights that a pool names: from Hugging Face if they are there, else from the pool."""

import http.client
from collections.abc import Callable
from pathlib import Path

from agent_core.files import is_disk_full, require_space
from agent_core.models.store import ModelStore
from agent_core.pool.client import PoolClient
from protocol.errors import LendwattError
from protocol.handshake import FILES_PATH
from protocol.manifest import HubFile, Variant, WeightFile

_BLOCK_BYTES = 1024 * 1024

OnBytes = Callable[[int], None]


def fetch_variant(variant: Variant, store: ModelStore, pool: PoolClient, on_bytes: OnBytes) -> None:
    before_bytes = 0

    def report(file_bytes: int) -> None:
        on_bytes(before_bytes + file_bytes)

    for file in variant.files:
        with store.workspace(file.sha256) as workspace:
            if store.locate(file.sha256) is None:
                _fetch(file, workspace, store, pool, report)
        before_bytes += file.size_bytes


def _fetch(
    file: WeightFile, workspace: Path, store: ModelStore, pool: PoolClient, on_bytes: OnBytes
) -> None:
    """Whatever the source, only the manifest's hash is accepted."""

    def kept(path: Path | None) -> bool:
        if path is not None and store.hash_of(path) == file.sha256:
            store.move_in(path, file.sha256)
            return True
        if path is not None:
            path.unlink()
        return False

    require_space(workspace, file.size_bytes)
    if file.hub and kept(_from_hub(file.hub, file.size_bytes, workspace, on_bytes)):
        return
    if not kept(_from_pool(file, workspace / "weights.gguf", pool, on_bytes)):
        raise LendwattError(
            "The model arrived damaged, so ask the pool's operator to add it again."
        )


def _from_hub(source: HubFile, size_bytes: int, workspace: Path, on_bytes: OnBytes) -> Path | None:
    from agent_core.models import hub

    try:
        if hub.public_size_bytes(source) != size_bytes:
            return None
        # The pool chose this repository, so the owner's token is not spent on it.
        return hub.download(source, workspace, on_bytes, anonymous=True)
    except hub.HubError:
        return None


def _from_pool(file: WeightFile, target: Path, pool: PoolClient, on_bytes: OnBytes) -> Path:
    left_bytes = file.size_bytes
    try:
        with pool.open("GET", f"{FILES_PATH}/{file.sha256}") as response, target.open("wb") as out:
            while left_bytes and (block := response.read(min(_BLOCK_BYTES, left_bytes))):
                out.write(block)
                left_bytes -= len(block)
                on_bytes(file.size_bytes - left_bytes)
    except (OSError, http.client.HTTPException) as error:
        if is_disk_full(error):
            raise
    if left_bytes:
        raise LendwattError("The download from the pool broke off, so check the network.")
    return target
