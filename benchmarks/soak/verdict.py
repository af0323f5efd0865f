"""Why a soak has failed, from its figures."""

from collections.abc import Iterator

from benchmarks.soak.report import Report

AGENTS_BACK_WITHIN_S = 10

_MUST_BE_ZERO = ("broken_by_agent_loss", "silent_failures", "ledger_difference")


def failures_in(report: Report) -> Iterator[str]:
    yield from (f"{name} is {report[name]}, not 0." for name in _MUST_BE_ZERO if report[name])
    if faults := report["faults"]:
        yield f"There are {len(faults)} fault(s), of which the first is: {faults[0]}"
    if (back_s := report["agents_back_s"]) is None:
        yield "agents_back_s is unknown, as no coordinator had a machine when it was killed."
    elif back_s > AGENTS_BACK_WITHIN_S:
        yield f"agents_back_s is {back_s}, and the target is {AGENTS_BACK_WITHIN_S}."
    before, after = (sum(report["file_handles_at_rest"][at].values()) for at in ("before", "after"))
    if after > before:
        yield f"File handles at rest grew from {before} to {after}."
    if (growth := report["memory_growth"]) and growth["mib"] > growth["allowed_mib"]:
        yield (
            f"Memory is not flat: it grew by {growth['mib']} MiB from the middle third to the "
            f"last, and {growth['allowed_mib']} are allowed."
        )
