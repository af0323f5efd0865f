"""Finds room for a model, says how its worker is to start, and judges how that went."""

import asyncio
import dataclasses
import math
import os
import time
from collections.abc import Collection, Sequence
from pathlib import Path

import msgspec

from agent_core.devices.book import DeviceBook
from agent_core.home import Home
from agent_core.lending.local_model import LocalModel
from agent_core.lending.place import Place
from agent_core.lending.placement import Evict, Memory, NoRoom, Tenant
from agent_core.lending.survey import Survey, Terms, confinement_for, lent_devices
from agent_core.threads import off_loop
from agent_core.workers.causes import ran_out_of_memory
from backends.registry import LLAMA
from backends.sandbox.policy import Confinement
from backends.sizing import Tuning
from backends.worker.messages import Device, Load, Ready
from protocol.heartbeat import Holding
from protocol.manifest import least_memory_bytes

WAIT_FOR_ROOM_S = 60.0

_POLL_S = 0.1


class Loader:
    def __init__(self, home: Home, book: DeviceBook, terms: Terms, survey: Survey) -> None:
        self.terms = terms
        self.survey = survey
        self.survey_is_stale = False
        self.suspicions: dict[str, str] = {}  # what the self-test found, by variant
        self.gpu_failures: dict[str, str] = {}  # why it did not load on the GPU, by variant
        self._home = home
        self._book = book

    @property
    def surveyed_memory(self) -> Memory:
        """Good for sizes, but not for what is free."""
        return self._memory(self.survey.devices, ())

    async def memory_now(self, backend: str, models: Collection[LocalModel]) -> Memory:
        """Only a GPU needs a process to ask it."""
        found, surveyed = [Device.cpu()], backend == self.survey.backend
        if self.survey.gpu_names or self.survey.notice or not surveyed:
            terms, choice = self.terms, self.survey.choice
            confinement = confinement_for(self._home, terms.sandbox)
            found = await off_loop(lambda: lent_devices(terms, choice, confinement, backend))
            # A runtime that failed may have recovered.
            self.survey_is_stale |= bool(self.survey.choice.hidden) and not self.survey.gpu_names
        if surveyed and tuple(d.name for d in found if d.gpu) != self.survey.gpu_names:
            self.survey_is_stale = True
        memory = self._memory(found, models)
        if backend == LLAMA:
            return memory
        # No other backend splits a model or quantises a cache.
        return dataclasses.replace(memory, tuning=Tuning("f16"), may_split=False)

    async def plan(
        self, model: LocalModel, paths: list[Path], models: Collection[LocalModel]
    ) -> tuple[Place, Load, Confinement]:
        place, terms = await self._find_room(model, models), self.terms
        others = (d.key for d in self.survey.devices if d.key and d.key not in place.gpu_keys)
        *weights, tokenizer = paths
        load = Load(
            backend=model.way.backend,
            variant=model.variant,
            paths=[os.fsencode(path) for path in weights],
            tokenizer_path=os.fsencode(tokenizer),
            end_tokens=model.manifest.end_tokens,
            vocab_size=model.manifest.vocab_size,
            context_tokens=model.manifest.context_tokens,
            embedding=model.manifest.embedding,
            threads=terms.threads,
            cache=place.cache,
            on_gpu=place.on_gpu,
            copy_weights=not (place.on_gpu or place.mapped_bytes),
            barred_gpus=(*self.survey.choice.barring(terms.barred), *others),
            offload=place.offload,
            self_test=bool(place.offload)
            or self._book.known_speed(place.devices[0], model.variant) is None,
        )
        confinement = confinement_for(self._home, terms.sandbox, paths, place.resident_cap_bytes)
        gpu_bytes = sum(d.total_bytes for d in self.survey.devices if d.gpu and place.on_gpu)
        return place, load, msgspec.structs.replace(confinement, gpu_memory_bytes=gpu_bytes)

    def falls_back(self, model: LocalModel, place: Place, cause: str) -> bool:
        """Whether a model that did not load there is to be tried on the CPU."""
        cpu, cap_bytes = self.survey.devices[-1], self.terms.gpu_cap_bytes
        fits = least_memory_bytes(model.variant) <= min(cpu.total_bytes, cap_bytes or math.inf)
        # Memory that ran out may be there at the next try.
        passing = ran_out_of_memory(cause)
        if model.way.backend != LLAMA:  # the next backend may yet use the GPU
            return False
        if not place.on_gpu or passing or not fits or cpu.name in self.terms.barred:
            return False
        self.gpu_failures[model.variant.id] = cause
        return True

    def judge(self, model: LocalModel, ready: Ready) -> Ready:
        """Note the self-test's result, or fill in the last one."""
        assert model.place is not None
        device, variant, name = model.place.devices[0], model.variant, model.manifest.name
        self.suspicions.pop(variant.id, None)
        if failure := self.gpu_failures.get(variant.id):
            self.suspicions[variant.id] = (
                f"{name} runs on the CPU, as it does not load on the GPU ({failure}), so update "
                "the GPU's driver and restart Lendwatt."
            )
        elif self.survey.gpu_names and not model.place.on_gpu:
            self.suspicions[variant.id] = (
                f"{name} is too large for the GPU, so it runs on the CPU."
                + ("" if self.terms.split_with_cpu else " With split_with_cpu on, it can use both.")
            )
        if model.place.offload:  # its speed depends on the split, and says nothing of the GPU
            return ready
        if ready.speed and (before := self._book.note_speed(device, variant, ready.speed)):
            self.suspicions[variant.id] = (
                f"{name} ran at {ready.speed.tokens_per_s:.0f} tokens a second on {device}, down "
                f"from {before.tokens_per_s:.0f}, so it may have fallen back to the CPU; "
                "restarting the computer usually mends that."
            )
        if ready.gpu_bytes is not None and ready.gpu_bytes < variant.size_bytes // 4:
            self.suspicions[variant.id] = (
                f"{name} took almost no memory on {device}, so it has fallen back to the CPU; "
                "check the GPU's driver."
            )
        speed = ready.speed or self._book.known_speed(device, variant)
        return msgspec.structs.replace(ready, speed=speed)

    def _memory(self, devices: Sequence[Device], models: Collection[LocalModel]) -> Memory:
        tenants = [
            Tenant(model.variant.id, model.place, bool(model.attempts), model.used_at_s)
            for model in models
            if model.place and not model.way.attachment
        ]
        allowed = [device for device in devices if device.name not in self.terms.barred]
        # With nothing else, a CPU that is barred still serves its owner.
        return Memory(
            allowed or devices[-1:],
            tenants,
            self.terms.gpu_cap_bytes,
            self.terms.tuning,
            self.terms.split_with_cpu,
        )

    async def _find_room(self, model: LocalModel, models: Collection[LocalModel]) -> Place:
        manifest, deadline_s = model.manifest, time.monotonic() + WAIT_FOR_ROOM_S
        while True:
            memory = await self.memory_now(model.way.backend, models)
            if model.variant.id in self.gpu_failures:
                memory = dataclasses.replace(memory, devices=memory.devices[-1:])
            # What is free means little while another worker is taking memory or giving it back.
            settling = any(m.place and m.holding is not Holding.LOADED for m in models)
            if not settling:
                step = memory.place(
                    manifest.name, model.variant, manifest.context_tokens, self.terms.cache_tokens
                )
                if isinstance(step, Place):
                    return step
                if isinstance(step, Evict):
                    other = next(m for m in models if m.place and m.variant.id == step.variant)
                    other.unload("Another model needs the memory.")
                    await other.unloaded()
                    continue
            before = _occupancy(models)
            while _occupancy(models) == before:
                if not settling and time.monotonic() > deadline_s:
                    raise NoRoom(f"{manifest.name} waits for memory that a busy model holds.")
                await asyncio.sleep(_POLL_S)


def _occupancy(models: Collection[LocalModel]) -> list[tuple[Holding, bool]]:
    return [(model.holding, bool(model.attempts)) for model in models if model.place]
