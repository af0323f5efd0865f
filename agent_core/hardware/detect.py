"""Asks this machine for its GPUs, every source at once and none for long."""

import contextlib
import json
import sys
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path

import msgspec
import psutil

from agent_core.hardware import adl, amd_sysfs, nvml, rocm_smi, system_profiler, wmi
from agent_core.hardware.capture import MALFORMED, parse_output
from agent_core.hardware.mac_thermal import thermal_state
from agent_core.hardware.tools import TOOL_TIMEOUT_S, output_of, powershell
from agent_core.hardware.values import MIB
from agent_core.threads import in_background
from protocol.heartbeat import GpuState

_PATIENCE_S = TOOL_TIMEOUT_S + 0.5  # a tool is killed before its thread is given up on
_AMD_NAMES = Path("/usr/share/libdrm/amdgpu.ids")

Source = Callable[[], list[GpuState]]


class Detector:
    def __init__(self, platform: str = sys.platform, sys_root: Path = Path("/sys")) -> None:
        self._sys_root = sys_root
        self._sources: list[Source] = {
            "darwin": [self._mac],
            "win32": [self._nvidia, self._windows],
        }.get(platform, [self._nvidia, self._amd_on_linux])
        self._asking: dict[Source, Future[list[GpuState]]] = {}
        # Slow to list and the same from one reading to the next.
        self._adapters: list[wmi.Adapter] = []
        self._mac_gpus: list[GpuState] = []

    def gpus(self) -> list[GpuState]:
        for source in self._sources:
            # A driver that hangs keeps one thread, and is not asked again until it answers.
            if source not in self._asking or self._asking[source].done():
                self._asking[source] = in_background(source)
        wait(self._asking.values(), _PATIENCE_S)
        found: list[GpuState] = []
        for answer in self._asking.values():
            with contextlib.suppress(*MALFORMED, OSError):
                # WMI lists NVIDIA's cards too, but knows less than NVIDIA's own tools.
                known = {gpu.vendor for gpu in found}
                found += [gpu for gpu in answer.result(timeout=0) if gpu.vendor not in known]
        return found

    def _nvidia(self) -> list[GpuState]:
        gpus = nvml.read_gpus()
        if gpus is None:
            gpus = _gpus_from("nvidia-smi", "-q", "-x")
        main_mib = psutil.virtual_memory().total // MIB
        return [
            msgspec.structs.replace(g, memory_mib=None, unified_memory_mib=main_mib)
            if g.unified_memory
            else g
            for g in gpus
        ]

    def _amd_on_linux(self) -> list[GpuState]:
        from_kernel = amd_sysfs.read_gpus(self._sys_root, _AMD_NAMES)
        return from_kernel or _gpus_from("rocm-smi", *rocm_smi.ARGUMENTS)

    def _windows(self) -> list[GpuState]:
        if not self._adapters and (output := powershell(wmi.QUERY)):
            self._adapters = wmi.from_json(json.loads(output))
        return adl.with_sensors(self._adapters)

    def _mac(self) -> list[GpuState]:
        sections = (system_profiler.DISPLAYS, system_profiler.HARDWARE)
        self._mac_gpus = self._mac_gpus or _gpus_from("system_profiler", "-json", *sections)
        state = thermal_state()
        return [msgspec.structs.replace(gpu, thermal_state=state) for gpu in self._mac_gpus]


def _gpus_from(program: str, *arguments: str) -> list[GpuState]:
    output = output_of(program, *arguments)
    return parse_output(output) if output else []
