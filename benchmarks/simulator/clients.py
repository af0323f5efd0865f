"""Simulated clients, who check every answer token for token."""

import math
from dataclasses import dataclass
from functools import partial

from benchmarks.simulator.accounts import Accounts
from benchmarks.simulator.clock import Clock
from benchmarks.simulator.model import MODEL, output_of, seed_for
from benchmarks.simulator.worker import NAME_TOKENS
from benchmarks.simulator.workload import Conversation
from protocol.admin import Scope, Strategy
from protocol.jobs import Sampling
from server.account import Account
from server.errors import RequestError
from server.language.model import Prompt
from server.language.pieces import text_of
from server.routing.answer import Answer, Finish
from server.routing.choice import can_run
from server.routing.relay import Relay

_ACCOUNTS = [Account(f"key of {name}", Scope.USE, name, name, None, name) for name in "abcdefgh"]


@dataclass(slots=True)
class Served:
    """What became of one request."""

    prompt_tokens: int
    asked_s: float
    in_chat: bool
    first_token_s: float = math.inf  # from asking; it is infinite for one that failed
    whole_s: float = math.inf
    finish: Finish | None = None
    error_code: str | None = None
    machine_ids: tuple[str, ...] = ()


class Clients:
    def __init__(self, clock: Clock, strategy: Strategy, funds_nanos: int) -> None:
        self.accounts = Accounts(funds_nanos)
        self.relay = Relay(strategy=strategy)
        self.relay.dispatcher.on_settled = self._on_settled
        self.served: list[Served] = []
        self.unsettled = 0
        self._clock = clock
        self._open: dict[Answer, tuple[Served, int, Conversation, int]] = {}

    def hold(self, number: int, conversation: Conversation) -> None:
        self.unsettled += len(conversation)
        self._schedule(number, conversation, 0)

    def lose_patience(self) -> None:
        """The client who has waited longest leaves."""
        if answer := next(iter(self._open), None):
            self.relay.abort(answer, self._clock.now_s)

    def _schedule(self, number: int, conversation: Conversation, turn: int) -> None:
        delay_s = conversation[turn].at_s - self._clock.now_s
        self._clock.after(delay_s, partial(self._ask, number, conversation, turn))

    def _ask(self, number: int, conversation: Conversation, turn: int) -> None:
        asked, clock = conversation[turn], self._clock
        answer = answer_to(number, conversation[: turn + 1], len(self.served))
        self.served.append(
            served := Served(asked.prompt_tokens, clock.now_s, len(conversation) > 1)
        )
        self._open[answer] = served, number, conversation, turn

        def note_first_token() -> None:
            if answer.tokens and served.first_token_s == math.inf:
                served.first_token_s = clock.now_s - served.asked_s

        answer.on_change = note_first_token
        try:
            self.accounts.open(answer, clock.now_s)
        except RequestError as refusal:
            answer.close(Finish.FAILED, refusal)
            self._conclude(answer)
        else:
            self.relay.submit(answer, clock.now_s)

    def _on_settled(self, answer: Answer) -> None:
        assert answer in self._open, "a request was settled twice"
        if answer.error and answer.error.code == "busy":
            now_s, lanes = self._clock.now_s, self.relay.fleet.lanes_for(MODEL)
            roomy = (lane for lane in lanes if lane.admits(answer, now_s, waited_s=math.inf))
            assert not any(can_run(lane, answer) for lane in roomy), "refused beside free room"
        self.accounts.close(answer, self._clock.now_s)
        self._conclude(answer)

    def _conclude(self, answer: Answer) -> None:
        served, number, conversation, turn = self._open.pop(answer)
        _check(answer)
        served.finish, served.error_code = (
            answer.finish,
            answer.error.code if answer.error else None,
        )
        served.machine_ids = tuple(segment.machine_id for segment in answer.segments)
        if answer.finish is Finish.END_TOKEN:
            served.whole_s = self._clock.now_s - served.asked_s
        else:
            served.first_token_s = math.inf
        self.unsettled -= 1
        if turn + 1 < len(conversation):
            self._schedule(number, conversation, turn + 1)


def answer_to(number: int, turns: Conversation, request_number: int) -> Answer:
    """To the last of these turns of the conversation with that number."""
    tokens = list(number.to_bytes(NAME_TOKENS))
    tokens += [1] * (turns[-1].prompt_tokens - NAME_TOKENS)
    prompt = Prompt(tokens, [0, *(max(turn.prompt_tokens - 1, NAME_TOKENS) for turn in turns)])
    sampling = Sampling(seed=seed_for(request_number, turns[-1].output_tokens))
    account, most_tokens = _ACCOUNTS[number % len(_ACCOUNTS)], MODEL.manifest.context_tokens
    return Answer(str(request_number), account, MODEL, prompt, sampling, most_tokens, (), 0)


def _check(answer: Answer) -> None:
    output, count = output_of(answer.sampling.seed), len(answer.tokens)
    assert answer.tokens == output[:count], "tokens were lost or repeated"
    assert sum(segment.tokens for segment in answer.segments) == count, "usage is wrong"
    if answer.finish not in (Finish.FAILED, Finish.ABANDONED):
        spelt = b"".join([MODEL.spelling.token_bytes[token] for token in output[:count]])
        out_of_funds = answer.finish is Finish.LENGTH and count == answer.funded_tokens
        assert count == len(output) or out_of_funds, "an answer was cut short"
        assert text_of(answer.take()) == spelt.decode(errors="replace"), "the text is wrong"
