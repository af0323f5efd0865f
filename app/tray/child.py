"""One run of the agent's process."""

import contextlib
import subprocess
import time
from collections.abc import Callable, Sequence

import msgspec

from agent_core.home import Home
from agent_core.threads import in_background
from app.command import command, no_console
from app.tether import LONGEST_STOP_S, Failure, Fault
from app.tray.log import write_line
from app.tray.role import Role

_BAD_ARGUMENTS = 2


def invite_among(arguments: Sequence[str]) -> str | None:
    """The value of an option is none, whatever it looks like."""
    pairs = zip(["", *arguments], arguments, strict=False)
    return next(
        (a for before, a in pairs if "lendwatt://" in a.lower() and before[:2] != "--"), None
    )


class Child:
    def __init__(self, home: Home, role: Role, arguments: Sequence[str]) -> None:
        self._home = home
        self._last_said = ""
        invite = invite_among(arguments)
        shown = ["-" if argument == invite else argument for argument in arguments]
        self._process = subprocess.Popen(
            [*command(), "--tethered", role, *shown, "--json"],
            env=home.environment() | {"PYTHONIOENCODING": "utf-8"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            creationflags=no_console(),
            start_new_session=True,  # a Ctrl-C meant for the app is not also the agent's
        )
        self.pid = self._process.pid
        self._logging = in_background(self._keep_log)
        assert self._process.stdin
        if invite:
            with contextlib.suppress(OSError):
                print("".join(invite.split()), file=self._process.stdin, flush=True)

    def follow(self, on_ready: Callable[[], None]) -> Failure:
        """Until it ends. Its standard output holds an API key, and so is never logged."""
        failure = None
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                try:
                    failure = msgspec.json.decode(line, type=Failure)
                except msgspec.DecodeError:
                    if '"base_url"' in line:
                        on_ready()
        self.stop()
        ending = f"The agent ended with status {self._process.returncode}."
        write_line(self._home, f"{time.strftime('%Y-%m-%d %H:%M:%S')} {ending}")
        if self._process.returncode == _BAD_ARGUMENTS:
            return Failure(Fault.REFUSED, self._last_said)
        return failure or Failure(Fault.CRASHED, "")

    def stop(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(LONGEST_STOP_S + 1)
        self._process.kill()
        self._process.wait()
        with contextlib.suppress(TimeoutError):
            self._logging.result(1)

    def _keep_log(self) -> None:
        assert self._process.stderr
        with self._process.stderr as lines:
            for line in filter(None, map(str.strip, lines)):
                self._last_said = line
                write_line(self._home, line)
