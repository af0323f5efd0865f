"""Carries answers to machines and their tokens back. Messages and the time in, messages out."""

from collections.abc import Iterable

from protocol.admin import Strategy
from protocol.audits import Verdict
from protocol.errors import ProtocolViolation
from protocol.heartbeat import DRAINING, Heartbeat
from protocol.jobs import End, Event, Frame
from protocol.orders import Arrange
from server.errors import RequestError
from server.routing import placement
from server.routing.answer import Answer, Finish
from server.routing.attempt import Attempt
from server.routing.dispatcher import Dispatcher
from server.routing.explanation import why_idle
from server.routing.fleet import Fleet
from server.routing.lapse import Ticks
from server.routing.machine import Machine
from server.routing.overseer import Overseer
from server.routing.progress import note_frame
from server.routing.results import Results

TICK_S = 0.25

_ROUND_S = 1.0


class Relay:
    def __init__(self, first_attempt: int = 0, strategy: Strategy = Strategy.SOONEST) -> None:
        self.fleet = Fleet()
        self.dispatcher = Dispatcher(self.fleet, strategy, first_attempt)
        self.refusal: RequestError | None = None  # for every new answer, while the pool drains
        self._overseer = Overseer(self.fleet, self.dispatcher)
        self._results = Results(self.fleet, self.dispatcher, self._overseer)
        self._ticks = Ticks()
        self._round_due_s = self._placement_due_s = 0.0

    @property
    def machines(self) -> dict[str, Machine]:
        return self.fleet.machines

    @property
    def answers(self) -> list[Answer]:
        dispatcher = self.dispatcher
        waiting = *dispatcher.queue.waits, *dispatcher.backfill.waits, *dispatcher.paused
        return [*waiting, *dispatcher.placed]

    def submit(self, answer: Answer, now_s: float) -> None:
        """A refusal, too, comes as the answer's end."""
        if self.refusal:
            answer.close(Finish.FAILED, self.refusal)
        else:
            self.dispatcher.submit(answer, now_s)

    def abort(self, answer: Answer, now_s: float, error: RequestError | None = None) -> None:
        """End an answer early: because its client left, or else with an error."""
        if answer.finish is None:
            self.dispatcher.end(answer, Finish.FAILED if error else Finish.ABANDONED, error, now_s)

    def add(self, machine: Machine, now_s: float) -> None:
        """A machine that was here before keeps the record that it had."""
        machine.record = self._overseer.records.setdefault(machine.id, machine.record)
        machine.heard_s = now_s
        self.fleet.add(machine)

    def remove(
        self, machine: Machine, now_s: float, blame: bool = True, may_return: bool = True
    ) -> None:
        """Its answers go on elsewhere, from the last token that arrived."""
        self._overseer.lose(machine, now_s, blame, ended=True)
        self.dispatcher.departures.note(self.fleet.lanes_on(machine), now_s, may_return)
        self.fleet.remove(machine)
        machine.attempts.clear()
        self.dispatcher.dispatch(now_s)

    def drain(self, machine: Machine, drained: bool, now_s: float) -> None:
        machine.drained = drained
        self.fleet.rerank(machine, now_s)
        if drained:
            self._overseer.relieve(machine, now_s)
        self.dispatcher.dispatch(now_s)

    def mark(
        self,
        machine: Machine,
        now_s: float,
        trusted: bool | None = None,
        approved: bool | None = None,
        drained: bool | None = None,
    ) -> bool:
        """As the operator has it. Return whether that is news."""
        before = machine.trusted, machine.approved, machine.drained
        trusted = machine.trusted if trusted is None else trusted
        approved = machine.approved if approved is None else approved
        drained = machine.drained if drained is None else drained
        if is_news := (trusted, approved, drained) != before:
            machine.approved = approved
            self.fleet.set_trust(machine, trusted, now_s)
            self.drain(machine, drained, now_s)
        return is_news

    def judge(self, machine: Machine, verdict: Verdict, now_s: float) -> None:
        machine.verdict = verdict
        if verdict is Verdict.STOPPED:
            self._overseer.take_others_jobs(machine, now_s)
        self.fleet.rerank(machine, now_s)
        self.dispatcher.dispatch(now_s)

    def on_heartbeat(self, machine: Machine, heartbeat: Heartbeat, now_s: float) -> None:
        machine.heard_s, machine.silent = now_s, False
        machine.forget_unended(now_s)
        if heartbeat.regular:
            if machine.regular_heartbeat_s is not None:
                machine.record.reliability.note_interval(now_s - machine.regular_heartbeat_s)
            machine.regular_heartbeat_s = now_s
            machine.record.reliability.fade_to(now_s)
        self.fleet.update(machine, heartbeat, now_s)
        if heartbeat.state == DRAINING:
            self._overseer.relieve(machine, now_s)
        self.dispatcher.dispatch(now_s)

    def on_frame(self, machine: Machine, frame: Frame, now_s: float) -> None:
        """Raises ProtocolViolation before any part of a bad frame reaches an answer."""
        by_variant: dict[str, list[tuple[Attempt, Event]]] = {}
        for event in frame.events:
            attempt = machine.attempts.get(event.attempt)
            if attempt is None:
                raise ProtocolViolation("an event for a job that it was not given")
            attempt.admit(event)
            if isinstance(event, End):
                del machine.attempts[attempt.id]
            by_variant.setdefault(attempt.variant, []).append((attempt, event))

        freed, is_back = False, machine.silent
        machine.heard_s, machine.silent = now_s, False
        for variant, events in by_variant.items():
            if lane := self.fleet.lane(machine, variant):
                is_back |= lane.stalled
                lane.stalled = False
                note_frame(lane, events, now_s)
                freed |= self._results.apply(lane, events, now_s)
        if is_back:  # freeing room reranks by itself
            self.fleet.rerank(machine, now_s)
        if is_back or freed:
            self.dispatcher.dispatch(now_s)

    def note_work(self, machine: Machine, variants: Iterable[str], now_s: float) -> None:
        """On other coordinators' jobs, behind which those of this one may be waiting."""
        for variant in variants:
            if lane := self.fleet.lane(machine, variant):
                lane.advanced_s = now_s

    def why_idle(self, machine: Machine, now_s: float) -> str:
        return why_idle(machine, self.fleet, self.dispatcher.demands.values(), now_s)

    def tick(self, now_s: float, leads: bool = True) -> None:
        """Call this every `TICK_S`. Of several coordinators, only the leader places models."""
        if self._ticks.ends_lapse(now_s):
            for lane in self.fleet.busy:
                lane.advanced_s = lane.machine.heard_s = now_s
        if self._overseer.check_liveness(now_s):
            self.dispatcher.dispatch(now_s)
        if is_round := now_s >= self._round_due_s:
            self._round_due_s = now_s + _ROUND_S
            self._overseer.begin_round()
        self._overseer.check_pace(now_s)
        if is_round:
            self.dispatcher.dispatch(now_s, thorough=True)
        if now_s >= self._placement_due_s:
            self._placement_due_s = now_s + placement.PLACE_EVERY_S
            self._place_models(now_s, leads)

    def _place_models(self, now_s: float, leads: bool) -> None:
        self.fleet.notice_time(now_s)
        demands = self.dispatcher.demands.values()
        steps = placement.plan(self.fleet, demands, now_s) if leads else []
        for lane, action in steps:
            lane.machine.send(Arrange(lane.state.variant, action))
        for demand in demands:
            fade = 0.5 ** (placement.PLACE_EVERY_S / placement.PEAK_HALF_LIFE_S)
            demand.peak_answers = max(demand.peak_answers * fade, demand.open_answers)
