"""One overlay or mixin file, reduced to what selection needs."""

import posixpath
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from steadyci.core.fields import Fields
from steadyci.kwok.folders import is_name

IMPLICIT_BASE = "base"
CRITERIA = ("service", "accelerator", "os", "intent", "platform")
_SPEC_KEYS = ("base", "mixins", "criteria", "componentRefs")
_FILE_KEYS = ("valuesFile", "manifestFiles", "preManifestFiles")
# Keys that are known to be no slip, which spares comparing them.
_UNUSED = {
    *("apiVersion", "kind", "metadata", "constraints", "validation", "name", "type", "source", "version"),
    *("namespace", "overrides", "dependencyRefs", "expectedResources", "healthCheckAsserts", "chart"),
}


class Overlay(NamedTuple):
    """`criteria` holds only what is set, in lower case. `files` are relative to the recipes folder."""

    name: str
    path: str
    base: str
    mixins: tuple[str, ...]
    criteria: Mapping[str, str]
    files: tuple[str, ...]
    lines: Mapping[str, int]  # These are the lines of `base`, `mixins` and `criteria`.
    has_criteria: bool  # Even if all are `any`. Without any, an overlay is only a parent.

    @property
    def service(self) -> str:
        return self.criteria.get("service", "")

    @property
    def accelerator(self) -> str:
        return self.criteria.get("accelerator", "")

    def applies_to(self, recipe: "Overlay") -> bool:
        """A service-less overlay, such as h100-any, is merged into each recipe that meets its criteria."""
        if self.service or not (self.has_criteria or self.name == IMPLICIT_BASE):
            return False
        return self.criteria.items() <= recipe.criteria.items()


def parse(name: str, document: Fields, depth: int) -> Overlay:
    """`depth` is how many folders the recipes folder lies below the root."""
    _check_keys(document, ("spec",), (*_SPEC_KEYS, *CRITERIA), "spec")
    spec = document.section("spec")
    _check_keys(spec, _SPEC_KEYS, CRITERIA, "spec.criteria")
    base, mixins = spec.text("base"), spec.texts("mixins")
    for key, names in (("base", [base] if base else []), ("mixins", mixins)):
        for parent in names:
            _check_name(spec, key, parent)
    paths = [path for component in spec.sections("componentRefs") for path in _files(component, depth)]
    lines = {key: spec.data.line_of(key) for key in ("base", "mixins", "criteria")}
    criteria, stated = _criteria(spec.section("criteria")), spec.data.get("criteria") is not None
    return Overlay(name, document.path, base, tuple(mixins), criteria, tuple(paths), lines, stated)


def _criteria(section: Fields) -> dict[str, str]:
    _check_keys(section, CRITERIA, _SPEC_KEYS, "spec", alike=0.6)
    keys = [key for key, value in section.data.items() if key in CRITERIA or isinstance(value, str)]
    found = {key: value for key in keys if (value := section.text(key).lower()) not in ("", "any")}
    for key in ("service", "accelerator"):
        if key in found:
            _check_name(section, key, found[key])
    return found


def _files(component: Fields, depth: int) -> list[str]:
    _check_keys(component, _FILE_KEYS)
    found = []
    for key in _FILE_KEYS:
        for text in filter(None, [component.text(key)] if key == "valuesFile" else component.texts(key)):
            path = posixpath.normpath(text.replace("\\", "/"))
            if path.startswith("/") or path.split("/").count("..") > depth or "\0" in path:
                raise component.fault(key, f"is {text!r}, which escapes the root. Use a path inside it.")
            found.append(path)
    return found


def _check_name(section: Fields, key: str, name: str) -> None:
    if not is_name(name):
        raise section.fault(key, f"is {name!r}, which escapes its folder. Use a plain name, with no slash.")


def _check_keys(
    section: Fields, used: Sequence[str], misplaced: Sequence[str] = (), home: str = "", alike: float = 0.8
) -> None:
    """`misplaced` are keys that belong under `home`."""
    for key in misplaced:
        if key in section.data:
            raise section.fault(key, f"is at the wrong level. Move it under {home}.")
    section.check_keys(used, alike=alike, others=_UNUSED)
