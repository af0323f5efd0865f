"""Runs a long-lived command's event loop until a signal asks it to stop."""

import asyncio
import contextlib
import signal
import sys
from collections.abc import AsyncIterator, Coroutine
from typing import Any

import msgspec

from agent_core.agent import Agent
from agent_core.control import control_channel
from agent_core.home import Home
from app import interrupt


def run_until_stopped(main: Coroutine[Any, Any, None]) -> None:
    if sys.platform == "win32":
        with contextlib.suppress(KeyboardInterrupt):
            asyncio.run(main)
    else:
        import uvloop

        uvloop.run(_cancel_on_signal(main))


async def _cancel_on_signal(main: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(main)

    def stop() -> None:
        if not task.cancelling():  # a second signal must not interrupt the tidying up
            task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    if interrupt.was_asked():
        stop()
    with contextlib.suppress(asyncio.CancelledError):
        await task


@contextlib.asynccontextmanager
async def background(work: Coroutine[Any, Any, None]) -> AsyncIterator[asyncio.Task[None]]:
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


async def run_agent(home: Home, agent: Agent, base_url: str) -> None:
    with control_channel(home, lambda: msgspec.structs.replace(agent.status(), base_url=base_url)):
        await agent.run()
