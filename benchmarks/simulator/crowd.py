"""Times the router, on the real clock, among thousands of partly loaded machines."""

import itertools
import random
import statistics
import time
from collections.abc import Sequence

from benchmarks.simulator.agent import Agent
from benchmarks.simulator.clients import answer_to
from benchmarks.simulator.clock import Clock
from benchmarks.simulator.model import MODEL
from benchmarks.simulator.rigs import mixed_fleet
from benchmarks.simulator.workload import Turn
from protocol.jobs import Frame, Tokens
from server.routing.answer import Answer
from server.routing.choice import Pick
from server.routing.relay import Relay

_JOBS_PER_MACHINE = 3
_SAMPLES = 1000


def time_choices(machines: int, trace: Sequence[Turn], seed: int) -> dict[str, float]:
    """Every other request is timed for the choice alone, and the rest for a whole submission."""
    rng, relay, clock = random.Random(seed), Relay(), Clock()
    for number, rig in enumerate(mixed_fleet(machines, rng)):
        Agent(f"machine {number}", rig, relay, clock, phase=0)
    turns = rng.choices(trace, k=machines * _JOBS_PER_MACHINE + _SAMPLES)
    answers = [answer_to(number, [turn], number) for number, turn in enumerate(turns)]
    # No job ends here. Left to the router, they would fill the fast machines, which would then
    # be worth waiting for, so they are dealt out evenly.
    lanes = itertools.cycle(list(relay.fleet.lanes_for(MODEL)))
    for answer in answers[_SAMPLES:]:
        relay.submit(answer, 0)
        relay.dispatcher.move(answer, next(o for o in lanes if o.admits(answer, 0)), 0)
        _begin_decoding(relay, answer)

    choices_us, submits_us = [], []
    for number, answer in enumerate(answers[:_SAMPLES]):
        work = relay.dispatcher.demand_for(answer).work_in(answer)
        started_s = time.perf_counter()
        if number % 2:
            choice = relay.dispatcher.chooser.choose(answer, work, 0, {}, 0)
            choices_us.append((time.perf_counter() - started_s) * 1e6)
            assert isinstance(choice, Pick), "a timed choice was to wait"
            relay.submit(answer, 0)
        else:
            relay.submit(answer, 0)
            submits_us.append((time.perf_counter() - started_s) * 1e6)
        _begin_decoding(relay, answer)
    assert len(relay.dispatcher.placed) == len(answers), "a job has left its machine"
    started_s = time.perf_counter()
    relay.tick(0)
    return {
        "round_ms": (time.perf_counter() - started_s) * 1e3,
        "choice_us": statistics.median(choices_us),
        "choice_p99_us": statistics.quantiles(choices_us, n=100)[-1],
        "submit_us": statistics.median(submits_us),
    }


def _begin_decoding(relay: Relay, answer: Answer) -> None:
    """Virtual time stands still, so unread prompts would otherwise clog every machine."""
    assert answer in relay.dispatcher.placed, "a request was queued or refused"
    lane, attempt = relay.dispatcher.placed[answer]
    relay.on_frame(lane.machine, Frame([Tokens(attempt.id, 0, [1])]), 0)
    relay.fleet.rerank(lane.machine, 0)  # as the next round would
