"""From the owner's move until the driver counts a busy worker's GPU memory as free."""

import random
import time
from collections.abc import Callable

import psutil

from agent_core.threads import in_background
from benchmarks.engine.bench import Report, user
from benchmarks.gpu.stage import Stage, summary
from benchmarks.members import Computer
from benchmarks.servers import Server

LIGHT_SHARE = 0.35

_ANSWER_TOKENS = 4000


def measure(stage: Stage) -> Report:
    game = stage.game
    free_bytes = stage.card.free_bytes
    with stage.member(away_after_minutes=0.02) as (pool, member, _):
        moves: dict[str, Callable[[int], object]] = {
            "pause": lambda _: member.lendwatt("pause"),
            "game": lambda _: game.play(1.0),
            "light game": lambda _: game.play(LIGHT_SHARE),
            "kill": lambda worker: psutil.Process(worker).kill(),
        }
        seconds: dict[str, list[float]] = {name: [] for name in moves}
        for _run in range(stage.runs):
            for name, move in moves.items():
                # A kill during a job would count against the machine.
                seconds[name].append(_time(stage, pool, member, move, free_bytes, name != "kill"))
                stage.terminal.say(f"{name}: {seconds[name][-1]:.3f} s")
                game.play(0)
                member.lendwatt("resume")
    return {"give_way_s": {name: summary(values) for name, values in seconds.items()}}


def _time(
    stage: Stage,
    pool: Server,
    member: Computer,
    move: Callable[[int], object],
    free_bytes: int,
    busy: bool,
) -> float:
    while member.lendwatt("status")["state"] != "sharing":
        time.sleep(0.1)
    with pool.streaming(stage.model.request([user("Count.")], _ANSWER_TOKENS if busy else 1)) as r:
        while (line := r.readline()) and b'"content":" ' not in line:
            pass
        worker = member.loaded_worker(active_jobs=int(busy))
        time.sleep(0.5 + random.random())  # anywhere between two of the driver's samples
        started_s, moving = time.perf_counter(), in_background(lambda: move(worker))
        stage.card.wait_until_free(free_bytes)
        elapsed_s = time.perf_counter() - started_s
    moving.result()
    return elapsed_s
