"""One host's story, in order. All of it happens in network namespaces, beside a mock router."""

import socket
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QApplication, QDialog, QPushButton, QWidget

from agent_core.home import Home
from agent_core.owner.pause import Pause
from agent_core.owner.settings_file import SettingsFile
from app.pool_settings import DEFAULT_PORT, read_settings
from app.reach import own_pool, reach_pool
from app.tray import autostart, theme
from app.tray.controller import Controller
from app.tray.hosting.adding import AddModelDialog
from app.tray.hosting.inviting import InviteDialog
from app.tray.hosting.parts import Sheet
from app.tray.hosting.quitting import quit_warning
from app.tray.hosting.reaching import ReachDialog
from app.tray.hosting.start import StartPool
from app.tray.pages.hosting import HostingPage
from app.tray.role import read_role
from app.tray.widgets import Label
from benchmarks.network import POOL_IP, inside
from protocol.errors import LendwattError
from protocol.hosting import ReachChange
from protocol.invite import Invite
from protocol.money import Economy
from tests.support.computers import ENDLESS, HELLO, computers
from tests.support.helpers import eventually
from tests.support.home_router import OUTER_IP, home_network
from tests.support.tiny_models import write_hybrid_gguf

WAIT_MS = 60_000
ASK = {"model": "default", "messages": HELLO, "max_tokens": 4}


@pytest.fixture(scope="module")
def story(tmp_path_factory, shared_store, smollm, qapp):
    """This thread is in the host's namespace, and so is every thread and process that it starts."""
    folder = tmp_path_factory.mktemp("hosting")
    theme.apply(qapp, theme.LIGHT)
    with (
        home_network() as router,
        inside(router.host),
        computers(folder, shared_store.root) as make,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
        host, guest = make("host"), make("guest", prefix=router.own.prefix)
        with closing(Controller(home := Home(host.home, host.models))) as controller:
            yield SimpleNamespace(**locals())
        controller.deleteLater()


@pytest.fixture
def until(qtbot):
    return lambda check: qtbot.waitUntil(lambda: bool(check()), timeout=WAIT_MS)


@pytest.fixture
def page(story, qtbot, until):
    qtbot.addWidget(page := HostingPage(story.controller))
    page.show()
    until(page.invite_button.isEnabled)
    return page


def lines(rows):
    return {row.title.text(): row.detail.text() for row in rows.rows.values()}


def press(parent, name):
    QApplication.processEvents()  # a row that was just added is shown at the next turn of the loop
    buttons = parent.findChildren(QPushButton)
    next(b for b in buttons if b.isVisible() and name in (b.accessibleName(), b.text())).click()


def shown(parent, kind=QDialog):
    return next(dialog for dialog in parent.findChildren(kind) if dialog.isVisible())


def addresses_on_clipboard():
    link = QGuiApplication.clipboard().text().splitlines()[-1]
    return link, [address.host for address in Invite.parse(link).addresses]


def test_a_first_start_that_fails_or_is_cancelled_fixes_nothing(story, qtbot, until):
    qtbot.addWidget(start := StartPool(story.controller))
    start.show()
    form, names = start.form, [entry.name for entry in start.form.model.entries]
    form.name.setText("-<b>Lab</b> & co")
    form.economies[Economy.MONEY].click()
    form.currency.setText("E")
    assert not start.start_button.isEnabled()
    form.currency.setText("eur")
    form.model.setCurrentIndex(names.index("smollm2-360m"))  # which cannot be fetched from here
    assert form.lending.away.isChecked()
    assert "keeps under" in form.lending.controls.text()
    assert "726 MB" in form.outlook.text()
    start.start_button.click()
    until(start.cancel_button.isEnabled)
    start.cancel_button.click()
    until(start.start_button.isVisible)
    assert (read_role(story.home), story.controller.supervisor.pid) == (None, None)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        start.start_button.click()
        until(start.start_button.isVisible)
    assert "could not be fetched" in start.problem.text()
    assert "local file" not in start.problem.text()
    assert SettingsFile(story.home).read().when == "away"
    assert (story.home.pool / "pool-key.pem").exists()
    assert not autostart.is_on(story.home)

    form.economies[Economy.FREE].click()
    form.lending.always.click()
    form.model.setCurrentIndex(names.index("smollm2-135m"))
    taken = socket.create_server(("127.0.0.1", DEFAULT_PORT))
    with taken, qtbot.waitSignal(start.finished, timeout=WAIT_MS):
        start.start_button.click()
    settings = read_settings(story.home)
    assert (settings.economy, settings.listen) == (Economy.FREE, "127.0.0.1")
    assert settings.port != DEFAULT_PORT
    assert SettingsFile(story.home).read().when == "always"
    assert autostart.is_on(story.home)
    assert quit_warning(story.home) is None


def test_inviting_opens_the_pool_under_a_running_stream_and_maps_only_if_asked(story, page, until):
    assert "Nobody pays" in lines(page.about)["-<b>Lab</b> & co"]
    assert "Only this computer can reach it" in lines(page.about)
    page.members.approval.click()
    page.invite_button.click()
    dialog = shown(page, InviteDialog)
    until(dialog.make_button.isEnabled)
    assert "firewall" in dialog.firewall.text()
    assert not dialog.map_port.isChecked()
    assert not dialog.trusted.isChecked()
    dialog.trusted.click()
    pid, endless = story.controller.supervisor.pid, ENDLESS | {"stream": True, "max_tokens": 4000}
    with own_pool(story.home).open("POST", "/v1/chat/completions", ASK | endless) as stream:
        stream.readline()
        dialog.make_button.click()
        until(dialog.message.isVisible)
        until(lambda: story.controller.snapshot.status.active_jobs)
        assert b"error" not in stream.read(2000)
    assert story.controller.supervisor.pid == pid
    assert addresses_on_clipboard()[1] == [POOL_IP]
    assert "Ask me for the app" in dialog.message.toPlainText()
    assert "own network only" in dialog.reach.text()
    assert story.router.leases == []

    dialog.further_button.click()
    reach = shown(dialog, ReachDialog)
    story.router.reset(outer_ip="100.64.0.9")
    reach.router.click()
    until(lambda: "internet provider" in dialog.reach.text())
    reach.router.click()
    until(lambda: "internet provider" not in dialog.reach.text())
    story.router.reset(speaks="upnp")
    reach.router.click()
    until(lambda: not dialog.reach.isVisible())
    link, hosts = addresses_on_clipboard()
    assert hosts == [OUTER_IP, POOL_IP]
    reach.accept()
    dialog.accept()

    story.guest.start("share", link, "--name", "<i>den</i>", "--threads", 1).wait_for("\n")
    page.refresh()
    until(page.members.waiting_card.isVisible)
    press(page, "Approve <i>den</i>")
    until(lambda: "Sharing · Trusted" in lines(page.members.list)["<i>den</i>"])
    assert "<i>den</i>" in lines(page.models.list)["smollm2-135m"]
    assert quit_warning(story.home).startswith("1 other member ")


def test_a_member_can_add_only_their_own_computer_and_cannot_open_the_pool(story, qtbot, until):
    home = Home(story.guest.home, story.guest.models)
    with inside(story.router.own), closing(Controller(home)) as controller:
        dialog = InviteDialog(controller, None, own=False)
        dialog.open()
        until(dialog.make_button.isEnabled)
        assert not dialog.trusted.isVisible()
        assert not dialog.map_port.isVisible()
        assert not dialog.app_url.isVisible()
        dialog.make_button.click()
        until(dialog.message.isVisible)
        link = dialog.message.toPlainText().splitlines()[-1]
        dialog.accept()
        with pytest.raises(LendwattError, match="scope operator"):
            reach_pool(home).call("PATCH", "/admin/pool/reach", dict, ReachChange(open=False))
    controller.deleteLater()
    (invite,) = own_pool(story.home).call("GET", "/admin/invites", list)
    assert (invite["member"], invite["trusted"]) == ("<i>den</i>", False)
    laptop = story.make("laptop", prefix=story.router.own.prefix)
    (joined := laptop.start("join", link, "--name", "laptop")).wait_for("\n")
    joined.kill()
    _, den = own_pool(story.home).call("GET", "/admin/members", list)
    assert (den["name"], [each["name"] for each in den["clients"]]) == ("<i>den</i>", ["laptop"])
    own_pool(story.home).call("DELETE", f"/admin/machines/{den['clients'][0]['id']}", dict)


def test_a_host_invites_a_member_again_says_where_the_app_is_and_revokes(story, page, until):
    assert not page.invites.isVisible()
    press(page, "Invite <i>den</i> again")
    dialog = shown(page, InviteDialog)
    until(dialog.make_button.isEnabled)
    dialog.app_url.setText("ask me")
    dialog.make_button.click()
    assert "Give an address" in dialog.problem.text()
    dialog.app_url.setText("example.org/app")
    dialog.make_button.click()
    until(dialog.message.isVisible)
    assert "Get the app at https://example.org/app\n" in dialog.message.toPlainText()
    assert read_settings(story.home).app_url == "https://example.org/app"
    dialog.accept()
    until(page.invites.isVisible)
    assert list(lines(page.invites.list)) == ["For the account <i>den</i>"]
    press(page, "Revoke")
    until(page.invites.isHidden)
    assert own_pool(story.home).call("GET", "/admin/invites", list) == []

    page.invite_button.click()
    dialog = shown(page, InviteDialog)
    until(dialog.make_button.isEnabled)
    assert dialog.app_url.text() == "https://example.org/app"
    dialog.reject()


def test_the_pool_comes_back_as_it_was_and_relays_while_its_host_pauses(story):
    before, controller = read_settings(story.home), story.controller
    controller.set_pause(Pause())
    controller.supervisor.stop()
    assert story.router.mappings == {}
    controller.carry_on()

    def answers():
        pool = own_pool(story.home)
        listed = pool.call("GET", "/admin/members", list) if pool else []
        lending = [m for o in listed for m in o["machines"] if m["heartbeat"]]
        return {m["heartbeat"]["state"]: m["answers"] for m in lending}

    eventually(lambda: answers().keys() == {"paused", "sharing"})
    assert read_settings(story.home) == before
    assert story.router.mappings == {before.port: (POOL_IP, before.port)}
    own_pool(story.home).call("POST", "/v1/chat/completions", dict, ASK)
    assert answers()["sharing"] == 1


def test_models_come_and_go_and_closing_the_pool_shuts_others_out(story, page, until, tmp_path):
    def add(path):
        page.models.add_button.click()
        dialog = shown(page, AddModelDialog)
        assert "smollm2-135m" not in [entry.name for entry in dialog.catalog.entries]
        dialog.from_file.click()
        dialog.path.setText(str(path))
        dialog.add_button.click()

    tiny = write_hybrid_gguf(tmp_path / "tiny.gguf")
    add(tiny)
    page.models.cancel_button.click()
    until(page.models.add_button.isEnabled)
    assert not page.models.problem.isVisible()
    add(tmp_path / "missing")
    until(page.models.problem.isVisible)
    assert "lendwatt" not in page.models.problem.text()
    assert list(lines(page.models.list)) == ["smollm2-135m"]
    add(tiny)
    until(lambda: "tiny" in lines(page.models.list))
    press(page, "Remove tiny")
    press(shown(page), "Remove")
    until(lambda: "tiny" not in lines(page.models.list))

    press(page, "Change who can reach it")
    reach = shown(page, ReachDialog)
    reach.address.setText("not an address")
    reach.save_button.click()
    until(reach.problem.isVisible)
    reach.network.click()
    until(lambda: "Only this computer can reach it" in lines(page.about))
    assert lines(page.members.list)["<i>den</i>"].startswith("Offline")
    assert (story.router.mappings, read_settings(story.home).map_port) == ({}, False)
    with inside(story.router.own), pytest.raises(ConnectionRefusedError):
        socket.create_connection((POOL_IP, read_settings(story.home).port))
    reach.accept()
    press(page, "Remove <i>den</i>")
    press(shown(page), "Remove")
    until(lambda: "<i>den</i>" not in lines(page.members.list))


def test_a_stopped_pool_comes_back_from_the_form_on_a_free_port_if_asked(story, qtbot, until):
    before = read_settings(story.home)
    story.controller.become(None)
    qtbot.addWidget(start := StartPool(story.controller))
    start.show()
    until(start.subtitle.isVisible)
    form = start.form
    assert (form.kept_name.text(), form.kept_economy.text()) == (before.name, "Free")
    assert not any(part.isVisible() for part in (form.name, *form.economies.values()))
    assert (form.arguments(), form.free_port.isVisible()) == ([], False)
    form.model.setCurrentIndex(0)
    assert form.arguments() == ["--model=smollm2-135m"]
    form.model.setCurrentIndex(form.model.count() - 1)
    form.lending.away.click()
    with socket.create_server(("127.0.0.1", before.port)):
        start.start_button.click()
        until(form.free_port.isVisible)
        assert str(before.port) in start.problem.text()
        form.free_port.click()
        with qtbot.waitSignal(start.finished, timeout=WAIT_MS):
            start.start_button.click()
    after = read_settings(story.home)
    assert after.port != before.port
    assert replace(after, port=before.port) == before


def test_a_sheet_that_grows_stays_on_the_screen(qtbot, until):
    qtbot.addWidget(parent := QWidget())
    sheet = Sheet(parent, "Title")
    sheet.body.addWidget(words := Label("short"))
    sheet.show()
    room = sheet.screen().availableGeometry()
    sheet.move(room.left(), room.bottom() - sheet.frameGeometry().height())
    for count in (10, 500):
        low = sheet.height()
        words.setText("line\n" * count)
        until(lambda low=low: sheet.height() > low)
        assert room.contains(sheet.frameGeometry())


def test_the_hosting_screens_load_no_heavy_library():
    heavy = {"numpy", "sqlalchemy", "fastapi", "tokenizers", "huggingface_hub", "server"}
    code = "import sys, app.tray.pages.hosting, app.tray.hosting.start; print(*sys.modules)"
    assert not heavy & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
