"""Whether an honest GPU passes a CPU's audits and the reverse, at the least tolerance there is."""

from benchmarks.audit import subjects
from benchmarks.audit.figures import Report, of_cheats, of_honest
from benchmarks.audit.lab import Lab, Rig
from benchmarks.audit.runs import Run, follow
from benchmarks.audit.subjects import Pair
from benchmarks.audit.traffic import Traffic
from benchmarks.audit.trials import RUN_TOKENS
from benchmarks.gpu.stage import Stage
from server.audit.calibration import Calibration

_RUNS_FOR_EACH = 4  # of each pair, for each of the benchmark's runs
_FLAWLESS = Calibration(tokens=1000, informative_tokens=250)
_CPU, _GPU = Rig(threads=2), Rig(on_gpu=True)
_PAIRS = [
    Pair("GPU, 16 at once", _GPU, _CPU),
    Pair("GPU, 1 at a time", Rig(on_gpu=True, at_once=1), _CPU),
    Pair("GPU, 8-bit cache", Rig(on_gpu=True, cache_kind="q8_0"), _CPU),
    Pair("GPU, no flash attention", Rig(on_gpu=True, flash_attention=False), _CPU),
    Pair("CPU, audited by the GPU", _CPU, _GPU),
    Pair("GPU, audited by the GPU", _GPU, _GPU),
]


def measure(stage: Stage) -> Report:
    lab = Lab(stage.small_model, stage.folder, stage.threads // 2 or 1, stage.terminal)
    traffic, each = Traffic(lab, False), stage.runs * _RUNS_FOR_EACH

    def runs(pairs: list[Pair]) -> list[Run]:
        return [Run(n, pair, traffic, _FLAWLESS) for n, pair in enumerate(pairs * each)]

    honest = follow(lab, runs(_PAIRS), subjects.honest, RUN_TOKENS)
    report = {p.name: of_honest([run for run in honest if run.pair is p]) for p in _PAIRS}
    report["all"] = of_honest(honest)
    stage.terminal.say(str(report))
    four_bit = subjects.on_rig(Rig(on_gpu=True, requantised="Q4_0"))
    cheats = follow(lab, runs(_PAIRS[-1:]), four_bit, RUN_TOKENS)
    return {"honest": report, "four_bit": of_cheats(cheats, RUN_TOKENS)}
