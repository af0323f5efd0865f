"""One of the pool's models on this machine: fetched, loaded when wanted, and served."""

import asyncio
import logging
import os
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from agent_core.threads import off_loop
from agent_core.worker_process import WorkerProcess
from backends.worker.messages import Load, Ready
from protocol.errors import LendwattError
from protocol.fields import one_line
from protocol.heartbeat import Holding, ModelState
from protocol.jobs import Cancel, End, Event, Frame, Job, Outcome
from protocol.manifest import Manifest, Variant

_RETRY_DELAYS_S = (5, 30, 120, 600)

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class WorkerSettings:
    threads: int
    cache_tokens: int | None = None
    barred_gpus: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What a model needs from the rest of the agent."""

    settings: WorkerSettings
    fetch: Callable[["LocalModel"], Awaitable[None]]
    locate: Callable[[Variant], list[Path] | None]
    make_room: Callable[["LocalModel"], Awaitable[None]]
    on_change: Callable[["LocalModel"], None]
    send: Callable[[Frame], None]


@dataclass(slots=True)
class _Attempt:
    next_event: int = 0
    orphaned: bool = False  # its link is gone, so its events go nowhere


class LocalModel:
    def __init__(self, manifest: Manifest, variant: Variant, around: Surroundings) -> None:
        self.manifest = manifest
        self.variant = variant
        self.holding = Holding.FETCHING
        self.detail = ""
        self.attempts: dict[int, _Attempt] = {}
        self.used_at_s = 0.0
        self.worker = WorkerProcess()
        self._around = around
        self._ready: Ready | None = None
        self._wanted = asyncio.Event()
        self._running: asyncio.Task[str] | None = None

    @property
    def state(self) -> ModelState:
        ready = self._ready
        return ModelState(
            name=self.manifest.name,
            variant=self.variant.id,
            holding=self.holding,
            detail=self.detail,
            context_tokens=ready.context_tokens if ready else None,
            slots=ready.slots if ready else None,
        )

    def want(self) -> None:
        self._wanted.set()

    def submit(self, job: Job) -> None:
        self.attempts[job.attempt] = _Attempt()
        self.used_at_s = time.monotonic()
        self.worker.send(job)
        self.want()

    def orphan_attempts(self) -> None:
        for attempt_id, attempt in self.attempts.items():
            attempt.orphaned = True
            self.worker.send(Cancel(attempt_id))

    async def unload(self) -> None:
        if (running := self._running) is not None:
            running.cancel()
            await asyncio.wait([running])

    async def keep(self) -> None:
        """Run for as long as the pool serves this model."""
        failures = 0
        while True:
            try:
                await self._around.fetch(self)
                while await self._load_and_serve():
                    failures = 0
            except Exception as error:  # whatever it was, the machine must not look ready
                known = isinstance(error, LendwattError)
                problem = str(error) if known else f"{self.manifest.name} failed: {error!r}."
                self._hold(Holding.UNUSABLE, problem)
            finally:
                self._hand_back(Outcome.RETURNED, self.detail)
            if self.holding is Holding.UNUSABLE:
                await asyncio.sleep(_RETRY_DELAYS_S[min(failures, len(_RETRY_DELAYS_S) - 1)])
                failures += 1
                self._hold(Holding.FETCHING)

    async def _load_and_serve(self) -> bool:
        """One life of a worker. False means that the files have gone, and must be fetched."""
        self._hold(Holding.STORED)
        await self._wanted.wait()
        self._hold(Holding.LOADING)
        paths = await off_loop(lambda: self._around.locate(self.variant))
        if paths is None:
            self._hold(Holding.FETCHING)
            return False
        await self._around.make_room(self)
        load = Load(
            variant=self.variant,
            paths=[os.fsencode(path) for path in paths],
            vocab_size=self.manifest.vocab_size,
            context_tokens=self.manifest.context_tokens,
            threads=self._around.settings.threads,
            cache_tokens=self._around.settings.cache_tokens,
            barred_gpus=self._around.settings.barred_gpus,
        )
        self._running = running = asyncio.create_task(self.worker.run(load, self._on_message))
        try:
            await asyncio.wait([running])
        finally:
            await self.unload()
            self._running = None

        if running.cancelled():
            self._hand_back(Outcome.RETURNED, "The model was unloaded.")
        elif self.holding is Holding.LOADED:
            log.warning("The worker of %s stopped: %s.", self.manifest.name, running.result())
            self._hand_back(Outcome.FAILED, one_line(f"A worker stopped: {running.result()}."))
        else:
            raise LendwattError(
                f"{self.manifest.name} does not load ({running.result()}), so get a sound copy of "
                "it or choose another model."
            )
        self._wanted.clear()
        return True

    def _on_message(self, message: Ready | Frame) -> None:
        if isinstance(message, Ready):
            self._ready = message
            self._hold(Holding.LOADED, message.device)
            return
        events: list[Event] = []
        for event in message.events:
            if attempt := self.attempts.get(event.attempt):
                attempt.next_event += 1
                if isinstance(event, End):
                    del self.attempts[event.attempt]
                if not attempt.orphaned:
                    events.append(event)
        if events:
            self._around.send(message if len(events) == len(message.events) else Frame(events))

    def _hand_back(self, outcome: Outcome, detail: str) -> None:
        """End every attempt in the name of a worker that is not running."""
        ends: list[Event] = [
            End(i, a.next_event, outcome, detail) for i, a in self.attempts.items()
        ]
        self.worker = WorkerProcess()
        self._on_message(Frame(ends))

    def _hold(self, holding: Holding, detail: str = "") -> None:
        self.holding, self.detail = holding, one_line(detail)
        self._around.on_change(self)
