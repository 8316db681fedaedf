"""Compares the names of GPUs, which users, catalogs and nvidia-smi all spell differently."""

import re
from pathlib import Path
from typing import NamedTuple

_BRANDS = ("nvidia", "tesla", "geforce", "quadro")
_SOLD_SHARE = 0.85  # A GPU reports less memory than it is sold with: an L4 has 22.5 of its 24 GB.


class GpuModel(NamedTuple):
    name: str
    family: int  # Close relatives, such as the A10 and the A10G, share it.
    details: frozenset[str]  # The other words of the name that it was found in, such as `80gb`.


def identify(name: str) -> GpuModel | None:
    """Return the known model in a name. The longest wins, so an RTX 6000 Ada is not an RTX 6000."""
    words = _words(name)
    for length in range(len(words), 0, -1):
        for start in range(len(words) - length + 1):
            end = start + length
            if known := _KNOWN.get("".join(words[start:end])):
                return known._replace(details=frozenset(words[:start] + words[end:]) - {"rtx"})
    return None


def matches(wanted: str, found: str) -> bool:
    """Whether `found` is the wanted model, with every detail that was asked for. An L4 is not an L40S."""
    if "".join(_words(wanted)) == "".join(_words(found)):
        return True
    ours, theirs = identify(wanted), identify(found)
    return bool(ours and theirs and ours.name == theirs.name and ours.details <= theirs.details)


def rules_out(wanted: str, found: str, memory_mib: int | None, from_user: bool) -> bool:
    """Whether the GPU that nvidia-smi calls `found` cannot be the wanted one, which it does not match."""
    ours, theirs = identify(wanted), identify(found)
    if ours and theirs:
        return ours.family != theirs.family or _has_less_memory(ours, theirs, memory_mib)
    # A driver that is older than its GPU says "Graphics Device", or gives the board's code, as in PG509-210.
    if not re.search(r"[0-9]", found) or re.search(r"\bPG[0-9]{3}\b", found):
        return False
    # The name may still be part of a longer one, as in the virtual GPU A100D-40C. An A10 is no A1000.
    words = [word for word in _words(ours.name if ours else wanted) if not _size(word)]
    name = " ".join(_words(found))
    is_part = re.search(rf"(?<![0-9]){' ?'.join(map(re.escape, words))}(?![0-9])", name)
    return not is_part and (bool(ours) or from_user)


def _has_less_memory(wanted: GpuModel, found: GpuModel, memory_mib: int | None) -> bool:
    has = _size_in_name(found) or (memory_mib or 0) / 1024
    return 0 < has < _size_in_name(wanted) * _SOLD_SHARE


def _size_in_name(model: GpuModel) -> int:
    return max(map(_size, model.details), default=0)


def _size(word: str) -> int:
    return int(word[:-2]) if re.fullmatch(r"[0-9]+gb", word) else 0


def _words(name: str) -> list[str]:
    text = re.sub(r"\b([0-9]+) ?gb?\b", r"\1gb", re.sub(r"[\W_]+", " ", name[:100].lower()))
    words = re.sub(r"^nvidia|\brtx", r"\g<0> ", text).split()
    return [word for word in words if word not in _BRANDS]


def _read_table() -> dict[str, GpuModel]:
    """Each line of models.txt is a family."""
    known = {}
    lines = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()
    for family, line in enumerate(lines):
        if line and not line.startswith("#"):
            for name in line.split(", "):
                known["".join(_words(name))] = GpuModel(name, family, frozenset())
    return known


_KNOWN = _read_table()
