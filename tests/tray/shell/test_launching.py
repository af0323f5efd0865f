"""`lendwatt` as a process."""

import ctypes
import json
import signal
import subprocess
import sys
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client
from types import SimpleNamespace

import psutil
import pytest

from agent_core.control import AskStatus, ask_agent
from agent_core.home import Home
from app.tray.instance import Knock, first_instance
from app.tray.role import Role
from app.tray.supervisor import Supervisor
from app.tray.system import mac_quit, windows
from tests.support.helpers import WINDOWS, eventually, is_private, not_on_windows


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@not_on_windows("it always has a display")
@pytest.mark.parametrize(
    ("platform", "words"), [("", "no display"), ("xcb", "cannot open the display")]
)
def test_with_no_display_there_is_help_and_one_sentence(computer, platform, words):
    done = computer("server", QT_QPA_PLATFORM=platform).run()
    assert done.returncode == 1
    assert "usage: lendwatt" in done.stdout
    [sentence] = done.stderr.splitlines()
    assert words in sentence


def test_json_alone_opens_nothing(computer):
    assert "needs a command" in computer("script").failure()


def test_a_second_launch_hands_over_its_link_and_nothing_else(computer):
    member = computer("member")
    with first_instance(Home(member.home, member.models), Knock()) as door:
        contact = member.home / "run" / "app.json"
        assert is_private(contact)
        assert is_private(contact.parent)
        with pytest.raises(AuthenticationError):
            Client(json.loads(contact.read_text())["address"], authkey=b"a guess")
        assert member.run("lendwatt://join/abc", "up", "--hidden").returncode == 0
        assert door.knocks.get_nowait() == Knock("lendwatt://join/abc")


def test_the_agent_ends_with_the_app_however_that_ends(garden, computer):
    member = computer("member")
    home = Home(member.home, member.models)
    member.start("join", garden.invite()).wait_for("\n").ctrl_c()
    if WINDOWS:  # where SIGTERM is TerminateProcess
        endings = [(signal.SIGTERM, 1)]
    else:
        endings = [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGTERM, 0)]
    for number, status in endings:
        app = member.start("--hidden", as_json=False)
        eventually(lambda: ask_agent(home, AskStatus()))
        [agent] = app.children()
        app.process.send_signal(number)
        assert app.process.wait(10) == status
        eventually(lambda agent=agent: ended(agent), 5 if status else 0)
        assert not (home.run / "agent.json").exists(), "it did not tidy up"
        assert "Traceback" not in app.stderr


def test_on_windows_no_console_is_asked_for_and_a_failure_to_start_is_told(tmp_path, monkeypatch):
    asked = {}

    def refuse(command, **options):
        asked.update(options)
        raise PermissionError("Access is denied")

    monkeypatch.setattr(subprocess, "CREATE_NO_WINDOW", 0x08000000, raising=False)
    monkeypatch.setattr(subprocess, "Popen", refuse)
    (supervisor := Supervisor(Home(tmp_path, tmp_path))).start(Role.USE)
    assert "Access is denied" in eventually(lambda: supervisor.health.failure).sentence
    assert asked["creationflags"] == 0x08000000


def test_on_windows_the_process_names_itself_to_the_taskbar(monkeypatch):
    named = []
    shell32 = SimpleNamespace(SetCurrentProcessExplicitAppUserModelID=named.append)
    monkeypatch.setattr(ctypes, "windll", SimpleNamespace(shell32=shell32), raising=False)
    windows.name_process()
    assert named == ["Lendwatt.App"]


@pytest.mark.parametrize("reason", [None, 7])
def test_on_macos_only_a_quit_with_a_reason_is_a_logout(monkeypatch, reason):
    def send(receiver, selector, code):
        if selector.endswith(b":"):
            return reason if (receiver, code) == (3, 0x7768793F) else None
        return {(1, b"sharedAppleEventManager"): 2, (2, b"currentAppleEvent"): 3}[
            receiver, selector
        ]

    pointer = ctypes.c_void_p
    objc = SimpleNamespace(
        objc_getClass=lambda name: 1,
        sel_registerName=lambda name: name,
        objc_msgSend=ctypes.CFUNCTYPE(pointer, pointer, ctypes.c_char_p, ctypes.c_uint32)(send),
    )
    monkeypatch.setattr(ctypes, "CDLL", lambda path: objc)
    assert mac_quit.session_is_ending() is bool(reason)


def test_on_windows_a_broken_pipe_stops_the_agent_as_ctrl_c_would():
    script = """
import signal, sys, time, types
from app import interrupt, tether
def peek(handle, size, answers=[(0, 0)]):
    if not answers:
        raise BrokenPipeError
    return answers.pop()
sys.modules["_winapi"] = types.SimpleNamespace(PeekNamedPipe=peek)
sys.modules["msvcrt"] = types.SimpleNamespace(get_osfhandle=int)
sys.platform = "win32"
signal.SIGBREAK = getattr(signal, "SIGBREAK", None) or signal.SIGUSR1
interrupt.listen()
try:
    tether.hold()
    while True:
        time.sleep(0.01)
except KeyboardInterrupt:
    print(interrupt.is_hurried())
"""
    assert subprocess.check_output([sys.executable, "-c", script], timeout=30).strip() == b"True"
