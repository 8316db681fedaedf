"""What the real cluster has beyond a new one, by the input `assume`."""

from collections.abc import Sequence
from typing import NamedTuple

GPU_OPERATOR, CRDS, DRA = "gpu-operator", "crds", "dra"
CLIENT_SIDE_APPLY = "client-side-apply"  # The real deploy uses Helm 3, or switches server-side apply off.
SCHEDULER = "Scheduler"  # `assume` takes this as a kind, though Kubernetes has no such object.
DEFAULT_CLASS = "StorageClass/default"


class Assumed(NamedTuple):
    """`objects` holds each `Kind/name` in lower case."""

    words: frozenset[str] = frozenset()
    slices: tuple[str, ...] = ()
    objects: frozenset[str] = frozenset()

    def has(self, item: str) -> bool:
        """`item` is a word, `mig=<slice>` or `Kind/name`."""
        return item.lower() in (*self.words, *self.objects, *(f"mig={name}" for name in self.slices))

    def adding(self, items: Sequence[str]) -> "Assumed":
        """Each item is a word or `Kind/name`."""
        objects = {item.lower() for item in items if "/" in item}
        words = {item for item in items if "/" not in item}
        return self._replace(words=self.words | words, objects=self.objects | objects)

    def names(self, kind: str) -> list[str]:
        prefix = f"{kind.lower()}/"
        return sorted(item.removeprefix(prefix) for item in self.objects if item.startswith(prefix))
