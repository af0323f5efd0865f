"""An invite that arrives while this computer is in a pool, or hosts one. It all blocks."""

from dataclasses import dataclass

from PySide6.QtCore import QCoreApplication

from app.tether import Fault
from app.tray.controller import Controller
from app.tray.first_run.joining import preview_of
from app.tray.links import invite_in
from app.tray.role import Role, account_of, read_role
from app.tray.settings import membership
from app.tray.troubles import started_elsewhere
from protocol.errors import LendwattError
from protocol.invite import Invite
from protocol.preview import Preview


@dataclass(frozen=True, slots=True)
class Offer:
    invite: Invite
    pool: Preview


def offer_in(controller: Controller, link: str) -> Offer:
    """The invite is tried first, so that nobody leaves a pool for one that will not have them."""
    home, snapshot, invite = controller.home, controller.snapshot, invite_in(link)
    if snapshot.attached:
        raise LendwattError(started_elsewhere())
    known = account_of(home)
    if known and known.fingerprint == invite.fingerprint and snapshot.fault is not Fault.DISMISSED:
        words = QCoreApplication.translate(
            "Switching", "This computer is in {pool} already, so the invite was not used."
        )
        raise LendwattError(words.format(pool=snapshot.pool_name))
    return Offer(invite, preview_of(invite))


def leave(controller: Controller) -> None:
    """Whether or not the old pool can be told."""
    if read_role(controller.home) is Role.HOST:
        membership.stop_hosting(controller)
    elif not membership.leave(controller, untold=False):
        membership.leave(controller, untold=True)
