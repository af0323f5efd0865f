"""A GPU runtime that is there and does not work, in real workers."""

import asyncio
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from agent_core.devices.book import DeviceBook
from agent_core.home import Home
from agent_core.lending import survey
from agent_core.lending.loader import Loader
from agent_core.lending.ways import Way
from agent_core.owner.settings import Settings
from agent_core.workers.causes import is_driver_error, ran_out_of_memory
from agent_core.workers.process import probe_runtime
from app.tray.words import for_app
from backends.runtimes import Adapter, Runtime, built_runtimes, library_folder
from backends.worker.messages import Device, Ready
from protocol.errors import LendwattError
from protocol.heartbeat import GpuState
from tests.support.fakes import served_model
from tests.support.helpers import SETUP, WINDOWS, need_programs

CARD = GpuState(vendor="nvidia", name="Card")
TERMS = survey.terms_of(Settings(), barred=())


@pytest.fixture
def libraries(tmp_path, monkeypatch):
    """This build's libraries without its GPU runtimes."""
    folder = tmp_path / "lib"
    folder.mkdir()
    for file in library_folder().iterdir():
        if not any(name in file.name for name in ("cuda", "hip", "vulkan")):
            (shutil.copy if WINDOWS else os.symlink)(file, folder / file.name)
    monkeypatch.setenv("LLAMA_CPP_LIB_PATH", str(folder))
    return folder


def compile_library(target, code, *flags):
    need_programs("cc")
    command = ["cc", "-shared", "-fPIC", "-o", target, "-x", "c", "-", *flags]
    subprocess.run(command, input=code, text=True, check=True)


def needs_a_missing_driver(plug_in):
    driver = plug_in.with_name("libabsent.so")
    compile_library(driver, "void drive(void) {}")
    code = "void drive(void); void ggml_backend_init(void) { drive(); }"
    compile_library(plug_in, code, f"-L{driver.parent}", "-labsent")
    driver.unlink()


def crashes(plug_in):
    compile_library(plug_in, "void ggml_backend_init(void) { __builtin_trap(); }")


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda plug_in: None, f"is for the CPU only, so run `{SETUP} gpu`"),
        (needs_a_missing_driver, "CUDA does not start (libabsent.so: cannot open shared"),
        (crashes, "CUDA does not start (it crashed"),
    ],
    ids=["not built", "no driver", "crash"],
)
def test_the_cpu_takes_over_and_the_reason_reaches_the_app_whole(libraries, tmp_path, make, words):
    make(libraries / "libggml-cuda.so")
    if "Metal" in built_runtimes():
        pytest.skip("Metal is part of every build on a Mac")
    found = survey.take_survey(Home(tmp_path / "home", tmp_path / "models"), TERMS, [CARD])
    assert [device.name for device in found.devices] == ["CPU"]
    assert words in for_app(found.notice)


def test_a_runtime_that_lists_a_gpu_and_then_fails_on_it_is_set_aside(tmp_path, monkeypatch):
    def probe_devices(barred, *_):
        if "CUDA" not in barred:
            raise LendwattError("llama.cpp does not start (CUDA error: unknown), so install it.")
        return [Device.cpu()]

    listing = Runtime("CUDA", (Adapter("CUDA0", "Card"),))
    monkeypatch.setattr(survey, "built_runtimes", lambda: ["CUDA"])
    monkeypatch.setattr(survey, "probe_runtime", lambda *_: listing)
    monkeypatch.setattr(survey, "probe_devices", probe_devices)
    monkeypatch.setattr(survey, "gpus_lost_to_sandbox", lambda *_: [])
    found = survey.take_survey(Home(tmp_path / "home", tmp_path / "models"), TERMS, [CARD])
    assert not found.gpu_names
    assert "CUDA does not start (CUDA error: unknown)" in found.notice


def test_a_model_that_does_not_load_on_the_gpu_moves_to_the_cpu(tmp_path, monkeypatch):
    card = Device(name="Card", gpu=True, free_bytes=2**33, total_bytes=2**33)
    cpu = Device(name="CPU", gpu=False, free_bytes=2**33, total_bytes=2**33)
    monkeypatch.setattr(survey, "probe_devices", lambda *_: [card, cpu])
    home, manifest = Home(tmp_path, tmp_path), served_model().manifest
    loader = Loader(home, DeviceBook(home), TERMS, survey.Survey((card, cpu), None, None))
    way = Way("llama.cpp", manifest.variants[0])
    model = SimpleNamespace(way=way, variant=way.variant, manifest=manifest)

    def plan():
        model.place = asyncio.run(loader.plan(model, [Path("weights"), Path("tokenizer")], []))[0]
        return model.place

    assert not loader.falls_back(model, plan(), "unable to allocate CUDA0 buffer")
    assert loader.falls_back(model, plan(), "no kernel image is available")
    assert not plan().on_gpu
    assert not loader.falls_back(model, plan(), "no kernel image is available")
    loader.judge(model, Ready(context_tokens=1, slots=1))
    assert "(no kernel image is available)" in loader.suspicions[model.variant.id]


@pytest.mark.parametrize(
    ("error", "for_want_of_memory"),
    [
        ("out of memory", True),
        ("the resource allocation failed", True),
        ("an illegal memory access was encountered", False),
    ],
)
def test_a_cuda_error_is_named_so_that_a_full_card_is_not_taken_for_a_faulty_one(
    libraries, tmp_path, error, for_want_of_memory
):
    """The plug-in fails as ggml's does: the cause goes to the log, and the abort lacks it."""
    code = f"""
    void ggml_log_internal(int, const char *, ...);
    void ggml_abort(const char *, int, const char *, ...);
    void ggml_backend_init(void) {{
        ggml_log_internal(4, "CUDA error: {error}\\n");
        ggml_log_internal(4, "  current device: 0, in function alloc at ggml-cuda.cu:1\\n");
        ggml_abort("ggml-cuda.cu", 119, "CUDA error");
    }}"""
    compile_library(libraries / "libggml-cuda.so", code, f"-L{libraries}", "-lggml-base")
    confinement = survey.confinement_for(Home(tmp_path / "home", tmp_path / "models"), True)
    cause = probe_runtime("CUDA", confinement).problem
    assert cause == f"CUDA error: {error}"
    assert is_driver_error(cause)
    assert ran_out_of_memory(cause) is for_want_of_memory
