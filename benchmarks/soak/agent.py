"""The process of one machine: an agent's own session with its pool, and the made-up model."""

import asyncio
import ctypes
import itertools
import logging
import multiprocessing
import os
import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from agent_core.pool.link import Identity
from agent_core.pool.membership import Contact
from agent_core.pool.session import Session
from benchmarks.soak.model import HALT_AFTER_TOKENS, Model, vector_of
from protocol.handshake import Models, Welcome
from protocol.heartbeat import PULSE_INTERVAL_S, Heartbeat, Holding, ModelState, Speed
from protocol.invite import Invite
from protocol.jobs import (
    EMBED,
    GENERATE,
    SCORE,
    Cancel,
    End,
    Event,
    Frame,
    Job,
    Outcome,
    Scores,
    Tokens,
    Vector,
)
from protocol.manifest import Manifest
from protocol.standing import Stands

STEP_S = 0.1

_SLOTS = 4
_MARGIN = 0.25  # of every token, so that each tells an audit something


class Gauges(ctypes.Structure):
    """Memory that it shares with whoever started it, and that outlasts a kill."""

    _fields_ = (
        ("api_key", ctypes.c_char * 128),
        ("machine_id", ctypes.c_char * 64),
        ("jobs", ctypes.c_int),
        ("heard", ctypes.c_bool),  # the pool has its heartbeat
        ("heard_at_s", ctypes.c_double),
        ("unlinked_at_s", ctypes.c_double),
        ("job_at_s", ctypes.c_double),
        ("hurried", ctypes.c_bool),  # set from outside: a step gives all that is left
    )


@dataclass(frozen=True, slots=True)
class Orders:
    name: str
    invite: Invite
    certificate: Path
    model: Model
    key: bytes = field(default_factory=lambda: os.urandom(32))


@dataclass(slots=True)
class _Work:
    results: deque[int | bytes | list[float]]  # tokens, vectors, or a replay's gaps
    unsaid: int = 0  # how many of them it never gives
    events: int = 0


class _Agent:
    def __init__(self, orders: Orders, gauges: Gauges) -> None:
        self._model, self._gauges = orders.model, gauges
        invite, api_key = orders.invite, gauges.api_key.decode() or None
        secret = None if api_key else invite.secret
        contact = Contact(invite.addresses, invite.fingerprint, api_key, secret, unattended=True)
        identity = Identity(Ed25519PrivateKey.from_private_bytes(orders.key), orders.name)
        self._session = Session(contact, identity, (GENERATE, EMBED, SCORE), self)
        self._manifests: dict[str, Manifest] = {}  # by variant
        self._jobs: dict[int, _Work] = {}  # by attempt
        self._has_jobs = asyncio.Event()

    async def run(self) -> None:
        if parent := multiprocessing.parent_process():  # it ends with that
            asyncio.get_running_loop().add_reader(parent.sentinel, os._exit, 0)
        await asyncio.gather(self._session.keep(), self._work())

    def heartbeat(self) -> Heartbeat:
        models = tuple(map(_loaded, self._manifests.values()))
        return Heartbeat(state="sharing", takes_jobs=True, models=models)

    async def on_welcome(self, welcome: Welcome) -> None:
        self._gauges.machine_id = welcome.machine_id.encode()
        if welcome.api_key:
            self._gauges.api_key = welcome.api_key.encode()

    async def on_message(self, message: object) -> None:
        gauges = self._gauges
        match message:
            case Models(manifests):
                self._manifests = {manifest.variants[0].id: manifest for manifest in manifests}
                self._session.send(self.heartbeat())
            case Stands() if not gauges.heard:
                gauges.heard_at_s, gauges.heard = time.monotonic(), True
            case Job():
                self._jobs[message.attempt] = self._work_for(message)
                gauges.job_at_s = time.monotonic()
                self._has_jobs.set()
            case Cancel(attempt) if attempt in self._jobs:
                events = self._jobs.pop(attempt).events
                self._session.send(Frame([End(attempt, events, Outcome.CANCELLED)]))
        gauges.jobs = len(self._jobs)

    def on_link_lost(self) -> None:
        self._jobs.clear()
        gauges = self._gauges
        gauges.jobs, gauges.heard, gauges.unlinked_at_s = 0, False, time.monotonic()

    def _work_for(self, job: Job) -> _Work:
        if embedding := self._manifests[job.variant].embedding:
            edges = itertools.pairwise([*job.boundaries, len(job.prompt)])
            return _Work(deque(vector_of(job.prompt[a:b], embedding.dimensions) for a, b in edges))
        if job.kind == SCORE:
            return _Work(deque([self._model.gaps(job.prompt, job.generated, job.replay)]))
        rest = self._model.answer(job.prompt, job.max_tokens, job.generated)
        unsaid = len(job.generated) + len(rest) - HALT_AFTER_TOKENS
        return _Work(deque(rest), unsaid if self._model.halt in job.prompt else 0)

    async def _work(self) -> None:
        while await self._has_jobs.wait():
            sent_s = time.monotonic()
            while self._jobs:
                await asyncio.sleep(STEP_S)
                events = [event for attempt in list(self._jobs) for event in self._step(attempt)]
                if events or time.monotonic() - sent_s >= PULSE_INTERVAL_S:
                    self._session.send(Frame(events))
                    sent_s, self._gauges.jobs = time.monotonic(), len(self._jobs)
            self._has_jobs.clear()

    def _step(self, attempt: int) -> list[Event]:
        work = self._jobs[attempt]
        left, events = len(work.results) - work.unsaid, list[Event]()
        for _ in range(left if self._gauges.hurried else min(left, 1)):
            if isinstance(result := work.results.popleft(), int):
                events.append(Tokens(attempt, work.events, [result]))
            elif isinstance(result, bytes):
                events.append(Vector(attempt, work.events, result))
            else:
                events.append(Scores(attempt, work.events, result, [_MARGIN] * len(result)))
            work.events += 1
        if not work.results:
            events.append(End(attempt, self._jobs.pop(attempt).events, Outcome.FINISHED))
        return events


def run_agent(orders: Orders, gauges: Gauges) -> None:
    os.environ["SSL_CERT_FILE"] = str(orders.certificate)
    logging.disable(logging.WARNING)  # it would tell of every broken link
    asyncio.run(_Agent(orders, gauges).run())


def _loaded(manifest: Manifest) -> ModelState:
    return ModelState(
        name=manifest.name,
        variant=manifest.variants[0].id,
        job_kind=EMBED if manifest.embedding else GENERATE,
        holding=Holding.LOADED,
        on_gpu=True,
        slots=_SLOTS,
        context_tokens=manifest.context_tokens,
        cache_tokens=_SLOTS * manifest.context_tokens,
        speed=Speed(prefill_tokens_per_s=10_000, tokens_per_s=1 / STEP_S),
    )
