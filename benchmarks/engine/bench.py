"""What the parts share: the servers, a client with a stopwatch, and turns taken fairly."""

import functools
import json
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from agent_core.home import Home
from agent_core.models.prepare import prepare
from agent_core.models.store import ModelStore
from app.cli.terminal import Terminal
from benchmarks.members import own_home
from benchmarks.servers import Server, started
from protocol.errors import LendwattError
from protocol.manifest import Manifest

SAMPLING = {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.0}

Report = dict[str, Any]
Chat = list[dict[str, str]]


@dataclass(frozen=True, slots=True)
class Model:
    source: str  # as for `lendwatt up`
    store: ModelStore
    manifest: Manifest

    @property
    def path(self) -> Path:
        paths = self.store.paths_of(self.manifest.variants[0])
        assert paths is not None
        return paths[0]

    @property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer.from_file(str(self.store.locate(self.manifest.tokenizer_sha256)))

    def request(self, chat: Chat, tokens: int, **fields: object) -> dict[str, object]:
        """The end tokens are biased away, so every server writes exactly `tokens`."""
        never_end = {str(token): -100 for token in self.manifest.end_tokens}
        body = {"model": self.manifest.name, "messages": chat, "max_tokens": tokens, "seed": 1}
        return {**body, "logit_bias": never_end, **SAMPLING, **fields}


@dataclass
class Bench:
    source: str
    threads: int
    runs: int
    folder: Path
    stack: ExitStack
    terminal: Terminal = field(default_factory=lambda: Terminal(as_json=False))

    @functools.cached_property
    def model(self) -> Model:
        return self._prepare(self.source, Home.from_environment().models)

    @functools.cached_property
    def ours(self) -> Server:
        return self.stack.enter_context(self.up(self.model))

    def scratch_model(self, path: Path) -> Model:
        return self._prepare(str(path), self.folder / "models")

    def up(self, model: Model) -> AbstractContextManager[Server]:
        environment = own_home(self.folder / f"home-{time.time_ns()}", model.store.root)
        flags = ["--port", "0", "--model", model.source, "--threads", str(self.threads)]
        return started(["app", "up", "--json", *flags], environment)

    def peer(self, model: Model, slots: int, *flags: str) -> AbstractContextManager[Server]:
        """It gets exactly the slots that the load needs."""
        arguments = [str(model.path), str(self.threads), str(slots), *flags]
        return started(["benchmarks.llama_server", *arguments], {})

    def in_turns(
        self, model: Model, servers: Sequence[Server], run: Callable[[Server, int], float]
    ) -> list[list[float]]:
        """Each server's figures. The order alternates, since a machine's speed drifts."""
        figures: dict[Server, list[float]] = {server: [] for server in servers}
        for server in servers:
            ask(server, model.request([user("Warm up.")], 8))
        for number in range(self.runs):
            for server in servers[:: -1 if number % 2 else 1]:
                figures[server].append(run(server, number))
        return list(figures.values())

    def _prepare(self, source: str, root: Path) -> Model:
        store = ModelStore(root, self.terminal)
        return Model(source, store, prepare(source, store, self.terminal).manifest)


@dataclass(slots=True)
class Answer:
    text: str = ""
    arrivals_s: list[float] = field(default_factory=list)  # of each piece, from the request on
    total_s: float = 0.0
    prompt_tokens: int = 0
    output_tokens: int = 0


def ask(server: Server, body: Mapping[str, object]) -> Answer:
    answer, started_s = Answer(), time.perf_counter()
    with server.streaming(body) as response:
        for line in response:
            if not line.removeprefix(b"data: ").startswith(b"{"):
                continue
            event = json.loads(line.removeprefix(b"data: "))
            if "error" in event:
                raise LendwattError(f"{server.base_url} refused a request: {event['error']}")
            if usage := event.get("usage"):
                answer.prompt_tokens = usage["prompt_tokens"]
                answer.output_tokens = usage["completion_tokens"]
            for choice in event["choices"]:
                if text := choice["delta"].get("content"):
                    answer.text += text
                    answer.arrivals_s.append(time.perf_counter() - started_s)
    answer.total_s = time.perf_counter() - started_s
    if not answer.output_tokens:
        raise LendwattError(f"{server.base_url} did not finish an answer.")
    return answer


def user(text: str) -> dict[str, str]:
    return {"role": "user", "content": text}


def assistant(text: str) -> dict[str, str]:
    return {"role": "assistant", "content": text}


def compared(prefix: str, ours: Sequence[float], peer: Sequence[float]) -> Report:
    """The median of the pairs' ratios, and both speeds in tokens a second."""
    ratios = [a / b for a, b in zip(ours, peer, strict=True)]
    return {
        f"{prefix}ratio": round(statistics.median(ratios), 3),
        f"{prefix}ratio_spread": [round(min(ratios), 3), round(max(ratios), 3)],
        f"{prefix}lendwatt_tokens_per_s": round(statistics.median(ours), 1),
        f"{prefix}llama_server_tokens_per_s": round(statistics.median(peer), 1),
    }
