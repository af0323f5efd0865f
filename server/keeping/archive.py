"""A backup's format: a ZIP file whose first entry lists the others, with their checksums."""

import contextlib
import hashlib
import threading
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Annotated, Literal

import msgspec

from protocol.errors import LendwattError
from protocol.fields import Count, Name, Sha256
from server.keeping.disk import durable

FORMAT = 1
CONTENTS = "lendwatt-backup.json"

# No other name is ever unpacked.
Part = Literal["pool.sqlite3", "pool-key.pem", "settings.json"]

_PIECE_BYTES = 2**20
_FIRST_NAME_AT = 30  # in any ZIP file


class Checksum(msgspec.Struct, frozen=True):
    bytes: Count
    sha256: Sha256


class _Versioned(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT


class Contents(_Versioned, frozen=True, kw_only=True):
    made_at: Annotated[int, msgspec.Meta(ge=0, lt=2**34)]
    lendwatt: Name  # the version that made it
    database: Name  # its kind
    revision: Name  # of its schema
    batch_files: bool
    parts: dict[Part, Checksum]


class Stopped(Exception):
    pass


def checksum_of(path: Path) -> Checksum:
    with path.open("rb") as file:
        return Checksum(path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest())


def pack(
    file: IO[bytes], contents: Contents, parts: Mapping[Part, Path], stop: threading.Event
) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(CONTENTS, msgspec.json.format(msgspec.json.encode(contents)))
        for name, path in parts.items():
            with path.open("rb") as source, archive.open(name, "w", force_zip64=True) as entry:
                while piece := source.read(_PIECE_BYTES):
                    if stop.is_set():
                        raise Stopped
                    entry.write(piece)


def read_contents(path: Path) -> Contents:
    if not path.is_file():
        raise LendwattError(f"There is no file {path}, so name one that `lendwatt backup` wrote.")
    with path.open("rb") as file:
        head = file.read(_FIRST_NAME_AT + len(CONTENTS))
    if head[_FIRST_NAME_AT:] != CONTENTS.encode():
        raise LendwattError(
            f"{path} is not a Lendwatt backup, so name a file that `lendwatt backup` wrote."
        )
    text = next(_pieces(path, CONTENTS), b"")
    try:
        if msgspec.json.decode(text, type=_Versioned).format > FORMAT:
            raise too_new(path)
        return msgspec.json.decode(text, type=Contents)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise damaged(path) from None


def unpack(path: Path, contents: Contents, folder: Path | None) -> None:
    """Check every part. With a folder, also write them there."""
    for name, wanted in contents.parts.items():
        digest, size_bytes = hashlib.sha256(), 0
        with durable(folder / name) if folder else contextlib.nullcontext() as file:
            for piece in _pieces(path, name):
                if (size_bytes := size_bytes + len(piece)) > wanted.bytes:
                    break
                digest.update(piece)
                if file:
                    file.write(piece)
        if Checksum(size_bytes, digest.hexdigest()) != wanted:
            raise damaged(path)


def damaged(path: Path) -> LendwattError:
    return LendwattError(f"The backup {path} is damaged or cut short, so use another copy.")


def too_new(path: Path | str) -> LendwattError:
    return LendwattError(f"{path} was written by a newer Lendwatt, so update this one.")


def _pieces(path: Path, name: str) -> Iterator[bytes]:
    try:
        with zipfile.ZipFile(path) as archive, archive.open(name) as entry:
            while piece := entry.read(_PIECE_BYTES):
                yield piece
    except Exception:  # damage surfaces in zipfile as a dozen kinds of error
        raise damaged(path) from None
