import os
import subprocess
import sys

import psutil
import pytest

from agent_core.home import Home
from agent_core.models.claims import Claims
from app import stopping, uninstalling
from app.cli.main import main
from app.tray import autostart, links
from app.uninstalling import Erase, Package
from protocol.errors import LendwattError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it uses the XDG folders")

STUBBORN_AGENT = """
import signal, subprocess, time
from agent_core.home import Home
signal.signal(signal.SIGTERM, signal.SIG_IGN)
with Home.from_environment().only_one("agent"):
    print(subprocess.Popen(["sleep", "60"], start_new_session=True).pid, flush=True)
    time.sleep(60)
"""

DRAINING_POOL = """
import signal, time
from agent_core.home import Home
from app import stopping
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
home = Home.from_environment()
with home.only_one("coordinator"), home.only_one("agent"):
    stopping.note_drain(home, 600)
    print(flush=True)
    signal.sigwait([signal.SIGTERM])
    time.sleep(0.3)
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_DATA_DIRS"):
        monkeypatch.setenv(name, str(tmp_path / f"Zoë's {name}"))
    for name in ("LENDWATT_HOME", "LENDWATT_MODELS"):
        monkeypatch.delenv(name, raising=False)
    home = Home.from_environment()
    for name in ("models/files/weights", "pool/pool.sqlite3", "settings.toml"):
        (home.root / name).parent.mkdir(parents=True, exist_ok=True)
        (home.root / name).write_text("# 6 B\n")
    return home


def files_in(folder):
    return {path.name for path in folder.rglob("*") if path.is_file()}


def test_uninstalling_undoes_login_and_links_and_deletes_nothing_unasked(home, tmp_path):
    defaults = tmp_path / "Zoë's XDG_CONFIG_HOME" / "mimeapps.list"
    defaults.parent.mkdir()
    defaults.write_text(theirs := "[Default Applications]\ntext/plain=editor.desktop\n")
    autostart.set_on(home, True)
    links.register_handler(home)
    assert main(["uninstall", "--dry-run", "--everything"]) == 0
    assert autostart.is_on(home)
    assert main(["uninstall", "--json"]) == 0
    assert defaults.read_text() == theirs
    assert files_in(tmp_path) == {"weights", "pool.sqlite3", "settings.toml", "mimeapps.list"}


def test_deleting_the_models_spares_the_books_and_what_else_lies_beside_them(home):
    (home.models / "my-own.gguf").touch()
    assert uninstalling.models_bytes(home) == 6
    assert main(["uninstall", "--models", "delete"]) == 0
    assert files_in(home.root) == {"my-own.gguf", "pool.sqlite3", "settings.toml"}


def test_models_that_another_home_is_using_stay(home):
    (claims := Claims(home.models / "claims")).publish(frozenset({"a" * 64}))
    with pytest.raises(LendwattError, match="Another Lendwatt is using"):
        uninstalling.uninstall(home, Erase.MODELS)
    assert "weights" in files_in(home.models)
    assert claims.of_everyone()


def test_everything_is_deleted_only_in_the_usual_home(home, tmp_path):
    with pytest.raises(LendwattError, match="may hold other things"):
        uninstalling.uninstall(Home(tmp_path, home.models), Erase.EVERYTHING)
    assert "weights" in files_in(tmp_path)
    uninstalling.uninstall(home, Erase.EVERYTHING)
    assert not home.root.exists()


def test_an_agent_that_ignores_the_request_is_ended_with_its_worker(home):
    with subprocess.Popen([sys.executable, "-c", STUBBORN_AGENT], stdout=subprocess.PIPE) as agent:
        worker = psutil.Process(int(agent.stdout.readline()))
        assert stopping.stop(home, patience_s=0.1) == ["agent"]
        assert agent.wait(5) == -9
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE
    assert stopping.stop(home) == []


def test_a_pool_is_not_killed_before_its_drain_is_over(home):
    with subprocess.Popen([sys.executable, "-c", DRAINING_POOL], stdout=subprocess.PIPE) as pool:
        pool.stdout.readline()
        assert stopping.stop(home, patience_s=0) == ["agent", "coordinator"]
        assert pool.wait(5) == 0


def test_a_process_that_does_not_hold_the_lock_is_never_signalled(home):
    with subprocess.Popen(["sleep", "60"]) as bystander, home.only_one("agent"):
        home.pid_of("agent").write_text(str(bystander.pid))
        with pytest.raises(LendwattError, match="cannot be stopped from here"):
            stopping.stop(home)
        assert bystander.poll() is None
        bystander.kill()


def test_starting_at_login_follows_the_program_and_keeps_the_desktops_own_lines(home, monkeypatch):
    autostart.follow_program(home)
    assert not autostart.is_on(home)
    autostart.set_on(home, True)
    (entry,) = home.root.parents[1].rglob("lendwatt.desktop")
    entry.write_text(delayed := entry.read_text() + "X-GNOME-Autostart-Delay=30\n")
    autostart.follow_program(home)
    assert entry.read_text() == delayed
    monkeypatch.setattr("app.command.FROZEN", True)
    monkeypatch.setattr(sys, "executable", "/opt/new place/lendwatt")
    autostart.follow_program(home)
    assert "TryExec=/opt/new place/lendwatt\n" in entry.read_text()
    assert '"/opt/new place/lendwatt" --hidden' in entry.read_text()


def test_each_package_is_told_from_the_others(tmp_path, monkeypatch):
    def package_at(program):
        monkeypatch.setattr(sys, "executable", str(tmp_path / program))
        return uninstalling.installation().package

    assert uninstalling.installation().package is Package.SOURCE
    monkeypatch.setattr(uninstalling, "FROZEN", True)
    monkeypatch.setattr(uninstalling, "DEBIAN_LIST", listing := tmp_path / "lendwatt.list")
    listing.write_bytes(os.fsencode(tmp_path / "opt/lendwatt") + b"\n")
    (tmp_path / "uninstall.exe").touch()
    assert package_at("opt/lendwatt") is Package.DEBIAN
    assert package_at("Downloads/lendwatt") is Package.ARCHIVE
    assert package_at("Lendwatt.app/Contents/MacOS/lendwatt") is Package.MAC
    assert package_at("lendwatt.exe") is Package.WINDOWS
