"""Tokens per second, client to client: Lendwatt beside llama-server, on the same file and threads.

Each stream asks for two answers in turn. The end tokens are biased away, so both servers write
exactly the same number of tokens, and no prompt repeats, so neither gains from its prompt cache.
"""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from agent_core.home import Home
from agent_core.models.prepare import prepare
from agent_core.models.store import ModelStore
from app.cli.terminal import Terminal, table
from benchmarks.servers import Server, started
from protocol.errors import LendwattError
from protocol.manifest import Manifest

STREAMS = (1, 4, 16)
ANSWERS_PER_STREAM = 2
ANSWER_TOKENS = 128
SAMPLING = {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.0}
TOPICS = ("tides", "bread", "glaciers", "bees", "bridges", "clocks", "volcanoes", "paper")

Report = dict[str, Any]


def measure(model: str, threads: int, runs: int) -> Report:
    terminal = Terminal(as_json=False)
    store = ModelStore(Home.from_environment().models, terminal)
    manifest = prepare(model, store, terminal).manifest
    paths = store.paths_of(manifest.variants[0])
    assert paths is not None

    report: Report = {"model": manifest.name, "threads": threads, "runs": runs}
    with tempfile.TemporaryDirectory() as home:
        up = ["app", "up", "--json", "--port", "0", "--model", model, "--threads", str(threads)]
        environment = {
            "LENDWATT_HOME": home,
            "LENDWATT_MODELS": str(store.root),
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
        }
        with started(up, environment) as ours:
            for streams in STREAMS:
                terminal.say(f"Measuring {streams} at once...")
                # The peer gets exactly the slots that each load needs.
                peer_arguments = [str(paths[0]), str(threads), str(streams)]
                with started(["benchmarks.llama_server", *peer_arguments], {}) as peer:
                    for name, value in _compare(ours, peer, manifest, streams, runs).items():
                        report.setdefault(name, {})[str(streams)] = value
    return report


def in_words(report: Report) -> str:
    rows = [
        (
            streams,
            report["lendwatt_tokens_per_s"][streams],
            report["llama_server_tokens_per_s"][streams],
            ratio,
            "{} to {}".format(*report["ratio_spread"][streams]),
        )
        for streams, ratio in report["ratio"].items()
    ]
    title = f"{report['model']}, {report['threads']} threads, median of {report['runs']} runs"
    return f"{title}\n{table(('STREAMS', 'LENDWATT', 'LLAMA-SERVER', 'RATIO', 'SPREAD'), rows)}"


def _compare(ours: Server, peer: Server, manifest: Manifest, streams: int, runs: int) -> Report:
    speeds: dict[Server, list[float]] = {ours: [], peer: []}
    for run in range(runs + 1):
        for server in (ours, peer) if run % 2 else (peer, ours):
            speed = _tokens_per_s(server, manifest, streams, run)
            if run:  # the first only warms up
                speeds[server].append(speed)
    ratios = [a / b for a, b in zip(speeds[ours], speeds[peer], strict=True)]
    return {
        "ratio": round(statistics.median(ratios), 3),
        "ratio_spread": [round(min(ratios), 3), round(max(ratios), 3)],
        "lendwatt_tokens_per_s": round(statistics.median(speeds[ours]), 1),
        "llama_server_tokens_per_s": round(statistics.median(speeds[peer]), 1),
    }


def _tokens_per_s(server: Server, manifest: Manifest, streams: int, run: int) -> float:
    def client(stream: int) -> int:
        numbers = range(stream * ANSWERS_PER_STREAM, (stream + 1) * ANSWERS_PER_STREAM)
        return sum(server.stream(_request(manifest, streams, run, number)) for number in numbers)

    started_s = time.perf_counter()
    with ThreadPoolExecutor(streams) as clients:
        tokens = sum(clients.map(client, range(streams)))
    elapsed_s = time.perf_counter() - started_s
    if tokens != streams * ANSWERS_PER_STREAM * ANSWER_TOKENS:
        raise LendwattError(f"{server.base_url} wrote {tokens} tokens, so the runs do not compare.")
    return tokens / elapsed_s


def _request(manifest: Manifest, streams: int, run: int, number: int) -> dict[str, object]:
    topic = TOPICS[number % len(TOPICS)]
    prompt = f"Essay {number}.{run}.{streams}: explain {topic} to a curious child, at length."
    return {
        "model": manifest.name,
        "messages": [{"role": "user", "content": prompt}],
        "max_tokens": ANSWER_TOKENS,
        "seed": number,
        "logit_bias": {str(token): -100 for token in manifest.end_tokens},
        **SAMPLING,
    }
