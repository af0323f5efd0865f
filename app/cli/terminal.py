"""Results go to standard output, as words or as JSON. Everything else goes to standard error."""

import getpass
import logging
import os
import sys
import threading
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec

from app import interrupt
from protocol.fields import one_line

log = logging.getLogger(__name__)


class Terminal:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self._logs_as_json = False
        self._bars: dict[str, Any] = {}
        self._drawing = threading.Lock()

    @property
    def may_ask(self) -> bool:
        return not self.as_json and sys.stdin is not None and sys.stdin.isatty()

    def result(self, data: object, words: str) -> None:
        if self.as_json:
            sys.stdout.buffer.write(msgspec.json.encode(data) + b"\n")
            sys.stdout.buffer.flush()
        else:
            print(words, flush=True)

    def say(self, sentence: str) -> None:
        if self._logs_as_json:
            log.warning("%s", sentence)
        else:
            self.close()
            print(sentence, file=sys.stderr, flush=True)

    def confirm(self, question: str) -> bool:
        print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    def read_secret(self, question: str) -> str:
        """For what other users and the shell's history would see if it were an argument."""
        line = getpass.getpass(question) if self.may_ask else sys.stdin.readline()
        return line.removeprefix("\ufeff").strip()  # Windows programs start a file with that

    def progress(self, task: str, done_bytes: int, total_bytes: int, unit: str = "B") -> None:
        from tqdm import tqdm

        if interrupt.was_asked():
            raise KeyboardInterrupt
        if self._logs_as_json:
            if done_bytes >= total_bytes:
                log.info("%s: done.", task)
            return
        with self._drawing:
            if task not in self._bars:
                tqdm.set_lock(threading.RLock())  # its own lock can start a helper process
                self._bars[task] = tqdm(
                    desc=task,
                    total=total_bytes,
                    initial=0 if unit == "B" else done_bytes,
                    unit=unit,
                    unit_scale=unit == "B",
                    mininterval=0.1 if sys.stderr.isatty() else 5,
                    dynamic_ncols=True,
                )
            self._bars[task].update(done_bytes - self._bars[task].n)
            if done_bytes >= total_bytes:
                self._bars.pop(task).close()

    def show_logs(self, log_format: str, level: str) -> None:
        """With JSON, what would be said or drawn goes to the log, so that every line parses."""
        from app.logs import start_logging

        self._logs_as_json = log_format == "json"
        start_logging(self._logs_as_json, level)

    def close(self) -> None:
        """End any bar whose work broke off, and let the log catch up."""
        for handler in logging.root.handlers:
            handler.flush()
        with self._drawing:
            while self._bars:
                self._bars.popitem()[1].close()


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Cells may hold other people's text, so control characters are taken out."""
    cells = [list(headings), *([one_line(str(cell)) for cell in row] for row in rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(headings))]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    return "\n".join(lines)


def local_time(unix_s: int) -> str:
    return datetime.fromtimestamp(unix_s).astimezone().strftime("%Y-%m-%d %H:%M")


def program() -> str:
    """How this person starts Lendwatt: the checkout's launcher gives its own path."""
    return os.environ.get("LENDWATT_PROGRAM", "lendwatt")
