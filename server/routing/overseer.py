"""Deals with machines that fail, fall silent or lag, and keeps their records."""

import heapq
from collections.abc import Sequence

from protocol.heartbeat import DRAIN_S
from protocol.orders import Pardon
from server.routing import deadlines
from server.routing.attempt import Attempt
from server.routing.dispatcher import Dispatcher
from server.routing.fleet import Fleet
from server.routing.lane import Lane
from server.routing.machine import Machine
from server.routing.record import TrackRecord
from server.routing.troubles import MAX_SLOW_MOVES, Crash

# Estimates are rough and a move wastes work, so the other machine must be clearly sooner.
MOVE_IF_SOONER_BY = 1.5
MOVE_PAST_QUEUE_IF_SOONER_BY = 10.0  # it takes room and time that others are waiting for
MOVE_COSTS_S = 2.0
LANES_IN_A_TICK = 500  # every stream waits while they are checked
# Trouble that is wider than this is not the machines', and the rest could not carry the load.
MOST_TAKEN_OUT = 0.5

_STALLED = "A worker stopped answering."


class Overseer:
    def __init__(self, fleet: Fleet, dispatcher: Dispatcher) -> None:
        self.records: dict[str, TrackRecord] = {}
        self._breaks_end_s: list[float] = []  # a heap
        self._fleet = fleet
        self._dispatcher = dispatcher
        self._unchecked: list[Lane] = []

    def lose(self, machine: Machine, now_s: float, blame: bool, ended: bool) -> None:
        """Take back all that a machine has. No request can cut a link, so none is a suspect."""
        attempts = [a for lane in self._fleet.lanes_on(machine) for a in lane.running.values()]
        if attempts and blame:
            self._blame(machine, len(attempts), now_s)
        for attempt in attempts:
            attempt.answer.segments[-1].failed = blame
            self._dispatcher.take_back(attempt.answer, now_s, ended)

    def crash(
        self, lane: Lane, attempts: Sequence[Attempt], detail: str, now_s: float, ended: bool = True
    ) -> None:
        machine = lane.machine
        crash = Crash(machine.id, lane.state.variant, len(attempts))
        self._blame(machine, crash.jobs, now_s)
        # The one on trial is judged first, since its conviction clears the others.
        for attempt in sorted(attempts, key=lambda a: not a.answer.troubles.is_on_trial):
            troubles = attempt.answer.troubles
            troubles.machine_ids.append(machine.id)
            attempt.answer.segments[-1].failed = True
            # A stall may be the machine's own load. One that a request causes comes before a token.
            if ended or not attempt.tokens:
                troubles.note_crash(crash)
            if troubles.is_poison:
                self._pardon(troubles.crashes, now_s)
            self._dispatcher.take_back(attempt.answer, now_s, ended, detail)

    def check_liveness(self, now_s: float) -> bool:
        """Return whether any answer was taken back."""
        lost = False
        for lane in list(self._fleet.busy):
            if not lane.running:
                continue
            if deadlines.machine_is_silent(lane, now_s):
                lane.machine.silent = lost = True
                self.lose(lane.machine, now_s, blame=True, ended=False)
            elif deadlines.worker_is_stalled(lane, now_s):
                lane.stalled = lost = True
                self.crash(lane, list(lane.running.values()), _STALLED, now_s, ended=False)
        return lost

    def begin_round(self) -> None:
        self._unchecked = self._unchecked or list(self._fleet.busy)

    def check_pace(self, now_s: float) -> None:
        """Of the round's next lanes. A large fleet's round takes several ticks."""
        lanes = self._unchecked[:LANES_IN_A_TICK]
        del self._unchecked[:LANES_IN_A_TICK]
        for lane in lanes:
            if lane not in self._fleet.busy:
                continue
            self._fleet.rerank(lane.machine, now_s)
            for attempt in list(lane.running.values()):
                if deadlines.is_overdue(attempt, now_s):
                    self._blame(lane.machine, 1, now_s)
                    attempt.answer.troubles.machine_ids.append(lane.machine.id)
                    attempt.answer.troubles.overdue += 1
                    attempt.answer.segments[-1].failed = True
                    self._dispatcher.take_back(attempt.answer, now_s, detail="It took too long.")
                elif now_s - attempt.checked_s >= deadlines.CHECK_PACE_EVERY_S:
                    self._move_if_slow(lane, attempt, now_s)

    def relieve(self, machine: Machine, now_s: float) -> None:
        """It is draining. It may finish what is nearly done, and what nobody else can take."""
        for lane in self._fleet.lanes_on(machine):
            for attempt in lane.lines:
                self._dispatcher.set_aside(attempt.answer, now_s)
            for attempt in lane.live:
                work = self._dispatcher.demand_for(attempt.answer).work_in(attempt.answer)
                other = self._dispatcher.chooser.elsewhere(attempt.answer, work, lane, now_s)
                left_s = lane.backlog_s + work.output_tokens * lane.step_s(work)
                if other and (left_s > DRAIN_S or other.finish_s(work) < left_s + MOVE_COSTS_S):
                    self._dispatcher.move(attempt.answer, other, now_s)

    def take_others_jobs(self, machine: Machine, now_s: float) -> None:
        for lane in self._fleet.lanes_on(machine):
            for attempt in [a for a in lane.running.values() if not lane.is_own(a.answer)]:
                self._dispatcher.take_back(attempt.answer, now_s)

    def _blame(self, machine: Machine, jobs: int, now_s: float) -> None:
        ends_s, breaker = self._breaks_end_s, machine.record.breaker
        while ends_s and ends_s[0] <= now_s:
            heapq.heappop(ends_s)
        may_trip, trips = len(ends_s) < MOST_TAKEN_OUT * len(self._fleet.machines), breaker.trips
        machine.record.note_failure(jobs, now_s, may_trip)
        if breaker.trips > trips:
            heapq.heappush(ends_s, breaker.open_until_s)

    def _move_if_slow(self, lane: Lane, attempt: Attempt, now_s: float) -> None:
        answer, chooser = attempt.answer, self._dispatcher.chooser
        if (
            answer.wants.batch
            or not chooser.by_merit
            or answer.troubles.slow_moves >= MAX_SLOW_MOVES
        ):
            return
        work = self._dispatcher.demand_for(answer).work_in(answer)
        left_s = deadlines.time_left_if_slow(lane, attempt, work, now_s)
        other = chooser.elsewhere(answer, work, lane, now_s) if left_s else None
        margin = MOVE_PAST_QUEUE_IF_SOONER_BY if self._dispatcher.queue.waits else MOVE_IF_SOONER_BY
        if left_s and other and other.finish_s(work) * margin + MOVE_COSTS_S < left_s:
            answer.troubles.slow_moves += 1
            self._dispatcher.move(answer, other, now_s)

    def _pardon(self, crashes: Sequence[Crash], now_s: float) -> None:
        for crash in [c for c in crashes if c.jobs and self.records[c.machine_id].pardonable]:
            self.records[crash.machine_id].pardon(crash.jobs, now_s)
            self.records[crash.machine_id].pardonable = False
            crash.jobs = 0
            if machine := self._fleet.machines.get(crash.machine_id):
                machine.send(Pardon(crash.variant))
                self._fleet.rerank(machine, now_s)
