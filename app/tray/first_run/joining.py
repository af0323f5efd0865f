"""The slow steps of joining a pool. They all block."""

import contextlib
import threading
import time

from PySide6.QtCore import QCoreApplication

from agent_core.home import Home
from agent_core.owner.settings import When
from agent_core.pool.client import PoolClient, PoolRefused
from agent_core.pool.membership import MembershipFile
from agent_core.pool.route import Unreachable, WrongPool, find_route
from agent_core.vault import Vault
from app.tether import Failure, Fault
from app.tray.controller import Controller
from app.tray.lending import keep_choice
from app.tray.role import Role, pool_of_role
from app.tray.troubles import trouble_for
from protocol.address import is_loopback
from protocol.errors import LendwattError
from protocol.invite import Invite
from protocol.preview import PREVIEW_PATH, AskPreview, Preview

_POLL_S = 0.05
_PATIENCE_S = 120.0  # eight addresses, a keyring's prompts and a handshake can each be slow


def preview_of(invite: Invite) -> Preview:
    try:
        pool = PoolClient(find_route(invite.addresses, invite.fingerprint), "")
        return pool.call("POST", PREVIEW_PATH, Preview, AskPreview(invite.secret))
    except Unreachable as error:
        if isinstance(error, WrongPool) or not all(is_loopback(a.host) for a in invite.addresses):
            raise
        words = QCoreApplication.translate(
            "Joining",
            "That invite works only on the computer that runs the pool, and no pool answers "
            "here, so ask its host for an invite that other computers can use.",
        )
    except PoolRefused as error:
        if error.status != 404:
            raise
        words = QCoreApplication.translate(
            "Joining", "That pool runs an older Lendwatt, so ask its host to update it."
        )
    raise LendwattError(words)


def preview_of_own_pool(home: Home) -> Preview:
    return pool_of_role(home).call("GET", PREVIEW_PATH, Preview)


def join(controller: Controller, invite: Invite, cancelled: threading.Event) -> bool:
    """Become a member that lends nothing yet. If that fails or is cancelled, no trace is left."""
    home = controller.home
    file, vault, role_file = MembershipFile(home), Vault(home), home.root / "app.json"
    had_secrets, had_role = vault.names(), role_file.exists()

    def is_member() -> bool:
        return (known := file.read()) is not None and known.fingerprint == invite.fingerprint

    deadline_s, trouble = time.monotonic() + _PATIENCE_S, None
    try:
        controller.become(Role.USE, [invite.link()])
        while not (trouble or cancelled.wait(_POLL_S)):
            if is_member():
                return True
            if failure := controller.supervisor.health.failure:
                trouble = _why(failure)
            elif time.monotonic() > deadline_s:
                trouble = QCoreApplication.translate(
                    "Joining", "Joining took too long, so check your connection and try again."
                )
    except (LendwattError, OSError):
        with contextlib.suppress(LendwattError, OSError):
            controller.become(None)
        raise
    controller.become(None)
    if is_member():  # at the last moment, and the invite is spent
        controller.become(Role.USE)
        return True
    for name in vault.names() - had_secrets:
        vault.forget(name)
    if not had_role:
        role_file.unlink(missing_ok=True)
    if trouble:
        raise LendwattError(trouble)
    return False


def _why(failure: Failure) -> str:
    if failure.fault is not Fault.CRASHED:
        return trouble_for(failure)
    return QCoreApplication.translate("Joining", "Lendwatt stopped unexpectedly, so try again.")


def start_lending(controller: Controller, when: When) -> None:
    keep_choice(controller.home, when, usual="away")
    controller.become(Role.LEND)
