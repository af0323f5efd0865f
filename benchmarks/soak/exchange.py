"""One request, as its client saw it."""

from dataclasses import dataclass
from enum import StrEnum


class Ending(StrEnum):
    WHOLE = "whole"  # complete and right
    LEFT = "left"  # by its client, and right so far
    REFUSED = "refused"  # the pool's error: a status, or an event in a stream
    CUT = "cut"  # the connection broke, or nginx said that it had
    SILENT = "silent"  # wrong, short or unanswered, and nothing said so


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int  # with the cached ones
    cached_tokens: int = 0
    output_tokens: int = 0


@dataclass(slots=True)
class Exchange:
    kind: str
    key_id: str
    model: str
    began_s: float
    ended_s: float = 0.0
    ending: Ending = Ending.SILENT
    detail: str = ""
    status: int | None = None
    answer_id: str | None = None
    usage: Usage | None = None
    words: int = 0  # that it received
    prompt_tokens: int = 0  # by the soak's own count
    sent_to: tuple[int, ...] = ()  # the ports of the coordinators that nginx tried, in order
    follows_s: float | None = None  # when the response that it continues was asked for
    kept_by: frozenset[int | None] = frozenset()  # the coordinators that had that response

    @property
    def held_by(self) -> int | None:
        return self.sent_to[-1] if self.sent_to else None

    def end(self, ending: Ending, detail: str = "") -> None:
        self.ending, self.detail = ending, detail
