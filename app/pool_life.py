"""A hosted pool's life in the event loop: its tasks, its local agent, and its ready line."""

import asyncio
import contextlib
import functools
import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec

from agent_core.agent import Agent
from agent_core.home import Home
from agent_core.lending.rig import Rig
from agent_core.owner.states import AgentState
from agent_core.pool.link import Dismissed, Identity
from agent_core.pool.membership import Contact, host_name, machine_key
from agent_core.threads import background, off_loop
from agent_core.vault import Vault
from app.answering import run_agent
from app.pool_cluster import among_others
from app.pool_settings import OPERATOR_KEY
from app.pool_start import KEY_VARIABLE, amend_settings
from app.running import Drain
from protocol.address import loopback_base_url
from protocol.admin import NewModel
from protocol.errors import LendwattError
from protocol.heartbeat import Holding
from protocol.manifest import Task
from server.api.application import create_app
from server.chores import keep_doing
from server.coordinator import Coordinator
from server.entrance import Entrance
from server.interpreter import keep_tidy
from server.storage import models

_READY_POLL_S = 0.02
_HELD_BACK = (AgentState.PAUSED, AgentState.DEGRADED, AgentState.WAITING, AgentState.INELIGIBLE)

log = logging.getLogger(__name__)


class PoolReady(msgspec.Struct, frozen=True, kw_only=True):
    base_url: str
    api_key: str
    model: str
    task: Task  # chat, if any of its models does
    addresses: list[str]  # at which other computers reach it


@dataclass(frozen=True, slots=True)
class PoolLife:
    home: Home
    coordinator: Coordinator
    entrance: Entrance
    rig: Rig | None
    drain_s: float | None = None

    async def run(
        self,
        new: Sequence[NewModel],
        pinned: Sequence[models.PinnedModel],
        on_ready: Callable[[PoolReady], None],
        drain: Drain,
    ) -> None:
        coordinator, listener = self.coordinator, self.entrance.listener
        base_url = loopback_base_url(listener.port)
        drain.begin, drain.patience_s = coordinator.start_draining, self.drain_s
        drain.unfinished = lambda: sum(not a.wants.batch for a in coordinator.relay.answers)
        for model in new:
            await coordinator.add_model(model)
        api_key = await self._operator_key()
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(coordinator.write_everything)
            app = create_app(coordinator)
            cluster = joined = None
            if coordinator.seat:
                among = among_others(coordinator, app, listener, drain)
                cluster, joined = await stack.enter_async_context(among)
            else:
                await app.state.custodian.prepare()
            await stack.enter_async_context(background(app.state.watch.run()))
            await stack.enter_async_context(
                listener.serving(cluster.app if cluster else app, coordinator.key.tls)
            )
            await stack.enter_async_context(self.entrance.mapped())
            clock = await stack.enter_async_context(background(coordinator.keep_time()))
            chores = functools.partial(keep_doing, coordinator.bookkeeper)
            for duty in (chores, app.state.batches.run, app.state.custodian.run):
                await stack.enter_async_context(background(coordinator.lead.during(duty)))
            await stack.enter_async_context(background(app.state.forecaster.run()))
            await stack.enter_async_context(background(keep_tidy()))
            lending = None
            if self.rig:
                agent = await self._local_agent(api_key)
                work = run_agent(self.home, agent, base_url)
                lending = await stack.enter_async_context(background(work))
            stack.callback(coordinator.turn_everyone_away)
            if cluster:
                stack.callback(cluster.leave)

            if lending and (problem := await _wait_until_loaded(agent, lending)):
                if any(model.default for model in new):
                    await self._undo(new, pinned)
                    raise LendwattError(problem)
                # The pool starts all the same: it takes a running one to remove the model.
                log.warning("%s", problem)
            await self._declare_ready()
            first = min(coordinator.shelf.manifests, key=lambda model: model.task != "chat")
            on_ready(
                PoolReady(
                    base_url=base_url,
                    api_key=api_key,
                    model=first.name,
                    task=first.task,
                    addresses=list(map(str, self.entrance.outside_addresses())),
                )
            )
            if lending and (status := agent.status()).state in _HELD_BACK:
                log.warning("%s", status.reason)
            try:
                await _while_well(clock, joined, lending)
            except Dismissed:
                log.warning("This computer was removed: it lends again when the pool next starts.")
                await _while_well(clock, joined)

    async def _declare_ready(self) -> None:
        await self.entrance.settle()
        terms = self.coordinator.bookkeeper.books.terms
        await off_loop(lambda: amend_settings(self.home, economy=terms.economy, unit=terms.unit))
        await self.coordinator.declare_ready()

    async def _operator_key(self) -> str:
        vault = Vault(self.home)
        held = await off_loop(lambda: vault.get(OPERATOR_KEY))
        given = os.environ.get(KEY_VARIABLE, "").strip() or None
        api_key = await self.coordinator.operator_key(held, given)
        if api_key != held:
            await off_loop(lambda: vault.set(OPERATOR_KEY, api_key))
        return api_key

    async def _local_agent(self, api_key: str) -> Agent:
        identity = Identity(await off_loop(lambda: machine_key(self.home)), host_name())
        public_key = identity.key.public_key().public_bytes_raw()
        await self.coordinator.enrol_host(public_key, identity.name)
        loopback = self.entrance.listener.loopback
        contact = Contact((loopback,), self.coordinator.key.fingerprint, api_key)
        return Agent(contact, identity, self.rig)

    async def _undo(self, new: Sequence[NewModel], pinned: Sequence[models.PinnedModel]) -> None:
        """A model that does not load must not spoil the next start."""
        for name in {model.manifest.name for model in new}:
            await self.coordinator.remove_model(name)
        for old in pinned:
            if any(model.manifest.name == old.manifest.name for model in new):
                again = NewModel(manifest=old.manifest, source=old.source, default=old is pinned[0])
                await self.coordinator.add_model(again)


async def _while_well(*tasks: asyncio.Task[None] | None) -> None:
    await asyncio.gather(*map(asyncio.shield, filter(None, tasks)))


async def _wait_until_loaded(agent: Agent, lending: asyncio.Task[None]) -> str | None:
    """Return why the default model cannot run here, if it cannot."""
    assert agent.steward is not None
    lender = agent.steward.lender
    while True:
        if lending.done():
            lending.result()
        default = next(iter(lender.models.values()), None)
        if default and default.holding is Holding.UNUSABLE:
            return default.detail
        # The owner's rules may keep it from loading for now.
        held_back = default and default.holding is Holding.STORED and not default.in_use
        if held_back or (default and default.holding is Holding.LOADED):
            return None
        await asyncio.wait([lending], timeout=_READY_POLL_S)
