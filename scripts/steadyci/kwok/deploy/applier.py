"""Creates objects through the API, and waits for those that later ones depend on."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from steadyci.core.clock import Deadline, poll
from steadyci.core.errors import Failed, Refused, Unavailable
from steadyci.core.text import join_some
from steadyci.gate.finding import Finding
from steadyci.kwok.kube.api import Api
from steadyci.kwok.kube.errors import missing_objects, without_pod_templates
from steadyci.kwok.kube.objects import (
    DEFINITIONS,
    LONG_AGO,
    NODES,
    QUOTAS,
    Kind,
    Object,
    Resource,
    condition,
    title,
    uid,
)
from steadyci.kwok.model import DeployFailed

DEFINITION = DEFINITIONS.kind
NOT_OURS = "was in the cluster before this test, and is left alone. Delete or rename it."
# Most fields of these cannot be changed, and ours may differ from those of the real cluster's.
_SIMULATED = ("StorageClass", "RuntimeClass", "PriorityClass")
# Server-side apply quotes a value of the wrong type, which may be a password.
_WRONG_VALUE = re.compile(r"(?s)(: expected [^,:]+, got) .*")
# A Job's refusal quotes its whole pod template first, so the cause is lost where a long reply is cut.
_CUT_TEMPLATE = re.compile(r"(?s)(spec\.template: Invalid value: )\{.*\.\.\.$")


class Manifest(NamedTuple):
    body: Object
    path: str
    line: int

    @property
    def kind(self) -> Kind:
        return Kind(self.body["apiVersion"], self.body["kind"])

    def labelled(self, labels: Mapping[str, str]) -> "Manifest":
        own = self.body["metadata"].get("labels") or {}
        if not labels or not isinstance(own, dict):  # The API server says what is wrong with those.
            return self
        metadata = {**self.body["metadata"], "labels": {**own, **labels}}
        return self._replace(body={**self.body, "metadata": metadata})

    def fault(self, message: str, said: str = "") -> Failed:
        """`said` is the API server's answer, which follows the message."""
        sentence = f"{title(self.body)} {message}{without_pod_templates(said)}"
        failure = Finding.failure(sentence, cures=missing_objects(said))
        return DeployFailed(failure, file=self.path, line=self.line)


@dataclass(eq=False)
class Applier:
    """`may_change` says whether an object that it did not create may be changed."""

    api: Api
    namespace: str
    may_change: bool
    deadline: Deadline
    pause: Callable[[], None]
    _made: set[str] = field(default_factory=set, init=False)
    _served: dict[tuple[str, str], Resource] = field(default_factory=dict, init=False)
    _defined: set[tuple[str, str]] = field(default_factory=set, init=False)

    def apply(self, manifest: Manifest, manager: str = "") -> Object:
        """With a `manager` the apply is server-side, which is only for a cluster that we may change."""
        resource = self._resource(manifest)
        metadata = dict(manifest.body["metadata"])
        if not metadata.get("name"):  # Named here, so that a repeated request cannot make two.
            metadata["name"] = metadata["generateName"][:58] + os.urandom(3).hex()[:5]
        namespace = metadata.pop("namespace", None) or self.namespace
        if resource.namespaced:
            metadata["namespace"] = namespace
        for key in ("uid", "resourceVersion"):  # `kubectl get -o yaml` leaves these.
            metadata.pop(key, None)
        body = {**manifest.body, "metadata": metadata}
        try:
            if manager and resource.kind not in _SIMULATED:
                stored = self.api.apply(resource.path_of(body), body, manager)
            else:
                stored = self._store(resource, body, manifest)
        except Refused as error:
            said = _WRONG_VALUE.sub(r"\1 another type", error.detail or str(error))
            said = _CUT_TEMPLATE.sub(r"\1{...}: field is immutable", said)
            raise manifest.fault("was rejected by the API server: ", said) from None
        except Unavailable as error:
            if getattr(error.__cause__, "status", None) != 500:
                raise
            # If stored objects can be read, this one is at fault: it is too large, or a webhook's.
            self.api.items(NODES, brief=True)
            raise manifest.fault("was rejected by the API server: ", str(error.__cause__)) from None
        if resource.kind == DEFINITION:
            self._await_definition(resource, stored, manifest)
        if resource.kind == QUOTAS.kind and stored["spec"].get("hard"):
            self._await_quota(stored)
        return stored

    def _store(self, resource: Resource, body: Object, manifest: Manifest) -> Object:
        if created := self.api.create(resource, body):
            self._made.add(uid(created))
            return created
        present = self.api.call("GET", resource.path_of(body))
        if self.may_change and resource.kind in _SIMULATED and uid(present) not in self._made:
            self.api.delete(resource, present)
            return self._store(resource, body, manifest)
        if self.may_change or uid(present) in self._made:
            return self.api.patch(resource.path_of(body), body) or present
        if resource.kind in ("Namespace", DEFINITION):
            return present
        raise manifest.fault(NOT_OURS)

    def _await_quota(self, quota: Object) -> None:
        """Until its controller has counted what is in use, a quota refuses every pod."""

        def is_counted() -> bool:
            return "used" in self.api.call("GET", QUOTAS.path_of(quota))["status"]

        poll(is_counted, self.deadline, self.pause)

    def _await_definition(self, resource: Resource, stored: Object, manifest: Manifest) -> None:
        def is_decided() -> bool:
            stored.update(self.api.call("GET", resource.path_of(stored)))
            return is_established() or condition(stored, "NamesAccepted").get("status") == "False"

        def is_established() -> bool:
            return condition(stored, "Established").get("status") == "True"

        poll(is_decided, self.deadline, self.pause)
        if not is_established():
            why = condition(stored, "NamesAccepted").get("message", "time ran out")
            raise manifest.fault(f"was not established: {why}.")
        if self.may_change:
            # For five seconds after this time, the API server holds back each new object for two.
            conditions = [
                {**state, "lastTransitionTime": LONG_AGO} for state in stored["status"]["conditions"]
            ]
            self.api.patch(f"{resource.path_of(stored)}/status", {"status": {"conditions": conditions}})
        spec = stored["spec"]
        served = (version["name"] for version in spec["versions"] if version["served"])
        self._defined.update((f"{spec['group']}/{version}", spec["names"]["kind"]) for version in served)

    def await_discovery(self) -> None:
        for key in self._defined:
            self.serves(key)

    def stored(self, manifest: Manifest) -> tuple[Resource, Object]:
        """Return the object of that name in the cluster, which is empty if there is none."""
        resource, metadata = self._resource(manifest), manifest.body["metadata"]
        path = resource.path(metadata.get("namespace") or self.namespace, metadata["name"])
        return resource, self.api.call("GET", path, allow=(404,))

    def check_fields(self, manifest: Manifest, namespace: str) -> None:
        """Raise if the API server would drop one of the object's fields. Nothing is stored."""
        if not self.serves((manifest.body["apiVersion"], manifest.body["kind"])):
            return  # A hook has removed its definition.
        path = self._resource(manifest).path(manifest.body["metadata"].get("namespace") or namespace)
        try:
            self.api.call(
                "POST", path, body=manifest.body, params={"dryRun": "All", "fieldValidation": "Strict"}
            )
        except Refused as error:
            if unknown := re.findall(r'unknown field "([^"]*)"', error.detail):
                raise manifest.fault(
                    f"has the unknown field {join_some(unknown)}. Correct its spelling or its indentation."
                ) from None

    def serves(self, key: tuple[str, str]) -> bool:
        """Return whether the cluster has a kind, which is given with its API version first."""

        def is_served() -> bool:
            if key not in self._served:
                self._served = {(served.api_version, served.kind): served for served in self.api.resources()}
            return key in self._served

        # Discovery lags behind a definition that has just been established.
        return bool(poll(is_served, self.deadline, self.pause)) if key in self._defined else is_served()

    def _resource(self, manifest: Manifest) -> Resource:
        key = (manifest.body["apiVersion"], manifest.body["kind"])
        if not self.serves(key):
            raise manifest.fault(
                f"was rejected: the API server has no kind {key[1]} in {key[0]}. Check apiVersion, "
                f"or add its {DEFINITION} (`helm template --include-crds`)."
            )
        return self._served[key]
