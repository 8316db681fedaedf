"""The input `cluster`: each file or folder that it names describes one of the user's clusters."""

import glob
import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from steadyci.core.errors import Failed, FaultList
from steadyci.kwok import kustomizations, paths
from steadyci.kwok.pools.cluster_files import documents, reader
from steadyci.kwok.pools.cluster_files.growing import ClusterPart
from steadyci.kwok.pools.cluster_files.versions import StatedVersion
from steadyci.kwok.pools.node_pool import NodePool

# It takes the folder of a kustomization, and returns what kustomize prints for it.
Build = Callable[[str], str]


class DescribedCluster(NamedTuple):
    """`accelerator` is empty unless all of its accelerators have one name."""

    service: str
    accelerator: str
    pools: Sequence[NodePool]
    version: StatedVersion | None


def select(patterns: Sequence[str], root: str, build: Build | None = None) -> dict[str, DescribedCluster]:
    """Return the clusters by name, in their order. Raise the faults of all the files together.

    Without `build`, a kustomization is left out.
    """
    faults, places, found = FaultList(), list[str](), {}
    for pattern in patterns:
        with faults.collect():
            places += [kustomizations.folder_of(path) or path for path in _matches(pattern, root)]
    for name, place in _named(list(dict.fromkeys(map(os.path.normpath, places)))).items():
        with faults.collect():
            if not (cluster := _read(place, build)):
                continue
            accelerators = set(cluster.accelerators)
            accelerator = accelerators.pop() if len(accelerators) == 1 else ""
            found[name] = DescribedCluster(cluster.service, accelerator, cluster.pools, cluster.version)
    faults.raise_any()
    return found


def _matches(pattern: str, root: str) -> list[str]:
    if os.path.lexists(path := paths.locate(pattern, root)):
        return [path]
    for folder in ("", root):
        if found := sorted(glob.glob(os.path.join(glob.escape(folder), pattern), recursive=True)):
            return found
    raise Failed(f"Input cluster names {pattern!r}, which matches no file. Correct it, or check out first.")


def _read(place: str, build: Build | None) -> ClusterPart | None:
    if not os.path.isdir(place):
        return reader.read([place])
    if not kustomizations.folder_of(place):
        return reader.cluster_of(documents.in_folder(place), place)
    if not build:
        return None
    try:
        built = build(place)
    except Failed as fault:
        raise Failed(fault.message, file=place) from None
    return reader.cluster_of(documents.of_kustomization(place, built), place)


def _named(places: Sequence[str]) -> dict[str, str]:
    """A cluster is called after its file, or after its whole path if two files have one name."""
    stems = [os.path.splitext(os.path.basename(os.path.abspath(place)))[0] for place in places]
    for words in (stems, [os.path.relpath(place) for place in places]):
        names = [re.sub(r"[/\\:\x00-\x1f]", "-", word).lstrip(".-") or "cluster" for word in words]
        if len({name.lower() for name in names}) == len(names):
            return dict(zip(names, places, strict=True))
    raise Failed("Input cluster names two files whose cases would have one name. Rename one of them.")
