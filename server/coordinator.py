"""One running pool: its storage, models, links and relay, with the clock supplied."""

import asyncio
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from protocol.address import Address, is_loopback
from protocol.admin import NewModel, Scope, Strategy
from protocol.handshake import Credentials, Models, Refusal, Welcome
from protocol.invite import MAX_ADDRESSES
from protocol.money import Economy
from server.account import Account
from server.audit.service import Audits
from server.cluster.seat import Seat
from server.doorkeeper import Doorkeeper
from server.entrance import Entrance
from server.errors import RequestError
from server.intake import Intake
from server.language.model import ServedModel
from server.lead import Lead
from server.links import Hearer, Link
from server.peers import Peers
from server.pool_key import PoolKey
from server.recall import Recall
from server.request_log import RequestLog
from server.roster import Roster
from server.routing.relay import TICK_S, Relay
from server.routing.waiting import MAY_RETURN_S
from server.screening.screen import Screen
from server.shelf import LocateFile, Shelf
from server.storage import keys, machines, operator_key, trial
from server.storage.database import Database
from server.supplier import Supplier
from server.turns.opening import open_desk
from server.watch.alerts import Alerts
from server.workshop import Workshop

_WRITE_EVERY_S = 1.0


@dataclass(frozen=True, slots=True)
class PoolConfig:
    folder: Path
    name: str
    addresses: tuple[Address, ...]  # what invites carry, unless there is an entrance
    locate_file: LocateFile
    strategy: Strategy = Strategy.SOONEST
    # These are fixed at its first start.
    economy: Economy | None = None
    currency: str | None = None
    entrance: Entrance | None = None
    supplier: Supplier | None = None
    nats_url: str | None = None  # if it is one of several coordinators


class Coordinator:
    def __init__(self, config: PoolConfig) -> None:
        config.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.config = config
        self.ready = False
        self.database = Database(config.folder, shared=bool(config.nats_url))
        self.seat = Seat(self.database) if config.nats_url else None
        self.lead, self.peers = Lead(held=self.seat is None), Peers()
        self.key = PoolKey(config.folder / "pool-key.pem")
        self.shelf = Shelf(self.database, config.locate_file)
        # A worker may still be ending attempts from before a restart, so ids start somewhere new.
        self.relay = Relay(secrets.randbits(48), config.strategy)
        with self.database.transaction() as db:
            terms = trial.begin(db, config.economy, config.currency)
            if machines.any_lent_since(db, now() - int(MAY_RETURN_S)):
                self.relay.dispatcher.departures.anyone_until_s = time.monotonic() + MAY_RETURN_S
        self.bookkeeper, self.desk = open_desk(
            self.database, terms, config.folder, self.relay, now()
        )
        self.request_log = RequestLog(self.database)
        self.desk.outcomes.subscribe(self.request_log.note)
        self.audits = Audits(self.database, self.bookkeeper, self.relay, self.shelf)
        self.desk.on_bill = self.audits.note_bill
        self.alerts = Alerts(self.database, self.lead.held)
        self.screen = Screen(self.database)
        self.recall = Recall()
        self.intake = Intake()
        self.workshop = Workshop()
        self.doorkeeper = Doorkeeper(self.database)
        self.roster = Roster(self.database, self.relay, self.doorkeeper)
        self.hearer: Hearer = self.relay

    @property
    def own_addresses(self) -> tuple[Address, ...]:
        entrance = self.config.entrance
        return entrance.addresses() if entrance else self.config.addresses

    @property
    def addresses(self) -> tuple[Address, ...]:
        if not (others := self.peers.addresses()):
            return self.own_addresses
        every = list(dict.fromkeys([*self.own_addresses, *others]))
        outside = [address for address in every if not is_loopback(address.host)]
        return tuple(outside or every)[:MAX_ADDRESSES]

    @property
    def draining(self) -> bool:
        return self.relay.refusal is not None or self.peers.draining

    async def declare_ready(self) -> None:
        """From now on its economy is fixed."""
        await self.database.run(trial.end)
        self.ready = True

    async def authenticate(self, api_key: str) -> Account | None:
        account = await self.doorkeeper.find(api_key)
        return None if account is None or account.has_expired(now()) else account

    async def operator_key(self, held: str | None, given: str | None = None) -> str:
        """The one given; or else the one that is held, if it still works; or else a new one."""
        account = await self.authenticate(held) if held and not given else None
        if held and account and account.scope is Scope.OPERATOR:
            return held
        return await self.database.run(operator_key.issue, given, now())

    async def enrol_host(self, public_key: bytes, name: str) -> None:
        await self.database.run(machines.enrol_host, public_key, name, now())

    async def connect(self, credentials: Credentials, peer: str, outside: bool) -> Link:
        arrival = await self.roster.connect(credentials, peer, outside)
        link, admitted = arrival.link, arrival.admitted
        link.machine.verdict = self.audits.record_of(admitted.machine_id).verdict
        link.outbox.put_nowait(
            Welcome(
                pool_name=self.config.name,
                member_name=admitted.member_name,
                machine_id=admitted.machine_id,
                addresses=tuple(map(str, self.addresses)),
                api_key=admitted.new_api_key,
                blocked_drivers=arrival.blocked_drivers,
                one_of_several=self.seat is not None,
            )
        )
        link.outbox.put_nowait(Models(self.shelf.manifests))
        return link

    async def enforce_removals(self, machine_ids: Sequence[str] = ()) -> None:
        """Cut off the machines just removed, and every request whose key no longer works."""
        self.doorkeeper.forget()
        self.desk.limiter.forget_accounts()
        for machine_id in machine_ids:
            if link := self.roster.links.get(machine_id):
                self.roster.disconnect(link, "removed", Refusal(machines.REMOVED, permanent=True))
        in_use = {answer.account.key_id for answer in self.relay.answers if not answer.wants.pin}
        dead = in_use - await self.database.read_in_order(keys.live_ids, in_use)
        error = RequestError(401, "The API key was revoked.", code="invalid_api_key")
        for answer in self.relay.answers:
            if answer.account.key_id in dead:
                self.relay.abort(answer, time.monotonic(), error)

    async def add_model(self, new: NewModel) -> ServedModel:
        model = await self.shelf.add(new, now())
        self.roster.tell_everyone(Models(self.shelf.manifests))
        return model

    async def remove_model(self, name: str) -> ServedModel:
        self.drop_answers_of(model := await self.shelf.remove(name))
        self.roster.tell_everyone(Models(self.shelf.manifests))
        return model

    def drop_answers_of(self, model: ServedModel) -> None:
        error = RequestError(404, "The model was removed from the pool.", code="model_not_found")
        for answer in self.relay.answers:
            if answer.model is model:
                self.relay.abort(answer, time.monotonic(), error)
        self.relay.dispatcher.forget(model)

    async def let_go_of(self, member_id: str) -> None:
        """Once it is cut off, so that nothing of it is left in memory."""
        await self.write_everything()
        for turn_id in self.recall.ids_of(member_id):
            self.recall.forget(turn_id)

    async def write_everything(self) -> None:
        await self.bookkeeper.tend()
        await self.request_log.write()
        await self.audits.write()
        await self.roster.write_journal()

    async def keep_time(self) -> None:
        async def keep_writing() -> None:
            while True:
                await asyncio.sleep(_WRITE_EVERY_S)
                await asyncio.shield(self.write_everything())

        # Apart, so that a slow disk delays no deadline.
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(keep_writing())
            while True:
                await asyncio.sleep(TICK_S)
                self.relay.tick(time.monotonic(), self.lead.held)
                self.audits.tick()
                self.recall.expire(time.monotonic())

    def start_draining(self) -> None:
        """New requests are refused from now on. Those already here may finish."""
        self.relay.refusal = _shutting_down()

    def turn_everyone_away(self) -> None:
        error = self.relay.refusal = _shutting_down()
        self.database.stop_waiting()
        for answer in self.relay.answers:
            self.relay.abort(answer, time.monotonic(), error)
        self.roster.turn_away("the pool stopped")


def _shutting_down() -> RequestError:
    return RequestError(503, "The pool is shutting down. Try again soon.", code="shutting_down")


def now() -> int:
    return int(time.time())
