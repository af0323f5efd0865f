"""What follows from a GPU's name or PCI id, and no tool reports."""

import functools
import re
from importlib import resources
from typing import Literal

import msgspec

from protocol.heartbeat import GpuState

BEFORE_VOLTA = "Pascal or older"

_FIRST_VOLTA_ID = 0x1D81
_INTEGRATED = {
    "nvidia": r"\bGB10\b|tegra|\borin\b|\bthor\b|xavier",
    "amd": r"radeon(\(tm\))? (\d{3}m|\d{4}s)\b|radeon(\(tm\))? (r\d |(rx )?vega \d+ )?graphics",
    "intel": r"^(?!.*\barc(\(tm\))? (pro )?[ab]\d)",
    "apple": "",
    "qualcomm": "",
}


class _Chip(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    target: str
    ids: tuple[tuple[int, int], ...]  # inclusive ranges
    apu: bool = False
    rocm: tuple[Literal["linux", "windows"], ...] = ()


class _Table(msgspec.Struct, frozen=True):
    version: Literal[1]
    chip: tuple[_Chip, ...]


def completed(gpu: GpuState, device_id: int | None, system: str | None = None) -> GpuState:
    """Fill in the architecture, unified memory and ROCm support. `system` is where it runs."""
    unified = gpu.unified_memory or bool(
        gpu.vendor in _INTEGRATED and re.search(_INTEGRATED[gpu.vendor], gpu.name or "", re.I)
    )
    architecture, rocm = gpu.architecture, None
    if gpu.vendor == "amd" and (chip := _amd_chip(device_id, architecture)):
        unified, architecture = chip.apu, chip.target
        rocm = system in chip.rocm
    elif gpu.vendor == "nvidia" and device_id is not None and device_id < _FIRST_VOLTA_ID:
        architecture = architecture or BEFORE_VOLTA
    return msgspec.structs.replace(
        gpu,
        architecture=architecture,
        rocm_supported=rocm,
        unified_memory=unified,
        unified_memory_mib=gpu.unified_memory_mib if unified else None,
    )


def _amd_chip(device_id: int | None, target: str | None) -> _Chip | None:
    chips = _amd_chips()
    by_id = (c for c in chips if any(low <= (device_id or 0) <= high for low, high in c.ids))
    return next(by_id, None) or next((chip for chip in chips if chip.target == target), None)


@functools.cache
def _amd_chips() -> tuple[_Chip, ...]:
    text = resources.files("assets").joinpath("amd_gpus.toml").read_bytes()
    return msgspec.toml.decode(text, type=_Table).chip
