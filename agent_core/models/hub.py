"""Listing and downloading from Hugging Face, with failures put into words."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import (
    HfApi,
    RepoFile,
    errors,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
)
from tqdm import tqdm

from agent_core.files import is_disk_full
from protocol.errors import LendwattError
from protocol.fields import one_line
from protocol.manifest import HubFile

_TIMEOUT_S = 20

# Its warnings repeat, at length, what the errors below say in a sentence.
logging.getLogger("huggingface_hub").setLevel(logging.ERROR)


class HubError(LendwattError):
    pass


@dataclass(frozen=True, slots=True)
class Listed:
    file: HubFile
    size_bytes: int
    sha256: str | None  # the hub publishes it for large files only


def list_files(repository: str, revision: str | None) -> list[Listed]:
    with _explained(repository):
        api = HfApi()
        commit = revision or api.model_info(repository, timeout=_TIMEOUT_S).sha
        assert commit is not None
        return [
            Listed(HubFile(repository, commit, f.path), f.size, f.lfs.sha256 if f.lfs else None)
            for f in api.list_repo_tree(repository, revision=commit, recursive=True)
            if isinstance(f, RepoFile)
        ]


def public_size_bytes(file: HubFile) -> int | None:
    with _explained(file.repository):
        url = hf_hub_url(file.repository, file.path, revision=file.revision)
        return get_hf_file_metadata(url, token=False, timeout=_TIMEOUT_S).size


def download(
    file: HubFile, folder: Path, on_bytes: Callable[[int], None], *, anonymous: bool = False
) -> Path:
    """`on_bytes` is told how much of this file has arrived so far."""
    arrived_bytes = 0

    class Counter(tqdm):  # type: ignore[type-arg]
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(disable=True)

        def update(self, n: float | None = 1) -> None:
            nonlocal arrived_bytes
            arrived_bytes += int(n or 0)
            on_bytes(arrived_bytes)

    with _explained(file.repository):
        path = hf_hub_download(
            file.repository,
            file.path,
            revision=file.revision,
            local_dir=folder,
            token=False if anonymous else None,
            tqdm_class=Counter,
        )
    size_bytes = Path(path).stat().st_size
    if arrived_bytes != size_bytes:  # a copy from the library's own cache is not counted
        on_bytes(size_bytes)
    return Path(path)


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_disk_full(error):
            raise
        raise HubError(f"{repository} could not be fetched, as {_cause(error)}.") from error


def _cause(error: Exception) -> str:
    if isinstance(error, errors.GatedRepoError):
        return "it is gated, so accept its terms on Hugging Face and set HF_TOKEN"
    if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
        return "Hugging Face has no such repository, so check the name (or set HF_TOKEN)"
    if isinstance(error, errors.HfHubHTTPError):
        status = error.response.status_code
        return f"Hugging Face answered {status}, so try again later or choose another model"
    detail = one_line(str(error), 80).rstrip(".") or type(error).__name__
    return f"Hugging Face cannot be reached ({detail}), so check the network or use a local file"
