"""A coordinator gives back the memory that it has finished with."""

import asyncio
import gc
import tracemalloc
import weakref

from agent_core.threads import background
from server.interpreter import keep_tidy
from server.ledger.reserve import RESERVE_BYTES, Reserve


class Link:
    def __init__(self):
        self.itself = self


def test_an_old_cycle_is_freed_though_nothing_more_is_allocated():
    async def scenario():
        link, freed = Link(), asyncio.Event()
        weakref.finalize(link, freed.set)
        gc.collect(1)  # it has lived for a while
        del link
        assert not freed.is_set()
        async with background(keep_tidy(every_s=0)), asyncio.timeout(60):
            await freed.wait()

    gc.disable()
    try:
        asyncio.run(scenario())
    finally:
        gc.enable()


def test_the_reserve_of_disk_space_is_never_whole_in_memory(tmp_path):
    tracemalloc.start()
    try:
        assert Reserve(tmp_path / "reserve").keep()
        assert tracemalloc.get_traced_memory()[1] < RESERVE_BYTES / 2
    finally:
        tracemalloc.stop()
    assert (tmp_path / "reserve").stat().st_size == RESERVE_BYTES
