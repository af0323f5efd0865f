"""Secrets that a person chooses, or pipes in."""

import io
import socket

from app.cli.terminal import Terminal
from app.remote import KEY_VARIABLE, Afar, remote_pool
from server.console.details import details_of

CHOSEN_KEY = "lw-" + "Operators_own-" * 3


def test_a_key_that_its_operator_chose_works_from_another_computer(tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, CHOSEN_KEY)
    with socket.create_server(("127.0.0.1", 0)) as pool:
        url = f"http://127.0.0.1:{pool.getsockname()[1]}"
        assert remote_pool(Afar(tmp_path, tmp_path, url, None, None)).api_key == CHOSEN_KEY


def test_such_a_key_given_as_a_name_stays_out_of_the_log_of_actions():
    assert details_of({"key": CHOSEN_KEY}, None, None) == {"key": "lw-..."}


def test_a_piped_secret_loses_its_byte_order_mark(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("\ufeffsk-123\r\n"))
    assert Terminal(as_json=False).read_secret("") == "sk-123"
