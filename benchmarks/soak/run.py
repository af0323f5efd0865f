"""The soak itself: load, losses and restarts together, and then a look at the pool at rest."""

import asyncio
import contextlib
import random
import time
from dataclasses import asdict, dataclass, field
from typing import Any

import httpx2

from benchmarks.cluster.pool import Cluster, CoordinatorProcess
from benchmarks.soak.batches import BatchClient
from benchmarks.soak.clients import Client
from benchmarks.soak.exchange import Exchange
from benchmarks.soak.fleet import LOSSES_PER_S, Fleet, fleet_of, until
from benchmarks.soak.footprint import Footprints
from benchmarks.soak.memory import growth_of
from benchmarks.soak.model import Model
from benchmarks.soak.restarts import KINDS, Restart, Restarter
from protocol.manifest import Manifest
from protocol.money import NANOS

MEMBERS = 8
GRANT_NANOS = 1000 * NANOS

_CLIENTS_EACH = 5
_LOSSES_PER_ROUND = 500  # of restarts
_LEAST_GAP_S = 6.0  # between restarts, so that an error has one explanation
_REST_S = 100  # a link that was forgotten lasts until its third missed heartbeat
# Counted for each request, and reached only if those that have ended are counted still.
_LIMITS = {"concurrency": 4 * _CLIENTS_EACH + 16, "tokens_per_month": 10**12}


@dataclass(slots=True)
class Record:
    log: list[Exchange] = field(default_factory=list)
    restarts: list[Restart] = field(default_factory=list)
    losses: dict[str, int] = field(default_factory=dict)
    members_by_key: dict[str, str] = field(default_factory=dict)
    footprints: dict[str, Any] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    seconds: float = 0.0


async def soak(
    cluster: Cluster, model: Model, chat: Manifest, embedder: Manifest, losses: int, seed: int
) -> Record:
    record, chance = Record(), random.Random(seed)
    victim, steady = _leader_first(cluster)
    watched = {"steady": steady, "restarted": victim, "nats": cluster.nats}
    footprints = Footprints(watched, cluster.postgres.port)
    cluster.call("PATCH", "/admin/limits", {"subject": "each_member", "limits": _LIMITS})
    async with contextlib.AsyncExitStack() as stack:
        clients = []
        for key_id, api_key in _keys(cluster, record):
            http = await stack.enter_async_context(_http(cluster, api_key))
            own = random.Random(chance.random())
            clients.append(Client(http, key_id, model, chat, embedder, own, record.log))
        fleet = await stack.enter_async_context(fleet_of(cluster, model, chance))
        restarter, batcher = Restarter(cluster, victim, fleet), BatchClient(clients.pop())
        before, began_s = footprints.handles_now(), time.monotonic()
        sampling = asyncio.create_task(footprints.keep_sampling())
        trouble = asyncio.create_task(_make_trouble(fleet, restarter, losses))

        async def keep_asking(client: Client | BatchClient) -> None:
            while not trouble.done():
                await client.take_turn()

        await asyncio.gather(trouble, keep_asking(batcher), *map(keep_asking, clients))
        sampling.cancel()
        record.seconds = time.monotonic() - began_s
        await batcher.collect()
        record.faults += await _faults_at_rest(cluster, fleet)
        most_handles = sum(before.values())
        await until(lambda: sum(footprints.handles_now().values()) <= most_handles, _REST_S)
        at_rest = {"before": before, "after": footprints.handles_now()}
    growth = growth_of(footprints.samples["steady"], record.log)
    record.footprints = footprints.report() | {
        "file_handles_at_rest": at_rest,
        "memory_growth": growth and asdict(growth),
    }
    if fleet.losses.total() < losses:
        record.faults.append(f"only {fleet.losses.total()} machines had a job to lose")
    record.restarts, record.losses = restarter.done, dict(fleet.losses)
    return record


async def _make_trouble(fleet: Fleet, restarter: Restarter, losses: int) -> None:
    restarts = len(KINDS) * max(losses // _LOSSES_PER_ROUND, 1)

    began_s, gap_s = time.monotonic(), losses / LOSSES_PER_S / restarts

    async def restart_all() -> None:
        for number in range(restarts):
            await asyncio.sleep(_LEAST_GAP_S)
            await asyncio.sleep(began_s + (number + 0.5) * gap_s - time.monotonic())
            await restarter.restart_next()
        await asyncio.sleep(_LEAST_GAP_S)

    restarting = asyncio.create_task(restart_all())
    # If the pool stops giving out jobs, no loss counts.
    deadline_s = began_s + 3 * losses / LOSSES_PER_S + 60

    def are_due() -> bool:
        return fleet.losses.total() < losses and time.monotonic() < deadline_s

    await fleet.lose(lambda: are_due() or not restarting.done())
    await restarting


async def _faults_at_rest(cluster: Cluster, fleet: Fleet) -> list[str]:
    wanted = {
        "a machine did not come back": lambda: fleet.all_heard,
        "a job ran on with no client": lambda: not fleet.jobs,
        "a hold was never released": lambda: not cluster.sql("SELECT id FROM holds"),
    }
    met = await asyncio.gather(*(until(check, _REST_S) for check in wanted.values()))
    faults = [fault for fault, is_met in zip(wanted, met, strict=True) if not is_met]
    for coordinator in cluster.coordinators:
        if not coordinator.running:
            faults.append(f"a coordinator exited: {coordinator.said[-300:]}")
            continue
        faults += cluster.call("GET", "/admin/ledger/disagreements", origin=coordinator.origin)
        if count := coordinator.said.count("Traceback"):
            faults.append(f"a coordinator logged {count} traceback(s)")
    return faults


def _leader_first(cluster: Cluster) -> list[CoordinatorProcess]:
    def leads(coordinator: CoordinatorProcess) -> bool:
        listed = cluster.call("GET", "/admin/coordinators", origin=coordinator.origin)
        return any(each["this"] and each["leads"] for each in listed["coordinators"])

    return sorted(cluster.coordinators, key=leads, reverse=True)


def _keys(cluster: Cluster, record: Record) -> list[tuple[str, str]]:
    """Customers have no machines, so they pay for every token."""
    keys = []
    for number in range(MEMBERS):
        member = cluster.call("POST", "/admin/members", {"name": f"c{number}", "customer": True})
        cluster.call("POST", "/admin/grants", {"member": member["name"], "nanos": GRANT_NANOS})
        for client in range(_CLIENTS_EACH):
            new = {"name": f"client-{client}", "member": member["name"]}
            key = cluster.call("POST", "/admin/keys", new)
            keys.append((key["id"], key["api_key"]))
            record.members_by_key[key["id"]] = member["id"]
    return keys


def _http(cluster: Cluster, api_key: str) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        base_url=cluster.origin,
        headers={"authorization": f"Bearer {api_key}"},
        verify=cluster.tls,
        timeout=None,
        trust_env=False,
    )
