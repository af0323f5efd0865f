"""Does the pool's work: keeps its models here, and passes each job to the right worker."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from agent_core.files import human_size
from agent_core.local_model import LocalModel, Surroundings, WorkerSettings
from agent_core.models.fetch import fetch_variant
from agent_core.models.store import ModelStore
from agent_core.pool.client import PoolClient
from agent_core.reporter import Reporter
from agent_core.threads import off_loop
from agent_core.worker_process import probe_devices
from backends.sizing import least_memory_bytes
from backends.worker.messages import Device
from protocol.errors import LendwattError, ProtocolViolation
from protocol.heartbeat import MAX_SLOTS, Holding
from protocol.jobs import Cancel, End, Frame, Job, Outcome
from protocol.manifest import GGUF, Manifest

log = logging.getLogger(__name__)


class PoolSide(Protocol):
    def send_frame(self, frame: Frame) -> None: ...
    def send_heartbeat(self) -> None: ...
    def client(self) -> Awaitable[PoolClient]: ...


class Lender:
    def __init__(
        self,
        store: ModelStore,
        settings: WorkerSettings,
        devices: Sequence[Device],
        reporter: Reporter,
    ) -> None:
        self.models: dict[str, LocalModel] = {}  # by variant, the pool's default first
        self._store = store
        self._settings = settings
        self._devices = devices
        self._reporter = reporter
        self._keepers: dict[LocalModel, asyncio.Task[None]] = {}
        self._one_download = asyncio.Lock()

    @property
    def active_jobs(self) -> int:
        return sum(len(model.attempts) for model in self.models.values())

    @property
    def worker_pids(self) -> list[int]:
        return [pid for model in self._keepers if (pid := model.worker.pid)]

    def offer(self, manifests: Sequence[Manifest], pool: PoolSide) -> None:
        """Keep these models and no others. The default is loaded before any job asks for it."""
        around = Surroundings(
            settings=self._settings,
            fetch=lambda model: self._fetch(model, pool.client),
            locate=self._store.paths_of,
            make_room=self._make_room,
            on_change=lambda model: _announce(model, pool),
            send=pool.send_frame,
        )
        before, self.models = self.models, {}
        for manifest in manifests:
            variant = next((v for v in manifest.variants if v.format == GGUF), None)
            if variant is None or variant.id in self.models:
                continue
            model = before.pop(variant.id, None) or self._adopt(
                LocalModel(manifest, variant, around)
            )
            model.manifest = manifest
            if not self.models:
                model.want()
            self.models[variant.id] = model
        for model in before.values():
            self._keepers[model].cancel()

    def submit(self, job: Job) -> End | None:
        """Return the job's end at once if it cannot be taken."""
        if any(job.attempt in model.attempts for model in self._keepers):
            raise ProtocolViolation("the same job twice")
        model = self.models.get(job.variant)
        if model is None or not model.holding.takes_jobs or len(model.attempts) >= MAX_SLOTS:
            return End(job.attempt, 0, Outcome.RETURNED, "The model is not ready on this machine.")
        model.submit(job)
        return None

    def cancel(self, cancel: Cancel) -> None:
        for model in self.models.values():
            if cancel.attempt in model.attempts:
                model.worker.send(cancel)

    def link_lost(self) -> None:
        for model in self._keepers:
            model.orphan_attempts()

    async def close(self) -> None:
        keepers = list(self._keepers.values())
        for keeper in keepers:
            keeper.cancel()
        await asyncio.gather(*keepers, return_exceptions=True)

    def _adopt(self, model: LocalModel) -> LocalModel:
        self._keepers[model] = asyncio.create_task(model.keep())
        self._keepers[model].add_done_callback(lambda _: self._keepers.pop(model))
        return model

    async def _fetch(self, model: LocalModel, client: Callable[[], Awaitable[PoolClient]]) -> None:
        variant, name = model.variant, model.manifest.name
        needed_bytes = least_memory_bytes(variant)
        if needed_bytes > _largest_memory_bytes(self._devices):
            raise LendwattError(
                f"{name} needs {human_size(needed_bytes)} of memory, which is more than this "
                "machine has, so choose a smaller model for the pool."
            )
        if await off_loop(lambda: self._store.paths_of(variant)):
            return

        def on_progress(done_bytes: int) -> None:
            self._reporter.progress(f"Fetching {name}", done_bytes, variant.size_bytes)

        async with self._one_download:
            pool = await client()
            await off_loop(lambda: fetch_variant(variant, self._store, pool, on_progress))

    async def _make_room(self, model: LocalModel) -> None:
        """Unload idle models, the least recently used first, until this one fits."""
        loaded = [other for other in self.models.values() if other.holding is Holding.LOADED]
        for other in sorted(loaded, key=lambda other: other.used_at_s):
            devices = await off_loop(lambda: probe_devices(self._settings.barred_gpus))
            gpus = [device for device in devices if device.gpu]
            if sum(d.free_bytes for d in gpus or devices) >= least_memory_bytes(model.variant):
                return
            if not other.attempts:
                await other.unload()


def _largest_memory_bytes(devices: Sequence[Device]) -> int:
    """A model runs on the GPUs together, or on the CPU."""
    return max(sum(d.total_bytes for d in devices if d.gpu is gpu) for gpu in (True, False))


def _announce(model: LocalModel, pool: PoolSide) -> None:
    if model.holding is Holding.LOADED:
        log.info("%s is loaded on: %s.", model.manifest.name, model.detail)
    elif model.holding is Holding.UNUSABLE:
        log.info("%s", model.detail)
    pool.send_heartbeat()
