"""A report for whoever helps. It is in English, and is built from parts that hold no secret."""

import contextlib
import getpass
import platform
import re
import time
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import msgspec
from PySide6.QtCore import qVersion

from agent_core.home import Home
from agent_core.threads import in_background
from app.logs import without_secrets
from app.tray.asking import ask_command
from app.tray.log import log_path
from app.tray.snapshot import Snapshot

# An exception's message can quote a request, so only its type and its places are taken.
_PLACE = re.compile(r'^[ |]+(File "[^"\n]+", line \d+, in \S+)$', re.MULTILINE)
_KIND = re.compile(r"^[ |]*([\w.]+(?:Error|Exception))\b", re.MULTILINE)
_MOST_PLACES = 20


def report(home: Home, snapshot: Snapshot) -> str:
    """It blocks for some seconds."""
    hardware = in_background(lambda: ask_command(home, "hardware", dict))
    checks = (ask_command(home, "doctor", dict) or {}).get("checks", [])
    sections = {
        f"Lendwatt {_version()}": [
            time.strftime("%Y-%m-%d %H:%M %z"),
            f"{platform.platform()}, Python {platform.python_version()}, Qt {qVersion()}",
            f"home: {home.root}",
            f"models: {home.models}",
            f"log, not included: {log_path(home)}",
        ],
        "App": _lines(
            {
                "role": snapshot.role,
                "trouble": snapshot.trouble,
                "started elsewhere": snapshot.attached,
                "crashed at": snapshot.crashed_at,
                "pause": snapshot.pause,
            }
        ),
        "Status": _lines(snapshot.status and msgspec.structs.replace(snapshot.status, member=None)),
        "Checks": [f"{c['name']}: {c['result']}. {c['detail']}" for c in checks],
        "Hardware": _lines(hardware.result()),
        "Settings": _lines(snapshot.settings) + _lines({"mistake": snapshot.settings_mistake}),
        "Last unexpected error": _last_error(home),
    }
    blocks = ("\n  ".join([title, *(lines or ["nothing"])]) for title, lines in sections.items())
    return masked("\n\n".join(blocks)) + "\n"


def masked(text: str) -> str:
    text = without_secrets(text)
    names = []
    with contextlib.suppress(RuntimeError):
        if len((folder := Path.home()).parts) > 1:
            names.append(folder.name)
            for spelling in (str(folder), str(folder).replace("\\", "\\\\")):
                text = re.sub(rf"(?<![\w/\\]){re.escape(spelling)}\b", "~", text, flags=re.I)
    with contextlib.suppress(OSError, KeyError, ImportError):
        names.append(getpass.getuser())
    for name in filter(None, names):
        text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", "USER", text, flags=re.I)
    return text


def _lines(fields: object) -> list[str]:
    return [
        f"{name}: {value if isinstance(value, str) else msgspec.json.encode(value).decode()}"
        for name, value in (msgspec.to_builtins(fields) or {}).items()
        if value not in (None, [], ())
    ]


def _last_error(home: Home) -> list[str]:
    path = home.root / "last-error.txt"
    try:
        text, at = path.read_text("utf-8", errors="replace"), path.stat().st_mtime
    except OSError:
        return []
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(at))
    return [when, *_PLACE.findall(text)[-_MOST_PLACES:], *_KIND.findall(text)[:1]]


def _version() -> str:
    try:
        return version("lendwatt")
    except PackageNotFoundError:
        return "(version unknown)"
