"""Finds where Flux or Argo CD starts in a repository, and what it reaches from there."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from steadyci.core.errors import Failed
from steadyci.doctor import tree
from steadyci.doctor.deploys import deploy, wishes
from steadyci.doctor.deploys.charts import OwnChart
from steadyci.doctor.deploys.deploy import FoundDeploy
from steadyci.doctor.deploys.overlays import Kustomizations
from steadyci.kwok import syncs
from steadyci.kwok.folders import within
from steadyci.kwok.kube.objects import Object, as_list, as_mapping, lookup

_CONTROLLERS_NAMESPACES = ("flux-system", "argocd")  # kwok-test makes these by itself.
_GROUPS = re.compile(r"(helm|kustomize)\.toolkit\.fluxcd\.io/|argoproj\.io/")


class _Pointer(NamedTuple):
    """An object that has a controller deploy something. `folders` are the repository's own that it names."""

    controller: str
    folders: list[str]
    has_remote_chart: bool
    values: Object


class GitOps:
    """`reached` holds the real paths of the files and folders that a controller deploys."""

    def __init__(self, known: Kustomizations, root: str) -> None:
        self._known = known
        self._given_root = root
        self._root = os.path.realpath(root)
        self._pointers: dict[str, list[_Pointer]] = {}
        for path in _yaml_files(self._root):
            if _GROUPS.search(tree.text_of(path)) and (pointers := list(self._pointers_in(path))):
                self._pointers[path] = pointers
        self._reach = {start: self._reached_from(start) for start in self._starts()}
        self.reached = {path for paths in self._reach.values() for path in paths}

    def find(self) -> Iterator[FoundDeploy]:
        """Yield the starts that no other one leads to, with the one that reaches most first."""
        covered: set[str] = set()
        for start in sorted(self._reach, key=lambda start: -len(self._reach[start])):
            files = sorted(self._reach[start] & self._pointers.keys())
            if start not in covered and not self._is_inside_another(start, covered):
                yield self._deploy(start, files)
                covered |= self._reach[start]

    def _is_inside_another(self, start: str, covered: set[str]) -> bool:
        return start not in self._known.files and self._contents(start) & self._pointers.keys() <= covered

    def _pointers_in(self, path: str) -> Iterator[_Pointer]:
        for item in tree.mappings_in(path):
            controller = syncs.controller_of(item)
            folders = list(filter(None, map(self._own_folder, syncs.paths_of(item))))
            has_remote_chart = _has_remote_chart(item)
            values = lookup(item, "spec.values") or lookup(item, "spec.source.helm.valuesObject")
            if controller and (folders or has_remote_chart):
                yield _Pointer(controller, folders, has_remote_chart, as_mapping(values))

    def _own_folder(self, written: str) -> str:
        if not written.isprintable():
            return ""
        path = os.path.realpath(os.path.join(self._root, written))
        return path if os.path.isdir(path) and within(path, self._root) else ""

    def _starts(self) -> list[str]:
        """A start is a folder, or a file whose folder holds other things too."""
        named = self._known.named
        starts = [top for top in self._known.tops() if not named[top].isdisjoint(self._pointers)]
        taken_in = {path for paths in named.values() for path in paths}
        for path, pointers in self._pointers.items():
            # Flux's bootstrap writes a Kustomization for the folder that holds it.
            starts += [folder for pointer in pointers for folder in pointer.folders if within(path, folder)]
            if path not in taken_in:
                starts.append(os.path.dirname(path) if self._holds_only_objects(path) else path)
        return sorted(set(starts))

    def _holds_only_objects(self, path: str) -> bool:
        """Return whether the file's whole folder can be applied, with nothing that a pointer deploys."""
        folder = os.path.dirname(path)
        targets = [target for pointer in self._pointers[path] for target in pointer.folders]
        if folder in (self._root, *self._known.files) or any(within(target, folder) for target in targets):
            return False
        for inner, _, names in tree.walk(folder):
            texts = (tree.text_of(os.path.join(inner, name)) for name in names if name.endswith(tree.YAML))
            if "Chart.yaml" in names or not all(re.search(r"(?m)^kind:", text) for text in texts):
                return False
        return True

    def _contents(self, place: str) -> set[str]:
        if place in self._known.named:
            return {place, *self._known.named[place]}
        found = {place}
        for folder, inner, names in tree.walk(place):
            if folder in self._known.named:
                found |= self._contents(folder)
            if folder in self._known.named or "Chart.yaml" in names:
                inner.clear()
            else:
                found.update(os.path.join(folder, name) for name in names if name.endswith(tree.YAML))
        return found

    def _reached_from(self, start: str) -> set[str]:
        found: set[str] = set()
        places = [start]
        for place in places:
            new = self._contents(place) - found
            found |= new
            for path in new & self._pointers.keys():
                for pointer in self._pointers[path]:
                    places += [folder for folder in pointer.folders if folder not in places]
        return found

    def _deploy(self, start: str, files: list[str]) -> FoundDeploy:
        pointers = [pointer for path in files for pointer in self._pointers[path]]
        texts = [tree.text_of(path) for path in sorted(self._reach[start])]
        for pointer in pointers:
            for folder in pointer.folders:
                with contextlib.suppress(Failed):  # It is no chart.
                    texts.append(OwnChart(folder, self._root).guess(pointer.values).possible)
        first = wishes.without_comments("\n".join(map(tree.text_of, sorted(self._contents(start)))))
        # What a release really asks for shows only once it is rendered, so no GPU pod is required.
        wished = wishes.read("\n---\n".join(texts), certain="")
        namespaces = [name for name in wishes.namespaces_in(first) if name not in _CONTROLLERS_NAMESPACES]
        wished = wished._replace(has_pods=True, namespaces=namespaces)

        places = [start] if os.path.isdir(start) else self._with_its_sources(start)
        relative = os.path.relpath(start, self._root)
        return FoundDeploy(
            os.path.join(self._given_root, relative),
            f"What {pointers[0].controller} deploys from {relative}",
            {"manifests": ", ".join(os.path.relpath(place, self._root) for place in places)},
            [deploy.plan(wished, is_chart=False)],
            downloads=any(pointer.has_remote_chart for pointer in pointers),
        )

    def _with_its_sources(self, path: str) -> list[str]:
        """Flux's sources and values often lie in files of their own."""
        folder = os.path.dirname(path)
        found = [path]
        for name in sorted(os.listdir(folder)):
            other = os.path.join(folder, name)
            kinds = re.search(r"(?m)^kind: *(\w+Repository|ConfigMap|Namespace)\b", tree.text_of(other))
            if name.endswith(tree.YAML) and kinds and other not in self._pointers:
                found.append(other)
        return found


def _has_remote_chart(item: Object) -> bool:
    if syncs.kind_of(item) == syncs.HELM_RELEASE:
        return not syncs.paths_of(item)
    sources = [lookup(item, "spec.source"), *as_list(lookup(item, "spec.sources"))]
    return any(lookup(source, "chart") for source in sources)


def _yaml_files(root: str) -> Iterator[str]:
    """A chart's templates are left out, since they are not YAML yet."""
    for folder, inner, names in tree.walk(root):
        if "Chart.yaml" in names:
            inner[:] = [name for name in inner if name not in ("charts", "templates")]
        yield from (os.path.join(folder, name) for name in names if name.endswith(tree.YAML))
