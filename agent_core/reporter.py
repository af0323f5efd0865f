"""How long work tells a person what is happening."""

from typing import Protocol


class Reporter(Protocol):
    def say(self, sentence: str) -> None: ...

    def progress(self, task: str, done_bytes: int, total_bytes: int) -> None:
        """May be called from any thread. A task is over when the two counts are equal."""
