"""Gives each model what it needs from the store, the devices and the pool."""

import logging
import math
import time
from collections.abc import Awaitable, Callable, Collection
from pathlib import Path
from typing import Protocol

from agent_core.lending.attached import devices_of_server, plan_attached, server_pids
from agent_core.lending.downloads import Downloads
from agent_core.lending.keeping import FilesGone
from agent_core.lending.local_model import LocalModel
from agent_core.lending.metering import Metering
from agent_core.lending.place import Place
from agent_core.lending.rig import Rig
from agent_core.lending.throughput import Throughput
from agent_core.models.inventory import label
from agent_core.pool.client import PoolClient
from agent_core.threads import off_loop
from agent_core.workers.causes import is_driver_error, ran_out_of_memory
from backends.sandbox.policy import Confinement
from backends.worker.messages import Attach, Load, Ready
from protocol.earnings import Energy
from protocol.errors import LendwattError
from protocol.fields import one_line
from protocol.heartbeat import Holding
from protocol.jobs import End, Frame, Tokens

UNHEALTHY_S = 120.0

log = logging.getLogger(__name__)


class PoolSide(Protocol):
    def send_frame(self, frame: Frame) -> None: ...
    def send_energy(self, energy: Energy) -> None: ...
    def on_change(self) -> None: ...
    def on_work_ended(self) -> None: ...
    def client(self) -> Awaitable[PoolClient]: ...


class RigSurroundings:
    def __init__(
        self,
        rig: Rig,
        pool: PoolSide,
        models: Collection[LocalModel],
        on_unusable: Callable[[], None],
    ) -> None:
        self.duty = 1.0
        self.driver_error = ""
        self._driver_error_s = 0.0
        self.downloads = Downloads(rig.store, rig.reporter)
        self.metering = Metering(rig, models, pool.send_energy)
        self.throughput = Throughput()
        self._rig = rig
        self._pool = pool
        self._models = models
        self._on_unusable = on_unusable
        self._server_pids: dict[str, list[int]] = {}  # by address

    @property
    def server_pids(self) -> list[int]:
        """Of the attached servers that are working for us."""
        servers = (model.way.attachment for model in self._models if model.place)
        return [pid for server in servers if server for pid in self._server_pids[server.url]]

    async def get_ready(self, model: LocalModel, again: bool) -> None:
        loader, name = self._rig.loader, model.manifest.name
        if model.way.problem:
            raise LendwattError(model.way.problem)
        if model.way.attachment:
            model.devices = devices_of_server(self._rig)
            return await self.downloads.fetch(name, model.files, self._pool.client)
        await off_loop(
            lambda: label(self._rig.store, name, model.variant, model.manifest.tokenizer_sha256)
        )
        if again:
            await self.downloads.until_allowed()
        home = loader.surveyed_memory.home_for(name, model.variant)  # or fetching is pointless
        model.way.require_suits(name, home)
        model.devices = tuple(device.name for device in home)
        if model.holding.takes_jobs and not await self._paths_of(model):
            raise FilesGone
        await self.downloads.fetch(name, model.files, self._pool.client)
        if again or not model.in_use:  # otherwise loading it is about to ask the same
            memory = await loader.memory_now(model.way.backend, self._models)
            memory.require_fit(name, model.variant)
        return None

    async def plan(self, model: LocalModel) -> tuple[Place, Load | Attach, Confinement]:
        paths = await self._paths_of(model)
        if paths is None:
            raise FilesGone
        if server := model.way.attachment:
            self._server_pids[server.url] = await off_loop(lambda: server_pids(server))
            return await off_loop(
                lambda: plan_attached(self._rig, server, model.manifest, paths[0])
            )
        return await self._rig.loader.plan(model, paths, self._models)

    def on_loaded(self, model: LocalModel, ready: Ready) -> Ready:
        return ready if model.way.attachment else self._rig.loader.judge(model, ready)

    def falls_back(self, model: LocalModel, place: Place, cause: str) -> bool:
        return self._rig.loader.falls_back(model, place, cause)

    def on_job_done(self, place: Place, failed: bool) -> None:
        self._rig.book.note_job(place.devices, failed, time.time())

    def on_worker_lost(self, place: Place, cause: str, had_jobs: bool) -> None:
        # Memory runs out because the owner's programs take it, which is no fault of the device.
        if ran_out_of_memory(cause):
            return
        if had_jobs:
            self.on_job_done(place, failed=True)
        if place.on_gpu and is_driver_error(cause):
            self.driver_error, self._driver_error_s = one_line(cause), time.monotonic()

    def pardon(self, model: LocalModel) -> None:
        self._rig.book.pardon(model.devices)
        self.forget_old_errors(math.inf)

    def forget_old_errors(self, now_s: float) -> None:
        if self.driver_error and now_s - self._driver_error_s > UNHEALTHY_S:
            self.driver_error = ""
            self._pool.on_change()

    def on_change(self, model: LocalModel) -> None:
        if model.holding is Holding.LOADED:
            log.info("%s is loaded on: %s.", model.manifest.name, model.detail)
        elif model.holding is Holding.UNUSABLE:
            log.info("%s", model.detail)
            self._on_unusable()  # first, so that the pool waits for another backend's try
        self.metering.observe(self.duty)
        self._pool.on_change()

    def send(self, frame: Frame) -> None:
        if tokens := sum(len(event.ids) for event in frame.events if isinstance(event, Tokens)):
            self.throughput.note(tokens, time.monotonic())
        if any(isinstance(event, End) for event in frame.events):
            self.metering.observe(self.duty)  # first, so that an answer's energy is there with it
            self._pool.on_work_ended()
        self._pool.send_frame(frame)

    async def _paths_of(self, model: LocalModel) -> list[Path] | None:
        return await off_loop(lambda: self._rig.store.locate_all(model.files))
