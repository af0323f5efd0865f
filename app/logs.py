"""The log on standard error, as lines to read or as JSON. Nothing in a line can forge another."""

import functools
import json
import logging
import re
import time
from typing import Any

import msgspec

from app.log_writer import LogWriter
from protocol.request_id import CURRENT

_OWN_PACKAGES = ("app", "agent_core", "server")
_SECRETS = re.compile(r"lendwatt://\S+|\b(?:lw[-_]|sk-|hf_)[\w-]{16,}|(?<=://)[^\s/]+(?=@)", re.I)
_PLAIN = re.compile(r"[\w.,:/{}()@+-]+", re.ASCII)
_REQUEST = "request"  # the message of a request's line, whose fields say it all
_HEAD = ("method", "route", "status")  # of those


def without_secrets(text: str) -> str:
    return _SECRETS.sub("[secret]", text)


def start_logging(as_json: bool, level: str) -> None:
    if any(isinstance(handler, LogWriter) for handler in logging.root.handlers):
        return
    handler = LogWriter.to_standard_error("utf-8" if as_json else None)
    handler.setFormatter(JsonLines() if as_json else ReadableLines())
    logging.basicConfig(handlers=[handler], force=True)
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False  # never shown
    logging.captureWarnings(as_json)
    for package in _OWN_PACKAGES:
        logging.getLogger(package).setLevel(level.upper())


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        second = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(record.created))
        line: dict[str, Any] = {
            "time": f"{second}.{int(record.msecs):03d}Z",
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _message(record),
            **_fields(record),
        }
        if record.exc_info:
            line["exception"] = "\n".join(_traceback(self, record))
        return _escaped(msgspec.json.encode(line).decode())


class ReadableLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record)
        if record.msg == _REQUEST:
            head = _escaped(" ".join([str(fields.pop(name)) for name in _HEAD if name in fields]))
        else:
            head = _message(record)
        if not _PLAIN.fullmatch("".join([v or " " for v in fields.values() if isinstance(v, str)])):
            fields = {name: _value(value) for name, value in fields.items()}
        rest = [f"{name}={value}" for name, value in fields.items()]
        line = " ".join([_clock(int(record.created)), head, *rest])
        return "\n    ".join([line, *_traceback(self, record)]) if record.exc_info else line


@functools.lru_cache(maxsize=1)
def _clock(second: int) -> str:
    return time.strftime("%H:%M:%S", time.localtime(second))


def _message(record: logging.LogRecord) -> str:
    return _escaped(without_secrets(record.getMessage().rstrip()))


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    request_id = CURRENT.get()
    own: dict[str, Any] = getattr(record, "fields", {})
    return ({"request_id": request_id} if request_id else {}) | own


def _traceback(formatter: logging.Formatter, record: logging.LogRecord) -> list[str]:
    text = formatter.formatException(record.exc_info) if record.exc_info else ""
    return [_escaped(line) for line in without_secrets(text).splitlines()]


def _value(value: object) -> object:
    if isinstance(value, str) and not _PLAIN.fullmatch(value):
        return _escaped(msgspec.json.encode(value).decode())
    return value


def _escaped(text: str) -> str:
    """Line breaks, a terminal's controls, and the marks that turn text around, as JSON has them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
