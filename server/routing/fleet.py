"""The connected machines, their lanes, and which lane has which conversation cached."""

import math
from collections.abc import Callable, Iterator, Mapping

from msgspec.structs import replace

from protocol.heartbeat import Heartbeat, Holding
from protocol.money import Price
from server.language.model import ServedModel
from server.routing.answer import Answer
from server.routing.attempt import Attempt
from server.routing.conversations import Key
from server.routing.lane import Lane
from server.routing.machine import Machine
from server.routing.ranking import Ranking
from server.routing.wants import Trust


class Fleet:
    def __init__(self) -> None:
        self.machines: dict[str, Machine] = {}
        self.busy: dict[Lane, None] = {}  # ordered, so that a run can be replayed
        self.on_job: Callable[[Lane], None] = lambda _: None  # as one starts or stops
        self.on_cached: Callable[[Lane, Key, int], None] = lambda _lane, _key, _tokens: None
        self._of_machine: dict[str, dict[str, Lane]] = {}  # by variant
        self._of_variant: dict[str, dict[str, Lane]] = {}  # by machine
        self._trusted: dict[str, dict[str, Lane]] = {}  # the same, of trusted machines
        self._of_member: dict[str, dict[str, Machine]] = {}
        self._rankings: dict[str, Ranking] = {}
        self._pay: dict[str, Price] = {}  # the latest, by variant
        self._cached_on: dict[Key, Lane] = {}

    def add(self, machine: Machine) -> None:
        assert machine.id not in self.machines
        self.machines[machine.id], self._of_machine[machine.id] = machine, {}
        self._of_member.setdefault(machine.member_id, {})[machine.id] = machine

    def remove(self, machine: Machine) -> None:
        for lane in self.lanes_on(machine):
            self._close(lane)
        del self.machines[machine.id], self._of_machine[machine.id]
        del self._of_member[machine.member_id][machine.id]

    def machines_of(self, member_id: str) -> dict[str, Machine]:
        return self._of_member.get(member_id, {})

    def lanes_on(self, machine: Machine) -> list[Lane]:
        return list(self._of_machine[machine.id].values())

    def lane(self, machine: Machine, variant: str) -> Lane | None:
        return self._of_machine[machine.id].get(variant)

    def lanes_for(self, model: ServedModel) -> Iterator[Lane]:
        for variant in model.variant_ids:
            yield from self._of_variant.get(variant, {}).values()

    def lanes_with(self, variant: str, only_trusted: bool = False) -> Mapping[str, Lane]:
        """By machine."""
        return (self._trusted if only_trusted else self._of_variant).get(variant, {})

    def rankings_for(self, model: ServedModel) -> list[Ranking]:
        return [self._rankings[v] for v in model.variant_ids if v in self._rankings]

    def own_lanes(self, answer: Answer) -> Iterator[Lane]:
        for machine_id in self._of_member.get(answer.account.member_id, ()):
            lanes = self._of_machine[machine_id]
            yield from (lanes[v] for v in answer.model.variant_ids if v in lanes)

    def lanes_trusted_by(self, answer: Answer) -> Iterator[Lane]:
        if pin := answer.wants.pin:
            yield from filter(None, [self.lanes_with(pin.variant).get(pin.machine_id)])
            return
        if answer.wants.trust is Trust.ANY:
            yield from self.lanes_for(answer.model)
            return
        yield from self.own_lanes(answer)
        for variant in answer.model.variant_ids if answer.wants.trust is Trust.TRUSTED else ():
            yield from (o for o in self._trusted.get(variant, {}).values() if not o.is_own(answer))

    def cached_for(self, answer: Answer) -> tuple[Lane, int] | None:
        """The lane that last had the longest start of this conversation, and that length."""
        for key, tokens in answer.openings:
            if lane := self._cached_on.get(key):
                return lane, tokens
        return None

    def note_pay(self, model: ServedModel, pay: Price, now_s: float) -> None:
        for variant in model.variant_ids:
            if self._pay.get(variant) != pay:
                self._pay[variant] = pay
                for lane in self._of_variant.get(variant, {}).values():
                    if lane.state.floor is not None:
                        self.rerank(lane.machine, now_s)

    def underpays(self, lane: Lane) -> bool:
        """Whether its owner asks more than the latest request for its model paid."""
        pay = self._pay.get(lane.state.variant)
        return pay is not None and not lane.is_paid_enough(pay)

    def update(self, machine: Machine, heartbeat: Heartbeat, now_s: float) -> None:
        machine.heartbeat, lanes = heartbeat, self._of_machine[machine.id]
        states = {s.variant: s for s in heartbeat.models if s.job_kind in machine.job_kinds}
        for lane in self.lanes_on(machine):
            if lane.state.variant not in states and not lane.running:
                self._close(lane)
            elif lane.state.variant not in states:  # its jobs are on their way back
                lane.update(replace(lane.state, holding=Holding.UNUSABLE), now_s)
        warm = sum(state.holding.warm for state in states.values())
        for variant, state in states.items():
            if variant not in lanes:
                lanes[variant] = Lane(machine, state, now_s)
                self._of_variant.setdefault(variant, {})[machine.id] = lanes[variant]
                if machine.trusted:
                    self._trusted.setdefault(variant, {})[machine.id] = lanes[variant]
                self._rankings.setdefault(variant, Ranking())
            lane = lanes[variant]
            if lane.state.holding.warm is not state.holding.warm:
                # One that stopped for its owner has not been rearranged.
                machine.rearranged_s = now_s if heartbeat.takes_jobs else -math.inf
                lane.was_unloaded = not state.holding.warm
            lane.update(state, now_s)
            lane.displaces = warm > 0
            if state.holding is not Holding.LOADED:
                self._forget(lane, 0, 0)
        self.rerank(machine, now_s)

    def rerank(self, machine: Machine, now_s: float) -> None:
        machine.was_last_resort = machine.is_last_resort(now_s)
        ranked = machine.takes_jobs_of(None) and not machine.was_last_resort
        lanes, backlog_s, jobs = self._of_machine[machine.id], 0.0, 0
        for lane in lanes.values():
            lane.take_stock(now_s)
            backlog_s, jobs = backlog_s + lane.backlog_s, jobs + lane.live_jobs
        for variant, lane in lanes.items():
            lane.others_backlog_s = backlog_s - lane.backlog_s
            lane.others_jobs = jobs - lane.live_jobs
            if (
                ranked
                and lane.state.holding.takes_jobs
                and lane.serves_others
                and not (lane.stalled or self.underpays(lane))
            ):
                self._rankings[variant].file(lane)
            else:
                self._rankings[variant].drop(lane)

    def set_trust(self, machine: Machine, trusted: bool, now_s: float) -> None:
        machine.trusted = trusted
        for variant, lane in self._of_machine[machine.id].items():
            if trusted:
                self._trusted.setdefault(variant, {})[machine.id] = lane
            else:
                self._trusted.get(variant, {}).pop(machine.id, None)
        self.rerank(machine, now_s)

    def notice_time(self, now_s: float) -> None:
        """A missed heartbeat and the end of a break come with no message."""
        for machine in self.machines.values():
            if machine.is_last_resort(now_s) is not machine.was_last_resort:
                self.rerank(machine, now_s)

    def start(self, lane: Lane, attempt: Attempt, now_s: float) -> None:
        if not lane.running:
            lane.advanced_s, self.busy[lane] = now_s, None
        lane.running[attempt.id] = lane.machine.attempts[attempt.id] = attempt
        lane.last_attempt = attempt.id
        self.on_job(lane)
        lane.claim.drop(attempt.answer)
        for key, _ in attempt.answer.openings:  # the worker goes on in that sequence
            if lane.conversations.remove(key):
                del self._cached_on[key]
                break
        self._mirror_eviction(lane)
        self.rerank(lane.machine, now_s)

    def stop(self, lane: Lane, attempt: Attempt, now_s: float, save_room: bool) -> None:
        """`save_room` for the next turn of its conversation."""
        del lane.running[attempt.id]
        self.on_job(lane)
        if not lane.running:
            del self.busy[lane]
        for key, tokens in attempt.answer.openings if lane.state.holding is Holding.LOADED else ():
            if tokens <= attempt.prefilled:
                self._remember(lane, key, attempt.position, now_s, save_room)
                self.on_cached(lane, key, attempt.position)
                break
        self._mirror_eviction(lane)
        self.rerank(lane.machine, now_s)

    def note_cached(self, lane: Lane, key: Key, tokens: int, now_s: float) -> None:
        """By another coordinator's job."""
        if lane.state.holding is Holding.LOADED:
            self._remember(lane, key, tokens, now_s, save_room=False)
            self._mirror_eviction(lane)

    def _remember(self, lane: Lane, key: Key, tokens: int, now_s: float, save_room: bool) -> None:
        if before := self._cached_on.get(key):
            before.conversations.remove(key)
        self._cached_on[key] = lane
        lane.conversations.add(key, tokens, now_s, save_room)

    def _mirror_eviction(self, lane: Lane) -> None:
        """A worker keeps ended sequences in the slots and cache that its jobs leave free."""
        cache_tokens = lane.state.cache_tokens or lane.state.context_tokens or 0
        held_tokens = 0
        for attempt in lane.running.values():
            held_tokens += attempt.prompt_tokens + attempt.tokens
        self._forget(lane, lane.slots - len(lane.running), cache_tokens - held_tokens)

    def _forget(self, lane: Lane, most: int, most_tokens: int) -> None:
        for key in lane.conversations.shrink_to(most, most_tokens):
            del self._cached_on[key]

    def _close(self, lane: Lane) -> None:
        variant, machine_id = lane.state.variant, lane.machine.id
        self._forget(lane, 0, 0)
        self._rankings[variant].drop(lane)
        self._trusted.get(variant, {}).pop(machine_id, None)
        del self._of_machine[machine_id][variant], self._of_variant[variant][machine_id]
        if not self._of_variant[variant]:
            del self._of_variant[variant], self._rankings[variant]
