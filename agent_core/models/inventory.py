"""What the store holds, by model, and deleting a model at its owner's word."""

import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from agent_core.files import size_of, write_private
from agent_core.models.claims import if_free
from agent_core.models.problems import Stopped
from agent_core.models.store import ModelStore
from protocol.errors import LendwattError
from protocol.manifest import Manifest, Variant

_PATIENCE_S = 5.0  # for a download that was just stopped to let go
_OUR_STEM = re.compile(r"[0-9a-f]{32,64}")  # somebody may keep a file of their own in the store

T = TypeVar("T")


class InUse(LendwattError):
    pass


class _Label(msgspec.Struct, frozen=True):
    name: str
    variant: Variant
    tokenizer: str = ""


@dataclass(frozen=True, slots=True)
class Stock:
    """One model's weights, whole, partly or not at all here."""

    name: str | None  # None: files that no known model lists
    variant: str
    stems: frozenset[str]  # of its files' names
    total_bytes: int
    stored_bytes: int  # in the store itself, so what deleting it frees
    elsewhere: tuple[Path, ...] = ()  # its files that the store only points to
    whole: bool = False


def label(store: ModelStore, name: str, variant: Variant, tokenizer: str = "") -> None:
    """Files go by their hashes, and would be nameless once the pool stops listing them."""
    path = store.root / "labels" / f"{variant.id}.json"
    data = msgspec.json.encode(_Label(name, variant, tokenizer))
    with suppress(OSError):  # a full disk must not keep a model that is here from loading
        if not path.exists() or path.read_bytes() != data:
            write_private(path, data)


def take_stock(store: ModelStore) -> list[Stock]:
    """It hashes nothing, so it is quick."""
    own = _own_files(store)
    sizes = {stem: sum(map(size_of, paths)) for stem, paths in own.items()}
    labels: dict[str, _Label] = {}
    tokenizers: set[str] = set()
    for manifest in _read_all(store.room.manifests, Manifest):
        tokenizers.add(manifest.tokenizer_sha256)
        labels[manifest.variants[0].id] = _Label(manifest.name, manifest.variants[0])
    labels |= {found.variant.id: found for found in _read_all(store.root / "labels", _Label)}

    stocks = []
    for key, found in labels.items():
        tokenizers.add(found.tokenizer)
        stems = frozenset(file.sha256 for file in found.variant.files)
        paths = [path for stem in sorted(stems) if (path := store.last_seen_at(stem))]
        stocks.append(
            Stock(
                name=found.name,
                variant=key,
                stems=stems,
                total_bytes=found.variant.size_bytes,
                stored_bytes=sum(sizes.get(stem, 0) for stem in stems),
                elsewhere=tuple(path for path in paths if path not in own.get(path.stem, ())),
                whole=len(paths) == len(stems),
            )
        )
    known = tokenizers.union(*(stock.stems for stock in stocks))
    rest = frozenset(stem for stem in own.keys() - known if _is_left_over(store, stem))
    if rest_bytes := sum(sizes[stem] for stem in rest):
        stocks.append(Stock(None, "", rest, rest_bytes, rest_bytes))
    return stocks


def discard(store: ModelStore, stock: Stock) -> None:
    """Only what lies in the store's own folders is deleted, never a file that it points to."""
    in_use = InUse(
        "Another Lendwatt on this computer is using these files, so stop that one to delete them."
    )
    patience = threading.Timer(_PATIENCE_S, (give_up := threading.Event()).set)
    patience.start()
    try:
        with store.room.locked(stock.stems, give_up):
            if stock.stems & store.room.claimed():
                raise in_use
            own = _own_files(store)
            for stem in stock.stems:
                for path in own.get(stem, ()):
                    (shutil.rmtree if path.is_dir() else Path.unlink)(path)
                store.forget(stem)
    except Stopped:
        raise in_use from None
    finally:
        patience.cancel()


def _own_files(store: ModelStore) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for path in [*store.room.files.glob("*"), *store.room.partial.glob("*")]:
        if path.suffix != ".lock" and _OUR_STEM.fullmatch(path.stem):
            found.setdefault(path.stem, []).append(path)
    return found


def _is_left_over(store: ModelStore, stem: str) -> bool:
    """Or else it belongs to a download or conversion that is under way."""
    lock = store.room.lock_of(stem)
    if not lock.exists():
        return True
    with if_free(lock) as free:
        return free


def _read_all(folder: Path, kind: type[T]) -> Iterator[T]:
    for path in sorted(folder.glob("*.json")):
        with suppress(OSError, msgspec.DecodeError):
            yield msgspec.json.decode(path.read_bytes(), type=kind)
