"""Adds a model to the pool in a child process: converting one takes heavy libraries."""

import contextlib
import subprocess
from collections.abc import Callable

import msgspec

from agent_core.home import Home
from agent_core.status import Transfer
from app.command import command, no_console
from app.tether import Failure
from protocol.errors import LendwattError


class Fetch:
    def __init__(self, home: Home, model: str, if_silent: str) -> None:
        """`if_silent` is the error for a child that fails without a word."""
        self.model = model
        self._if_silent = if_silent
        self._home = home
        self._process: subprocess.Popen[bytes] | None = None
        self._cancelled = False

    def run(self, on_progress: Callable[[Transfer], object]) -> None:
        """It blocks until the model is added or the work is cancelled, and raises if it fails."""
        process = subprocess.Popen(
            [*command(), "--tethered", "models", "add", "--json", "--", self.model],
            env=self._home.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            creationflags=no_console(),
            start_new_session=True,
        )
        self._process = process
        if self._cancelled:
            self.cancel()
        why = self._if_silent
        with process:
            for line in process.stdout or ():
                with contextlib.suppress(msgspec.DecodeError):
                    on_progress(msgspec.json.decode(line, type=Transfer))
                with contextlib.suppress(msgspec.DecodeError):
                    why = msgspec.json.decode(line, type=Failure).sentence
            process.wait()
        if process.returncode and not self._cancelled:
            raise LendwattError(why)

    def cancel(self) -> None:
        """It does not block. What was downloaded is kept for another try."""
        self._cancelled = True
        if self._process and self._process.stdin:
            self._process.stdin.close()
