"""Reads values as vendor tools print them. Whatever is not a value becomes None."""

import json
import re

from protocol.fields import MAX_NAME_CHARS, one_line

MIB = 1024 * 1024

_NUMBER = re.compile(r"(-?\d{1,18}(?:[.,]\d+)?)\s*([A-Za-z%°]*)")
_UNIT_BYTES = {"b": 1, "k": 1024, "m": MIB, "g": 1024 * MIB, "t": MIB * MIB}
_NOT_A_NAME = re.compile(r"\[.*\]|n/a.*|unknown.*|not supported|0x[0-9a-f]+|", re.IGNORECASE)
_VENDORS = {
    "nvidia": r"nvidia|geforce|quadro|ven_10de|0x10de",
    "amd": r"\bamd\b|_amd\b|\bati\b|radeon|advanced micro|ven_1002|0x1002",
    "intel": r"intel|ven_8086|0x8086",
    "apple": r"apple|0x106b",
    "qualcomm": r"qualcomm|adreno",
}


def decode(data: bytes) -> str:
    """Windows tools write UTF-16 or a code page, depending on the shell and the redirection."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    # PowerShell 7 colours its labels, and web pages turn spaces into no-break ones.
    text = re.sub(r"\x1b\[[\d;]*m", "", text).replace("\xa0", " ")
    return re.sub(r"\r+\n?", "\n", text)


def number(text: object, divisor: float = 1) -> float | None:
    match = _NUMBER.fullmatch(str(text).strip())
    value = float(match[1].replace(",", ".")) / divisor if match else None
    return value if value is not None and abs(value) <= 1e9 else None


def mebibytes(text: object, unit: str = "m") -> int | None:
    """`unit` applies where the text names none."""
    match = _NUMBER.fullmatch(str(text).strip())
    size = _UNIT_BYTES.get((match[2] or unit)[0].lower()) if match else None
    if match is None or size is None:
        return None
    value = int(float(match[1].replace(",", ".")) * size) // MIB
    return value if 0 <= value <= 2**40 else None


def remainder(total: int | None, used: int | None) -> int | None:
    return None if total is None or used is None else max(total - used, 0)


def label(text: object) -> str | None:
    cleaned = one_line(str(text or ""), MAX_NAME_CHARS)
    return None if _NOT_A_NAME.fullmatch(cleaned) else cleaned


def hexadecimal(text: object) -> int | None:
    """A PCI device id: the first four digits, since NVIDIA appends the vendor's."""
    match = re.match(r"(?:0x)?([0-9a-f]{1,4})", str(text or "").strip(), re.IGNORECASE)
    return int(match[1], 16) if match else None


def vendor_in(*texts: object) -> str | None:
    for text in texts:
        for vendor, pattern in _VENDORS.items():
            if re.search(pattern, str(text or ""), re.IGNORECASE):
                return vendor
    return None


def first(*values: float | None) -> float | None:
    return next((value for value in values if value is not None), None)
