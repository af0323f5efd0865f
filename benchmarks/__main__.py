import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from agent_core.hardware.cpu import usable_cores
from app.cli.values import whole_number
from benchmarks import (
    audit,
    backup,
    cheating,
    console,
    engine,
    failover,
    forecast,
    give_way,
    gpu,
    idle,
    ledger,
    prompts,
    relay,
    routing,
    start_up,
    watching,
)
from benchmarks.cheating.strategies import STRATEGIES
from benchmarks.soak import measure as soak
from protocol.errors import LendwattError


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    names = parser.add_subparsers(metavar="NAME", required=True)

    def benchmark(
        name: str, module: ModuleType, summary: str, runs: bool = True
    ) -> Callable[..., object]:
        """Its flags become the arguments of the module's `measure`."""
        command = names.add_parser(name, help=summary)
        command.set_defaults(module=module)
        command.add_argument("--json", action="store_true", help="print JSON only")
        if runs:
            command.add_argument("--runs", type=whole_number(1, 100), default=5)
        return command.add_argument

    model = {"default": "smollm2-135m", "metavar": "M", "help": "as for `lendwatt up`"}
    add = benchmark("engine", engine, "speed beside llama-server")
    add("--part", dest="parts", action="append", choices=engine.PARTS, help="all by default")
    add("--model", **model)
    add("--threads", type=whole_number(1, 512), default=usable_cores(), help="all cores by default")
    add = benchmark("idle", idle, "what an agent costs while it waits for work")
    add("--seconds", type=whole_number(1, 300), default=30, help="of each run")
    benchmark("give-way", give_way, "how soon the owner has the memory back")("--model", **model)
    add = benchmark("gpu", gpu, "memory, speed, giving way and audits on an NVIDIA card")
    add("--part", dest="parts", action="append", choices=gpu.PARTS, help="all by default")
    add("--model", metavar="M", help="one of Llama 3.1 8B's shape with random weights by default")
    add("--small-model", **model | {"help": "for audits"})
    add("--torch", default=sys.executable, metavar="PYTHON", help="one that has PyTorch for CUDA")
    add("--llama-server", type=Path, metavar="FILE", help="built for CUDA")
    add = benchmark("routing", routing, "the strategies on a simulated fleet")
    add("--seed", type=whole_number(0, 10**9), default=1, help="of the first run")
    add = benchmark("cheating", cheating, "what cheating earns, in simulation", runs=False)
    add("--runs", type=whole_number(1, 1000), default=20)
    add("--seed", type=whole_number(0, 10**9), default=1, help="of the first run")
    add("--days", type=whole_number(10, 30), default=30)
    add("--jobs", type=whole_number(20, 10**5), default=100, help="of a machine, each day")
    add("--only", action="append", choices=STRATEGIES, help="all strategies by default")
    add = benchmark("failover", failover, "streams through the loss of their machines", runs=False)
    add("--losses", type=whole_number(1, 10_000), default=100)
    add = benchmark("soak", soak, "two coordinators through losses and restarts", runs=False)
    add("--losses", type=whole_number(1, 100_000), default=1000, help="at least; 3 a second")
    add("--seed", type=whole_number(0, 10**9), default=1, help="of the requests and the losses")
    add("--keep", type=Path, metavar="DIR", help="a new folder, for the logs")
    add = benchmark("ledger", ledger, "group commit, and queries as the ledger grows")
    add("--entries", type=whole_number(10**4, 10**9), default=10**7, help="in the larger ledger")
    add = benchmark("relay", relay, "the coordinator beside LiteLLM's proxy and nginx")
    add("--part", dest="parts", action="append", choices=relay.PARTS, help="all but the last")
    add("--machines", type=whole_number(80, 15_000), default=5000, help="in the larger fleet")
    add = benchmark("prompts", prompts, "what long prompts cost the coordinator")
    add("--model", **model)
    add("--template", type=Path, metavar="FILE", help="a chat template, instead of the model's")
    add = benchmark("forecast", forecast, "the demand forecast beside simple rivals", runs=False)
    add("--tuning", dest="on_tuning_data", action="store_true", help="not the held-out data")
    add = benchmark("backup", backup, "backing up and pruning beside commits", runs=False)
    add("--answers", type=whole_number(10**3, 10**8), default=150_000, help="in the ledger")
    add = benchmark("console", console, "the console's pages, as a pool grows tenfold")
    add("--machines", type=whole_number(20, 10**5), default=5000, help="in the larger pool")
    add = benchmark("watching", watching, "what logs, metrics and alerts cost")
    add("--machines", type=whole_number(2, 10**5), default=5000)
    add("--postings", type=whole_number(1, 10**8), default=10**6)
    add = benchmark("start-up", start_up, "a package's start beside the source's")
    add("--package", type=Path, metavar="FILE", help="its `lendwatt`; the last build's by default")
    add("--model", **model)
    add = benchmark("audit", audit, "how well audits tell cheats from honest machines", runs=False)
    add("--model", **model)
    add("--runs", type=whole_number(1, 900), default=200, help="honest ones; the rest follow it")
    add("--build", dest="builds", action="append", type=Path, metavar="DIR", help="of llama.cpp")
    add("--processes", type=whole_number(1, 512), default=usable_cores(), help="one for each core")
    add("--keep", type=Path, metavar="DIR", help="the workers' results, to resume or judge again")
    add("--tuning", dest="on_tuning_data", action="store_true", help="not the held-out prompts")

    options = vars(parser.parse_args())
    module, as_json = options.pop("module"), options.pop("json")
    try:
        report = module.measure(**options)
    except LendwattError as error:
        print(error, file=sys.stderr)
        return 1
    print(json.dumps(report) if as_json else module.in_words(report))
    failures = list(module.failures_in(report)) if hasattr(module, "failures_in") else []
    for failure in failures:
        print(f"Failed: {failure}", file=sys.stderr)
    return 1 if failures else 0


sys.exit(main())
