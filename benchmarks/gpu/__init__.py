"""Lendwatt on an NVIDIA card: its memory, its speed, giving way, and audits against a CPU."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from agent_core.hardware.cpu import usable_cores
from benchmarks.engine import in_words, prompts, streams
from benchmarks.engine.bench import Report
from benchmarks.gpu import audits, fitting, giving_way, watching
from benchmarks.gpu.card import Card
from benchmarks.gpu.shaped_model import Shape, write_model
from benchmarks.gpu.stage import Stage
from protocol.errors import LendwattError

__all__ = ["PARTS", "in_words", "measure"]


def _speed(stage: Stage) -> Report:
    if stage.llama_server is None:
        raise LendwattError("The part `speed` needs a peer built for CUDA, so give --llama-server.")
    return streams.plain(stage) | prompts.prefill(stage)


PARTS: dict[str, Callable[[Stage], Report]] = {
    "speed": _speed,
    "watching": watching.measure,
    "give-way": giving_way.measure,
    "fitting": fitting.measure,
    "audit": audits.measure,
}


def measure(
    parts: Sequence[str] | None,
    model: str | None,
    small_model: str,
    torch: str,
    llama_server: Path | None,
    runs: int,
) -> Report:
    card = Card()
    report: Report = {"card": card.name, "driver": card.driver, "runs": runs}
    with tempfile.TemporaryDirectory() as scratch:
        source = model or str(write_model(Path(scratch, "random-8b.gguf"), Shape()))
        for part in parts or PARTS:
            with ExitStack() as stack:  # each finds the card empty
                stage = Stage(
                    *(source, usable_cores(), runs, Path(scratch), stack),
                    card=card,
                    torch=torch,
                    llama_server=llama_server,
                    small_model=small_model,
                )
                stage.terminal.say(f"Measuring {part}...")
                report |= PARTS[part](stage)
    return report
