"""Where state lives."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from protocol.errors import LendwattError


class AlreadyRunning(LendwattError):
    pass


def usual_root() -> Path:
    return platformdirs.user_data_path("lendwatt", appauthor=False).resolve()


@dataclass(frozen=True, slots=True)
class Home:
    root: Path
    models: Path

    @classmethod
    def from_environment(cls) -> "Home":
        root = Path(os.environ.get("LENDWATT_HOME") or usual_root()).expanduser().resolve()
        models = Path(os.environ.get("LENDWATT_MODELS") or root / "models").expanduser().resolve()
        return cls(root, models)

    def environment(self) -> dict[str, str]:
        """For a child process that is to have this home."""
        return os.environ | {"LENDWATT_HOME": str(self.root), "LENDWATT_MODELS": str(self.models)}

    @property
    def pool(self) -> Path:
        """The coordinator's database and key."""
        return self.root / "pool"

    @property
    def run(self) -> Path:
        """Locks and contact details of running processes."""
        return self.root / "run"

    def lock_of(self, role: str) -> Path:
        return self.run / f"{role}.lock"

    def pid_of(self, role: str) -> Path:
        """It names the lock's holder, and means nothing while the lock is free."""
        return self.run / f"{role}.pid"

    def runs(self, role: str) -> bool:
        from agent_core.models.claims import if_free

        if not self.lock_of(role).exists():
            return False
        with if_free(self.lock_of(role)) as free:
            return not free

    @contextmanager
    def only_one(self, role: str) -> Iterator[None]:
        """Be this home's only agent, or its only coordinator. A crash frees the lock."""
        from filelock import FileLock, Timeout

        for folder in (self.root, self.run):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = FileLock(self.lock_of(role))
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise AlreadyRunning(
                f"Another Lendwatt {role} is running in {self.root}, so stop it first or set "
                "LENDWATT_HOME to another folder."
            ) from None
        try:
            with suppress(OSError):  # a full disk
                self.pid_of(role).write_text(str(os.getpid()))
            yield
        finally:
            lock.release()
