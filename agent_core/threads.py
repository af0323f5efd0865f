"""Blocking calls that must not keep the process alive: downloads, keyrings, name look-ups."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def in_background(call: Callable[[], T]) -> Future[T]:
    """Like an executor's `submit`, but Ctrl-C does not wait for the call to end."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


async def off_loop(call: Callable[[], T]) -> T:
    return await asyncio.wrap_future(in_background(call))
