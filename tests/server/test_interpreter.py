"""What a coordinator does about the memory that it has finished with."""

import asyncio
import gc
import weakref

from agent_core.threads import background
from server.interpreter import keep_tidy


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
