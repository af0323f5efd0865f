"""`status`."""

from argparse import Namespace

from agent_core.control import ask_status
from agent_core.home import Home
from agent_core.status import AgentState, Status
from app.cli.terminal import Terminal, table
from protocol.heartbeat import ModelState

_STOPPED = "This computer is not lending; `lendwatt up` or `lendwatt share` starts that."


def show(args: Namespace, home: Home, terminal: Terminal) -> None:
    status = ask_status(home) or Status(state=AgentState.STOPPED, reason=_STOPPED)
    lines = [f"{status.state.replace('_', ' ').capitalize()}. {status.reason}"]
    if status.pool:
        lines.append(f"Pool: {status.pool}, as the member {status.member}, at {status.base_url}")
    if status.models:
        lines += [f"Active jobs: {status.active_jobs}", ""]
        lines.append(table(("MODEL", "STATE", "CONTEXT", "DETAIL"), [*map(_row, status.models)]))
    terminal.result(status, "\n".join(lines))


def _row(model: ModelState) -> tuple[object, ...]:
    return model.name, model.holding, model.context_tokens or "", model.detail
