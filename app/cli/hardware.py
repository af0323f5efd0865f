"""`hardware`."""

from argparse import Namespace
from pathlib import Path

from agent_core.hardware.capture import read_capture
from agent_core.hardware.cpu_report import Cpu, describe_cpu
from agent_core.hardware.detect import Detector
from agent_core.hardware.eligibility import JudgedGpu, judge
from agent_core.home import Home
from agent_core.threads import in_background
from app.cli.terminal import Terminal


def show(args: Namespace, home: Home, terminal: Terminal) -> None:
    if args.capture is not None:
        gpus, cpu = judge(read_capture(Path(args.capture).expanduser())), None
    else:
        describing = in_background(describe_cpu)
        gpus, cpu = judge(Detector().gpus()), describing.result()
    blocks = [*map(_gpu_in_words, gpus)] or ["No GPU was found."]
    if cpu is not None:
        blocks.append(_cpu_in_words(cpu))
    terminal.result({"gpus": gpus, "cpu": cpu}, "\n\n".join(blocks))


def _gpu_in_words(gpu: JudgedGpu) -> str:
    title = gpu.name or f"{gpu.vendor.upper()} GPU"
    title += " (integrated)" * gpu.unified_memory + " (preferred)" * gpu.preferred
    rocm = {True: "ROCm supports it", False: "ROCm does not list it", None: None}
    return _block(
        title,
        Memory=[
            _shown("{:,} MiB", gpu.memory_mib),
            _shown("{:,} MiB free", gpu.free_memory_mib),
            _shown("can use {:,} MiB in all", gpu.unified_memory_mib),
        ],
        Load=[
            _shown("{:g}%", gpu.utilisation_percent),
            _shown("encoder {:g}%", gpu.encoder_percent or None),
            _shown("decoder {:g}%", gpu.decoder_percent or None),
            _shown("{:.0f} W", gpu.power_w),
        ],
        Heat=[
            _shown("{:.0f} °C", gpu.temperature_c),
            *(f"{sensor.name} {sensor.temperature_c:.0f} °C" for sensor in gpu.other_sensors),
            gpu.thermal_state,
            "slowed by heat" if gpu.heat_throttled else None,
        ],
        Driver=[gpu.driver],
        Chip=[
            gpu.architecture,
            _shown("compute capability {}", gpu.compute_capability),
            rocm[gpu.rocm_supported],
        ],
        Eligible=["yes" if gpu.eligible else f"no. {gpu.reason}"],
    )


def _cpu_in_words(cpu: Cpu) -> str:
    features = {"AVX2": cpu.avx2, "AVX-512": cpu.avx512, "NEON": cpu.neon}
    return _block(
        f"CPU: {cpu.name or cpu.architecture}",
        Cores=[
            _shown("{}", cpu.cores),
            _shown("threads {}", cpu.threads),
            _shown("NUMA nodes {}", cpu.numa_nodes),
        ],
        Vectors=[name for name, present in features.items() if present] or ["none that help"],
        Caches=[f"{level} {size:,} KiB" for level, size in cpu.caches_kib.items()],
        Memory=[_shown("{:,} MiB", cpu.memory_mib), _shown("{:,} MiB free", cpu.free_memory_mib)],
    )


def _shown(form: str, value: object) -> str | None:
    return None if value is None else form.format(value)


def _block(title: str, **rows: list[str | None]) -> str:
    lines = (f"  {k:<9} {', '.join(filter(None, parts)) or 'unknown'}" for k, parts in rows.items())
    return "\n".join([title, *lines])
