"""What can be known of Flux's and Argo CD's objects without a cluster. Any field may hold any type.

A *sync* is an object that has its controller deploy something: a HelmRelease, a Flux Kustomization, an
Application or an ApplicationSet.
"""

import contextlib
import os

from steadyci.core import files
from steadyci.core.errors import Failed
from steadyci.kwok.kube import kubeyaml
from steadyci.kwok.kube.objects import Object, as_list, as_mapping, group_of, lookup, mappings_in

_LIMIT = 64 * files.MEGABYTE
FLUX, ARGO = "Flux", "Argo CD"
HELM_RELEASE = ("helm.toolkit.fluxcd.io", "HelmRelease")
KUSTOMIZATION = ("kustomize.toolkit.fluxcd.io", "Kustomization")
APPLICATION = ("argoproj.io", "Application")
APPLICATION_SET = ("argoproj.io", "ApplicationSet")
_CONTROLLERS = {HELM_RELEASE: FLUX, KUSTOMIZATION: FLUX, APPLICATION: ARGO, APPLICATION_SET: ARGO}
FLUX_SOURCES = "source.toolkit.fluxcd.io"
# The controllers' other kinds, from the config/crd/bases of Flux's controllers and argo-cd's manifests/crds.
_OTHER_KINDS = {
    FLUX_SOURCES: (
        "GitRepository",
        "HelmRepository",
        "OCIRepository",
        "HelmChart",
        "Bucket",
        "ExternalArtifact",
    ),
    "source.extensions.fluxcd.io": ("ArtifactGenerator",),
    "notification.toolkit.fluxcd.io": ("Alert", "Provider", "Receiver"),
    "image.toolkit.fluxcd.io": ("ImagePolicy", "ImageRepository", "ImageUpdateAutomation"),
    "argoproj.io": ("AppProject",),
}
SOURCE_KINDS = _OTHER_KINDS[FLUX_SOURCES]


def kind_of(item: object) -> tuple[str, str]:
    """Return its group and its kind."""
    return group_of(as_mapping(item)), str(lookup(item, "kind"))


def controller_of(item: object) -> str:
    """Return `FLUX` or `ARGO` for a sync, and nothing for any other document."""
    return _CONTROLLERS.get(kind_of(item), "")


def is_controllers_own(item: object) -> bool:
    """Return whether its kind is one that every cluster with Flux, or with Argo CD, has."""
    group, kind = kind_of(item)
    return bool(controller_of(item)) or kind in _OTHER_KINDS.get(group, ())


def files_of(item: object) -> list[str]:
    """Return its paths, with the components and values files that it names. Some may be patterns."""
    spec = lookup(item, "spec")
    found = paths_of(item)
    found += [name.lstrip("/") for name in _texts(lookup(spec, "chart.spec.valuesFiles"))]
    for source in (spec, lookup(spec, "source"), *mappings_in(lookup(spec, "sources"))):
        named = [lookup(entry, "path") for entry in as_list(lookup(source, "helm.fileParameters"))]
        for field in ("components", "kustomize.components", "helm.valueFiles"):
            named += as_list(lookup(source, field))
        folder = str(lookup(source, "path") or "").lstrip("/")
        for name in _texts(named):
            is_from_top = name.startswith(("/", "$"))  # `$values/` stands for the top of another source.
            found.append(name.partition("/")[2] if is_from_top else os.path.join(folder, name))
    return found


def _texts(value: object) -> list[str]:
    return [text for text in as_list(value) if isinstance(text, str)]


def in_file(path: str) -> list[Object]:
    """Return the syncs of a file. One that cannot be read holds none, and deploying it says why."""
    with contextlib.suppress(Failed):
        data = files.read_bytes(path, _LIMIT, pipes=False)
        if any(group.encode() in data for group, _ in _CONTROLLERS):
            return list(filter(controller_of, kubeyaml.parse_all(data, path)))
    return []


def paths_of(item: object) -> list[str]:
    """Return the paths that a sync deploys, each from the top of its source. That may not be this one."""
    spec = lookup(item, "spec")
    kind = kind_of(item)
    written = []
    if kind == KUSTOMIZATION:
        written = [lookup(spec, "path") or "."]
    elif kind == HELM_RELEASE and lookup(spec, "chart.spec.sourceRef.kind") == "GitRepository":
        written = [lookup(spec, "chart.spec.chart")]
    elif kind == APPLICATION:
        sources = mappings_in(lookup(spec, "sources")) or [lookup(spec, "source")]
        written = [lookup(source, "path") for source in sources]
    return [path.lstrip("/") or "." for path in written if isinstance(path, str) and path]
