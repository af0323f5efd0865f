"""What a coding agent's long prompt costs the coordinator, and the other streams on it."""

import asyncio
import json
import random
import statistics
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from agent_core.home import Home
from agent_core.models.prepare import prepare
from agent_core.models.store import ModelStore
from app.cli.terminal import Terminal
from server.errors import RequestError
from server.language.conversation import Call, Conversation, Message, Schema, Tool
from server.language.model import ServedModel

TOOLS = 100
CALLS = (25, 50, 100, 200)  # 100 make about 64,000 tokens of history
CONTEXT_TOKENS = 262_144
HUGE_CHARS = 15_000_000

_TICK_S = 0.001
_WORDS = "def return self import value request answer error line file (): = + < > 0 12 \n"

Report = dict[str, Any]


def measure(runs: int, model: str, template: Path | None) -> Report:
    terminal = Terminal(as_json=True)
    store = ModelStore(Home.from_environment().models, terminal)
    manifest = prepare(model, store, terminal).manifest
    manifest = msgspec.structs.replace(manifest, context_tokens=CONTEXT_TOKENS)
    if template:
        source = template.read_text(encoding="utf-8")
        manifest = msgspec.structs.replace(manifest, chat_template=source, tool_format=None)
    tokenizer = store.locate(manifest.tokenizer_sha256)
    assert tokenizer
    served = ServedModel(manifest, tokenizer.read_bytes(), 0)
    sizes = [_medians([_run(served, calls, run) for run in range(runs)]) for calls in CALLS]
    huge = Conversation([Message("user", _text(random.Random(0), 1000) * (HUGE_CHARS // 4400))])
    refusal = _medians(
        [_timed(lambda: served.prompt(huge, datetime.now(UTC))) for _ in range(runs)]
    )
    return {"runs": runs, "format": served.tool_format, "sizes": sizes, "refusal": refusal}


def in_words(report: Report) -> str:
    lines = [
        f"{TOOLS} strict tools, {report['format']} format; medians of {report['runs']}, in ms",
        f"{'tokens':>8} {'first turn':>11} {'next turn':>10} {'longest stall':>14}",
    ]
    lines += [
        f"{size['tokens']:8,} {size['cpu_ms']:11} {size['next_cpu_ms']:10} {size['stall_ms']:14}"
        for size in report["sizes"]
    ]
    refusal = "Refusing 15 MB takes {cpu_ms}, and stalls {stall_ms}.".format(**report["refusal"])
    return "\n".join([*lines, refusal])


def _run(model: ServedModel, calls: int, run: int) -> Report:
    """Nothing in its first turn has been seen before."""
    chance, now = random.Random(f"{calls} {run}"), datetime.now(UTC)
    messages = [Message("system", _text(chance, 500)), Message("user", _text(chance, 50))]
    for number in range(calls + 1):
        call = Call(f"c{number}", "tool_0", json.dumps({"path": _text(chance, 20)}))
        result = Message("tool", _text(chance, 440), call_id=call.id)
        messages += [Message("assistant", _text(chance, 20), calls=[call]), result]
    later = Conversation(messages, [_tool(chance, number) for number in range(TOOLS)])
    first = replace(later, messages=messages[:-2])
    return _timed(lambda: model.prompt(first, now)) | {
        "next_cpu_ms": _timed(lambda: model.prompt(later, now))["cpu_ms"],
        "tokens": len(model.prompt(first, now).tokens),
    }


def _timed(work: Callable[[], object]) -> Report:
    """Do it on a thread, as the coordinator does, beside a loop that wants to run all the time."""

    def worked() -> float:
        started_s = time.thread_time()
        with suppress(RequestError):
            work()
        return time.thread_time() - started_s

    async def beside() -> Report:
        task, stall_s = asyncio.create_task(asyncio.to_thread(worked)), 0.0
        while not task.done():
            due_s = time.perf_counter() + _TICK_S
            await asyncio.sleep(_TICK_S)
            stall_s = max(stall_s, time.perf_counter() - due_s)
        return {"cpu_ms": task.result() * 1000, "stall_ms": stall_s * 1000}

    return asyncio.run(beside())


def _medians(runs: list[Report]) -> Report:
    return {key: round(statistics.median(run[key] for run in runs)) for key in runs[0]}


def _text(chance: random.Random, words: int) -> str:
    return " ".join(chance.choices(_WORDS.split(" "), k=words))


def _tool(chance: random.Random, number: int) -> Tool:
    properties = {
        "path": {"type": "string", "description": _text(chance, 15), "maxLength": 524_288},
        "limit": {"type": "integer", "description": _text(chance, 15), "minimum": number},
        "mode": {"type": "string", "enum": ["read", "write"]},
    }
    schema = Schema({"type": "object", "properties": properties, "required": ["path"]}, "tools")
    return Tool(f"tool_{number}", _text(chance, 60), schema, strict=True)
