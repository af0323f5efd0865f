"""`python -m installers.checksums [FOLDER]` writes SHA256SUMS, which `sha256sum -c` reads."""

import sys
from pathlib import Path

from installers.project import DIST, BuildError, sha256_of

_PUBLISHED = ("*.deb", "*.tar.*", "*.exe", "*.zip", "*.dmg", "*notices.txt")


def write_checksums(folder: Path = DIST) -> Path:
    files = sorted({file for pattern in _PUBLISHED for file in folder.glob(pattern)})
    if not files:
        raise BuildError(f"{folder} holds no package, so build one first.")
    sums = folder / "SHA256SUMS"
    sums.write_bytes("".join(f"{sha256_of(file)}  {file.name}\n" for file in files).encode())
    return sums


if __name__ == "__main__":
    print(write_checksums(*map(Path, sys.argv[1:2])))
