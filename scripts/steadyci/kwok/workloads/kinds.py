"""Descriptions of the kinds that make pods: ours, and those in a user's kinds file, a stored format."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from steadyci.core import yamlfile
from steadyci.core.errors import FaultList
from steadyci.core.fields import Fields
from steadyci.kwok import facts
from steadyci.kwok.kube.objects import Object, group_of
from steadyci.kwok.paths import KINDS_FILE

VERSION = 1
HOW_TO_DESCRIBE = f"describe its kind in {KINDS_FILE}, as steadyci's docs/deploys.md shows"

# Each key has its types. A dictionary in place of them is a list of mappings with those keys.
_PATHS, _NUMBER = (str, list), (str, list, int)
_FACTOR = {
    **dict.fromkeys(("at-least", "at-most", "divided-by"), _NUMBER),
    **dict.fromkeys(("default", "minus"), (int,)),
    "field": _PATHS,
}
_SET = {
    **dict.fromkeys(("at", "name", "name-from", "if", "unless", "placement", "resources"), (str,)),
    **dict.fromkeys(("template", "pod", "container"), _PATHS),
    **dict.fromkeys(("labels", "unknown", "default-requests"), (dict,)),
    "count": _FACTOR,
}
_WORKLOAD = {
    **dict.fromkeys(("group", "must-fit", "template-from"), (str,)),
    **dict.fromkeys(("kinds", "labels", "unknown"), (dict,)),
    **dict.fromkeys(("apart", "surges"), (bool,)),
    "pods": _SET,
}
_FILE = {"version": (int,), "workloads": _WORKLOAD, "not-workloads": (list,)}
_TYPE_NAMES = {str: "text", list: "a list", dict: "a mapping", int: "a whole number", bool: "true or false"}


class Kinds(NamedTuple):
    """It holds the user's descriptions, which come before ours."""

    workloads: Sequence[Object] = ()
    not_workloads: Sequence[str] = ()

    @property
    def all_workloads(self) -> list[Object]:
        return [*self.workloads, *facts.load("kinds")["workloads"]]

    def description(self, item: Object) -> Object:
        """Return an empty one for a kind that is not described."""
        return _first_for(item, self.all_workloads)

    def has_no_pods(self, item: Object) -> bool:
        if _first_for(item, self.workloads):
            return False
        listed = [*self.not_workloads, *facts.load("kinds")["not-workloads"]]
        return group_of(item) in listed or full_name(item) in listed


def _first_for(item: Object, descriptions: Sequence[Object]) -> Object:
    for description in descriptions:
        if description["group"] == group_of(item) and item["kind"] in description["kinds"]:
            return description
    return {}


def full_name(item: Object) -> str:
    return f"{group_of(item)}/{item['kind']}"


def load(path: str = "") -> Kinds:
    """Read `path`, or else the default file if there is one."""
    if not (path or os.path.lexists(KINDS_FILE)):
        return Kinds()
    fields, faults = Fields.read(path or KINDS_FILE), FaultList()
    fields.version(VERSION)
    _check(fields, _FILE, faults)
    faults.raise_any()
    for entry in fields.sections("workloads"):
        _check_whole(entry, faults)
    faults.raise_any()
    return Kinds(fields.data.get("workloads", ()), fields.data.get("not-workloads", ()))


def _check(fields: Fields, form: dict[str, Any], faults: FaultList) -> None:
    with faults.collect():
        fields.check_keys(sorted(form))
    for key in fields.data:
        if key in form:
            with faults.collect():
                _check_field(fields, key, form[key], faults)


def _check_field(
    fields: Fields, key: str, form: dict[str, Any] | tuple[type, ...], faults: FaultList
) -> None:
    value = fields.data[key]
    types = (list,) if isinstance(form, dict) else form
    if not isinstance(value, types):
        wanted = " or ".join(_TYPE_NAMES[kind] for kind in types)
        raise fields.fault(key, f"must be {wanted}, not {yamlfile.describe(value)}.")
    if isinstance(form, dict):
        for entry in fields.sections(key):
            _check(entry, form, faults)
    elif isinstance(value, list):
        fields.texts(key)
    elif isinstance(value, dict) and not all(isinstance(text, str) for text in (*value, *value.values())):
        raise fields.fault(key, "must hold only text. Put each value in quotes.")


def _check_whole(entry: Fields, faults: FaultList) -> None:
    for key in ("group", "kinds"):
        if not entry.data.get(key):
            faults.add(
                entry.fault(key, "is missing. Add it, as in `group: example.com, kinds: {Model: spec}`.")
            )
    for pods in entry.sections("pods"):
        if not pods.data.keys() & {"template", "pod", "container", "resources"}:
            faults.add(pods.fault("template", "is missing. Add it, or pod, container or resources."))
        for factor in pods.sections("count"):
            if "field" not in factor.data:
                faults.add(factor.fault("field", "is missing. Name the field that holds the number."))
