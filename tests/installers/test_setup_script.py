"""`scripts/setup` refuses a build that could only fail, before it has begun."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.helpers import ROOT, need_programs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux builds CUDA with it")


@pytest.mark.parametrize(
    ("headers", "builds"),
    [(["cublas_v2.h"], False), (["nvml.h"], False), (["cublas_v2.h", "nvml.h"], True)],
)
def test_a_cuda_build_begins_only_with_the_headers_that_it_needs(tmp_path, headers, builds):
    need_programs("c++")
    for folder in ("scripts", ".tools/bin", "include", ".venv"):
        (tmp_path / folder).mkdir(parents=True)
    for name in ("pyproject.toml", "uv.lock", *(f"include/{header}" for header in headers)):
        (tmp_path / name).touch()
    for name, line in {"nvcc": 'c++ -nostdinc -Iinclude "$@"', "uv": "touch began"}.items():
        (tool := tmp_path / ".tools/bin" / name).write_text(f"#!/bin/sh\n{line}\n")
        tool.chmod(0o755)
    script = shutil.copy(ROOT / "scripts/setup", tmp_path / "scripts")
    environment = {"PATH": os.environ["PATH"]}
    ran = subprocess.run([script, "cuda"], env=environment, capture_output=True, text=True)
    assert (ran.returncode == 0) is (tmp_path / "began").exists() is builds
    assert ("headers of cuBLAS and NVML" in ran.stderr) is not builds
