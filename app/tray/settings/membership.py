"""Changes to this computer's place in its pool. They all block."""

import contextlib
import re

from PySide6.QtCore import QCoreApplication

from agent_core.home import Home
from agent_core.owner.pause import write_pause
from agent_core.pool.client import PoolClient, PoolRefused
from agent_core.pool.enrolment import Enrolment
from agent_core.pool.membership import MembershipFile
from agent_core.pool.route import Unreachable, WrongPool, find_route
from app.pool_settings import DEFAULT_PORT
from app.reach import admin_path, joined_pool, own_pool
from app.tray import autostart
from app.tray.controller import Controller
from app.tray.links import invite_in
from app.tray.role import pool_of_role, read_role
from app.tray.troubles import started_elsewhere
from protocol.address import Address, is_loopback
from protocol.errors import LendwattError
from protocol.payouts import NewAddress, PayoutAddress

_PAYOUT_PATH = "/admin/payouts/address"


def payout_address(home: Home) -> str | None:
    return pool_of_role(home).call("GET", _PAYOUT_PATH, PayoutAddress).address


def set_payout_address(home: Home, address: str | None) -> str | None:
    new = NewAddress(address=address)
    return pool_of_role(home).call("PUT", _PAYOUT_PATH, PayoutAddress, new).address


def addresses_meant(text: str) -> tuple[Address, ...]:
    """People leave out the scheme and the port, or are sent a fresh invite instead."""
    if "lendwatt://" in text.lower():
        return invite_in(text).addresses
    try:
        if "://" in text:
            return (Address.parse(text),)
        address = Address.parse(f"https://{text}")
    except ValueError:
        raise LendwattError(
            QCoreApplication.translate(
                "Membership", "Enter an address such as pool.example.org:8470, or paste an invite."
            )
        ) from None
    ports = [address.port] if re.search(r":\d+/?$", text) else [DEFAULT_PORT, address.port]
    return tuple(Address(address.host, port, not is_loopback(address.host)) for port in ports)


def move(controller: Controller, text: str) -> str:
    """Keep the address only if the same pool answers there."""
    home, file = controller.home, MembershipFile(controller.home)
    known = file.read()
    if known is None:
        raise LendwattError(
            QCoreApplication.translate("Membership", "This computer is in no pool.")
        )
    try:
        address = find_route(addresses_meant(text), known.fingerprint).address
    except WrongPool:
        words = QCoreApplication.translate(
            "Membership", "What answers there is not your pool, so check the address with its host."
        )
        raise LendwattError(words) from None
    except Unreachable:
        words = QCoreApplication.translate(
            "Membership",
            "No pool answers there, so check the address and that the pool is running.",
        )
        raise LendwattError(words) from None
    if str(address) != known.addresses[0]:
        _stop_agent(controller)  # first, or it could write its own addresses back
        try:
            file.prefer(address)
        finally:
            controller.become(read_role(home))
    return str(address)


def leave(controller: Controller, untold: bool) -> bool:
    """Return False, with nothing changed, if the pool cannot be told and that is not accepted."""
    home, file = controller.home, MembershipFile(controller.home)
    pool = None if untold else _reach(home)
    if pool is None and not untold:
        return False
    _stop_agent(controller)  # first, or it would report that it was thrown out
    if pool and not _tell(pool, file):
        controller.become(read_role(home))
        return False
    file.forget()
    if unused := Enrolment(home).pending():  # or the next start would join again
        Enrolment(home).note_used(unused)
    _begin_again(controller)
    return True


def stop_hosting(controller: Controller) -> None:
    """The pool's own folder stays, so that starting a pool again brings it back."""
    if controller.supervisor.pid is None and own_pool(controller.home):
        raise LendwattError(started_elsewhere())
    _stop_agent(controller)
    _begin_again(controller)


def _begin_again(controller: Controller) -> None:
    home = controller.home
    write_pause(home, None)
    (home.root / "earnings.json").unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        autostart.set_on(home, False)
    controller.become(None)


def _stop_agent(controller: Controller) -> None:
    if controller.snapshot.attached:
        raise LendwattError(started_elsewhere())
    controller.supervisor.stop()


def _reach(home: Home) -> PoolClient | None:
    with contextlib.suppress(LendwattError):
        return joined_pool(home)
    return None


def _tell(pool: PoolClient, file: MembershipFile) -> bool:
    known = file.read()
    machine = (known.machine_id or known.machine_name) if known else ""
    try:
        pool.call("DELETE", admin_path("machines", machine), dict)
    except LendwattError as error:
        return isinstance(error, PoolRefused) and error.status == 401  # it was removed already
    return True
