import argparse
import json
import sys

from agent_core.hardware.cpu import usable_cores
from app.cli.values import whole_number
from benchmarks import engine
from protocol.errors import LendwattError


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    names = parser.add_subparsers(metavar="NAME", required=True)
    add = names.add_parser("engine", help="tokens per second beside llama-server").add_argument
    add("--json", action="store_true", help="print JSON only")
    add("--model", default="smollm2-135m", metavar="M", help="as for `lendwatt up`")
    add("--threads", type=whole_number(1, 512), default=usable_cores(), help="all cores by default")
    add("--runs", type=whole_number(1, 100), default=5)
    args = parser.parse_args()
    try:
        report = engine.measure(args.model, args.threads, args.runs)
    except LendwattError as error:
        print(error, file=sys.stderr)
        return 1
    print(json.dumps(report) if args.json else engine.in_words(report))
    return 0


sys.exit(main())
