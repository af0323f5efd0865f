"""Describes the CPU, on which models run when no GPU can take them."""

import contextlib
import json
import platform
import re
import sys
from collections.abc import Callable
from pathlib import Path

import msgspec
import psutil

from agent_core.hardware.tools import output_of, powershell, text_of
from agent_core.hardware.values import MIB, label

_PROCESSOR_QUERY = (
    "Get-CimInstance Win32_Processor | Select-Object -First 1 Name, L2CacheSize, L3CacheSize | "
    "ConvertTo-Json"
)
_PF_NEON, _PF_AVX2, _PF_AVX512F = 19, 40, 41  # for IsProcessorFeaturePresent


class Cpu(msgspec.Struct, frozen=True, kw_only=True):
    name: str | None = None
    architecture: str | None = None
    cores: int | None = None
    threads: int | None = None
    avx2: bool | None = None
    avx512: bool | None = None
    neon: bool | None = None
    caches_kib: dict[str, int] = {}  # by level, as the system counts them
    numa_nodes: int | None = None
    memory_mib: int | None = None
    free_memory_mib: int | None = None


def describe_cpu() -> Cpu:
    if sys.platform == "win32":
        import ctypes

        kernel, highest = ctypes.windll.kernel32, ctypes.c_ulong()
        nodes = (
            highest.value + 1 if kernel.GetNumaHighestNodeNumber(ctypes.byref(highest)) else None
        )
        cpu = from_windows(powershell(_PROCESSOR_QUERY), kernel.IsProcessorFeaturePresent, nodes)
    elif sys.platform == "darwin":
        cpu = from_sysctl(output_of("sysctl", "hw", "machdep.cpu") or "")
    else:
        cpu = from_linux(text_of(Path("/proc/cpuinfo")), Path("/sys"))
    memory = psutil.virtual_memory()
    return msgspec.structs.replace(
        cpu,
        architecture=platform.machine() or None,
        cores=psutil.cpu_count(logical=False),
        threads=psutil.cpu_count(),
        memory_mib=memory.total // MIB,
        free_memory_mib=memory.available // MIB,
    )


def from_linux(cpuinfo: str, sys_root: Path) -> Cpu:
    values = _pairs(cpuinfo)
    flags = set((values.get("flags") or values.get("Features") or "").split())
    caches = {
        f"L{text_of(cache / 'level')}": int(size[:-1])
        for cache in sorted(sys_root.glob("devices/system/cpu/cpu0/cache/index*"))
        if re.fullmatch(r"\d+K", size := text_of(cache / "size"))
        and text_of(cache / "type") != "Instruction"
    }
    return Cpu(
        name=label(values.get("model name") or values.get("Model")),
        avx2="avx2" in flags if flags else None,
        avx512="avx512f" in flags if flags else None,
        neon=bool(flags & {"asimd", "neon"}) if flags else None,
        caches_kib=caches,
        numa_nodes=len(list(sys_root.glob("devices/system/node/node[0-9]*"))) or None,
    )


def from_sysctl(output: str) -> Cpu:
    values = _pairs(output)
    if not values:
        return Cpu()
    caches = {}
    for level, key in (("L1", "l1dcachesize"), ("L2", "l2cachesize"), ("L3", "l3cachesize")):
        # Level 0 is Apple Silicon's performance cores.
        size = values.get(f"hw.perflevel0.{key}") or values.get(f"hw.{key}", "")
        if size.isdigit() and int(size):
            caches[level] = int(size) // 1024
    return Cpu(
        name=label(values.get("machdep.cpu.brand_string")),
        avx2=values.get("hw.optional.avx2_0") == "1",
        avx512=values.get("hw.optional.avx512f") == "1",
        neon="1" in (values.get("hw.optional.neon"), values.get("hw.optional.arm64")),
        caches_kib=caches,
        numa_nodes=1,
    )


def from_windows(output: str | None, has: Callable[[int], int], numa_nodes: int | None) -> Cpu:
    values = {}
    with contextlib.suppress(ValueError):
        values = json.loads(output or "{}")
    sizes = {level: values.get(f"{level}CacheSize") for level in ("L2", "L3")}
    return Cpu(
        name=label(values.get("Name")),
        avx2=bool(has(_PF_AVX2)),
        avx512=bool(has(_PF_AVX512F)),
        neon=bool(has(_PF_NEON)),
        caches_kib={level: size for level, size in sizes.items() if size},
        numa_nodes=numa_nodes,
    )


def _pairs(text: str) -> dict[str, str]:
    lines = (line.partition(":") for line in text.splitlines())
    return {key.strip(): value.strip() for key, colon, value in lines if colon}
