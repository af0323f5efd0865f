"""Turns a model's output into pieces, a token at a time."""

from collections.abc import Callable, Sequence
from typing import Protocol

from server.language.decoder import Spelling, TextDecoder
from server.language.pieces import Piece, Text
from server.language.stops import StopFilter


class Reader(Protocol):
    @property
    def holds_text(self) -> bool:
        """Whether part of what was fed has yet to come out."""

    @property
    def stop_string(self) -> str | None:
        """The one that has ended the answer."""

    @property
    def reasoning_tokens(self) -> int: ...

    def feed(self, token: int) -> Sequence[Piece]:
        """Takes any token but an end token."""

    def flush(self, cut_short: bool) -> Sequence[Piece]:
        """`cut_short`: the model did not end the answer itself."""


MakeReader = Callable[[Spelling, Sequence[str]], Reader]  # given the stop strings


class PlainReader:
    """All of the output is text."""

    reasoning_tokens = 0

    def __init__(self, spelling: Spelling, stops: Sequence[str]) -> None:
        self._decoder = TextDecoder(spelling)
        self._stops = StopFilter(stops) if stops else None
        self.holds_text = False
        self.stop_string: str | None = None

    def feed(self, token: int) -> Sequence[Piece]:
        text = self._decoder.feed(token)
        self.holds_text = self._decoder.held != b""
        if stops := self._stops:
            text, self.stop_string = stops.feed(text), stops.found
            self.holds_text |= stops.holds_text
        return (Text(text),) if text else ()

    def feed_whole(self, tokens: Sequence[int]) -> Sequence[Piece] | None:
        """As feeding each would. It takes none of them if any text might be held back."""
        if self._stops or (text := self._decoder.feed_whole(tokens)) is None:
            return None
        self.holds_text = False
        return (Text(text),) if text else ()

    def flush(self, cut_short: bool) -> Sequence[Piece]:
        text, self.holds_text = self._decoder.flush(), False
        if stops := self._stops:
            text, self.stop_string = stops.feed(text) + stops.flush(), stops.found
        return (Text(text),) if text else ()
