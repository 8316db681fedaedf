"""The input `assume`: what the real cluster has beyond a new one."""

import re

from steadyci.core import parse as parsers
from steadyci.core.text import did_you_mean, join_some
from steadyci.kwok.assumed import CLIENT_SIDE_APPLY, CRDS, DRA, GPU_OPERATOR, Assumed
from steadyci.kwok.kube import errors
from steadyci.kwok.pools import nvidia

_WORDS = (GPU_OPERATOR, CRDS, DRA, CLIENT_SIDE_APPLY)
_FORMS = f"expected Kind/name (such as Secret/hub-token), {', '.join(_WORDS)} or mig=<slice>"
# kubectl's short names, since people will type them.
_SHORT = {
    "cm": "configmap",
    "sa": "serviceaccount",
    "sc": "storageclass",
    "pvc": "persistentvolumeclaim",
    "ns": "namespace",
    "pc": "priorityclass",
}


def parse(value: str) -> Assumed:
    """Items are separated by commas, spaces or lines, and may be written as a YAML list."""
    words, slices, objects = set(), [], set()
    listed = parsers.items(re.sub(r"[\[\]'\"]", " ", value))
    for item in " ".join(listed).split():
        text = item.lower()
        if text in _WORDS:
            words.add(text)
        elif text.startswith("mig="):
            slices.append(_slice(text.removeprefix("mig=").removeprefix(nvidia.MIG_PREFIX)))
        elif named := re.fullmatch(rf"([a-z][a-z0-9]*)/({errors.NAME})", text):
            objects.add(f"{_SHORT.get(named[1], named[1])}/{named[2]}")
        elif item != "-":
            raise ValueError(f"{_FORMS}, not {item!r}{did_you_mean(text, _WORDS).replace(' Did', '. Did')}")
    return Assumed(frozenset(words), tuple(dict.fromkeys(slices)), frozenset(objects))


def _slice(name: str) -> str:
    if name not in nvidia.all_slices():
        raise ValueError(
            f"no GPU has the MIG slice {name!r}; there are {join_some(sorted(nvidia.all_slices()), 50)}"
        )
    return name
