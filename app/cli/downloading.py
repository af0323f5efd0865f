"""Reads a long reply of the pool's, a piece at a time."""

from collections.abc import Iterator

from agent_core.pool.client import PoolClient
from agent_core.pool.connection import BROKEN
from protocol.errors import LendwattError

_PIECE_BYTES = 2**20


def pieces_of(pool: PoolClient, route: str) -> Iterator[bytes]:
    cut_short = LendwattError("The download from the pool was cut short, so try again.")
    try:
        with pool.open("GET", route) as response:
            while piece := response.read(_PIECE_BYTES):
                yield piece
            if response.length:
                raise cut_short
    except BROKEN:
        raise cut_short from None
