"""Ctrl-C and SIGTERM outside an event loop.

Python drops a KeyboardInterrupt that lands in a finaliser, so the request is also remembered.
"""

import signal

_asked = False


def listen() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _on_signal)


def was_asked() -> bool:
    return _asked


def _on_signal(number: int, frame: object) -> None:
    global _asked
    _asked = True
    raise KeyboardInterrupt
