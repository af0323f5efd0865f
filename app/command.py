"""How this program is started again: as an agent, at login, or for a link."""

import subprocess
import sys

from backends.frozen import FROZEN, executable


def command() -> list[str]:
    if FROZEN:
        return [executable()]
    return [sys.executable, "-P", "-m", "app"]


def no_console() -> int:
    """The `creationflags` that keep Windows from opening one for it."""
    return getattr(subprocess, "CREATE_NO_WINDOW", 0)
