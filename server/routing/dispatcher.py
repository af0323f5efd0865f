"""Puts waiting answers on machines, takes them off again, and settles them."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from msgspec import structs

from protocol.admin import Strategy
from protocol.jobs import Cancel
from server.errors import RequestError
from server.language.model import ServedModel
from server.routing.answer import Answer, Finish, Segment
from server.routing.attempt import Attempt
from server.routing.backfill import Backfill
from server.routing.choice import Chooser, Pick
from server.routing.conversations import is_long_conversation
from server.routing.demand import Demand
from server.routing.fleet import Fleet
from server.routing.lane import Lane
from server.routing.queue import Queue, Wait, queue_full, yield_s
from server.routing.waiting import Departures, while_busy, while_stranded
from server.routing.work import Work

_MISSES_BETWEEN_ROUNDS = 4


class Dispatcher:
    def __init__(self, fleet: Fleet, strategy: Strategy, first_attempt: int) -> None:
        self.queue = Queue()
        self.placed: dict[Answer, tuple[Lane, Attempt]] = {}
        self.paused: set[Answer] = set()  # until they have funds
        self.demands: dict[str, Demand] = {}
        self.departures = Departures()
        self.backfill = Backfill(fleet, self.departures)
        self.chooser = Chooser(fleet, strategy)
        self._fleet = fleet
        self.on_settled: Callable[[Answer], None] = lambda _: None  # for a simulation
        self._attempt_ids = itertools.count(first_attempt)
        self._running: Counter[str] = Counter()  # by member
        self._queued_s: dict[Lane, float] = {}

    def demand_for(self, answer: Answer) -> Demand:
        name = answer.model.manifest.name
        if name not in self.demands:
            self.demands[name] = Demand(answer.model)
        return self.demands[name]

    def forget(self, model: ServedModel) -> None:
        """It has left the pool, so no machine is to be warmed for it."""
        self.demands.pop(model.manifest.name, None)

    def submit(self, answer: Answer, now_s: float) -> None:
        if answer.wants.batch:
            self.backfill.add(answer, Wait(now_s))
            self._advance_line(answer, self._fleet.lanes_trusted_by(answer), True, now_s)
            return
        demand = self.demand_for(answer)
        demand.model = answer.model
        demand.note_start(answer, now_s)
        self._fleet.note_pay(answer.model, answer.pay, now_s)
        wait = Wait(now_s)
        if self.chooser.by_merit:
            cached = self._fleet.cached_for(answer)
            wait.yields_s = yield_s(answer.length - (cached[1] if cached else 0))
        self.queue.add(answer, wait)
        # Any room that there is, those before it have already passed over.
        self._advance(answer, now_s)
        if surplus := self.queue.one_too_many():
            self.end(surplus, Finish.FAILED, queue_full(), now_s)

    def dispatch(self, now_s: float, thorough: bool = False) -> None:
        """Place what can be placed. Unless `thorough`, it stops once that seems to be all."""
        misses = 0
        self._queued_s.clear()
        for answer in self.queue.in_order(self._running) if self.queue.waits else ():
            self._advance(answer, now_s)
            misses += answer in self.queue.waits
            if misses >= _MISSES_BETWEEN_ROUNDS and not thorough:
                break
        if not (thorough or self.backfill.waits):
            self.backfill.freed.clear()
            return
        for answer in self.backfill.crowding() if thorough else ():
            self.set_aside(answer, now_s)
        for errand in self.backfill.errands_to_try(thorough):
            self._advance_line(errand, (), thorough, now_s)
        lanes = self.backfill.lanes_to_fill(thorough)
        for answer in self.backfill.in_order() if lanes or thorough else ():
            self._advance_line(answer, lanes, thorough, now_s)

    def take_back(
        self, answer: Answer, now_s: float, ended: bool = False, detail: str = ""
    ) -> None:
        """It goes on from the last token that arrived. `ended`: its machine is done with it."""
        lane = self._release(answer, now_s, ended)
        fruitless = sum(
            1 for _ in itertools.takewhile(lambda s: s.is_fruitless, answer.segments[::-1])
        )
        if answer.troubles.is_hopeless(fruitless):
            message = f"The pool's machines could not finish this answer. {detail}".strip()
            error = RequestError(502, message, code="generation_failed")
            self.end(answer, Finish.FAILED, error, now_s)
        else:
            wait = Wait(now_s, outgrew_machine=bool(answer.tokens) and not lane.fits(answer.span))
            if answer.wants.batch:
                self.backfill.add(answer, wait)
            else:
                self.queue.add(answer, wait)

    def set_aside(self, line: Answer, now_s: float) -> None:
        """A batch's line gives way, which counts against neither it nor its machine."""
        self._release(line, now_s, ended=False)
        if line.segments[-1].is_fruitless:
            line.segments.pop()
        self.backfill.add(line, Wait(now_s))

    def pause(self, answer: Answer, now_s: float) -> None:
        self._release(answer, now_s, ended=not self.placed[answer][1].tokens_left)
        if answer.segments[-1].is_fruitless:
            answer.segments.pop()
        self.paused.add(answer)

    def resume(self, answer: Answer, now_s: float) -> None:
        self.paused.remove(answer)
        answer.awaits_funds = False
        (self.backfill if answer.wants.batch else self.queue).add(answer, Wait(now_s))
        self.dispatch(now_s, thorough=answer.wants.batch)

    def move(self, answer: Answer, lane: Lane, now_s: float) -> None:
        self._release(answer, now_s, ended=False)
        self._place(answer, Pick(lane), self.demand_for(answer).work_in(answer), now_s)

    def end(self, answer: Answer, finish: Finish, error: RequestError | None, now_s: float) -> None:
        answer.close(finish, error)
        self.settle(answer, now_s)

    def settle(self, answer: Answer, now_s: float) -> None:
        if answer in self.placed:
            self._release(answer, now_s, ended=not self.placed[answer][1].tokens_left)
        else:
            self.queue.discard(answer)
            self.backfill.discard(answer)
            self.paused.discard(answer)
        if not answer.wants.batch:
            self.demand_for(answer).note_end(answer)
        self.on_settled(answer)

    def _advance(self, answer: Answer, now_s: float) -> None:
        wait, work = self.queue.waits[answer], self.demand_for(answer).work_in(answer)
        choice = self.chooser.choose(answer, work, now_s - wait.since_s, self._queued_s, now_s)
        error = None
        if isinstance(choice, Pick):
            self.queue.discard(answer)
            self._place(answer, choice, work, now_s)
        elif choice:
            error = while_busy(answer, wait, now_s)
        elif wait.outgrew_machine:
            self.end(answer, Finish.LENGTH, None, now_s)
        else:
            error = while_stranded(answer, wait, self._fleet, self.departures, now_s)
        if error is not None:
            self.end(answer, Finish.FAILED, error, now_s)

    def _advance_line(
        self, line: Answer, lanes: Iterable[Lane], thorough: bool, now_s: float
    ) -> None:
        backfill, work = self.backfill, self.demand_for(line).work_in(line)
        if pick := backfill.pick(line, work, lanes, now_s):
            backfill.discard(line)
            self._place(line, pick, work, now_s)
        elif thorough and backfill.is_stranded(line, now_s):
            if backfill.waits[line].outgrew_machine:
                self.end(line, Finish.LENGTH, None, now_s)
            elif error := backfill.fault_in(line):
                self.end(line, Finish.FAILED, error, now_s)

    def _place(self, answer: Answer, pick: Pick, work: Work, now_s: float) -> None:
        lane, machine = pick.lane, pick.lane.machine
        if not answer.wants.batch:
            for line in self.backfill.in_the_way(lane, answer):
                self.set_aside(line, now_s)
            self.queue.served_s[answer.account.member_id] = now_s
        if answer.prompt.grammar and not lane.state.auditable:
            # It only helped. No later machine can take it up from tokens that may break it.
            answer.prompt = replace(answer.prompt, grammar=None)
        attempt = lane.attempt_at(answer, next(self._attempt_ids), work, pick.cached_tokens, now_s)
        self.placed[answer] = lane, attempt
        self._count(answer, 1)
        utc_offset_s = machine.heartbeat.utc_offset_s if machine.heartbeat else 0
        first, owner = len(answer.tokens), machine.member_id
        segment = Segment(machine.id, attempt.variant, first, owner, utc_offset_s, placed_s=now_s)
        segment.trusted, segment.bound = machine.trusted, answer.prompt.grammar is not None
        answer.segments.append(segment)
        self._fleet.start(lane, attempt, now_s)
        job = answer.job(attempt.id, attempt.variant, lane.is_own(answer))
        machine.send(job if lane.state.auditable else structs.replace(job, unaudited=True))

    def _release(self, answer: Answer, now_s: float, ended: bool) -> Lane:
        lane, attempt = self.placed.pop(answer)
        segment, attempt.released_s = answer.segments[-1], now_s
        segment.first_token_s, segment.ended_s = attempt.first_token_s, now_s
        self._count(answer, -1)
        self.backfill.freed[lane.machine] = None
        may_go_on = bool(answer.finish) and not answer.wants.batch and is_long_conversation(answer)
        self._fleet.stop(lane, attempt, now_s, may_go_on and self.chooser.by_merit)
        if not ended:
            attempt.cancelled = True
            lane.machine.send(Cancel(attempt.id))
        return lane

    def _count(self, answer: Answer, jobs: int) -> None:
        running = self.backfill.running if answer.wants.batch else self._running
        running[answer.account.member_id] += jobs
