"""What every system's build shares: its folders, the version, and running a tool."""

import hashlib
import os
import shutil
import subprocess
import tomllib
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
DIST = ROOT / "dist"


class BuildError(SystemExit):
    """Ends the build with one sentence."""


def cache() -> Path:
    """Toolchains, sources and object files. Deleting it costs only time."""
    folder = Path(os.environ.get("LENDWATT_BUILD_CACHE") or Path.home() / ".cache/lendwatt-build")
    folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()


def pyproject() -> dict[str, Any]:
    return tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))


def version() -> str:
    return str(pyproject()["project"]["version"])


def run(*words: str | Path, env: Mapping[str, str] | None = None) -> None:
    """`env` adds to this process's environment, and its PATH finds the program."""
    environment = {**os.environ, **(env or {})}
    program = shutil.which(words[0], path=environment.get("PATH"))
    if program is None:
        raise BuildError(f"The build needs {words[0]}, so install it and put it on PATH.")
    if status := subprocess.run([program, *words[1:]], env=environment, cwd=ROOT).returncode:
        raise BuildError(f"{Path(program).name} ended with status {status}; its output is above.")


def fetched(url: str, sha256: str) -> Path:
    file = cache() / url.rpartition("/")[2]
    if not file.exists() or sha256_of(file) != sha256:
        try:
            with urllib.request.urlopen(url, timeout=60) as reply, file.open("wb") as copy:
                shutil.copyfileobj(reply, copy)
        except OSError as error:
            raise BuildError(f"{url} cannot be fetched ({error}), so check the network.") from None
        if sha256_of(file) != sha256:
            raise BuildError(f"{url} is not the file that was expected, so try again later.")
    return file


def emptied(folder: Path) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


def sha256_of(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
