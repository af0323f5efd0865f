"""Sets Python up for a process that holds thousands of links and streams to many clients."""

import asyncio
import ctypes
import gc
import sys
import time

_YOUNG_OBJECTS = 20_000  # a request's own are gone by then, and are never looked at
_SWITCH_S = 0.00025  # the books' thread waits up to this for the interpreter after each statement
_TIDY_EVERY_S = 60.0
_TIDY_SHARE = 0.0005  # of the time, so a large fleet's longer collections are rarer


def tune_for_serving() -> None:
    """Call this once the code is imported. A full collection stops every stream meanwhile."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS, 10, 10)
    sys.setswitchinterval(_SWITCH_S)


async def keep_tidy(every_s: float = _TIDY_EVERY_S) -> None:
    """Python counts objects, not time, so the cycles of ended links could stay for hours."""
    took_s = 0.0
    while True:
        await asyncio.sleep(max(every_s, took_s / _TIDY_SHARE))
        began_s = time.thread_time()
        gc.collect()
        took_s = time.thread_time() - began_s
        await asyncio.to_thread(return_free_memory)


def return_free_memory() -> None:
    """Reading a tokenizer, or a fleet's return, leaves tens of MiB free, which glibc would keep."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
