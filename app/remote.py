"""Reaches a pool by its address and a key, from a computer that need not have joined it."""

import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from agent_core.home import Home
from agent_core.pool.client import PoolClient
from agent_core.pool.route import NotTrusted, Route, WrongPool, find_route, route_by_authority
from protocol.address import Address
from protocol.admin import API_KEY
from protocol.errors import LendwattError

KEY_VARIABLE = "LENDWATT_API_KEY"

_MOST_KEY_BYTES = 4096


@dataclass(frozen=True, slots=True)
class Afar(Home):
    """A home whose commands were given `--url`, so no pool of its own or that it joined counts."""

    url: str
    key_file: str | None
    fingerprint: str | None


def remote_pool(home: Afar) -> PoolClient:
    address, api_key = _address(home.url), _read_key(home.key_file)
    return PoolClient(_route(address, home.fingerprint), api_key, key_was_given=True)


def _address(url: str) -> Address:
    try:
        return Address.parse(re.sub(r"/(v1|console)/?$", "", url.strip()))
    except ValueError as error:
        raise LendwattError(f"--url is not a pool's address: {error}.") from None


@cache  # a pipe can be read only once
def _read_file(name: str) -> str:
    try:
        with Path(name).expanduser().open("rb") as file:
            data = file.read(_MOST_KEY_BYTES)
    except FileNotFoundError:
        # Not by name: it may be the key itself, given by mistake.
        raise LendwattError(
            "There is no such --key-file, so name a file that has the key."
        ) from None
    from_powershell = data[:2] in (b"\xff\xfe", b"\xfe\xff")
    return data.decode("utf-16" if from_powershell else "utf-8-sig", errors="replace")


def _read_key(key_file: str | None) -> str:
    if key_file is None:
        source, api_key = KEY_VARIABLE, os.environ.get(KEY_VARIABLE, "").strip()
        if not api_key:
            raise LendwattError(f"--url needs an API key, so set {source} or give --key-file.")
    else:
        source, api_key = key_file, _read_file(key_file).strip()
    if not API_KEY.fullmatch(api_key):
        raise LendwattError(
            f"{source} holds no API key, so put one that starts with lw- there, alone."
        )
    return api_key


def _route(address: Address, fingerprint: str | None) -> Route:
    try:
        if fingerprint is None:
            return route_by_authority(address)
        digits = re.sub(r"[\s:]", "", fingerprint)
        if not re.fullmatch(r"[0-9a-fA-F]{64}", digits):
            raise LendwattError(
                "--fingerprint takes the 64 digits that `lendwatt fingerprint` prints."
            )
        return find_route([address], bytes.fromhex(digits))
    except NotTrusted:
        raise LendwattError(
            f"No authority that this computer trusts vouches for {address}, so nothing was sent to "
            "it; add --fingerprint, as `lendwatt fingerprint` prints it on a computer of the pool."
        ) from None
    except WrongPool:
        raise LendwattError(
            f"The server at {address} does not have that fingerprint, so nothing was sent to it; "
            "check both with the pool's operator."
        ) from None
