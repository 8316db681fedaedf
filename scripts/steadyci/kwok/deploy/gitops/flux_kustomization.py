"""Builds and applies a Flux Kustomization. The facts are from fluxcd/kustomize-controller and fluxcd/pkg."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from steadyci.core.errors import Failed
from steadyci.core.fields import Fields
from steadyci.core.text import join_some
from steadyci.gate.finding import Finding
from steadyci.kwok import kustomizations
from steadyci.kwok.deploy import manifests, secret_values
from steadyci.kwok.deploy.applier import Manifest
from steadyci.kwok.deploy.gitops import flux_sources, overlays
from steadyci.kwok.deploy.gitops.ledger import Owned, mark
from steadyci.kwok.deploy.gitops.made_objects import ENCRYPTED, Applying, placed
from steadyci.kwok.deploy.gitops.substitution import Substitution
from steadyci.kwok.deploy.gitops.sync import (
    Lack,
    NotFollowed,
    ObjectKey,
    Sync,
    flag,
    refuse_slips,
    text_mapping,
)
from steadyci.kwok.deploy.gitops.workbench import Workbench
from steadyci.kwok.kube.objects import WORKLOADS, Object, as_mapping, mappings_in, title

_MANAGER = "kustomize-controller"
_MARKS = "kustomize.toolkit.fluxcd.io"
_NEVER_IN_A_SOURCE = {
    *(".git", ".github", ".circleci", ".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml"),
    *("cloudbuild.yaml", "codeship-services.yml", "codeship-steps.yml", ".goreleaser.yml", ".sops.yaml"),
    ".flux.yaml",
}


class _Variables(NamedTuple):
    """`encrypted` has the object that holds each such variable. `missing` are objects that may hold any."""

    known: dict[str, str]
    encrypted: dict[str, ObjectKey]
    missing: list[ObjectKey]


class KustomizationSync:
    def __init__(self, sync: Sync, bench: Workbench) -> None:
        self._sync = sync
        self._bench = bench
        self._spec = sync.spec
        refuse_slips(self._spec, "kustomization")

    def deploy(self) -> Owned:
        sync, spec, bench = self._sync, self._spec, self._bench
        flux_sources.require_here(sync, spec, bench)
        source = flux_sources.find(sync, spec.section("sourceRef"), bench)
        if source.key.kind != flux_sources.GIT:
            raise NotFollowed(f"its files come from {source.key}, and not from this repository")
        variables = self._variables()

        path = spec.text("path") or "."
        folder = bench.tree.existing(path)
        if not os.path.isdir(folder):
            raise spec.fault("path", f"is {path!r}, which is a file. Name its folder.")
        with bench.fetching():
            output = self._build(folder, source.spec.text("ignore").splitlines())
        objects = []
        for document in re.split(r"(?m)^---\n", output):
            objects += self._filled_in(document, os.path.relpath(folder), variables)

        self._doubt_unplaced(objects)
        objects = placed(map(self._with_common_metadata, objects), bench.target.applier.namespace)
        for force in (False, True):
            chosen = [manifest for manifest in objects if self._is_forced(manifest) == force]
            bench.made.apply(chosen, Applying(_MANAGER, force))
        prunes, policy = flag(spec, "prune"), spec.text("deletionPolicy") or "MirrorPrune"
        return Owned(objects, prunes, cascades=prunes if policy == "MirrorPrune" else policy != "Orphan")

    def _is_forced(self, manifest: Manifest) -> bool:
        return flag(self._spec, "force") or mark(manifest, f"{_MARKS}/force").lower() == "enabled"

    # The build

    def _build(self, folder: str, ignore_rules: Sequence[str]) -> str:
        spec, tree = self._spec, self._bench.tree
        kustomization = overlays.read(folder, tree)
        if kustomization is None:
            kustomization = {"resources": self._resources_below(folder, ignore_rules)}
        if not kustomization.get("resources"):  # Or kustomize would call it empty.
            kustomization["buildMetadata"] = ["originAnnotations"]
        for field, own in {"targetNamespace": "namespace", "namePrefix": "", "nameSuffix": ""}.items():
            if spec.text(field):
                kustomization[own or field] = spec.text(field)
        components = spec.texts("components")
        if flag(spec, "ignoreMissingComponents"):
            components = [name for name in components if os.path.exists(tree.locate(name, folder))]
        overlays.extend(kustomization, "components", list(components))
        overlays.extend(kustomization, "patches", list(patches_of(spec)))
        for image in spec.sections("images"):
            _set_image(kustomization, image.data)
        return overlays.build(folder, kustomization, tree, self._bench.toolkit.tools, charts=False)

    def _resources_below(self, folder: str, ignore_rules: Sequence[str]) -> list[str]:
        """Without a kustomization, Flux takes every YAML file, and every folder that has one."""
        bench = self._bench
        ignored = bench.tree.ignored(folder, ignore_rules, bench.toolkit.tools.runtime.env)
        found = []
        for parent, folders, names in os.walk(folder):
            own_files = [os.path.join(parent, name) for name in kustomizations.NAMES if name in names]
            if own_files and ignored.isdisjoint(own_files):
                found.append(parent)
                folders.clear()
                continue
            folders[:] = sorted(set(folders) - _NEVER_IN_A_SOURCE)
            paths = [os.path.join(parent, name) for name in sorted(set(names) - _NEVER_IN_A_SOURCE)]
            found += [path for path in paths if path.endswith((".yaml", ".yml")) and path not in ignored]
        return [f"./{os.path.relpath(path, folder)}" for path in found]

    def _with_common_metadata(self, manifest: Manifest) -> Manifest:
        metadata = dict(manifest.body["metadata"])
        for field in ("labels", "annotations"):
            if common := text_mapping(self._spec.section("commonMetadata"), field):
                metadata[field] = {**as_mapping(metadata.get(field)), **common}
        return manifest._replace(body={**manifest.body, "metadata": metadata})

    def _doubt_unplaced(self, objects: Sequence[Manifest]) -> None:
        kinds = [resource.kind for resource in WORKLOADS]
        bodies = [manifest.body for manifest in objects]
        unplaced = [
            title(body) for body in bodies if body["kind"] in kinds and not body["metadata"].get("namespace")
        ]
        if unplaced:
            said = (
                f"{self._sync.key} gives no namespace to {join_some(unplaced, 3)}, and Flux has no default."
            )
            rest = "The test used the namespace default. Set targetNamespace."
            self._bench.target.found(Finding.doubt(self._sync.key.reference, f"{said} {rest}"))

    # Substitution

    def _variables(self) -> _Variables:
        post_build = self._spec.section("postBuild")
        refuse_slips(post_build, "post-build")
        variables = _Variables({}, {}, [])
        for reference in post_build.sections("substituteFrom"):
            key, entries = flux_sources.entries(self._sync, reference, self._bench, Lack.SOME_VALUES)
            if entries is None and not flag(reference, "optional"):
                variables.missing.append(key)
            for name, value in (entries or {}).items():
                _set_variable(variables, name, value, key)
        for name, value in text_mapping(post_build, "substitute").items():
            _set_variable(variables, name, value, self._sync.key)
        for key in variables.missing:
            said = f"{self._sync.key} takes variables from {key}, which the deploy does not make."
            self._bench.target.found(Finding.doubt(key.reference, said))
        return variables

    def _filled_in(self, document: str, path: str, variables: _Variables) -> list[Manifest]:
        """Return the document's objects. One that needs a variable that we cannot read is left out."""
        objects = _parsed(document, path)
        always = self._spec.section("postBuild").text("substituteStrategy") == "Always"
        is_due = always or variables.known or variables.missing
        if (
            not (objects and is_due and "$" in document)
            or mark(objects[0], f"{_MARKS}/substitute") == "disabled"
        ):
            return objects
        target, name = self._bench.target, title(objects[0].body)
        target.hide(secret_values.in_objects([objects[0].body]))
        substitution = Substitution(document, variables.known)
        try:
            filled = substitution.result()
            if unread := _unread(substitution, variables):
                said = f"{name} was left out, because {self._sync.key} fills it in with {unread}."
                target.found(Finding.doubt(ObjectKey.of(objects[0].body).reference, said))
                return []
            objects = _parsed(filled, path)
        except Failed as fault:
            raise Failed(f"Its variables cannot be filled in for {name}. {fault.message}") from None
        if substitution.unset:
            said = f"{name} uses the variable {join_some(sorted(substitution.unset))}, which nothing sets."
            rest = "Flux 2.9 refuses that, and earlier versions leave it empty."
            target.found(Finding.doubt(self._sync.key.reference, f"{said} {rest}"))
        return objects


def patches_of(fields: Fields) -> Iterator[Object]:
    """Flux's patches are inline, and cannot name a file."""
    for patch in fields.sections("patches"):
        if not patch.text("patch"):
            raise patch.fault("patch", "is missing. Add it.")
        yield {"patch": patch.data["patch"], "target": patch.section("target").data or None}


def _set_image(kustomization: Object, image: Object) -> None:
    for own in mappings_in(kustomization.get("images")):
        if own.get("name") == image.get("name"):
            own.update(image)
            return
    overlays.extend(kustomization, "images", [image])


def _set_variable(variables: _Variables, name: str, value: str, holder: ObjectKey) -> None:
    if not re.fullmatch(r"[_A-Za-z]\w*", name):
        raise Failed(f"{holder} sets the variable {name!r}. Flux takes only letters, digits and `_`.")
    variables.known[name] = value.replace("\n", "")
    variables.encrypted.pop(name, None)
    if ENCRYPTED in value:
        variables.encrypted[name] = holder


def _unread(substitution: Substitution, variables: _Variables) -> str:
    """Return, in words, a variable that was used and whose value we cannot know."""
    for name in sorted(substitution.used):
        if name in variables.encrypted:
            return f"the variable {name}, which is encrypted in {variables.encrypted[name]}"
        if name not in variables.known and variables.missing:
            holders = join_some(map(str, variables.missing))
            return f"the variable {name}, which may come from {holders}. The deploy does not make that"
    return ""


def _parsed(document: str, path: str) -> list[Manifest]:
    return [manifest._replace(line=0) for manifest in manifests.parse(document.encode(), path)]
