"""The first NVIDIA card as its driver sees it, and a PyTorch program that stands for a game."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

import pynvml

from agent_core.hardware.values import MIB
from protocol.errors import LendwattError

_FRAME_S = 1 / 60
_FREED_WITHIN_BYTES = 64 * MIB
_PATIENCE_S = 30

# Each line gives the share of every frame to compute for, and the bytes of memory to hold.
_GAME = f"""
import select, sys, time, torch
scene = torch.randn(4096, 4096, dtype=torch.half, device="cuda")
(scene @ scene).sum().item()
print(flush=True)
for line in sys.stdin:
    share, held_bytes = map(float, line.split())
    held = None
    torch.cuda.empty_cache()
    held = torch.empty(int(held_bytes), dtype=torch.uint8, device="cuda")
    print(flush=True)
    while share and not select.select([sys.stdin], [], [], 0)[0]:
        began = time.perf_counter()
        while time.perf_counter() - began < share * {_FRAME_S}:
            for _ in range(4):
                scene @ scene
            torch.cuda.synchronize()
        time.sleep(max(began + {_FRAME_S} - time.perf_counter(), 0))
"""


class Card:
    def __init__(self) -> None:
        try:
            pynvml.nvmlInit()
            self._handle = pynvml.nvmlDeviceGetHandleByIndex(0)
        except pynvml.NVMLError as error:
            raise LendwattError(f"This needs an NVIDIA card and its driver ({error}).") from None
        self.name = str(pynvml.nvmlDeviceGetName(self._handle))
        self.driver = str(pynvml.nvmlSystemGetDriverVersion())

    @property
    def free_bytes(self) -> int:
        return int(pynvml.nvmlDeviceGetMemoryInfo(self._handle).free)

    def wait_until_free(self, free_bytes: int) -> None:
        deadline_s = time.monotonic() + _PATIENCE_S
        while self.free_bytes < free_bytes - _FREED_WITHIN_BYTES:
            if time.monotonic() > deadline_s:
                raise LendwattError(f"The GPU's memory was not free after {_PATIENCE_S} seconds.")
            time.sleep(0.005)


class Game:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin
        assert process.stdout
        self.pid, self._orders, self._replies = process.pid, process.stdin, process.stdout
        self._wait()

    def play(self, share: float, held_bytes: int = 0) -> None:
        self._orders.write(f"{share} {held_bytes}\n".encode())
        self._orders.flush()
        self._wait()

    def _wait(self) -> None:
        if not self._replies.readline():
            raise LendwattError("The game ended, so give --torch a Python with PyTorch for CUDA.")


@contextmanager
def started_game(python: str) -> Iterator[Game]:
    """It has the GPU open, and does nothing yet."""
    pipe = subprocess.PIPE
    with subprocess.Popen([python, "-c", _GAME], stdin=pipe, stdout=pipe) as process:
        try:
            yield Game(process)
        finally:
            process.kill()
