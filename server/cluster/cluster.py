"""Makes a coordinator one of several: puts the parts together, and takes it in and out."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Collection

from fastapi import FastAPI
from msgspec.structs import replace

from protocol.address import Address
from protocol.coordinators import CoordinatorInfo
from protocol.errors import LendwattError, ProtocolViolation
from server.cluster.bus import Bus
from server.cluster.calls import Calls
from server.cluster.conversations import Conversations
from server.cluster.duties import Duties
from server.cluster.exchange import Exchange
from server.cluster.forwarding import Forwarding
from server.cluster.hosting import Hosting
from server.cluster.loads import Loads
from server.cluster.mesh import Mesh
from server.cluster.messages import Standing
from server.cluster.mirrors import Mirrors
from server.cluster.prompts import SharedPrompts
from server.cluster.refresh import Refresh
from server.cluster.standings import Standings
from server.cluster.succession import Succession
from server.coordinator import Coordinator
from server.errors import RequestError
from server.peers import Peers
from server.routing.machine import Machine

_BEAT_S = 0.05  # how often changes of load are told
_BEATS_A_TICK, _BEATS_A_ROUND = 5, 20
_RELEASED_AT_ONCE = 500  # machines in a round, so that the others can let them in
_MEET_WITHIN_S = 1.0  # one with a seat may be dead, or still starting
_DEPOSED = (
    "This coordinator was out of touch with PostgreSQL for so long that another has taken the "
    "lead, so check its connection and start it again."
)


class Cluster(Peers):
    def __init__(self, coordinator: Coordinator, app: FastAPI) -> None:
        assert coordinator.seat
        assert coordinator.config.nats_url
        self._coordinator, self._seat = coordinator, coordinator.seat
        relay, lead, audits = coordinator.relay, coordinator.lead, coordinator.audits
        self._mesh = mesh = Mesh()
        bus = Bus(coordinator.config.nats_url, coordinator.key, self._seat.id)
        self._exchange, calls = Exchange(mesh, bus), Calls(mesh)
        self._standings = Standings(mesh)
        for listeners in (mesh.on_meeting, mesh.on_parting):
            listeners.append(lambda _: self._refresh.soon())

        self._mirrors = Mirrors(
            mesh, relay, lambda machine_id: audits.record_of(machine_id).verdict
        )
        self._hosting = Hosting(mesh, self._seat.id, relay, self._mirrors)
        self._loads = Loads(mesh, relay, lambda: coordinator.shelf.served)
        self._conversations = Conversations(
            calls, coordinator.recall, lambda: self._standings.lost(self._seat.others)
        )
        watch, leader = app.state.watch, self._standings.leader
        self._refresh = Refresh(calls, coordinator, [watch.door.reload])
        self._duties = Duties(mesh, lead, leader, audits, coordinator.shelf, watch.lately)
        self._succession = Succession(coordinator, app.state, self._refresh, self._duties)
        self.app = Forwarding(calls, app, lambda: lead.held, leader)

        coordinator.bookkeeper.books.paid_for = SharedPrompts(mesh)
        self._hosting.close = self._close_link
        coordinator.roster.host = coordinator.hearer = self._hosting
        coordinator.peers = self

    @contextlib.asynccontextmanager
    async def joined(self) -> AsyncIterator[None]:
        self._exchange.read_clock()
        async with self._exchange.opened():
            try:
                yield
            finally:
                await self._exchange.send()

    async def run(self) -> None:
        """Raises if this coordinator can no longer be one of the pool's."""
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._seat.keep())
                tasks.create_task(self._exchange.keep_sending())
                tasks.create_task(self._refresh.keep_looking())
                tasks.create_task(self._keep_time())
                tasks.create_task(self._take_turn_to_lead())
        except* LendwattError as errors:
            raise errors.exceptions[0] from None

    async def catch_up(self) -> None:
        """Before it serves. Its port has been open, and requests may be waiting there."""
        with contextlib.suppress(RequestError):  # the database has its own warning
            await self._seat.renew()
            await self._refresh.now()
        until_s = self._mesh.now_s + _MEET_WITHIN_S
        while self.out_of_touch() and self._mesh.now_s < until_s:
            await asyncio.sleep(_BEAT_S)
            self._exchange.read_clock()

    def start_draining(self) -> None:
        self.draining = True
        self._loads.make_round()  # one that stops next must know of its latest answers
        self._tell_standing()

    def leave(self) -> None:
        """Before its links are closed, so that the others drop its machines all at once."""
        self._mesh.leave()

    @property
    def has_company(self) -> bool:
        """Whether another will take new requests, as far as can be told while NATS is away."""
        return bool(self._standings.staying or self.out_of_touch())

    @property
    def is_needed(self) -> bool:
        """When all are stopping, the machines that answer the others have nowhere to go."""
        is_last_home = self._coordinator.roster.links and not self._standings.staying
        return bool(self.app.serving or (is_last_home and self._loads.others_have_answers))

    def addresses(self) -> list[Address]:
        staying = self._standings.staying.values()
        return [Address.parse(url) for standing in staying for url in standing.addresses]

    def out_of_touch(self) -> int:
        return len(self._standings.missing(self._seat.others))

    def describe(self, own: CoordinatorInfo) -> list[CoordinatorInfo]:
        machines = Counter(mirror.home for mirror in self._mirrors.by_id.values())
        every = [replace(own, id=self._seat.id), *self._standings.describe(machines)]
        return sorted(every, key=lambda each: each.id)

    async def spread_change(self) -> None:
        await self._refresh.spread()

    async def recollect(self, turn_ids: Collection[str], key_id: str) -> None:
        await self._conversations.recollect(turn_ids, key_id)

    async def bequeath_conversations(self) -> None:
        if heir := next(iter(self._standings.staying), None):
            await self._conversations.bequeath(heir)

    async def turns_of(self, member_id: str) -> list[str]:
        return await self._conversations.ids_of(member_id)

    async def forget_turn(self, turn_id: str) -> None:
        await self._conversations.forget(turn_id)

    async def forget_member(self, member_id: str) -> None:
        await self._refresh.forget_member(member_id)

    async def _keep_time(self) -> None:
        beats = 0
        while True:
            self._exchange.read_clock()
            self._loads.tell_changes()
            if beats % _BEATS_A_TICK == 0:
                self._exchange.check()
                self._mesh.tick()
                self._mirrors.tick()
                self._tell_standing()
                if self._standings.is_deposed:
                    raise LendwattError(_DEPOSED)
            if beats % _BEATS_A_ROUND == 0:
                self._loads.make_round()
                self._duties.make_round()
                self._release_idle_machines()
            beats += 1
            await asyncio.sleep(_BEAT_S)

    async def _take_turn_to_lead(self) -> None:
        """The last one running keeps the lead to its end."""
        while not (self.draining and self.has_company):
            if self._seat.leads and not (self._coordinator.lead.held or self.draining):
                with contextlib.suppress(LendwattError):  # the database will answer again
                    await self._succession.take_over()
                self._tell_standing()
            await asyncio.sleep(_BEAT_S)
        await self.app.close()
        await self._succession.hand_over()
        await self._seat.resign()

    def _tell_standing(self) -> None:
        addresses = tuple(map(str, self._coordinator.own_addresses))
        leads, since_s = self._coordinator.lead.held, self._succession.led_since_s
        self._standings.tell(Standing(leads, self.draining, addresses, since_s))

    def _release_idle_machines(self) -> None:
        """The busy stay, since moving a job means reading its prompt again."""
        if self.draining and self._standings.staying:
            self._hosting.withdraw(idle := self._hosting.idle()[:_RELEASED_AT_ONCE])
            for machine in idle:
                link = self._coordinator.roster.links[machine.id]
                self._coordinator.roster.disconnect(link, "its coordinator stopped", blame=False)

    def _close_link(self, machine: Machine, violation: ProtocolViolation | None) -> None:
        roster = self._coordinator.roster
        link = roster.links[machine.id]
        if violation:
            roster.expel(link, violation)
        else:
            roster.displace(link)
