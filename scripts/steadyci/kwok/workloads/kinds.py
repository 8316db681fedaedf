"""Descriptions of the kinds that make pods: ours, and those in a user's kinds file, a stored format."""

import json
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
HOW_TO_DESCRIBE = f"describe its kind in {KINDS_FILE}, as steadyci's docs/kinds.md shows"

# Each key has its types. A dictionary in place of them is a list of mappings with those keys.
_PATHS, _NUMBER = (str, list), (str, list, int)
_FACTOR = {
    **dict.fromkeys(("at-least", "at-most", "divided-by"), _NUMBER),
    **dict.fromkeys(("default", "minus"), (int,)),
    "field": _PATHS,
}
_CONDITION = {
    **dict.fromkeys(("above", "at-least"), _NUMBER),
    **dict.fromkeys(("absent", "filled"), (bool,)),
    "field": _PATHS,
    "default": (str, int),
    "is": (list,),
    "summed-over": (str,),
}
_RULE = {"at": (str,), "when": _CONDITION, "why": (str,)}
_ADDITION = {
    **dict.fromkeys(("requests", "limits", "sidecar", "selector", "gpu-selector", "inherits"), (dict,)),
    "when": _CONDITION,
    "fields": (dict,),
    "gpus": _NUMBER,
    "env": (list,),
    "unsure": (bool,),
}
_WAY = {
    **dict.fromkeys(("beside", "cure", "default-surge", "default-unavailable"), (str,)),
    **dict.fromkeys(("surge", "unavailable"), _PATHS),
    "when": _CONDITION,
    "unsure": (bool,),
}
_UPGRADE = {"watches": (list,), "ignores": (list,), "groups": _PATHS, "together": (bool,), "ways": _WAY}
_BESIDE = ("all", "one", "nothing", "refused")
_SET = {
    **dict.fromkeys(("at", "name", "name-from", "if", "unless", "placement", "resources"), (str,)),
    **dict.fromkeys(("template", "pod", "container"), _PATHS),
    **dict.fromkeys(("labels", "unknown", "default-requests"), (dict,)),
    "count": _FACTOR,
    "must-fit": (str,),
    "passes": (bool,),
    "adds": _ADDITION,
    "wakes": _CONDITION,
}
_WORKLOAD = {
    **dict.fromkeys(("group", "must-fit", "template-from"), (str,)),
    **dict.fromkeys(("kinds", "labels", "unknown", "upgrade"), (dict,)),
    **dict.fromkeys(("apart", "surges", "closed"), (bool,)),
    **dict.fromkeys(("refuses", "doubts"), _RULE),
    "pods": _SET,
}
_FILE = {"version": (int,), "workloads": _WORKLOAD, "not-workloads": (list,)}
_REQUIRED = (
    (_CONDITION, "field", "Name the field that the condition is about."),
    (_RULE, "when", "List the conditions under which the rule applies."),
    (_RULE, "why", "Say in a sentence what is wrong."),
    (_UPGRADE, "ways", "Add it, as in `ways: [{beside: one}]`."),
)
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
            _check_required(entry, form, faults)
    elif key == "upgrade":
        _check(fields.section(key), _UPGRADE, faults)
        _check_required(fields.section(key), _UPGRADE, faults)
    elif key == "fields":
        _check_pod_fields(fields, key)
    elif isinstance(value, list):
        fields.texts(key)
    elif isinstance(value, dict) and not all(isinstance(text, str) for text in (*value, *value.values())):
        raise fields.fault(key, "must hold only text. Put each value in quotes.")


def _check_pod_fields(fields: Fields, key: str) -> None:
    """They are sent to the API server, and YAML has values that JSON lacks."""
    try:
        json.dumps(fields.data[key])
    except (TypeError, ValueError):
        raise fields.fault(key, "holds a value that no pod can have. Put dates in quotes.") from None


def _check_required(entry: Fields, form: dict[str, Any], faults: FaultList) -> None:
    for known_form, key, hint in _REQUIRED:
        if form is known_form and not entry.data.get(key):
            faults.add(entry.fault(key, f"is missing. {hint}"))
    if form is _WAY and entry.data.get("beside") not in _BESIDE:
        faults.add(entry.fault("beside", f"must be one of {', '.join(_BESIDE)}."))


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
