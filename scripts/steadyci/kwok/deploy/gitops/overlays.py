"""Builds a kustomization of the checkout with a sync's changes to it, and writes nothing in the checkout."""

import contextlib
import os
from collections.abc import Iterator

from steadyci.core import files, processes
from steadyci.core.errors import Failed
from steadyci.kwok import kustomizations
from steadyci.kwok.deploy import kustomize
from steadyci.kwok.deploy.gitops.source_tree import SourceTree
from steadyci.kwok.deploy.tools import Tools
from steadyci.kwok.kube import kubeyaml
from steadyci.kwok.kube.objects import Object, as_list

_LIMIT = 64 * files.MEGABYTE
# The fields of a kustomization or of a built-in plugin's settings that name files, at any depth. They come
# from kubernetes-sigs/kustomize api/types/kustomization.go and plugin/builtin.
_PLUGIN_FIELDS = ("generators", "transformers", "validators")
_FILE_FIELDS = {
    *("resources", "bases", "components", "crds", "configurations", "patchesStrategicMerge", "patches"),
    *("path", "paths", "files", "envs", "env", "targetFilePath", *_PLUGIN_FIELDS),
    *("chartHome", "valuesFile", "additionalValuesFiles"),
}
# These hold the user's own keys, or places in an object.
_DATA_FIELDS = {
    *("commonLabels", "commonAnnotations", "labels", "annotations", "pairs", "metadata", "valuesInline"),
    *("fieldSpecs", "fields", "targets", "source"),
}


def read(folder: str, tree: SourceTree) -> Object | None:
    """Return the folder's kustomization, if it has one."""
    for name in kustomizations.NAMES:
        path = os.path.join(folder, name)
        if os.path.isfile(path):
            shown = tree.relative(path)
            documents = kubeyaml.parse_all(files.read_bytes(tree.confine(path), _LIMIT), shown)
            content = next(iter(documents), None) or {}
            if not isinstance(content, dict):
                raise Failed("Expected `key: value` lines.", file=shown)
            return dict(content)
    return None


def extend(kustomization: Object, field: str, items: list[object]) -> None:
    if not isinstance(kustomization.get(field) or [], list):
        raise Failed(f"In its kustomization, {field} must be a list. Start each item with `- `.")
    kustomization[field] = [*(kustomization.get(field) or []), *items]


def build(folder: str, kustomization: Object, tree: SourceTree, tools: Tools, *, charts: bool) -> str:
    """Build the folder as if it held this kustomization, which may read any file of the checkout."""
    confine(folder, kustomization, tree)
    with processes.scratch(tools.runtime.env) as scratch:
        top = os.path.realpath(scratch)
        twin = _linked_twin(folder, tree, top)
        files.write_atomic(os.path.join(twin, kustomizations.NAMES[0]), kubeyaml.as_json(kustomization))
        try:
            return kustomize.build_unrestricted(twin, tools, charts=charts)
        except Failed as fault:
            raise Failed(fault.message.replace(f"{top}/", "").replace(f"{tree.top}/", "")) from None


def _linked_twin(folder: str, tree: SourceTree, top: str) -> str:
    """Make the folders down to this one anew, with a link to all else. Return its twin."""
    original, twin = tree.top, top
    for part in tree.relative(folder).split(os.sep) if folder != tree.top else ():
        _link_all(original, twin, but=(part,))
        original, twin = os.path.join(original, part), os.path.join(twin, part)
        os.mkdir(twin)
    _link_all(original, twin, but=kustomizations.NAMES)
    return twin


def _link_all(original: str, twin: str, but: tuple[str, ...]) -> None:
    for name in os.listdir(original):
        if name not in but:
            os.symlink(os.path.join(original, name), os.path.join(twin, name))


def confine(folder: str, kustomization: Object, tree: SourceTree) -> None:
    """Raise if it, or one that it takes in, names a file outside the checkout."""
    queue, seen = [(folder, kustomization)], {folder}
    while queue:
        folder, kustomization = queue.pop()
        for settings in (kustomization, *_plugin_settings(folder, kustomization, tree)):
            for written in _named_files(settings):
                place = _confined(folder, written, tree)
                if place not in seen and (inner := read(place, tree)):
                    seen.add(place)
                    queue.append((place, inner))


def _confined(folder: str, written: str, tree: SourceTree) -> str:
    return tree.confine(os.path.join(folder, written.removeprefix("git::").removeprefix("file://")), written)


def _named_files(value: object, field: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            if key not in _DATA_FIELDS:
                yield from _named_files(inner, key)
    elif isinstance(value, list):
        for item in value:
            yield from _named_files(item, field)
    elif isinstance(value, str) and field in _FILE_FIELDS and not _is_inline(value):
        yield value.rpartition("=")[2] if field == "files" else value  # A key may stand before the file.


def _is_inline(text: str) -> bool:
    return "\n" in text or ": " in text


def _plugin_settings(folder: str, kustomization: Object, tree: SourceTree) -> Iterator[object]:
    """A plugin's settings stand inline, in a file or in a folder. Its paths start at `folder`."""
    entries = [entry for field in _PLUGIN_FIELDS for entry in as_list(kustomization.get(field))]
    seen = set()
    while entries:
        entry = str(entries.pop())
        with contextlib.suppress(Failed):  # kustomize says what is wrong with it, or `confine` does.
            if _is_inline(entry):
                yield from kubeyaml.parse_all(entry.encode(), folder)
            elif (place := _confined(folder, entry, tree)) not in seen:
                seen.add(place)
                if inner := read(place, tree):
                    entries += [os.path.join(place, str(name)) for name in as_list(inner.get("resources"))]
                else:
                    yield from kubeyaml.parse_all(files.read_bytes(place, _LIMIT, pipes=False), place)
