"""One model on one machine: the jobs that it holds, and how long another would take."""

import math

from protocol.audits import Verdict
from protocol.heartbeat import Holding, ModelState
from server.routing.answer import Answer
from server.routing.attempt import Attempt
from server.routing.claim import Claim
from server.routing.conversations import Conversations, may_take_saved_room
from server.routing.guests import NO_GUESTS
from server.routing.machine import Machine
from server.routing.offer import Offer
from server.routing.pace import Pace
from server.routing.room import Room
from server.routing.work import Work

SLOTS_UNTIL_KNOWN = 4
CPU_WEIGHT = 4.0  # a CPU gets a job only if no GPU would finish it in four times as long
IN_REVIEW_WEIGHT = 2.0
MOST_BACKLOG_S = 3.0  # of unread prompts; it outlasts a round, so the worker never runs dry
SHORT_PREFILL_S = 0.5
FIRST_TOKEN_WEIGHT = 4.0  # a client has nothing to read until then

_LOAD_BYTES_PER_S = 500e6
_WORKER_START_S = 2.0
_DISPLACING_S = 30.0  # another model would have to go, and may be wanted back
_DISPLACING_BUSY_S = 300.0
_SETTLED_S = 30.0  # a model that stayed loaded for this long is one that its machine will have


class Lane(Offer):
    # With so many attributes, Python would otherwise look each up by its name.
    __slots__ = (
        *("pace", "running", "guests", "conversations", "advanced_s", "stalled", "last_attempt"),
        *("live_s", "claim", "others_backlog_s", "others_jobs", "live", "lines", "jobs"),
        *("live_jobs", "held_tokens", "live_tokens", "backlog_s", "lines_backlog_s", "room"),
    )

    def __init__(self, machine: Machine, state: ModelState, now_s: float) -> None:
        super().__init__(machine, state)
        self.pace = Pace.claimed_by(state)
        self.running: dict[int, Attempt] = {}
        self.guests = NO_GUESTS
        self.conversations = Conversations()
        self.advanced_s = 0.0  # when its worker was last seen to work, or was given work
        self.stalled = False  # its worker missed a deadline, and has said nothing since
        self.last_attempt = -1
        self.live_s = -math.inf  # when it last had a job that was no batch's
        self.claim = Claim(machine.member_id)
        self.others_backlog_s, self.others_jobs = 0.0, 0  # of the machine's other models
        self.was_unloaded = False  # so its machine may not want it, or have no room
        self.missed_since_s = math.inf  # its last work, if it had settled before it was unloaded
        self._holding_since_s = now_s
        self._load_s = 0.0  # how long it took last time
        self.displaces = False  # loading it may unload another model
        # Worked out by `take_stock`, so that estimating is a few multiplications.
        self.live: list[Attempt] = []
        self.lines: list[Attempt] = []  # of batches, which give way to the live
        self.jobs, self.live_jobs = 0, 0  # its guests' too, as in the tokens and the backlog
        self.held_tokens, self.live_tokens = 0, 0
        self.backlog_s, self.lines_backlog_s = 0.0, 0.0
        self.room = Room()
        self.duty = 1.0
        self._latency_s = 0.0
        self._weight = 1.0

    @property
    def slots(self) -> int:
        return self.state.slots or SLOTS_UNTIL_KNOWN

    def update(self, state: ModelState, now_s: float) -> None:
        before = self.state
        self.restate(state)
        if (state.speed, state.on_gpu) != (before.speed, before.on_gpu):
            self.pace = Pace.claimed_by(state)
        if state.holding is not before.holding:
            lasted_s, self._holding_since_s = now_s - self._holding_since_s, now_s
            if (before.holding, state.holding) == (Holding.LOADING, Holding.LOADED):
                self._load_s = lasted_s
            settled = before.holding is Holding.LOADED and lasted_s >= _SETTLED_S
            self.missed_since_s = self.advanced_s if settled else math.inf
            self.advanced_s, self.stalled = now_s, False

    def take_stock(self, now_s: float) -> None:
        beat, record, pace = self.machine.heartbeat, self.machine.record, self.pace
        assert beat is not None
        self.live, self.lines = [], []
        guests, self.lines_backlog_s, has_suspect = self.guests, 0.0, False
        self.held_tokens, self.live_tokens = guests.held_tokens, guests.live_tokens
        self.backlog_s, self.live_s = guests.backlog_s, now_s if guests.live else self.live_s
        for attempt in self.running.values():
            self.held_tokens += (tokens := attempt.prompt_tokens + attempt.tokens)
            unread_s = 0 if attempt.tokens else pace.prefill_s(attempt.prefilled, tokens)
            if attempt.answer.wants.batch:
                self.lines.append(attempt)
                self.lines_backlog_s += unread_s
            else:
                self.live.append(attempt)
                self.live_s, self.live_tokens = now_s, self.live_tokens + tokens
                self.backlog_s += unread_s
                has_suspect = has_suspect or attempt.answer.troubles.is_on_trial
        self.jobs, self.live_jobs = len(self.running) + guests.jobs, len(self.live) + guests.live
        self.duty = beat.duty
        self._latency_s = max(beat.latency_ms or 0, 0) / 1000
        self.room = Room(min(self.slots, record.breaker.most_jobs), self.state.cache_tokens)
        if has_suspect:
            self.room.most_jobs = 0  # a new job could crash it, and the suspect would be blamed
        if expected := self.conversations.expected(now_s):
            self.room.save_for(expected[: self.slots // 2], self.live)
        # A failure throws away about half of a job, and costs its client a pause besides.
        self._weight = (1.0 if self.state.on_gpu else CPU_WEIGHT) * (2 - record.reliability.value)
        if self.machine.verdict is Verdict.IN_REVIEW:
            self._weight *= IN_REVIEW_WEIGHT

    def admits(
        self, answer: Answer, now_s: float, cached_tokens: int = 0, waited_s: float = 0.0
    ) -> bool:
        """Whether it has room for this answer now."""
        if answer.troubles.is_on_trial and not all(a.tokens for a in self.live):
            return False
        if self.machine.awaits_probe and not self.is_own(answer):
            return False
        use_saved = self.is_own(answer) or may_take_saved_room(answer, cached_tokens, waited_s)
        return self.has_room_for(answer.length, use_saved) and not self.claim.bars(answer, now_s)

    def has_room_for(self, tokens: int, use_saved: bool = False) -> bool:
        return self.room.takes_another(self.live_jobs, self.live_tokens + tokens, use_saved)

    def has_spare_room_for(self, tokens: int, use_saved: bool = False) -> bool:
        """Without any line giving way."""
        return self.room.takes_another(self.jobs, self.held_tokens + tokens, use_saved)

    def is_light_enough_for(self, tokens: int) -> bool:
        """For a line or an errand to start. Every job in a step slows the live ones."""
        is_busy = self.others_jobs or (self.live_jobs and self.jobs >= self.slots // 2)
        return not is_busy and self.has_spare_room_for(tokens)

    def keep_for(self, answer: Answer, now_s: float) -> None:
        """Let its cache drain. A slot needs no keeping, as the queue's order gives it out."""
        if self.live_jobs < self.room.most_jobs:
            self.claim.make(answer, now_s)

    def attempt_at(
        self, answer: Answer, attempt_id: int, work: Work, cached_tokens: int, now_s: float
    ) -> Attempt:
        """With what is expected of it here."""
        return Attempt(
            id=attempt_id,
            variant=self.state.variant,
            answer=answer,
            placed_s=now_s,
            prompt_tokens=answer.length,
            tokens_left=answer.results_left,
            prefilled=cached_tokens,
            promised_first_token_s=self.first_token_s(work, cached_tokens),
            promised_step_s=self.step_s(work),
            checked_s=now_s,
            checked_position=cached_tokens,
        )

    def is_clogged_for(self, work: Work, cached_tokens: int = 0) -> bool:
        """Long prompts read side by side all end late, and in the queue one can go anywhere."""
        clogged = self.backlog_s > MOST_BACKLOG_S * self.duty
        return clogged and self.prefill_s(work, cached_tokens) > SHORT_PREFILL_S

    def prefill_s(self, work: Work, cached_tokens: int = 0) -> float:
        return self.pace.prefill_s(cached_tokens, work.prompt_tokens) / self.duty

    def first_token_s(self, work: Work, cached_tokens: int = 0) -> float:
        seconds = self._latency_s + self.prefill_s(work, cached_tokens)
        seconds += (self.backlog_s + self.others_backlog_s) / self.duty
        if self.state.holding is not Holding.LOADED:
            seconds += max(_WORKER_START_S + work.weights_bytes / _LOAD_BYTES_PER_S, self._load_s)
            if self.displaces and self.state.holding is Holding.STORED:
                seconds += _DISPLACING_BUSY_S if self.others_jobs else _DISPLACING_S
        return seconds

    def step_s(self, work: Work) -> float:
        tokens = self.held_tokens + work.prompt_tokens
        share = self.duty / 2 if self.others_jobs else self.duty
        return self.pace.step_s(self.jobs + 1, tokens) / share

    def finish_s(self, work: Work, cached_tokens: int = 0) -> float:
        return self.first_token_s(work, cached_tokens) + work.output_tokens * self.step_s(work)

    def cost(self, work: Work, cached_tokens: int = 0) -> float:
        """The expected time to finish, marked up for a CPU, a record of failing and a review."""
        seconds = self.first_token_s(work, cached_tokens) * FIRST_TOKEN_WEIGHT
        return (seconds + work.output_tokens * self.step_s(work)) * self._weight

    def wait_cost(self, seconds: float) -> float:
        return seconds * FIRST_TOKEN_WEIGHT * self._weight

    def vacancy_s(self, work: Work) -> float:
        """The wait until one of its jobs ends. One that has run long tends to run as long again."""
        ends_per_step = self.guests.live / work.typical_tokens + sum(
            1 / max(min(max(work.typical_tokens, len(a.answer.tokens)), a.tokens_left), 1)
            for a in self.live
        )
        return self.step_s(work) / (ends_per_step or 1 / work.typical_tokens)

    def busy_s(self, work: Work, cached_tokens: int) -> float:
        """How much of its time a job takes, in a full batch."""
        decode_s = work.output_tokens * self.step_s(work) / self.slots
        return self.prefill_s(work, cached_tokens) + decode_s
