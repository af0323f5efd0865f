"""`alerts` and `metrics`."""

from argparse import Namespace

from agent_core.home import Home
from app.cli.terminal import Terminal, local_time, program
from app.reach import reach_pool, with_query
from protocol.alerts import (
    Alert,
    AlertPage,
    IssuedWebhook,
    MetricsToken,
    NewWebhook,
    WebhookInfo,
    WebhookTest,
)
from protocol.errors import LendwattError
from protocol.fields import one_line

_WEBHOOK = "/admin/webhook"
_TOKEN = "/admin/metrics/token"


def show(args: Namespace, home: Home, terminal: Terminal) -> None:
    state = "cleared" if args.cleared else "open"
    path = with_query("/admin/alerts", state=state, limit=args.limit, after=args.after)
    page = reach_pool(home).call("GET", path, AlertPage)
    parts = [_describe(alert) for alert in page.items] or [f"No alert is {state}."]
    if page.next:
        parts.append(f"For older ones, add --after {page.next}.")
    terminal.result(
        {"alerts": page.items, "next": page.next, "open": page.open}, "\n\n".join(parts)
    )


def show_webhook(args: Namespace, home: Home, terminal: Terminal) -> None:
    info = reach_pool(home).call("GET", _WEBHOOK, WebhookInfo)
    terminal.result(info, _how_it_goes(info))


def set_webhook(args: Namespace, home: Home, terminal: Terminal) -> None:
    url = terminal.read_secret("The webhook's URL: ") if args.url in (None, "-") else args.url
    if not url:
        raise LendwattError(
            "No URL came on standard input, so pipe one in or add it as an argument."
        )
    issued = reach_pool(home).call("PUT", _WEBHOOK, IssuedWebhook, NewWebhook(url))
    terminal.result(
        issued,
        f"Alerts go to {issued.host}. Try it with `{program()} alerts webhook test`.\n"
        f"A receiver can check their signatures with this secret, shown only now:\n\n"
        f"  {issued.secret}",
    )


def remove_webhook(args: Namespace, home: Home, terminal: Terminal) -> None:
    terminal.result(
        reach_pool(home).call("DELETE", _WEBHOOK, WebhookInfo), "No webhook is set now."
    )


def test_webhook(args: Namespace, home: Home, terminal: Terminal) -> None:
    result = reach_pool(home).call("POST", f"{_WEBHOOK}/test", WebhookTest)
    if not result.delivered:
        raise LendwattError(f"The webhook {result.failure}, so check its URL and its service.")
    terminal.result(result, "The webhook took a test message.")


def show_metrics(args: Namespace, home: Home, terminal: Terminal) -> None:
    with reach_pool(home).open("GET", "/metrics") as response:
        text = response.read().decode()
    terminal.result({"metrics": text}, text.rstrip("\n"))


def token(args: Namespace, home: Home, terminal: Terminal) -> None:
    made = reach_pool(home).call("DELETE" if args.revoke else "POST", _TOKEN, MetricsToken)
    terminal.result(made, made.token or "The metrics token is revoked.")
    if made.token and not terminal.as_json:
        terminal.say("It reads /metrics and nothing else, and replaces any made before.")


def _describe(alert: Alert) -> str:
    about = alert.subject
    if alert.machine_name:
        about = f"{alert.machine_name} of {alert.member_name} ({alert.subject})"
    heading = f"{alert.severity.upper()}  {alert.title}" + (f": {one_line(about)}" if about else "")
    times = f"Since {local_time(alert.raised_at)}."
    if alert.cleared_at:
        times = f"From {local_time(alert.raised_at)} to {local_time(alert.cleared_at)}."
    advice = [] if alert.cleared_at else [one_line(alert.advice)]
    return "\n  ".join([heading, f"{times} {one_line(alert.summary)}", *advice])


def _how_it_goes(info: WebhookInfo) -> str:
    if info.host is None:
        return f"No webhook is set. `{program()} alerts webhook set` asks for its URL."
    lines = [f"Alerts go to {info.host}."]
    if info.delivered_at:
        lines.append(f"It last took one at {local_time(info.delivered_at)}.")
    if info.failure:
        lines.append(f"On the last try it {info.failure}.")
    if info.waiting:
        lines.append(f"{info.waiting} message(s) wait for it.")
    return "\n".join(lines)
