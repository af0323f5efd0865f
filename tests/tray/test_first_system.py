"""Start at login, links and diagnostics: what needs no pool."""

import json
import plistlib
import secrets
import subprocess
import sys
import textwrap

import pytest

from agent_core.home import Home
from agent_core.owner.schedule import windows_of
from app.tray import autostart, diagnostics, links
from app.tray.settings.hours import Hours
from app.tray.settings.membership import addresses_meant
from app.tray.system import launch
from protocol.address import Address
from protocol.errors import LendwattError
from protocol.invite import Invite
from tests.support.helpers import eventually, need_programs, not_on_windows

AWKWARD = 'Zoë\'s "100% $HOME" `x` \\ %u'
INVITE = Invite((Address("127.0.0.1", 1, False),), bytes(32), secrets.token_bytes(16))


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "zoe"))
    monkeypatch.setenv("XDG_DATA_DIRS", str(tmp_path / "system"))
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "zoe"


def home_at(root):
    return Home(root, root / "models")


def test_an_invite_is_found_in_a_message_however_it_was_wrapped():
    link = INVITE.link()
    quoted = "\n> ".join(textwrap.wrap(link, 40))
    for text in (
        f"Join my pool: {link}\nThen get the app here.",
        f"Links start with lendwatt://join/ and mine is <{link.upper()}>.",
        f"> {quoted}\n> see you",
    ):
        assert links.invite_in(text) == INVITE
    with pytest.raises(LendwattError, match="cut short"):
        links.invite_in(f"Here: {link[:-9]} bye")
    with pytest.raises(LendwattError, match="not an invite"):
        links.invite_in("hello")


@not_on_windows("desktop entries are Linux's")
def test_linux_entries_start_the_app_with_its_home_whatever_the_paths(tmp_path, user, monkeypatch):
    need_programs("gio")
    home, seen = home_at(tmp_path / AWKWARD), tmp_path / "seen"
    (program := tmp_path / f"{AWKWARD}.py").write_text(
        "import json, os, sys\n"
        f"with open('{seen}.new', 'w') as f:\n"
        "    json.dump([os.environ['LENDWATT_HOME'], *sys.argv[1:]], f)\n"
        f"os.rename('{seen}.new', '{seen}')"
    )
    monkeypatch.setattr(launch, "command", lambda: [sys.executable, str(program)])

    def started_by(*arguments):
        seen.unlink(missing_ok=True)
        subprocess.run(["gio", *arguments], check=True)
        eventually(seen.exists, 20)
        return json.loads(seen.read_text())

    assert not autostart.is_on(home)
    autostart.set_on(home, True)
    (entry,) = (user / ".config/autostart").iterdir()
    assert started_by("launch", entry) == [str(home.root), "--hidden"]
    assert autostart.is_on(home)
    assert not autostart.is_on(home_at(tmp_path / "other"))
    entry.write_text(entry.read_text() + "Hidden=true\n")
    assert not autostart.is_on(home)
    autostart.set_on(home, False)
    assert not entry.exists()

    defaults = user / ".config/mimeapps.list"
    defaults.write_text("[Default Applications]\ntext/plain=vim.desktop\n")
    for each in (home, home, home_at(tmp_path / "other")):
        links.register_handler(each)
    assert defaults.read_text().count("lendwatt=") == 1
    assert "text/plain=vim.desktop" in defaults.read_text()
    assert started_by("open", INVITE.link()) == [str(home.root), INVITE.link()]

    (installed := tmp_path / "system/applications").mkdir(parents=True)
    (installed / "lendwatt.desktop").write_text("MimeType=x-scheme-handler/lendwatt;\n")
    links.register_handler(home)
    assert not list((user / ".local/share/applications").iterdir())


@not_on_windows("no name there can have these letters")
def test_a_launch_agent_keeps_the_home(tmp_path, user, monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    autostart.set_on(home := home_at(tmp_path / AWKWARD), True)
    (path,) = (user / "Library/LaunchAgents").iterdir()
    agent = plistlib.loads(path.read_bytes())
    assert (agent["Label"], agent["RunAtLoad"]) == (path.stem, True)
    assert agent["ProgramArguments"][-1] == "--hidden"
    assert agent["EnvironmentVariables"] == {"LENDWATT_HOME": str(home.root)}
    assert autostart.is_on(home)
    autostart.set_on(home, False)
    assert not autostart.is_on(home)


@pytest.mark.parametrize("entry", ["mon-fri 18:00-08:15", "sat,sun", "9-24", "fri-mon 24:00-6"])
def test_hours_mean_what_their_entry_meant(entry):
    def minutes(text):
        spans = windows_of(text)
        return {(w.start_minute + m) % 10_080 for w in spans for m in range(w.minutes)}

    assert minutes(Hours.of(entry).entry()) == minutes(entry)


def test_an_address_may_lack_its_scheme_and_port():
    def meant(text):
        return [str(address) for address in addresses_meant(text)]

    assert meant("pool.test") == ["https://pool.test:8470", "https://pool.test:443"]
    assert meant("[fd00::1]:9") == ["https://[fd00::1]:9"]
    assert meant(f"New: {INVITE.link()}") == ["http://127.0.0.1:1"]
    for bad in ("two words", "http://pool.test", "pool.test:99999", "["):
        with pytest.raises(LendwattError, match="such as"):
            addresses_meant(bad)


def test_secrets_and_the_users_name_are_masked(user, monkeypatch):
    monkeypatch.setenv("LOGNAME", "zb")
    text = (
        f"{user}/a /media/zb/b C:\\Users\\Zoe\\c http://me:pw@proxy lw-{'Zz' * 16} {INVITE.link()}"
    )
    assert diagnostics.masked(text) == (
        "~/a /media/USER/b C:\\Users\\USER\\c http://[secret]@proxy [secret] [secret]"
    )
