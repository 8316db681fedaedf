"""The version of Kubernetes that a cluster file states, and which APIs that version has."""

import re
from typing import NamedTuple

from steadyci.kwok import facts
from steadyci.kwok.kube.objects import Kind


class StatedVersion(NamedTuple):
    """`minor` is the 32 of 1.32. Unless it `is_exact`, it is the nodes', and the cluster's may be later."""

    minor: int
    is_exact: bool = True

    def __str__(self) -> str:
        return f"1.{self.minor}"

    @property
    def sentence(self) -> str:
        subject = "the cluster runs" if self.is_exact else "the nodes run"
        return f"The cluster file says that {subject} Kubernetes {self}."

    def has(self, kind: Kind) -> bool:
        """It is false too for a kind that data/apis.yaml does not list."""
        return self.minor in versions_with(kind)


def parse(text: str, *, is_exact: bool = True) -> StatedVersion | None:
    """Return None for a word such as `latest`, and for a placeholder."""
    found = re.fullmatch(r"v?1\.([0-9]{2})(?:[-.+].*)?", text.strip())
    return StatedVersion(int(found[1]), is_exact) if found else None


def versions_with(kind: Kind) -> range:
    """Return the minor versions that have one of Kubernetes' own kinds. It is empty if we do not know."""
    for row in facts.load("apis").get(kind.api_version, ()):
        if kind.name in row["kinds"]:
            return range(row["since"], row.get("removed", 100))
    return range(0)
