"""`filter`."""

from argparse import Namespace
from urllib.parse import urlencode

from agent_core.home import Home
from app.cli.terminal import Terminal, program
from app.reach import reach_pool
from protocol.errors import LendwattError
from protocol.screening import Endpoint, FilterInfo, OnePattern, Sample, Verdict


def show(args: Namespace, home: Home, terminal: Terminal) -> None:
    _call(home, terminal, "GET")


def add(args: Namespace, home: Home, terminal: Terminal) -> None:
    _call(home, terminal, "POST", "/patterns", OnePattern(args.pattern))


def remove(args: Namespace, home: Home, terminal: Terminal) -> None:
    _call(home, terminal, "DELETE", f"/patterns?{urlencode({'pattern': args.pattern})}")


def off(args: Namespace, home: Home, terminal: Terminal) -> None:
    _call(home, terminal, "DELETE")


def endpoint(args: Namespace, home: Home, terminal: Terminal) -> None:
    if args.url.lower() == "none":
        _call(home, terminal, "DELETE", "/endpoint")
        return
    wanted = Endpoint(
        url=args.url,
        model=args.model,
        timeout_s=args.timeout,
        on_failure=args.on_failure,
        api_key=_read_key(terminal) if args.with_key else None,
    )
    _call(home, terminal, "PUT", "/endpoint", wanted)
    if not terminal.as_json:
        terminal.say(f"Check that it answers with `{program()} filter test hello`.")


def test(args: Namespace, home: Home, terminal: Terminal) -> None:
    verdict = reach_pool(home).call("POST", "/admin/filter/test", Verdict, Sample(args.text))
    words = "Allowed" if verdict.allowed else "Refused"
    if verdict.pattern:
        words += f": it matches {verdict.pattern}"
    elif verdict.failure:
        words += f": the endpoint {verdict.failure}"
    elif not verdict.allowed:
        words += f": the endpoint flagged it ({', '.join(verdict.categories) or 'no category'})"
    terminal.result(verdict, f"{words}.")


def _read_key(terminal: Terminal) -> str:
    if not (key := terminal.read_secret("The service's key: ")):
        raise LendwattError("No key came on standard input, so pipe one in or drop --with-key.")
    return key


def _call(home: Home, terminal: Terminal, method: str, path: str = "", body: object = None) -> None:
    info = reach_pool(home).call(method, f"/admin/filter{path}", FilterInfo, body)
    lines = ["Prompts that match are refused:"] if info.patterns else []
    lines += [f"  {p if p.isprintable() else repr(p)}" for p in info.patterns]
    if service := info.endpoint:
        result = "refused" if service.on_failure == "refuse" else "allowed"
        lines += [
            f"Prompts are sent to {service.url}, with {'a' if service.has_key else 'no'} key.",
            f"Without its verdict in {service.timeout_s:g} s, a request is {result}.",
        ]
    terminal.result(info, "\n".join(lines) or "The filter is off.")
