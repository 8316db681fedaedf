"""Has the real API server check one object, with a strict server-side dry run, and reads its answer."""

import copy
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from steadyci.kwok.charts.faults import Flaw
from steadyci.kwok.charts.variant import MADE_UP
from steadyci.kwok.kube.api import Api
from steadyci.kwok.kube.objects import Object, Resource, lookup, mappings_in

_MOST_TRIES = 60
# These are the words of sigs.k8s.io/structured-merge-diff, in typed/validate.go.
_UNTYPED = re.compile(
    r"(?m)(?:\): |^ +)(\..*?): "
    r"(field not declared in schema|expected \w+|duplicate entries for key|element \d+: .*)"
)
_ITEM = re.compile(r'\[(?:"(?:\\.|[^"\\])*"|[^"\]])*\]')
_TYPES = {
    "numeric": "a number",
    "string": "text",
    "map": "a mapping",
    "list": "a list",
    "boolean": "a boolean",
}


class Objection(NamedTuple):
    """`field` has `[]` for any item of a list. `sentence` continues "gives the object"."""

    flaw: Flaw
    field: str
    sentence: str


class DryRun(NamedTuple):
    """`stored` is what the server would have stored, and is empty if it would not."""

    objections: Sequence[Objection]
    stored: Object
    is_unjudged: bool = False  # The server, or a webhook of the user's cluster, would not or could not say.


def run(api: Api, resource: Resource, item: Object) -> DryRun:
    """The server stops at one unknown field, which it picks at random. So each is taken out in turn."""
    objections: list[Objection] = []
    status, reply = api.try_apply(resource, item)
    is_whole = True
    for _ in range(_MOST_TRIES):
        untyped = _UNTYPED.findall(str(reply.get("message"))) if status == 500 else []
        if not untyped:
            break
        item, is_whole = copy.deepcopy(item), False
        for path, said in untyped:
            objections += _typing_objection(_ITEM.sub("[]", path).removeprefix("."), said)
        removed = [_remove(item, _ITEM.sub("[]", path)) for path, _ in untyped]
        if not any(removed):
            break
        status, reply = api.try_apply(resource, item)
    if status == 422:
        for cause in mappings_in(lookup(reply, "details.causes")):
            objections += _validation_objection(cause, is_whole=is_whole)
    stored = reply if status < 300 and is_whole else {}
    return DryRun(_in_order(objections), stored, _is_unjudged(status, reply))


def _is_unjudged(status: int, reply: Object) -> bool:
    said = str(reply.get("message"))
    if status == 500:
        return not re.search("typed patch object|failed to convert", said)
    if status == 403:  # Admission, such as a quota, only sees an object that has the right form.
        return " cannot patch " in said
    return status not in (200, 201, 422)


def _in_order(objections: Iterable[Objection]) -> list[Objection]:
    return sorted(set(objections), key=lambda objection: (objection.field, objection.sentence))


def _typing_objection(field: str, said: str) -> Iterator[Objection]:
    if said.startswith("field not declared"):
        yield Objection(Flaw.UNKNOWN_FIELD, field, f"the unknown field {field}")
    elif said.startswith("expected"):
        wanted = _TYPES.get(said.split()[1], "another type")
        yield Objection(Flaw.WRONG_TYPE, field, f"the wrong type in {field}, which takes {wanted}")
    elif said.startswith("duplicate"):
        yield Objection(Flaw.ENTRY_TWICE, field, f"one entry twice in {field}, which Helm 4 refuses")
    elif "non-map elements" in said:
        yield Objection(Flaw.WRONG_TYPE, f"{field}[]", f"the wrong type in {field}, which takes mappings")
    elif "null element" in said:
        yield Objection(Flaw.NULL, f"{field}[]", f"an empty item in {field}, which Helm 4 refuses")


def _validation_objection(cause: Object, *, is_whole: bool) -> Iterator[Objection]:
    """Any other cause is about a value that we chose, or that a user would add."""
    field, said = _ITEM.sub("[]", str(cause.get("field"))), str(cause.get("message"))
    if wanted := re.search(r"in body must be of type (\w+)", said):
        if said.startswith('Invalid value: "null"'):
            yield Objection(Flaw.NULL, field, f"a null in {field}, which Helm 4 refuses")
        elif cause.get("reason") == "FieldValueTypeInvalid" and wanted[1] not in ("date", "byte", "int32"):
            yield Objection(
                Flaw.WRONG_TYPE, field, f"the wrong type in {field}, which takes the type {wanted[1]}"
            )
    elif not is_whole:  # What we took out may be why.
        return
    elif "`selector` does not match template `labels`" in said:
        yield Objection(Flaw.BROKEN_LINK, field, "a selector that its pods' labels do not match")
    elif said.startswith("Not found") and field.endswith("Mounts[].name") and not MADE_UP.search(said):
        yield Objection(
            Flaw.BROKEN_LINK, field, f"a mount of the volume {said.partition(': ')[2]}, which it lacks"
        )


def _remove(value: Any, path: str) -> bool:
    """Take the field out of every item that has it. A key may hold dots."""
    if isinstance(value, list) and path == "[]":
        value.clear()
        return True
    if isinstance(value, list) and path.startswith("[]"):
        return True in [_remove(item, path[2:]) for item in value]
    if not isinstance(value, dict):
        return False
    if path[1:] in value:
        del value[path[1:]]
        return True
    return any(_remove(value[key], path[len(key) + 1 :]) for key in value if path.startswith(f".{key}"))
