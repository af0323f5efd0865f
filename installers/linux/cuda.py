"""NVIDIA's toolkit, for the package that carries CUDA."""

from pathlib import Path

from installers.project import cache, run

# The last release that compiles for the GTX 900 and 1000 series.
_VERSION = "cuda-version=12.9"
_PACKAGES = (_VERSION, "cuda-nvcc-impl", "cuda-driver-dev", "cuda-nvml-dev", "libcublas-dev")


def toolkit() -> Path:
    return cache() / "linux-cuda"


def defines(compiler: str) -> list[str]:
    """Fetch the toolkit if need be, and return what tells CMake of it."""
    if not (nvcc := toolkit() / "bin/nvcc").exists():
        channel = ("--override-channels", "-c", "conda-forge")
        run("micromamba", "create", "-y", "-q", "-p", toolkit(), *channel, *_PACKAGES)
    return [
        f"-DCMAKE_CUDA_COMPILER={nvcc}",
        f"-DCMAKE_CUDA_HOST_COMPILER={compiler}",
        "-DGGML_CUDA_NCCL=OFF",
    ]
