"""Starts llama.cpp, keeps its error messages, and asks it what it can compute on."""

import contextlib
import ctypes
import functools
import os
import re
import sys
from collections import deque
from collections.abc import Collection
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import llama_cpp
from llama_cpp._ctypes_extensions import load_shared_library

from backends.llama.processor import cpu_library
from backends.runtimes import RUNTIMES, Adapter, Runtime, built_runtimes, library_of
from backends.worker.messages import Device
from protocol.fields import MAX_NAME_CHARS, one_line

_LOG_LEVEL_ERROR = 4
_CARD, _INTEGRATED = 1, 2  # ggml_backend_dev_type
_REGISTERED_AS = {"Metal": "MTL"}

recent_errors: deque[str] = deque(maxlen=4)


def _keep_errors(level: int, text: bytes, _: object) -> None:
    if level == _LOG_LEVEL_ERROR:
        recent_errors.append(text.decode(errors="replace").strip())


def _say_last_words(message: bytes) -> None:
    """ggml aborts with just "CUDA error". Only its log says whether memory ran out."""
    logged = (error for error in reversed(recent_errors) if re.match(r"\w+ error: ", error))
    print(next(logged, message.decode(errors="replace")), file=sys.stderr, flush=True)


_log_callback = llama_cpp.llama_log_callback(_keep_errors)
_abort_callback = ctypes.CFUNCTYPE(None, c_char_p)(_say_last_words)


@functools.cache
def start() -> None:
    """Enough for the CPU. A GPU's runtime is loaded when it is first asked for."""
    llama_cpp.llama_log_set(_log_callback, c_void_p())
    _ggml("ggml_set_abort_callback", c_void_p, c_void_p)(_abort_callback)
    # Left to itself, llama.cpp would look for plug-ins in the working folder.
    if not _backend("CPU", cpu_library()):
        raise OSError(_last_error("its CPU library does not load"))
    llama_cpp.llama_backend_init()


def describe_runtime(name: str) -> Runtime:
    """It takes no memory on any GPU."""
    adapters, problem = _open_runtime(name)
    return Runtime(name, tuple(adapters.values()), problem)


def usable_gpus(barred: Collection[str]) -> dict[int, Device]:
    """By ggml's handle: the cards of the best runtime that has any, or its integrated GPUs.

    `barred` holds names and keys of GPUs, and names of runtimes.
    """
    for runtime in (name for name in built_runtimes() if name not in barred):
        listed = _open_runtime(runtime)[0].items()
        allowed = {h: a for h, a in listed if a.name not in barred and a.key not in barred}
        cards = {handle: adapter for handle, adapter in allowed.items() if not adapter.integrated}
        if chosen := cards or allowed:
            return {h: _measured(h, adapter, runtime) for h, adapter in chosen.items()}
    return {}


def main_memory() -> int:
    """The buffer type by which a tensor is kept off the GPU."""
    return int(_ggml("ggml_backend_cpu_buffer_type", c_void_p)())


@functools.cache
def _open_runtime(name: str) -> tuple[dict[int, Adapter], str]:
    start()
    backend = _backend(_REGISTERED_AS.get(name, name), library_of(RUNTIMES[name]))
    count = _ggml("ggml_backend_reg_dev_count", c_size_t, c_void_p)(backend) if backend else 0
    adapters = {}
    for index in range(count):
        device = _ggml("ggml_backend_reg_dev_get", c_void_p, c_void_p, c_size_t)(backend, index)
        kind = _ggml("ggml_backend_dev_type", c_int, c_void_p)(device)
        if kind in (_CARD, _INTEGRATED):
            key = _ggml("ggml_backend_dev_name", c_char_p, c_void_p)(device).decode()
            description = _ggml("ggml_backend_dev_description", c_char_p, c_void_p)(device)
            shares_memory = kind == _INTEGRATED or name == "Metal"
            adapters[device] = Adapter(key, _plain_name(description), shares_memory)
    return adapters, "" if adapters else _last_error("its driver lists no GPU")


def _backend(name: str, plug_in: Path | None) -> int | None:
    """One that is linked in, or else its plug-in."""
    found: int | None = _ggml("ggml_backend_reg_by_name", c_void_p, c_char_p)(name.encode())
    if not found and plug_in:
        found = _ggml("ggml_backend_load", c_void_p, c_char_p)(_loadable(plug_in))
    return found


def _loadable(plug_in: Path) -> bytes:
    """On Windows ggml reads a path in a code page, which may lack some of its letters."""
    if sys.platform != "win32" or str(plug_in).isascii():
        return os.fsencode(plug_in)
    with contextlib.suppress(OSError):  # ggml will say so
        ctypes.CDLL(str(plug_in), winmode=0)  # once it is loaded, Windows finds it by name
        return plug_in.name.encode()
    return os.fsencode(plug_in)


def _last_error(otherwise: str) -> str:
    """Without the function and the path that ggml begins with."""
    said = recent_errors.pop() if recent_errors else otherwise
    recent_errors.clear()
    if said.endswith("ggml_backend_init returned NULL"):
        return "no driver for it answers"
    said = re.sub(r"^\w+: (failed to (load .*?\.(so|dll|dylib)|initialize \w+): ?)?", "", said)
    return one_line(said, 200).rstrip(".") or "a library that it needs is missing"


def _measured(handle: int, adapter: Adapter, runtime: str) -> Device:
    free, total = c_size_t(), c_size_t()
    measure = _ggml("ggml_backend_dev_memory", None, c_void_p, c_void_p, c_void_p)
    measure(handle, ctypes.byref(free), ctypes.byref(total))
    if runtime == "Metal":  # it does not know what other programs hold
        free.value = min(free.value, Device.cpu().free_bytes)
    return Device(
        name=adapter.name,
        gpu=True,
        free_bytes=free.value,
        total_bytes=total.value,
        key=adapter.key,
        runtime=runtime,
        integrated=adapter.integrated,
    )


def _plain_name(description: bytes) -> str:
    """As the vendor's tools give it. Mesa adds its driver and the chip: `... (RADV NAVI31)`."""
    name = re.sub(r" \((RADV|NVK) [^)]*\)$", "", description.decode(errors="replace"))
    return one_line(name, MAX_NAME_CHARS) or "GPU"


def _ggml(name: str, result: Any, *arguments: Any) -> Any:
    """Bind a ggml function that llama-cpp-python does not."""
    # Through libllama's own handle, since opening libggml by name can load a second copy.
    function = getattr(llama_cpp.llama_cpp._lib, name, None)
    if function is None:  # Windows looks only in the library that is named.
        folder = llama_cpp.llama_cpp._base_path
        libraries = (load_shared_library(stem, folder) for stem in ("ggml", "ggml-base"))
        function = next(getattr(lib, name) for lib in libraries if hasattr(lib, name))
    function.restype, function.argtypes = result, arguments
    return function
