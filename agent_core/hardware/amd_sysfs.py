"""AMD GPUs on Linux, from the kernel's own files."""

import re
from pathlib import Path

from agent_core.hardware.families import completed
from agent_core.hardware.tools import text_of
from agent_core.hardware.values import first, hexadecimal, label, mebibytes, number, remainder
from protocol.heartbeat import GpuState, Sensor

_AMD = 0x1002


def read_gpus(sys_root: Path, names_file: Path | None = None) -> list[GpuState]:
    """`names_file` is libdrm's list of product names, which sysfs itself lacks."""
    cards = (card for card in sys_root.glob("class/drm/card*") if card.name[4:].isdigit())
    devices = (card / "device" for card in sorted(cards, key=lambda card: int(card.name[4:])))
    return [gpu for device in devices if (gpu := _read(device, names_file))]


def _read(device: Path, names_file: Path | None) -> GpuState | None:
    uevent = dict(line.partition("=")[::2] for line in text_of(device / "uevent").splitlines())
    vendor_id, _, device_text = uevent.get("PCI_ID", "").partition(":")
    if hexadecimal(vendor_id or text_of(device / "vendor")) != _AMD:
        return None
    device_id = hexadecimal(device_text or text_of(device / "device"))
    vram, used, gtt = (
        mebibytes(text_of(device / f"mem_info_{name}"), "b")
        for name in ("vram_total", "vram_used", "gtt_total")
    )
    hwmon = min(device.glob("hwmon/hwmon*"), default=device / "hwmon")
    sensors = _sensors(hwmon)
    core = next((sensor for sensor in sensors if sensor.name == "edge"), None)
    watts = (number(text_of(hwmon / f"power1_{kind}"), 1e6) for kind in ("average", "input"))
    listed = names_file and _listed_name(names_file, device_id, text_of(device / "revision"))
    gpu = GpuState(
        vendor="amd",
        name=label(text_of(device / "product_name") or listed),
        driver=label(uevent.get("DRIVER")),
        memory_mib=vram or None,
        free_memory_mib=remainder(vram, used),
        unified_memory_mib=(vram or 0) + gtt if gtt else None,
        utilisation_percent=number(text_of(device / "gpu_busy_percent")),
        temperature_c=core.temperature_c if core else None,
        other_sensors=tuple(sensor for sensor in sensors if sensor is not core),
        power_w=first(*watts),
    )
    return completed(gpu, device_id, "linux")


def _sensors(hwmon: Path) -> list[Sensor]:
    sensors = []
    for path in sorted(hwmon.glob("temp[0-9]_input")):
        stem = path.name.removesuffix("_input")
        if (value := number(text_of(path), 1000)) is not None:
            # The old driver has one sensor, with no label.
            name = label(text_of(hwmon / f"{stem}_label")) or ("edge" if stem == "temp1" else stem)
            limit = number(text_of(hwmon / f"{stem}_crit"), 1000) or None
            sensors.append(Sensor("memory" if name == "mem" else name, value, limit))
    return sensors


def _listed_name(names_file: Path, device_id: int | None, revision: str) -> str | None:
    line = rf"^{device_id or 0:04X},\s*{hexadecimal(revision) or 0:02X},\s*(.+)$"
    match = re.search(line, text_of(names_file), re.MULTILINE | re.IGNORECASE)
    return match[1] if match else None
