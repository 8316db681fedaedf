"""Changes a kustomization as an Application's settings do. The facts are from argo-cd util/kustomize."""

import os
import re
from collections.abc import Callable

from steadyci.core.fields import Fields
from steadyci.kwok.deploy.gitops import overlays
from steadyci.kwok.deploy.gitops.sync import flag, refuse_slips, required, text_mapping
from steadyci.kwok.kube.objects import Object, as_mapping, mappings_in

_IMAGE = re.compile(r"(?:(?P<name>[^=]+)=)?(?P<newName>.+?)(?::(?P<newTag>[^:/@]+))?(?:@(?P<digest>.+))?")


def edit(kustomization: Object, settings: Fields, folder: str, expanded: Callable[[str], str]) -> None:
    """`expanded` fills in Argo CD's variables."""
    refuse_slips(settings, "application-kustomize")
    for field in ("namePrefix", "nameSuffix", "namespace"):
        if settings.text(field):
            kustomization[field] = settings.text(field)
    for written in settings.texts("images"):
        if parts := _IMAGE.fullmatch(expanded(written)):
            image = {field: value for field, value in parts.groupdict().items() if value}
            _replace_named(kustomization, "images", {"name": parts["newName"], **image})
    for entry in settings.sections("replicas"):
        count = str(entry.data.get("count"))
        if not re.fullmatch(r"[0-9]{1,9}", count):
            raise entry.fault("count", "must be a whole number. Correct it.")
        _replace_named(kustomization, "replicas", {"name": required(entry, "name"), "count": int(count)})
    if labels := text_mapping(settings, "commonLabels"):
        entry_of_labels = {
            "pairs": {name: expanded(value) for name, value in labels.items()},
            "includeSelectors": not flag(settings, "labelWithoutSelector"),
            "includeTemplates": flag(settings, "labelIncludeTemplates"),
        }
        overlays.extend(kustomization, "labels", [entry_of_labels])
    if notes := text_mapping(settings, "commonAnnotations"):
        kustomization["commonAnnotations"] = {**as_mapping(kustomization.get("commonAnnotations")), **notes}
    components = settings.texts("components")
    if flag(settings, "ignoreMissingComponents"):
        components = [name for name in components if os.path.exists(os.path.join(folder, name))]
    overlays.extend(kustomization, "components", list(components))
    overlays.extend(kustomization, "patches", [patch.data for patch in settings.sections("patches")])


def _replace_named(kustomization: Object, field: str, entry: Object) -> None:
    others = [own for own in mappings_in(kustomization.get(field)) if own.get("name") != entry["name"]]
    kustomization[field] = [*others, entry]
