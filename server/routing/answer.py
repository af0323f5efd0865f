"""One answer as it grows, whichever machines it passes through."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from protocol.jobs import Job, LogProbs, Sampling
from protocol.money import Price
from server.account import Account
from server.errors import RequestError, prompt_too_long
from server.language.model import Prompt, ServedModel
from server.language.pieces import CallStart, Odds, Piece, Text, joined, text_in
from server.language.reader import PlainReader
from server.routing.troubles import Troubles
from server.routing.wants import Wants


class Finish(StrEnum):
    END_TOKEN = "end_token"
    STOP_STRING = "stop_string"
    LENGTH = "length"
    ABANDONED = "abandoned"
    FAILED = "failed"


@dataclass(slots=True)
class Segment:
    """The stretch of an answer that one attempt produced."""

    machine_id: str
    variant: str
    first_token: int
    member_id: str  # whose machine it is
    utc_offset_s: int = 0
    tokens: int = 0
    embedded_tokens: int = 0  # of the inputs whose vectors it gave
    placed_s: float = 0.0
    first_token_s: float | None = None  # known, like its end, once it is over
    ended_s: float = 0.0
    failed: bool = False  # its machine was lost, crashed or stalled, and did not hand it back
    trusted: bool = False
    bound: bool = False  # by the prompt's grammar, which may be dropped later

    @property
    def is_fruitless(self) -> bool:
        return not (self.tokens or self.embedded_tokens)


def _nothing() -> None:
    pass


class Answer:
    def __init__(
        self,
        answer_id: str,
        account: Account,
        model: ServedModel,
        prompt: Prompt,
        sampling: Sampling,
        max_tokens: int,
        stops: Sequence[str],
        started_at: int,
        wants: Wants | None = None,
        rivals: int | None = None,
    ) -> None:
        self.id = answer_id
        self.account = account
        self.model = model
        self.prompt = prompt
        self.prompt_span = len(prompt.tokens)  # the most of it that makes one sequence
        self.sampling = sampling
        self.seeded_by_client = False
        self.max_tokens = min(max_tokens, model.manifest.context_tokens - len(prompt.tokens))
        self.started_at = started_at
        self.wants = wants or Wants()
        self.rivals = rivals  # how many each token's `Odds` list, if the client wants those
        # By which a lane's cache is found: this prompt and its earlier turns, the longest first.
        scope = f"{account.cache_scope} {model.manifest.name}"
        self.openings = [((scope, digest), tokens) for digest, tokens in prompt.openings]

        self.tokens: list[int] = []
        self.segments: list[Segment] = []
        self.troubles = Troubles()
        self.finish: Finish | None = None
        self.error: RequestError | None = None
        self.on_change: Callable[[], None] = _nothing

        # The books set these.
        self.pay = Price()  # what another member's machine would get for it
        self.cached_tokens = 0
        self.funded_tokens = self.max_tokens
        self.top_up: Callable[[], bool] = lambda: False  # whether it could raise `funded_tokens`
        self.awaits_funds = False  # which another coordinator may give back
        self.on_first_billed: Callable[[], None] = _nothing
        self.billed_tokens = 0  # those that other members' machines gave
        self.spelt_tokens = 0  # those of which no text is held back any more

        self._reader = prompt.make_reader(model.spelling, stops)
        self._unread: list[Piece] = []
        self.calls = 0
        self.unread_chars = 0

    @property
    def length(self) -> int:
        return len(self.prompt.tokens) + len(self.tokens)

    @property
    def span(self) -> int:
        """A machine's context must be longer than this."""
        return self.length

    @property
    def results_left(self) -> int:
        return self.max_tokens - len(self.tokens)

    @property
    def is_free_so_far(self) -> bool:
        at_home = self.segments and self.segments[-1].member_id == self.account.member_id
        return bool(at_home) and not self.billed_tokens

    @property
    def stop_string(self) -> str | None:
        return self._reader.stop_string

    @property
    def reasoning_tokens(self) -> int:
        return self._reader.reasoning_tokens

    def job(self, attempt: int, variant: str, own: bool) -> Job:
        """What a machine needs to go on from here."""
        return Job(
            attempt=attempt,
            variant=variant,
            prompt=self.prompt.tokens,
            generated=self.tokens.copy(),
            max_tokens=self.max_tokens,
            end_tokens=list(self.model.manifest.end_tokens),
            sampling=self.sampling,
            grammar=self.prompt.grammar,
            rivals=self.rivals,
            cache_scope=self.account.cache_scope,
            boundaries=self.prompt.boundaries,
            own=own,
        )

    def detach(self) -> None:
        """Once it is billed. These close cycles, in which its prompt would await a collection."""
        self.on_change = self.on_first_billed = _nothing
        self.top_up = lambda: False

    def forget(self) -> None:
        """Once it is over. A machine that never ends its attempt keeps it in memory."""
        self.prompt = Prompt([0], [])

    def too_long(self, context_tokens: int) -> RequestError:
        return prompt_too_long(self.length, context_tokens)

    def take(self) -> list[Piece]:
        """What has come since the last call."""
        pieces, self._unread, self.unread_chars = self._unread, [], 0
        return joined(pieces) if len(pieces) > 1 else pieces

    def extend(self, tokens: Sequence[int], odds: LogProbs | None = None) -> None:
        """Count and spell tokens, up to the one that ends the answer."""
        segment, reader = self.segments[-1], self._reader
        end_tokens = self.model.manifest.end_tokens
        is_billed, count = segment.member_id != self.account.member_id, len(self.tokens)
        if len(tokens) > 2 and odds is None and self._add_at_once(tokens[:-1], is_billed):
            tokens, count = tokens[-1:], len(self.tokens)
        for at, token in enumerate(tokens):
            if is_billed:
                if self.billed_tokens >= self.funded_tokens and not self.top_up():
                    return self.on_change() if self.awaits_funds else self.close(Finish.LENGTH)
                if not self.billed_tokens:
                    self.on_first_billed()
                self.billed_tokens += 1
            self.tokens.append(token)
            segment.tokens += 1
            count += 1
            if token in end_tokens:
                return self.close(Finish.END_TOKEN)
            if odds is not None:
                self._unread.append(Odds(token, odds.chosen[at], odds.rivals[at]))
            self._add(reader.feed(token))
            if reader.stop_string is not None:
                return self.close(Finish.STOP_STRING)
            if not reader.holds_text:
                self.spelt_tokens = count
            if count >= self.max_tokens:
                return self.close(Finish.LENGTH)
        return self.on_change()

    def close(self, finish: Finish, error: RequestError | None = None) -> None:
        if error is None:
            if self.stop_string is None:
                self._add(self._reader.flush(cut_short=finish is not Finish.END_TOKEN))
            self.spelt_tokens = len(self.tokens)
        self.finish, self.error = finish, error
        self.on_change()

    def _add_at_once(self, tokens: Sequence[int], is_billed: bool) -> bool:
        """Only if none of them could end the answer, or need more funds."""
        reader, count = self._reader, len(self.tokens) + len(tokens)
        if (
            not isinstance(reader, PlainReader)
            or count >= self.max_tokens
            or (is_billed and self.billed_tokens + len(tokens) > self.funded_tokens)
            or not set(tokens).isdisjoint(self.model.manifest.end_tokens)
            or (pieces := reader.feed_whole(tokens)) is None
        ):
            return False
        if is_billed:
            if not self.billed_tokens:
                self.on_first_billed()
            self.billed_tokens += len(tokens)
        self.tokens += tokens
        self.segments[-1].tokens += len(tokens)
        self.spelt_tokens = count
        self._add(pieces)
        return True

    def _add(self, pieces: Sequence[Piece]) -> None:
        for piece in pieces:
            self._unread.append(piece)
            if type(piece) is Text:
                self.unread_chars += len(piece.text)
            else:
                self.unread_chars += len(text_in(piece))
                self.calls += isinstance(piece, CallStart)
