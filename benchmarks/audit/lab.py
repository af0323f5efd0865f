"""One model on machines that are set up in different ways, with their results kept on disk."""

import ctypes
import hashlib
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from agent_core.home import Home
from agent_core.models import hub
from agent_core.models.download import Wanted
from agent_core.models.obtain import obtained
from agent_core.models.prepare import prepare
from agent_core.models.store import ModelStore
from app.cli.terminal import Terminal
from backends.registry import LLAMA, registry
from backends.sizing import MAX_SLOTS, CacheKind, CacheSize
from backends.worker.messages import Load
from benchmarks.audit.worker import Done, Order
from protocol.errors import LendwattError
from protocol.jobs import SCORE, Job
from protocol.manifest import Variant
from server.audit.scores import Scored

_CACHE_TOKENS = 8192
_JOBS_A_WORKER = 48


@dataclass(frozen=True, slots=True)
class Rig:
    backend: str = LLAMA
    at_once: int = MAX_SLOTS
    threads: int = 1
    flash_attention: bool = True
    cache_kind: CacheKind = "f16"
    build: Path | None = None  # a folder of llama.cpp's libraries
    on_gpu: bool = False
    requantised: str | None = None  # as llama.cpp names it, such as Q4_0


@dataclass(frozen=True, slots=True)
class Given:
    job: Job  # as the coordinator sent it
    tokens: list[int]


class Lab:
    def __init__(self, source: str, folder: Path, processes: int, terminal: Terminal) -> None:
        self._processes = processes
        self._store = ModelStore(Home.from_environment().models, terminal)
        self._folder = folder
        self.manifest = prepare(source, self._store, terminal).manifest
        tokenizer = self._store.locate(self.manifest.tokenizer_sha256)
        assert tokenizer
        self.tokenizer = tokenizer

    def answer(self, work: Sequence[tuple[Rig, Job]]) -> list[Given]:
        results = zip(work, self.run(work), strict=True)
        return [Given(job, done.tokens) for (_, job), done in results]

    def score(self, work: Sequence[tuple[Rig, Given]]) -> list[Scored]:
        results = self.run([(rig, replay_of(given)) for rig, given in work])
        return [
            Scored(done.gaps, done.margins, given.tokens[-1] in given.job.end_tokens)
            for (_, given), done in zip(work, results, strict=True)
        ]

    def run(self, work: Sequence[tuple[Rig, Job]]) -> list[Done]:
        missing: dict[Rig, list[Job]] = {}
        for rig, job in work:
            if not self._file_for(rig, job).exists() and job not in missing.setdefault(rig, []):
                missing[rig].append(job)
        orders = [
            (rig, self.order(rig, jobs[at : at + _JOBS_A_WORKER]))
            for rig, jobs in missing.items()
            for at in range(0, len(jobs), _JOBS_A_WORKER)
        ]
        with ThreadPoolExecutor(self._processes) as workers:
            list(workers.map(lambda each: self._keep(*each), orders))
        files = (self._file_for(rig, job) for rig, job in work)
        return [msgspec.msgpack.decode(file.read_bytes(), type=Done) for file in files]

    def run_whole(self, rig: Rig, order: Order) -> list[Done]:
        """In one worker with no other beside it, so that it can be timed."""
        if not (file := self._file_for(rig, order.jobs, order.after)).exists():
            _write(file, _work_through(rig, order))
        return msgspec.msgpack.decode(file.read_bytes(), type=list[Done])

    def order(self, rig: Rig, jobs: list[Job], after: dict[int, int] | None = None) -> Order:
        return Order(self._load(rig), jobs, rig.at_once, after or {})

    def _keep(self, rig: Rig, order: Order) -> None:
        for job, done in zip(order.jobs, _work_through(rig, order), strict=True):
            _write(self._file_for(rig, job), done)

    def _file_for(self, *key: object) -> Path:
        return self._folder / hashlib.sha256(repr(key).encode()).hexdigest()

    def _load(self, rig: Rig) -> Load:
        variant = registry().ways_to_run(self.manifest, rig.backend)[0][1]
        paths = self._store.paths_of(variant) or self._fetched(variant)
        if rig.requantised:
            paths = [self._requantised(paths[0], rig.requantised)]
        return Load(
            backend=rig.backend,
            variant=variant,
            paths=[os.fsencode(path) for path in paths],
            tokenizer_path=os.fsencode(self.tokenizer),
            end_tokens=self.manifest.end_tokens,
            vocab_size=self.manifest.vocab_size,
            context_tokens=min(self.manifest.context_tokens, _CACHE_TOKENS),
            threads=rig.threads,
            on_gpu=rig.on_gpu,
            cache=CacheSize(_CACHE_TOKENS, MAX_SLOTS, rig.cache_kind, rig.flash_attention),
            embedding=self.manifest.embedding,
        )

    def _fetched(self, variant: Variant) -> list[Path]:
        """A coordinator pins MLX weights without fetching them."""
        store = self._store

        def keep(file: Wanted) -> None:
            store.move_in(file.target, str(file.sha256))

        wanted = [
            Wanted(store.room.partial_of(file.sha256), file.size_bytes, file.sha256, (source,))
            for file in variant.files
            if file.hub and (source := hub.source_of(file.hub, token=None))
        ]
        with obtained(wanted, store, lambda _: None, threading.Event(), on_arrival=keep):
            if paths := store.paths_of(variant):
                return paths
        raise LendwattError(f"The store lacks the {variant.format} weights, so add them again.")

    def _requantised(self, weights: Path, kind: str) -> Path:
        import llama_cpp

        from backends.llama import library

        if not (target := self._file_for(weights.name, kind)).exists():
            library.start()
            params = llama_cpp.llama_model_quantize_default_params()
            params.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
            params.allow_requantize, params.nthread = True, 1
            part = target.with_suffix(".part")
            if llama_cpp.llama_model_quantize(bytes(weights), bytes(part), ctypes.pointer(params)):
                raise LendwattError(f"llama.cpp could not make {kind} weights of this model.")
            part.replace(target)
        return target


def replay_of(given: Given) -> Job:
    return replace(given.job, kind=SCORE, replay=given.tokens)


def _work_through(rig: Rig, order: Order) -> list[Done]:
    # Threads that spin while they wait would crawl beside the other workers.
    environment = {"OPENBLAS_NUM_THREADS": "1", "OMP_WAIT_POLICY": "passive"}
    if rig.build:
        environment["LLAMA_CPP_LIB_PATH"] = str(rig.build)
    worker = subprocess.run(
        [sys.executable, "-m", "benchmarks.audit.worker"],
        input=msgspec.msgpack.encode(order),
        capture_output=True,
        env=os.environ | environment,
    )
    if worker.returncode:
        raise LendwattError(f"A worker failed: {worker.stderr.decode(errors='replace')[-500:]}")
    return msgspec.msgpack.decode(worker.stdout, type=list[Done])


def _write(file: Path, results: object) -> None:
    (part := file.with_suffix(".part")).write_bytes(msgspec.msgpack.encode(results))
    part.replace(file)
