"""A large fleet over TLS beside one a tenth of its size: cost, memory, and a restart."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import uvloop

from benchmarks.network import POOL_IP, can_make_namespaces, inside, star
from benchmarks.relay.client import Target
from benchmarks.relay.figures import Report, Sample, idle_percents, summary
from benchmarks.relay.side_by_side import CLIENTS, busy, token_cpu_us
from benchmarks.relay.stage import Stage, staged
from benchmarks.relay.workload import Workload
from protocol.errors import LendwattError


def fleet(folder: Path, words: Mapping[int, str], runs: int, machines: int) -> Report:
    workload = Workload(list(words.values()))
    with _own_network(), staged(folder / "large", words, machines, POOL_IP) as large:
        with staged(folder / "small", words, machines // 10, POOL_IP) as small:
            for stage in (small, large):  # to warm them up
                uvloop.run(busy(stage.target, workload.short(), CLIENTS, 1))
            costs = [uvloop.run(_costs(small.target, large.target, workload)) for _ in range(runs)]
        idle = idle_percents([large.target])[large.target.name]
        restarts = [_restart(large) for _ in range(runs)]
    report = summary(costs) | summary(restarts)
    most_mib = max(report["loaded_fleet_mib"], report["restarted_fleet_mib"])
    return {"machines": machines, "fleet_mib": most_mib, "fleet_idle_cpu_percent": idle} | report


@contextmanager
def _own_network() -> Iterator[None]:
    """Loopback is never TLS. Processes that start meanwhile stay in the namespace."""
    if not can_make_namespaces():
        raise LendwattError("The part `fleet` needs a network namespace, so run it as root.")
    with star(["fleet"]) as (pool, _), inside(pool):
        yield


async def _costs(small: Target, large: Target, workload: Workload) -> Sample:
    sample, bodies = {}, workload.short()
    for name, target in (("small", small), ("large", large)):
        tally = await busy(target, bodies, CLIENTS, 2)
        sample[f"{name}_fleet_request_cpu_us"] = tally.cpu_s / tally.answered * 1e6
    flatness = sample["large_fleet_request_cpu_us"] / sample["small_fleet_request_cpu_us"]
    return sample | {
        "request_cpu_large_vs_small": flatness,
        # With so many machines, each stream has one to itself, and each token a frame.
        "large_fleet_token_cpu_us": (await token_cpu_us(large, workload))["token_cpu_us"],
        "loaded_fleet_mib": large.mib(),
        "small_fleet_mib": small.mib(),
    }


def _restart(stage: Stage) -> Sample:
    return {
        "reconnect_s": stage.restart_s(),
        "restart_cpu_s": stage.target.cpu_s(),
        "restarted_fleet_mib": stage.target.peak_mib(),
    }
