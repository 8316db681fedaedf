"""Reads PyTorch's out-of-memory error for what other processes held.

The error lists the GPU's processes by id: https://github.com/pytorch/pytorch/pull/99699. It does not say who
started them. They may be the job's own workers or servers, so the error alone never proves an outage.
"""

import re

from steadyci.core.text import join_some

_SIZE = r"([0-9]{1,12}(?:\.[0-9]{1,4})?) (bytes|[KMG]iB)"
_GIB = {"bytes": 2**-30, "KiB": 2**-20, "MiB": 2**-10, "GiB": 1}
_DRIVERS_OWN = 1  # GiB that can be in use with no process that holds them.


def held_by_others(text: str) -> str:
    """Return a remark for the evidence, if the request would have fitted without the other processes."""
    tried = _size(rf"out of memory\. Tried to allocate {_SIZE}", text)
    free, allocated = (_size(rf"{_SIZE} is {what}", text) for what in ("free", "allocated by PyTorch"))
    if tried is None or free is None:
        return ""
    listed = re.findall(rf"Process ([0-9]{{1,10}}) has {_SIZE} memory in use", text)
    others = sorted((float(amount) * _GIB[unit], pid) for pid, amount, unit in listed)
    own = _size(rf"this process has {_SIZE}", text)
    if own is None:
        # In a container PyTorch does not know its own id, and lists itself too.
        large_enough = [(size, pid) for size, pid in others if allocated is not None and size >= allocated]
        if not large_enough:
            return ""
        own, own_pid = large_enough[0]
        others.remove((own, own_pid))
    held = sum(size for size, _ in others)
    # The processes of other containers may not be listed, and then only the sum shows them.
    unlisted = (_size(rf"total capaci?ty of {_SIZE}", text) or 0) - free - own - held
    if unlisted > _DRIVERS_OWN:
        held += unlisted
    if not held or held + free < tried:
        return ""
    who = "another process" if len(others) == 1 and unlisted <= _DRIVERS_OWN else "other processes"
    ids = f": {join_some((pid for _, pid in reversed(others)), 3)}" if others else ""
    return f" [{who} held {held:.1f} GiB of the GPU{ids}]"


def _size(pattern: str, text: str) -> float | None:
    found = re.search(pattern, text)
    return float(found[1]) * _GIB[found[2]] if found else None
