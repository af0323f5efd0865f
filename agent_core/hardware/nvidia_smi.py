"""Reads `nvidia-smi -q -x` and `nvidia-smi --query-gpu=... --format=csv`."""

import csv
import re
from collections.abc import Iterable
from itertools import dropwhile
from xml.etree import ElementTree

from agent_core.hardware.families import completed
from agent_core.hardware.values import first, hexadecimal, label, mebibytes, number
from protocol.heartbeat import GpuState, Sensor

# Drivers disagree on the tags. Those for the memory and the module repeat the names elsewhere.
_POWER_GROUPS = ("gpu_power_readings", "power_readings")
_POWER_TAGS = ("power_draw", "average_power_draw", "instant_power_draw")
_POWER_COLUMNS = ("power.draw", "power.draw.average", "power.draw.instant")
_MOST_LINES_BEFORE_HEADER = 20


def from_xml(text: str) -> list[GpuState]:
    # Warnings may come before the document. Starting at the root also leaves out any entities.
    start, end = text.index("<nvidia_smi_log"), text.rindex(">") + 1
    try:
        root = ElementTree.fromstring(text[start:end])
    except ElementTree.ParseError as error:
        raise ValueError(str(error)) from None
    driver = label(root.findtext("driver_version"))
    return [_from_element(element, driver) for element in root.findall("gpu")]


def _from_element(element: ElementTree.Element, driver: str | None) -> GpuState:
    text = element.findtext
    slowdowns = (e.text for e in element.findall("*/*") if e.tag.endswith("thermal_slowdown"))
    gpu = GpuState(
        vendor="nvidia",
        name=label(text("product_name")),
        architecture=label(text("product_architecture")),
        driver=driver,
        memory_mib=mebibytes(text("fb_memory_usage/total")) or None,
        free_memory_mib=mebibytes(text("fb_memory_usage/free")),
        utilisation_percent=number(text("utilization/gpu_util")),
        encoder_percent=number(text("utilization/encoder_util")),
        decoder_percent=number(text("utilization/decoder_util")),
        temperature_c=number(text("temperature/gpu_temp")),
        other_sensors=_memory_sensor(
            text("temperature/memory_temp"), text("temperature/gpu_temp_max_mem_threshold")
        ),
        heat_throttled=_any_active(slowdowns),
        power_w=first(*(number(text(f"{g}/{tag}")) for g in _POWER_GROUPS for tag in _POWER_TAGS)),
    )
    return completed(gpu, hexadecimal(text("pci/pci_device_id")))


def is_csv(text: str) -> bool:
    return any(map(_is_header, text.splitlines()[:_MOST_LINES_BEFORE_HEADER]))


def _is_header(line: str) -> bool:
    """The command itself is often pasted above its output, and names the same columns."""
    return "--query-gpu" not in line and bool({"name", "memory.total"} & set(_columns(line)))


def from_csv(text: str) -> list[GpuState]:
    filled = (line for line in text.splitlines() if re.search(r"[^\W_]", line))
    header, *lines = dropwhile(lambda line: not _is_header(line), filled)
    columns = _columns(header)
    rows = list(csv.reader(lines, delimiter=_delimiter(header), skipinitialspace=True))
    if not rows or any(len(row) != len(columns) for row in rows):
        raise ValueError("its rows do not match its header")
    return [_from_row(dict(zip(columns, row, strict=True))) for row in rows]


def _from_row(row: dict[str, str]) -> GpuState:
    cell = row.get
    gpu = GpuState(
        vendor="nvidia",
        name=label(cell("name")),
        compute_capability=number(cell("compute_cap")),
        driver=label(cell("driver_version")),
        memory_mib=mebibytes(cell("memory.total")) or None,
        free_memory_mib=mebibytes(cell("memory.free")),
        utilisation_percent=number(cell("utilization.gpu")),
        encoder_percent=number(cell("utilization.encoder")),
        decoder_percent=number(cell("utilization.decoder")),
        temperature_c=number(cell("temperature.gpu")),
        other_sensors=_memory_sensor(cell("temperature.memory"), None),
        heat_throttled=_any_active(v for k, v in row.items() if k.endswith("thermal_slowdown")),
        power_w=first(*(number(cell(column)) for column in _POWER_COLUMNS)),
    )
    return completed(gpu, hexadecimal(cell("pci.device_id")))


def _delimiter(header: str) -> str:
    return max(",;\t", key=header.count)  # a spreadsheet may have saved it again


def _columns(header: str) -> list[str]:
    cells = header.lower().split(_delimiter(header))
    return [re.sub(r"\[.*\]", "", cell).strip(' "') for cell in cells]


def _memory_sensor(reading: str | None, limit: str | None) -> tuple[Sensor, ...]:
    value = number(reading)
    return () if value is None else (Sensor("memory", value, number(limit)),)


def _any_active(states: Iterable[str | None]) -> bool | None:
    known = {(state or "").strip() for state in states} & {"Active", "Not Active"}
    return "Active" in known if known else None
