"""What watching the card costs: one reading, and an agent that waits with a model loaded."""

import time
from collections.abc import Callable

from agent_core.hardware.rivals.meter import RivalMeter
from agent_core.hardware.sensors import Sensors
from agent_core.lending.lookout import CLOSE_WATCH_S
from benchmarks.engine.bench import Report, user
from benchmarks.gpu.stage import Stage, summary
from benchmarks.usage import sample

_READINGS = 15
_IDLE_S = 4


def measure(stage: Stage) -> Report:
    with stage.member() as (pool, member, agent):
        pool.stream(stage.model.request([user("Hello!")], 32))
        pids = {"agent": agent, "worker": member.loaded_worker()}
        samples = [sample(pids, _IDLE_S) for _ in range(stage.runs)]
        meter, sensors = RivalMeter(), Sensors()
        return {
            "load_reading_ms": _cpu_ms(lambda: meter.read([pids["worker"]], working=False)),
            "sensors_reading_ms": _cpu_ms(lambda: sensors.read(in_use=True)),
            **{
                f"idle_{who}_{what}": summary([each[what][who] for each in samples])
                for who in pids
                for what in ("memory_mib", "cpu_percent")
            },
        }


def _cpu_ms(read: Callable[[], object]) -> Report:
    read()  # the first opens the driver
    times_ms = []
    for _ in range(_READINGS):
        time.sleep(CLOSE_WATCH_S)
        started_s = time.process_time()
        read()
        times_ms.append(1000 * (time.process_time() - started_s))
    return summary(times_ms)
