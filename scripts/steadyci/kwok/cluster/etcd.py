"""Finds and deletes a case's objects in our own etcd, in one request where the API server needs dozens."""

import base64
import http.client
import json
import socket
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from steadyci.kwok.kube.objects import CONTROLLER_REVISIONS, EVENTS, NODES, PODS, SECRETS, WORKLOADS, Resource

# The API server stores these kinds under another word than their plural.
_OTHER_WORDS = {"minions": "nodes", "controllers": "replicationcontrollers", "ingress": "ingresses"}
# These keys hold no object, or events, which are deleted wholesale.
_NOT_OBJECTS = ("ranges", "masterleases", "peerserverleases", "events")
# The API server keeps nothing else for an object of these kinds, as it keeps a port for a Service.
_SELF_CONTAINED = (*WORKLOADS, CONTROLLER_REVISIONS, PODS, NODES, SECRETS, EVENTS)


def revisions(socket_path: str) -> dict[str, str] | None:
    """Return each key with the revision that last changed it, or None if etcd does not tell."""
    every_key = {"key": "AA==", "range_end": "AA==", "keys_only": True}
    stored = _post(socket_path, "range", every_key).get("kvs", ())
    found = {
        base64.b64decode(entry["key"]).decode(errors="replace"): entry["mod_revision"] for entry in stored
    }
    return found or None


def delete_all(socket_path: str, kinds: Collection[Resource]) -> list[Resource]:
    """Delete every object of the kinds that allow it, and return those kinds. Watchers see each one go."""
    allowed = [resource for resource in _SELF_CONTAINED if resource in kinds]
    words = {plural: word for word, plural in _OTHER_WORDS.items()}
    folders = (f"/registry/{words.get(resource.plural, resource.plural)}" for resource in allowed)
    # A range ends before its last key, and 0 is the character after the slash.
    ranges = [{"key": _encoded(f"{folder}/"), "range_end": _encoded(f"{folder}0")} for folder in folders]
    return allowed if _delete(socket_path, ranges) else []


def delete_namespaces(socket_path: str, names: Iterable[str]) -> bool:
    """Return whether they are gone. What they hold stays.

    Once it has deleted a namespace itself, the API server looks that name up at every write for 30 s:
    https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/admission/plugin/namespace/lifecycle/admission.go
    """
    return _delete(socket_path, [{"key": _encoded(f"/registry/namespaces/{name}")} for name in names])


def _delete(socket_path: str, ranges: Sequence[Mapping[str, str]]) -> bool:
    request = {"success": [{"request_delete_range": keys} for keys in ranges]}
    return bool(ranges and _post(socket_path, "txn", request).get("succeeded"))


def _encoded(key: str) -> str:
    return base64.b64encode(key.encode()).decode()


def _post(socket_path: str, method: str, request: object) -> Any:
    """The reply is empty if etcd does not answer. The caller then goes through the API server."""
    connection = http.client.HTTPConnection("etcd")
    try:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(10)
        connection.sock.connect(socket_path)
        connection.request("POST", f"/v3/kv/{method}", json.dumps(request))
        return json.load(connection.getresponse())
    except (OSError, ValueError, http.client.HTTPException):
        return {}
    finally:
        connection.close()


def changed_kinds(
    before: Mapping[str, str] | None, now: Mapping[str, str] | None, kinds: Sequence[Resource]
) -> list[Resource]:
    """Return the kinds in which an object was made, changed or deleted. In any doubt, return them all."""
    if before is None or now is None:
        return list(kinds)
    return kinds_of((key for key in before.keys() | now.keys() if before.get(key) != now.get(key)), kinds)


def kinds_of(keys: Iterable[str], kinds: Sequence[Resource]) -> list[Resource]:
    """Return the kinds that these keys hold. If a key is of none of them, return them all."""
    plurals, found = {resource.plural for resource in kinds}, set()
    for words in _words(keys):
        if not words & plurals:
            return list(kinds)
        found |= words
    return [resource for resource in kinds if resource.plural in found]


def _words(keys: Iterable[str]) -> Iterable[set[str]]:
    """A key is /registry/PLURAL/... or /registry/GROUP/PLURAL/..., so one of those two words is the kind."""
    for key in keys:
        words = key.split("/")[2:4]
        if words and words[0] not in _NOT_OBJECTS:
            yield {_OTHER_WORDS.get(word, word) for word in words}
