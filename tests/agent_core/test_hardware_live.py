"""Detection against stand-ins for the vendors' libraries and tools."""

import json
import os
import sys

import pytest

from agent_core.hardware import adl, cpu_report, detect, tools, wmi
from agent_core.hardware.mac_thermal import thermal_state
from protocol.heartbeat import Sensor
from tests.support.computers import Computer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the stand-ins are built for Linux")

SMI = "<nvidia_smi_log><gpu><product_name>From the tool</product_name></gpu></nvidia_smi_log>"
ADAPTERS = [
    {"Name": "AMD Radeon RX 7900 XTX", "PNPDeviceID": "PCI\\VEN_1002&DEV_744C\\6&A"},
    {"Name": "Radeon RX 580", "PNPDeviceID": "PCI\\VEN_1002&DEV_67DF\\4&B"},
    {"Name": "NVIDIA GeForce GTX 1080", "PNPDeviceID": "PCI\\VEN_10DE&DEV_1B80\\4&C"},
]


@pytest.fixture
def tool(tmp_path, monkeypatch):
    """Puts a program on the path that prints the given text, or runs the given script."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(detect.nvml.Session, "cards", lambda *_: [])

    def make(name, prints="", script='echo >>"$0.calls"; cat "$0.out"'):
        (tmp_path / f"{name}.out").write_text(prints)
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    for name in ("nvidia-smi", "rocm-smi"):
        make(name)
    return make


def nvidia_gpus(tmp_path, fake_drivers, **environment):
    computer = Computer(
        tmp_path / "pc", None, LD_LIBRARY_PATH=str(fake_drivers.parent), **environment
    )
    return [gpu for gpu in computer.json("hardware")["gpus"] if gpu["vendor"] == "nvidia"], computer


def test_nvml_gives_every_card_and_tells_heat_from_a_power_cap(tmp_path, fake_drivers):
    (new, old), computer = nvidia_gpus(tmp_path, fake_drivers)
    assert {key: value for key, value in new.items() if value} == {
        "vendor": "nvidia",
        "name": "Test Card",
        "architecture": "Ada Lovelace",
        "compute_capability": 8.9,
        "driver": "580.1",
        "memory_mib": 24_576,
        "free_memory_mib": 20_480,
        "utilisation_percent": 7,
        "encoder_percent": 72,
        "temperature_c": 61,
        "heat_throttled": True,
        "bandwidth_gb_s": 1008.1,
        "fp16_tflops": 82.58,
        "number_formats": ["fp16", "bf16", "int8", "fp8"],
        "eligible": True,
        "preferred": True,
        "score": 101,
    }
    assert (new["power_w"], new["decoder_percent"]) == (None, None)
    assert (old["power_w"], old["heat_throttled"], old["eligible"]) == (180.5, False, False)
    assert old["other_sensors"] == [{"name": "memory", "temperature_c": 70, "limit_c": 95}]
    assert (old["bandwidth_gb_s"], old["fp16_tflops"], old["number_formats"]) == (
        None,
        None,
        ["int8"],
    )
    assert old["reason"] in computer.run("hardware").stdout


@pytest.mark.parametrize(("mode", "names"), [("fail", ["From the tool"]), ("hang", [])])
def test_broken_nvml_falls_back_and_hung_nvml_is_given_up_on(
    tmp_path, fake_drivers, tool, mode, names
):
    tool("nvidia-smi", f"WARNING: infoROM is corrupted\n{SMI}")
    assert [gpu["name"] for gpu in nvidia_gpus(tmp_path, fake_drivers, FAKE_NVML=mode)[0]] == names


@pytest.mark.parametrize("script", ["exec sleep 600", "echo 'No devices were found'; exit 6"])
def test_one_tools_failure_does_not_hide_anothers_gpus(tmp_path, tool, monkeypatch, script):
    monkeypatch.setattr(tools, "TOOL_TIMEOUT_S", 1)
    tool("nvidia-smi", script=script)
    tool("rocm-smi", json.dumps({"card0": {"Card Series": "From ROCm"}}))
    assert [gpu.name for gpu in detect.Detector("linux", tmp_path).gpus()] == ["From ROCm"]


def test_sysfs_comes_before_rocm_smi_and_takes_names_from_libdrm(tmp_path, tool, monkeypatch):
    for card, pci_id in (
        ("card0", "8086:A7A0"),
        ("card1", "1002:744C"),
        ("card1-DP-1", "1002:744C"),
    ):
        (device := tmp_path / "class" / "drm" / card / "device").mkdir(parents=True)
        (device / "uevent").write_text(f"DRIVER=amdgpu\nPCI_ID={pci_id}\n")
        (device / "revision").write_text("0xcc\n")
    (tmp_path / "names").write_text("744C,\tC8,\tThe XTX\n744C,\tCC,\tThe XT\n")
    monkeypatch.setattr(detect, "_AMD_NAMES", tmp_path / "names")
    detector = detect.Detector("linux", tmp_path)
    assert [gpu.name for gpu in detector.gpus()] == ["The XT"]
    (tmp_path / "names").unlink()
    assert [gpu.name for gpu in detector.gpus()] == ["The XT"]
    assert not (tmp_path / "rocm-smi.calls").exists()


def test_windows_lists_adapters_once_and_prefers_nvidias_own_tools(tmp_path, tool):
    tool("powershell", json.dumps(ADAPTERS))
    detector = detect.Detector("win32", clock=iter([0, 100]).__next__)
    assert [gpu.architecture for gpu in detector.gpus()] == ["gfx1100", "gfx803", "Pascal or older"]
    tool("nvidia-smi", SMI)
    assert [gpu.name for gpu in detector.gpus()][:2] == ["From the tool", "AMD Radeon RX 7900 XTX"]
    assert (tmp_path / "powershell.calls").read_text() == "\n"


def test_useless_tools_are_tried_ever_more_rarely_and_useful_ones_seldom(tmp_path, tool):
    tool("nvidia-smi", "NVIDIA-SMI has failed")
    tool("rocm-smi", json.dumps({"card0": {"Card Series": "From ROCm"}}))
    detector = detect.Detector("linux", tmp_path, clock=iter(range(100)).__next__)
    assert {gpu.name for _ in range(100) for gpu in detector.gpus(in_use=True)} == {"From ROCm"}
    calls = [len((tmp_path / f"{name}-smi.calls").read_text()) for name in ("nvidia", "rocm")]
    assert calls == [4, 20]


def test_adl_adds_the_true_memory_and_the_sensors(fake_drivers):
    adapters = wmi.from_json(ADAPTERS)
    new, old, other = adl.Sensors(str(fake_drivers)).added_to(adapters, 0)
    assert (new.memory_mib, new.free_memory_mib, new.utilisation_percent) == (24_576, 24_000, 0)
    assert (new.temperature_c, new.other_sensors, new.power_w) == (
        55,
        (Sensor("junction", 95),),
        310,
    )
    assert (old.memory_mib, old.free_memory_mib, old.temperature_c) == (8192, None, 47)
    assert (new.bandwidth_gb_s, old.bandwidth_gb_s) == (960, None)
    assert other == adapters[2].gpu


def test_a_mac_reports_the_systems_thermal_state(tool, fake_drivers, monkeypatch):
    tool("system_profiler", json.dumps({"SPDisplaysDataType": [{"sppci_model": "Apple M4"}]}))
    monkeypatch.setattr(detect, "thermal_state", lambda: thermal_state(str(fake_drivers)))
    (gpu,) = detect.Detector("darwin").gpus()
    assert (gpu.vendor, gpu.thermal_state, gpu.temperature_c) == ("apple", "serious", None)


def test_this_cpu_is_described():
    cpu = cpu_report.describe_cpu()
    assert 1 <= cpu.cores <= cpu.threads == os.cpu_count()
    assert cpu.memory_mib == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20
    assert cpu.neon is (cpu.architecture == "aarch64")


def test_each_systems_way_of_describing_a_cpu(tmp_path):
    for index, values in enumerate(["1 Data 48K", "1 Instruction 32K", "2 Unified 1024K"]):
        (cache := tmp_path / f"devices/system/cpu/cpu0/cache/index{index}").mkdir(parents=True)
        for name, value in zip(("level", "type", "size"), values.split(), strict=True):
            (cache / name).write_text(value + "\n")
    linux = cpu_report.from_linux("model name\t: Zen\nflags\t\t: sse avx2 avx512_bf16\n", tmp_path)
    mac = cpu_report.from_sysctl(
        "hw.optional.arm64: 1\nhw.perflevel0.l2cachesize: 16777216\nhw.l2cachesize: 4194304\n"
        "machdep.cpu.brand_string: Apple M2\n"
    )
    windows = cpu_report.from_windows(
        '{"Name": "Core ", "L3CacheSize": 30720}', {40, 41}.__contains__, 2
    )
    assert [(c.name, c.avx2, c.avx512, c.neon, c.caches_kib) for c in (linux, mac, windows)] == [
        ("Zen", True, False, False, {"L1": 48, "L2": 1024}),
        ("Apple M2", False, False, True, {"L2": 16_384}),
        ("Core", True, True, False, {"L3": 30_720}),
    ]
    assert cpu_report.from_linux("", tmp_path / "none") == cpu_report.Cpu()
