"""Keeps the agent running as a child process. Its methods block: not for the UI thread."""

import random
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from agent_core.home import Home
from agent_core.pool.backoff import retry_delay_s
from agent_core.threads import in_background
from app.tether import Failure, Fault
from app.tray.child import Child, invite_among
from app.tray.role import Role, read_role
from app.tray.troubles import cannot_start
from protocol.errors import LendwattError

_STEADY_S = 60.0  # after a run this long, waiting starts from the shortest again


@dataclass(frozen=True, slots=True)
class Health:
    own: bool = False  # the agent is this app's child, or is about to be
    failure: Failure | None = None
    crashed_at: float | None = None  # Unix time


class Supervisor:
    def __init__(self, home: Home, on_change: Callable[[], object] = lambda: None) -> None:
        """`on_change` is called on any thread."""
        self.health = Health()
        self._home = home
        self._on_change = on_change
        self._child: Child | None = None
        self._arguments: Sequence[str] = ()  # until the agent has taken them up
        self._called_off = threading.Event()
        self._closed = False
        self._lock = threading.RLock()

    @property
    def pid(self) -> int | None:
        child = self._child
        return child.pid if child else None

    def start(self, role: Role, arguments: Sequence[str] = ()) -> None:
        """Run that role's command in place of whatever it was running."""
        with self._lock:
            self.stop()
            if not self._closed:
                self._arguments = arguments
                self._called_off = called_off = threading.Event()
                self._tell(Health(own=True))
                in_background(lambda: self._keep(role, called_off))

    def try_again(self, role: Role) -> None:
        with self._lock:
            self.start(role, self._arguments)

    def attach(self) -> None:
        """Somebody else runs the agent. If they stop it, it stays stopped."""
        with self._lock:
            if not self.health.own:
                self._arguments = ()
                self._tell(Health(failure=Failure(Fault.TAKEN, "")))

    def stop(self) -> None:
        with self._lock:
            self._called_off.set()
            if self._child:
                self._child.stop()
            self._child, self._arguments = None, ()
            self._tell(Health())

    def close(self) -> None:
        """A start that is still on its way comes to nothing."""
        with self._lock:
            self._closed = True
            self.stop()

    def _keep(self, role: Role, called_off: threading.Event) -> None:
        def on_ready() -> None:
            with self._lock:
                if not called_off.is_set():
                    self._arguments = ()  # the home remembers them, and an invite is spent
                    self._tell(replace(self.health, failure=None))

        crashes = 0
        while True:
            started_s = time.monotonic()
            try:
                with self._lock:
                    if called_off.is_set():
                        return
                    if role is Role.LEND and read_role(self._home) is Role.USE:
                        role = Role.USE  # another pool was joined while it waited to restart
                    self._child = child = Child(self._home, role, self._arguments)
                failure = child.follow(on_ready)
            except LendwattError as error:
                failure = Failure(Fault.REFUSED, str(error))
            except (OSError, ValueError) as error:
                failure = Failure(Fault.REFUSED, cannot_start(error))
            with self._lock:
                if called_off.is_set():
                    return
                self._child = None
                if failure.fault is Fault.DISMISSED and invite_among(self._arguments):
                    failure = Failure(Fault.REFUSED, failure.sentence)  # it was never in
                if failure.fault is not Fault.CRASHED:
                    self._tell(Health(failure=failure))
                    return
                self._tell(Health(True, failure, time.time()))
            crashes = 0 if time.monotonic() - started_s > _STEADY_S else crashes
            called_off.wait(retry_delay_s(crashes, random.random()))
            crashes += 1

    def _tell(self, health: Health) -> None:
        if health != self.health:
            self.health = health
            self._on_change()
