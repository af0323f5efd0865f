"""What the commands that run a pool or a member have in common."""

import json
import sys
from argparse import Namespace

from agent_core.hardware.cpu import default_threads, usable_cores
from agent_core.hardware.detect import Detector
from agent_core.hardware.eligibility import objection_to
from agent_core.local_model import WorkerSettings
from agent_core.reporter import Reporter


def worker_settings(args: Namespace, reporter: Reporter) -> WorkerSettings:
    # An engine knows a GPU by the name that its driver gives.
    barred = {g.name: why for g in Detector().gpus() if g.name and (why := objection_to(g))}
    for name, why in barred.items():
        reporter.say(f"{name} takes no work. {why}")
    threads = args.threads or default_threads(usable_cores())
    return WorkerSettings(threads, args.cache_tokens, tuple(barred))


def how_to_call(base_url: str, api_key: str) -> str:
    body = json.dumps({"model": "default", "messages": [{"role": "user", "content": "Hello!"}]})
    url, bearer = f"{base_url}/chat/completions", f"Bearer {api_key}"
    if sys.platform == "win32":  # PowerShell
        request = (
            f"Invoke-RestMethod {url} -Method Post -ContentType application/json "
            f"-Headers @{{Authorization='{bearer}'}} -Body '{body}' | ConvertTo-Json -Depth 5"
        )
    else:
        request = (
            f"curl {url} \\\n    -H 'Authorization: {bearer}' \\\n"
            f"    -H 'Content-Type: application/json' \\\n    -d '{body}'"
        )
    return f"  Base URL  {base_url}\n  API key   {api_key}\n\nTry it:\n\n  {request}"
