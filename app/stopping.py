"""Ends the processes of a home, whoever started them. It all blocks."""

import contextlib
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from agent_core.channel import BROKEN
from agent_core.home import Home
from agent_core.threads import in_background
from app.tray.instance import Knock, deliver
from protocol.errors import LendwattError

ROLES = ("app", "agent", "coordinator")  # the app first, or it would start its agent again

_TIDYING_S = 5.0
_PATIENCE_S = 30.0 + _TIDYING_S  # answers under way get 30 s to finish, but for `--drain`
_KNOCK_S = 5.0
_POLL_S = 0.05


def running(home: Home) -> list[str]:
    return [role for role in ROLES if home.runs(role)]


def note_drain(home: Home, drain_s: float | None) -> None:
    """For the coordinator to say how long its answers may go on, so that `stop` lets them."""
    with contextlib.suppress(OSError):  # a full disk
        (home.run / "drain").write_text(str(drain_s or 0))


def stop(home: Home, roles: Sequence[str] = ROLES, patience_s: float = _PATIENCE_S) -> list[str]:
    """Return those of `roles` that were running. They are gone by then, and so are the workers."""
    found = [role for role in running(home) if role in roles]
    workers = _workers(home) if "agent" in found else []
    coordinator = _holder(home, "coordinator")  # under `up`, it is the agent too
    for role in found:
        if process := _holder(home, role):
            drain_s = _drain_s(home) if process == coordinator else 0
            with contextlib.suppress(psutil.Error):
                if not (role == "app" and _knock(home)):
                    process.terminate()
            _see_off([process], max(patience_s, drain_s and drain_s + _TIDYING_S))
    _see_off(workers, 0)
    if left := [role for role in running(home) if role in roles]:
        raise LendwattError(
            f"The {left[0]} in {home.root} cannot be stopped from here, so stop it where it was "
            "started and try again."
        )
    return found


def _drain_s(home: Home) -> float:
    try:
        return float((home.run / "drain").read_bytes())
    except (OSError, ValueError):
        return 0


def _holder(home: Home, role: str) -> psutil.Process | None:
    if not home.runs(role):
        return None
    with contextlib.suppress(OSError, ValueError, psutil.Error):
        process = psutil.Process(int(home.pid_of(role).read_bytes()))
        # A container that shares the home has process ids of its own.
        if sys.platform != "linux" or _has_open(process.pid, home.lock_of(role)):
            return process
    return None


def _has_open(pid: int, file: Path) -> bool:
    """psutil gives up if any of a process's files, such as a log, is in a folder closed to us."""
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            if descriptor.samefile(file):
                return True
    return False


def _workers(home: Home) -> list[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        if agent := _holder(home, "agent"):
            return agent.children(recursive=True)
    return []


def _knock(home: Home) -> bool:
    """Windows has no gentle signal, and an app that is killed leaves its icon behind."""
    with contextlib.suppress(*BROKEN, LendwattError):  # a timeout too
        return in_background(lambda: deliver(home, Knock(quit=True))).result(_KNOCK_S)
    return False


def _see_off(processes: Sequence[psutil.Process], patience_s: float) -> None:
    _wait(processes, patience_s)
    for process in filter(_lives, processes):
        with contextlib.suppress(psutil.Error):
            process.kill()
    _wait(processes, _KNOCK_S)


def _wait(processes: Sequence[psutil.Process], patience_s: float) -> None:
    deadline_s = time.monotonic() + patience_s
    while any(map(_lives, processes)) and time.monotonic() < deadline_s:
        time.sleep(_POLL_S)


def _lives(process: psutil.Process) -> bool:
    """One that has ended stays listed until its parent has noticed."""
    with contextlib.suppress(psutil.Error):
        ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return process.is_running() and not ended
    return False
