"""How many cores there are, and how many a worker takes."""

import os

import psutil

_MOST_USEFUL_THREADS = 16  # beyond this, memory bandwidth is the limit


def usable_cores() -> int:
    cores = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    affinity = getattr(psutil.Process(), "cpu_affinity", None)  # macOS has none
    return min(cores, len(affinity())) if affinity else cores


def default_threads(cores: int) -> int:
    """ggml's threads spin while they wait, and collapse if they share cores. One is left over."""
    return min(max(cores - 1, 1), _MOST_USEFUL_THREADS)
