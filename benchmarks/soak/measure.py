"""Starts the pool for a soak, and afterwards holds its books against what clients received."""

import asyncio
import contextlib
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from agent_core.home import Home
from agent_core.models.prepare import prepare
from agent_core.models.store import ModelStore
from app.cli.terminal import Terminal
from benchmarks.cluster.pool import LENDWATT, Cluster, running_cluster
from benchmarks.soak.books import ROWS, Difference, Row, differences
from benchmarks.soak.model import Model
from benchmarks.soak.report import Report, in_words, summarise
from benchmarks.soak.restarts import note_cut_leavers
from benchmarks.soak.run import GRANT_NANOS, Record, soak
from benchmarks.soak.verdict import failures_in
from protocol.audits import Result
from protocol.errors import LendwattError

__all__ = ["failures_in", "in_words", "measure"]

_CHAT, _EMBEDDER = "smollm2-135m", "all-minilm-l6-v2"
_MOVED = "SELECT count(DISTINCT answer_id) FROM segments WHERE first_token > 0"
_AUDITS = "SELECT result, count(*) FROM audits WHERE purpose = 'job' GROUP BY result"
_DOUBTED = "SELECT machine_id, verdict FROM standings WHERE verdict != 'clear'"


def measure(losses: int, seed: int, keep: Path | None) -> Report:
    if sys.platform != "linux":
        raise LendwattError("This benchmark forks and freezes processes, so run it on Linux.")
    terminal = Terminal(as_json=True)
    store = ModelStore(Home.from_environment().models, terminal)
    chat, embedder = (prepare(name, store, terminal).manifest for name in (_CHAT, _EMBEDDER))
    with contextlib.ExitStack() as stack:
        folder = _new_folder(keep) if keep else stack.enter_context(tempfile.TemporaryDirectory())
        flags = ["--model", _CHAT, "--model", _EMBEDDER]
        cluster = stack.enter_context(running_cluster(Path(folder), store.root, flags))
        record = asyncio.run(soak(cluster, Model.on(chat, store), chat, embedder, losses, seed))
        lines = (f"{event}\n" for event in (*record.restarts, *record.log))
        Path(folder, "clients.log").write_text("".join(lines))
        rows = [Row(*row) for row in cluster.sql(ROWS)]
        note_cut_leavers(record.log, record.restarts, {row.id for row in rows if row.charged_nanos})
        found = [*differences(record.log, rows), *_balance_differences(cluster, record, rows)]
        audits, moved = dict(cluster.sql(_AUDITS)), cluster.sql(_MOVED)[0][0]
        record.faults += [*_ledger_check(cluster), *_audit_faults(cluster, audits)]
        return summarise(record, found) | {"moved_answers": moved, "audits": audits}


def _new_folder(path: Path) -> Path:
    try:
        path.mkdir()
    except OSError as error:
        raise LendwattError(f"{path} cannot be made ({error.strerror}), so name another.") from None
    return path.resolve()


def _balance_differences(
    cluster: Cluster, record: Record, rows: Sequence[Row]
) -> Iterator[Difference]:
    """As each coordinator tells them. With no fee, machines earn what clients pay, and wages."""
    due = Counter(dict.fromkeys(record.members_by_key.values(), GRANT_NANOS))
    for row in rows:
        due[record.members_by_key[row.key_id]] -= row.charged_nanos
        due["lenders"] += row.charged_nanos
    for coordinator in filter(lambda each: each.running, cluster.coordinators):
        balances = cluster.call("GET", "/admin/credits", origin=coordinator.origin)
        told = Counter(lenders=-balances["audits_nanos"])
        for member in balances["members"]:
            who = member["member_id"] if member["customer"] else "lenders"
            told[who] += member["balance_nanos"] - member["running_nanos"]
        for who in due.keys() | told.keys():
            if nanos := abs(due[who] - told[who]):
                yield Difference(nanos, f"{who} has {told[who]}, not {due[who]}")


def _audit_faults(cluster: Cluster, audits: Mapping[str, int]) -> Iterator[str]:
    """Every machine is honest, so a mismatch means that the wrong tokens were replayed."""
    if not audits.get(Result.PASSED) or audits.get(Result.MISMATCH):
        yield f"the audits of honest machines came to {audits}"
    for machine_id, verdict in cluster.sql(_DOUBTED):
        yield f"the honest machine {machine_id} is {verdict}"


def _ledger_check(cluster: Cluster) -> list[str]:
    environment = {**os.environ, **cluster.coordinators[0].environment}
    command = [*LENDWATT, "ledger", "check"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    return [f"`ledger check` said: {done.stdout}{done.stderr}"] if done.returncode else []
