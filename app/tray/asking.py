"""Asks a command in a child process, so that no vendor's library enters the app. It blocks."""

import subprocess
from typing import TypeVar

import msgspec

from agent_core.home import Home
from app.command import command, no_console

T = TypeVar("T")

_TIMEOUT_S = 60.0


def ask_command(home: Home, name: str, reply: type[T]) -> T | None:
    """None if it gave no answer, as when a driver hangs or crashes."""
    try:
        done = subprocess.run(
            [*command(), name, "--json"],
            env=home.environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_S,
            creationflags=no_console(),
        )
        return msgspec.json.decode(done.stdout, type=reply)
    except (OSError, subprocess.TimeoutExpired, msgspec.DecodeError):
        return None
