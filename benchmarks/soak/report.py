"""Turns a soak's record into its figures, and those into words."""

import dataclasses
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from app.cli.terminal import table
from benchmarks.soak.books import Difference
from benchmarks.soak.exchange import Ending, Exchange
from benchmarks.soak.memory import LEAST_RUN_S
from benchmarks.soak.restarts import KILL, STOP
from benchmarks.soak.run import Record

_EXAMPLES = 10

Report = dict[str, Any]


def summarise(record: Record, differences: Sequence[Difference]) -> Report:
    """An error that no restart explains is put down to a lost agent."""
    explained: Counter[tuple[str, str]] = Counter()
    broken, cut = [], 0
    for exchange in record.log:
        if exchange.ending in (Ending.CUT, Ending.REFUSED):
            if cause := next((r.kind for r in record.restarts if r.explains(exchange)), None):
                explained[cause, _gist(exchange)] += 1
                cut += cause == KILL and exchange.ending is Ending.CUT
            else:
                broken.append(exchange)
    silent = [exchange for exchange in record.log if exchange.ending is Ending.SILENT]
    exits = [r.exit_code for r in record.restarts if r.kind == STOP and r.exit_code]
    kills = [restart for restart in record.restarts if restart.kind == KILL]
    return {
        "losses": sum(record.losses.values()),
        "broken_by_agent_loss": len(broken),
        "silent_failures": len(silent),
        "ledger_difference": sum(difference.nanos for difference in differences),
        "cut_by_coordinator_death": cut,
        "agents_back_s": max((r.machines_back_s or 0 for r in kills), default=0) or None,
        "seconds": round(record.seconds),
        "losses_by_kind": record.losses,
        "requests": dict(Counter(exchange.kind for exchange in record.log)),
        "endings": dict(Counter(exchange.ending.value for exchange in record.log)),
        "restarts": list(map(dataclasses.asdict, record.restarts)),
        "errors_in_restarts": [
            {"restart": kind, "error": error, "requests": count}
            for (kind, error), count in explained.items()
        ],
        "faults": [
            *record.faults,
            *(f"a coordinator that was stopped exited with {code}" for code in exits),
            *_examples(broken),
            *_examples(silent),
            *(f"ledger: {difference.what}" for difference in differences[:_EXAMPLES]),
        ],
        **record.footprints,
    }


def _gist(exchange: Exchange) -> str:
    return re.sub(r" 'resp_\w+'", "", exchange.detail).partition(". ")[0]


def _examples(exchanges: Sequence[Exchange]) -> list[str]:
    counts = Counter(map(_gist, exchanges))
    first = {_gist(exchange): exchange for exchange in reversed(exchanges)}
    return [f"{count} like {first[detail]}" for detail, count in counts.most_common(_EXAMPLES)]


def _growth_in_words(growth: dict[str, float] | None) -> str:
    if growth is None:
        return f"Memory is not judged in a run of under {LEAST_RUN_S} s."
    return (
        f"From the middle third to the last, the steady coordinator grew by {growth['mib']} MiB, "
        f"and {growth['allowed_mib']} are allowed."
    )


def in_words(report: Report) -> str:
    def listed(counts: dict[str, int]) -> str:
        return "; ".join(f"{count} {name}" for name, count in sorted(counts.items()))

    errors = [(e["restart"], e["requests"], e["error"]) for e in report["errors_in_restarts"]]
    over_time = [
        (name, *(" ".join(f"{value:g}" for value in row) for row in (memory, handles)))
        for (name, memory), handles in zip(
            report["memory_mib"].items(), report["file_handles"].values(), strict=True
        )
    ]
    before, after = map(listed, report["file_handles_at_rest"].values())
    return "\n".join(
        [
            f"{report['losses']} losses ({listed(report['losses_by_kind'])}) and "
            f"{len(report['restarts'])} restarts in {report['seconds']} s.",
            f"Requests: {listed(report['endings'])}. {report['moved_answers']} answers moved.",
            f"Audits of jobs: {listed(report['audits'])}.",
            f"Broken by an agent's loss: {report['broken_by_agent_loss']}. "
            f"Silent failures: {report['silent_failures']}. "
            f"The ledger differs by {report['ledger_difference']} nanos.",
            f"A coordinator's death cut {report['cut_by_coordinator_death']} requests, and its "
            f"agents were all back in {report['agents_back_s']} s.",
            table(("RESTART", "REQUESTS", "ERROR"), errors),
            table(("PROCESS", "MEMORY BY SIXTHS, MIB", "FILE HANDLES"), over_time),
            _growth_in_words(report["memory_growth"]),
            f"File handles at rest, before: {before}. After: {after}.",
            *(f"Fault: {fault}" for fault in report["faults"]),
        ]
    )
