"""Model files by SHA-256. Several homes may share one store."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock

from agent_core.files import DiskFull, is_disk_full, write_private
from agent_core.reporter import Reporter
from protocol.manifest import Manifest, Variant, WeightFile

_BLOCK_BYTES = 4 * 1024 * 1024
_WORTH_A_BAR_BYTES = 1024**3


class _Verified(msgspec.Struct, frozen=True):
    """A file had the hash when it had this size and time. Hashing 16 GB at each start is slow."""

    path: bytes  # relative to the store if it lies inside
    size_bytes: int
    modified_ns: int


class ModelStore:
    def __init__(self, root: Path, reporter: Reporter) -> None:
        self.root = root
        self._reporter = reporter

    def locate(self, sha256: str) -> Path | None:
        """Where a file with this hash lies. One that was changed since is hashed again."""
        try:
            known = msgspec.json.decode(self._record(sha256).read_bytes(), type=_Verified)
            path = self.root / os.fsdecode(known.path)
            if self._stamp(path) == known or self.add_in_place(path).sha256 == sha256:
                return path
            self._record(sha256).unlink()
        except (OSError, msgspec.DecodeError):
            pass
        return None

    def paths_of(self, variant: Variant) -> list[Path] | None:
        paths = [path for file in variant.files if (path := self.locate(file.sha256))]
        return paths if len(paths) == len(variant.files) else None

    def holds(self, manifest: Manifest) -> bool:
        return all(self.paths_of(variant) for variant in manifest.variants)

    def add_in_place(self, path: Path) -> WeightFile:
        """Use somebody's own file where it lies."""
        stamp = self._stamp(path)  # before hashing, so that a change meanwhile is noticed later
        return self._vouch(self.hash_of(path), stamp)

    def move_in(self, path: Path, sha256: str) -> WeightFile:
        """Take over a workspace's file, whose hash `hash_of` has just given."""
        target = self.root / "files" / (sha256 + path.suffix)
        target.parent.mkdir(exist_ok=True)
        path.replace(target)
        return self._vouch(sha256, self._stamp(target))

    @contextmanager
    def workspace(self, key: str) -> Iterator[Path]:
        """An empty folder on the store's disk. A second process with the same key waits."""
        folder = self.root / "partial" / _file_name(key)
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.with_suffix(".lock")):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                try:
                    yield folder
                finally:
                    shutil.rmtree(folder, ignore_errors=True)
        except OSError as error:
            if not is_disk_full(error):
                raise
            raise DiskFull(
                f"The disk that holds {self.root} is full, so free some space or set "
                "LENDWATT_MODELS to a folder on another disk."
            ) from None

    def remember(self, key: str, manifest: Manifest) -> None:
        write_private(self._prepared(key), msgspec.json.encode(manifest))

    def recall(self, key: str) -> Manifest | None:
        """The manifest made earlier from the same source, if all its files are still sound."""
        try:
            manifest = msgspec.json.decode(self._prepared(key).read_bytes(), type=Manifest)
        except (OSError, msgspec.DecodeError):
            return None
        return manifest if self.holds(manifest) and self.locate(manifest.tokenizer_sha256) else None

    def _vouch(self, sha256: str, stamp: _Verified) -> WeightFile:
        write_private(self._record(sha256), msgspec.json.encode(stamp))
        return WeightFile(sha256, stamp.size_bytes)

    def _record(self, sha256: str) -> Path:
        return self.root / "verified" / f"{sha256}.json"

    def _prepared(self, key: str) -> Path:
        return self.root / "manifests" / f"{_file_name(key)}.json"

    def _stamp(self, path: Path) -> _Verified:
        stat = path.stat()
        name = path.relative_to(self.root) if path.is_relative_to(self.root) else path
        return _Verified(bytes(name), stat.st_size, stat.st_mtime_ns)

    def hash_of(self, path: Path) -> str:
        digest, size_bytes = hashlib.sha256(), path.stat().st_size
        with path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                digest.update(block)
                if size_bytes >= _WORTH_A_BAR_BYTES:
                    self._reporter.progress("Checking", file.tell(), size_bytes)
        return digest.hexdigest()


def _file_name(key: str) -> str:
    return hashlib.sha256(os.fsencode(key)).hexdigest()[:32]
