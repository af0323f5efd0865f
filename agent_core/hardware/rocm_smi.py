"""Reads `rocm-smi --json`, whose keys change case and wording between versions."""

import re
from collections.abc import Mapping
from typing import Any

from agent_core.hardware.families import completed
from agent_core.hardware.values import first, hexadecimal, label, mebibytes, number, remainder
from protocol.heartbeat import GpuState, Sensor

ARGUMENTS = ("--showallinfo", "--showmeminfo", "all", "--json")

_CARD = re.compile(r"card(\d+)")
_POWER_KEYS = ("average graphics package power (w)", "current socket graphics package power (w)")


def is_report(document: Any) -> bool:
    return isinstance(document, dict) and any(map(_CARD.fullmatch, document))


def from_json(document: Mapping[str, Any]) -> list[GpuState]:
    driver = label(_lower(document.get("system")).get("driver version"))
    return [_read(_lower(card), driver) for key, card in document.items() if _CARD.fullmatch(key)]


def _read(card: dict[str, Any], driver: str | None) -> GpuState:
    value = card.get
    vram = mebibytes(value("vram total memory (b)"), "b") or None
    gtt = mebibytes(value("gtt total memory (b)"), "b")
    edge, junction, memory = (
        number(value(f"temperature (sensor {name}) (c)")) for name in ("edge", "junction", "memory")
    )
    others = {"junction": junction, "memory": memory}
    gpu = GpuState(
        vendor="amd",
        name=label(value("card series")) or label(value("device name")),
        architecture=label(value("gfx version")),
        driver=driver,
        memory_mib=vram,
        free_memory_mib=remainder(vram, mebibytes(value("vram total used memory (b)"), "b")),
        unified_memory_mib=(vram or 0) + gtt if gtt else None,
        utilisation_percent=number(value("gpu use (%)")),
        temperature_c=edge,
        other_sensors=tuple(Sensor(name, c) for name, c in others.items() if c is not None),
        power_w=first(*(number(value(key)) for key in _POWER_KEYS)),
    )
    return completed(gpu, hexadecimal(value("device id") or value("gpu id")), "linux")


def _lower(section: Any) -> dict[str, Any]:
    return (
        {key.lower(): value for key, value in section.items()} if isinstance(section, dict) else {}
    )
