"""A real agent and coordinator in one process, so that their intervals can be shortened."""

import asyncio
from contextlib import asynccontextmanager, closing

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from agent_core.agent import Agent
from agent_core.pool import session
from agent_core.pool.link import Identity
from agent_core.pool.membership import Contact
from agent_core.threads import background
from protocol.heartbeat import HEARTBEAT_INTERVAL_S
from server.api import link_session
from server.api.application import create_app
from server.coordinator import Coordinator, PoolConfig
from server.listener import Listener
from server.storage import history


@asynccontextmanager
async def linked(folder):
    listener, identity = Listener("127.0.0.1", 0), Identity(Ed25519PrivateKey.generate(), "pc")
    coordinator = Coordinator(PoolConfig(folder, "pool", (listener.loopback,), lambda _: None))
    await coordinator.enrol_host(identity.key.public_key().public_bytes_raw(), identity.name)
    agent = Agent(Contact((listener.loopback,), coordinator.key.fingerprint), identity, None)
    with closing(coordinator.database):
        async with (
            asyncio.timeout(60),
            listener.serving(create_app(coordinator), coordinator.key.tls),
            background(agent.run()),
        ):
            # Both share this loop, so on a busy computer the agent's first try can time out.
            while not coordinator.relay.machines:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            yield coordinator, agent


def test_the_intervals_are_the_documented_ones():
    assert (HEARTBEAT_INTERVAL_S, link_session.SILENCE_LIMIT_S) == (30, 90)


def test_heartbeats_keep_coming_and_a_silent_machine_is_dropped_and_returns(tmp_path, monkeypatch):
    monkeypatch.setattr(session, "HEARTBEAT_INTERVAL_S", 0.02)
    monkeypatch.setattr(link_session, "SILENCE_LIMIT_S", 1.5)

    async def scenario():
        async with linked(tmp_path) as (coordinator, agent):
            machines = coordinator.relay.machines
            (first,) = machines.values()
            await asyncio.sleep(2)
            assert machines[first.id] is first
            agent.session.send = lambda message: None
            while machines.get(first.id, first) is first:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            return await coordinator.database.run(history.events_of, first.id)

    events = asyncio.run(scenario())
    assert [e.kind for e in events] == ["joined", "connected", "disconnected", "connected"]
    assert events[2].detail == "three heartbeats were missed"
