"""The `lendwatt://` link: the pool's addresses, its fingerprint and a secret."""

import base64
import hashlib
import re
from dataclasses import dataclass, field
from typing import Annotated

import msgspec

from protocol.address import Address
from protocol.errors import LendwattError

MAX_ADDRESSES = 8

_PREFIX = "lendwatt://join/"
_VERSION = 1
_CHECKSUM_BYTES = 4
_MAX_CHARS = 8192
_WRAPPING = "\"'`<>()[].,/\ufeff\u200b\u2018\u2019\u201c\u201d"


class _Payload(msgspec.Struct, array_like=True):
    addresses: Annotated[list[str], msgspec.Meta(min_length=1, max_length=MAX_ADDRESSES)]
    fingerprint: Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]
    secret: Annotated[bytes, msgspec.Meta(min_length=16, max_length=64)]


@dataclass(frozen=True, slots=True)
class Invite:
    addresses: tuple[Address, ...]
    fingerprint: bytes
    secret: bytes = field(repr=False)

    def link(self) -> str:
        """Base32, so that no shell, chat program or change of case can spoil it."""
        payload = _Payload([str(a) for a in self.addresses], self.fingerprint, self.secret)
        body = bytes([_VERSION]) + msgspec.msgpack.encode(payload)
        return _PREFIX + base64.b32encode(body + _checksum(body)).decode().rstrip("=").lower()

    @classmethod
    def parse(cls, text: str) -> "Invite":
        """Read a link as people paste it: quoted, or wrapped over several lines."""
        link = re.sub(r"\s", "", text[:_MAX_CHARS]).strip(_WRAPPING).lower()
        if not link.startswith(_PREFIX):
            raise LendwattError(
                f"That is not an invite, so paste the whole link, which starts with {_PREFIX}."
            )
        code = link.removeprefix(_PREFIX)
        try:
            data = base64.b32decode(code + "=" * (-len(code) % 8), casefold=True)
            body, checksum = data[:-_CHECKSUM_BYTES], data[-_CHECKSUM_BYTES:]
            if not body or checksum != _checksum(body):
                raise ValueError("wrong checksum")
            if body[0] > _VERSION:
                raise LendwattError(
                    "That invite comes from a newer Lendwatt, so update this one and try again."
                )
            payload = msgspec.msgpack.decode(body[1:], type=_Payload)
            addresses = tuple(Address.parse(url) for url in payload.addresses)
        except (ValueError, msgspec.DecodeError, RecursionError):
            raise LendwattError(
                "That invite is mistyped or cut short, so copy the whole link and paste it again."
            ) from None
        return cls(addresses, payload.fingerprint, payload.secret)


def _checksum(body: bytes) -> bytes:
    return hashlib.sha256(body).digest()[:_CHECKSUM_BYTES]
