"""What each sync has deployed, from which an upgrade learns what to change and what to prune."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from steadyci.kwok.deploy.applier import DEFINITION, Manifest
from steadyci.kwok.deploy.gitops.sync import ObjectKey
from steadyci.kwok.kube.objects import as_mapping

MANIFESTS = ObjectKey("", "", "", "manifests")  # It owns the objects of that input.
# An object outlives its place in the source if one of these labels or annotations holds the word.
_KEPT_BY = {
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
    "argocd.argoproj.io/sync-options": "Prune=false",
    "helm.sh/resource-policy": "keep",
}


class Owned(NamedTuple):
    """With `prunes` an object goes when it leaves the source. With `cascades` all go when the sync does."""

    objects: Sequence[Manifest]
    prunes: bool
    cascades: bool


class Installed(NamedTuple):
    """A Helm release. `digest` covers its chart and its values."""

    chart_name: str
    digest: str


@dataclass
class Ledger:
    """`releases` are known by their namespace and name."""

    owners: dict[ObjectKey, Owned] = field(default_factory=dict)
    releases: dict[tuple[str, str], Installed] = field(default_factory=dict)

    def objects(self) -> Iterator[Manifest]:
        for owned in self.owners.values():
            yield from owned.objects


def left_behind(old: Ledger, new: Ledger) -> list[Manifest]:
    """Return the old objects that the controllers would delete. One that moved to another sync stays."""
    current = {ObjectKey.of(manifest.body) for manifest in new.objects()}
    queue = [key for key, owned in new.owners.items() if owned.prunes and key in old.owners]
    gone: dict[ObjectKey, Manifest] = {}
    while queue:
        for manifest in old.owners[queue.pop()].objects:
            key = ObjectKey.of(manifest.body)
            if key in current or key in gone or is_kept(manifest):
                continue
            gone[key] = manifest
            if key in old.owners and old.owners[key].cascades:
                queue.append(key)
    return list(gone.values())


def is_kept(manifest: Manifest) -> bool:
    if manifest.body["kind"] in ("Namespace", DEFINITION):  # The new version may live in it.
        return True
    return any(word in mark(manifest, name) for name, word in _KEPT_BY.items())


def mark(manifest: Manifest, name: str) -> str:
    """Return the annotation of that name, or else the label."""
    metadata = manifest.body["metadata"]
    marks = {**as_mapping(metadata.get("labels")), **as_mapping(metadata.get("annotations"))}
    return str(marks.get(name) or "")
