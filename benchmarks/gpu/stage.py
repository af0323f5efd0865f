"""What the parts share: the card, the game, the large model, and a machine that lends them."""

import functools
import json
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.cluster.programs import free_port
from benchmarks.engine.bench import Bench, Model, Report
from benchmarks.gpu.card import Card, Game, started_game
from benchmarks.members import Computer, own_home
from benchmarks.servers import Server, started
from protocol.errors import LendwattError


@dataclass(kw_only=True)
class Stage(Bench):
    card: Card
    torch: str
    llama_server: Path | None
    small_model: str

    @functools.cached_property
    def game(self) -> Game:
        return self.stack.enter_context(started_game(self.torch))

    def computer(self, **settings: object) -> Computer:
        home = Path(tempfile.mkdtemp(dir=self.folder))
        computer = Computer(own_home(home, self.model.store.root))
        for name, value in settings.items():
            computer.lendwatt("config", "set", name, str(value))
        return computer

    @contextmanager
    def member(self, **settings: object) -> Iterator[tuple[Server, Computer, int]]:
        """Gives a pool, a member that lends to it, and that member's agent."""
        host, member = self.computer(), self.computer(**settings)
        serve = ["app", "serve", "--json", "--port", "0", "--model", self.source]
        with started(serve, host.environment) as pool:
            invite = host.lendwatt("invite", "--trusted")["invite"]
            share = ["app", "share", invite, "--json", "--when", "always"]
            with started(share, member.environment) as agent:
                yield pool, member, agent.pid

    @contextmanager
    def peer(self, model: Model, slots: int, *flags: str) -> Iterator[Server]:
        """The wheel's llama-server has no CUDA."""
        port, context = free_port(), int(flags[-1]) if flags else 1024
        command = [self.llama_server, "-m", model.path, "--port", port, "-ngl", "all"]
        command += ["-np", slots, "-c", context * slots, "-t", self.threads, "--log-disable"]
        with subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL) as process:
            try:
                while not _is_healthy(port):
                    if process.poll() is not None:
                        raise LendwattError(f"{self.llama_server} did not start.")
                    time.sleep(0.1)
                yield Server(f"http://127.0.0.1:{port}/v1", "none", process.pid)
            finally:
                process.kill()


def summary(values: Sequence[float]) -> Report:
    median, spread = statistics.median(values), (min(values), max(values))
    return {"median": round(median, 3), "spread": [round(value, 3) for value in spread]}


def _is_healthy(port: int) -> bool:
    with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health") as reply:
        return bool(json.load(reply)["status"] == "ok")
    return False
