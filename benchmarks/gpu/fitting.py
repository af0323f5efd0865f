"""Whether what is planned for a smaller card fits in it. The game holds the rest of this one."""

import random
import string
from concurrent.futures import ThreadPoolExecutor

from agent_core.hardware.values import MIB
from backends.sizing import CacheSize, Tuning, memory_bytes, size_cache
from benchmarks.engine.bench import Report, ask, user
from benchmarks.gpu.stage import Stage
from benchmarks.servers import started

FREE_GIB = (7.5, 11.5, 23.5)  # of cards of 8, 12 and 24
LONG_PROMPT_TOKENS = 64_000

_STREAMS = 16
_ROOM_FOR_ANSWER_TOKENS = 256


def measure(stage: Stage) -> Report:
    game, report = stage.game, {}
    whole_bytes = stage.card.free_bytes
    for free_bytes in (int(gib * 1024 * MIB) for gib in FREE_GIB):
        if free_bytes < whole_bytes:
            game.play(0, whole_bytes - free_bytes)
            report[f"{free_bytes // MIB} MiB free"] = figures = _fill(stage)
            stage.terminal.say(str(figures))
            game.play(0)
            stage.card.wait_until_free(whole_bytes)
    return {"fitting": report}


def _fill(stage: Stage) -> Report:
    """The cache is filled by one prompt, and then every slot is used at once."""
    model, computer, free_bytes = stage.model, stage.computer(), stage.card.free_bytes
    up = ["app", "up", "--json", "--port", "0", "--model", stage.source]
    with started(up, computer.environment) as pool:
        worker = computer.loaded_worker()
        loaded_bytes = free_bytes - stage.card.free_bytes
        (state,) = computer.lendwatt("status")["models"]
        tokens = min(LONG_PROMPT_TOKENS, state["context_tokens"] - _ROOM_FOR_ANSWER_TOKENS)
        text = "".join(random.Random(0).choices(string.ascii_lowercase[:-1] + " ", k=tokens))
        long = ask(pool, model.request([user(text)], 64))
        chats = [model.request([user(f"{n}")], 64, seed=n) for n in range(_STREAMS)]
        with ThreadPoolExecutor(_STREAMS) as clients:
            list(clients.map(pool.stream, chats))
        worked_bytes = free_bytes - stage.card.free_bytes
        lasted = computer.loaded_worker() == worker
    variant = model.manifest.variants[0]
    kind = size_cache(variant, model.manifest.context_tokens, free_bytes, True, Tuning()).kind
    cache = CacheSize(state["cache_tokens"], state["slots"], kind)
    return {
        "cache": [cache.tokens, cache.slots, cache.kind],
        "planned_mib": memory_bytes(variant, cache) // MIB,
        "loaded_mib": loaded_bytes // MIB,
        "after_work_mib": worked_bytes // MIB,
        "worker_lasted": lasted,
        "self_test": state["speed"],
        "prompt_tokens": long.prompt_tokens,
        "first_token_s": round(long.arrivals_s[0], 2),
        "then_tokens_per_s": round(63 / (long.total_s - long.arrivals_s[0]), 1),
    }
