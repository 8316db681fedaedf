"""A small client for the Kubernetes API."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from steadyci.core.clock import Clock
from steadyci.core.errors import Dependency, Failed, Refused
from steadyci.core.files import MEGABYTE
from steadyci.core.http import Http, origin
from steadyci.core.retry import Policy
from steadyci.core.runtime import Runtime
from steadyci.kwok.kube import kubeyaml
from steadyci.kwok.kube.kubeconfig import Access
from steadyci.kwok.kube.objects import Object, Resource, as_mapping, uid

# Creates an object that is removed with the case. What it returns is empty if the name is taken.
Create = Callable[[Resource, Object], Object]

_DISCOVERY = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList"
    for version in ("v2", "v2beta1")
)
# Server-side apply answers 500 for a field of the wrong type, which no retry fixes.
_WRONG_TYPE = b"failed to create typed patch object"
_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"


def client(access: Access, env: Mapping[str, str], clock: Clock, timeout: float) -> Http:
    _, host, port = origin(access.server)
    return Http(
        access.server,
        f"The cluster at {host}:{port}",
        Dependency.CLUSTER,
        env=env,
        clock=clock,
        timeout=timeout,
        token=access.token,
        ca=access.ca,
        client_cert=(access.cert, access.key or access.cert) if access.cert else None,
        direct=host in ("127.0.0.1", "localhost", "::1"),
    )


class Api:
    """Every request may be repeated: callers name what they create, so a second try meets a conflict."""

    def __init__(self, http: Http, policy: Callable[[], Policy]) -> None:
        self.name = http.name
        self._http = http
        self._policy = policy

    def call(self, method: str, path: str, *, allow: Collection[int] = (), **options: Any) -> Object:
        """Return the reply, which is empty for a status in `allow`."""

        def attempt() -> Object:
            reply = self._http.send(method, path, limit=256 * MEGABYTE, **options)
            if reply.status in allow:
                return {}
            if reply.status == 401:
                raise Failed(f"{self.name} refused the credential (HTTP 401). Export the kubeconfig again.")
            if reply.status == 500 and _WRONG_TYPE in reply.body:
                reply = reply._replace(status=422)
            parsed = self._http.parse(self._http.check(reply))
            if not isinstance(parsed, dict):
                raise self._http.transient("sent a reply that is not a Kubernetes object")
            return parsed

        return self._policy().run(attempt)

    def items(
        self, resource: Resource, *, brief: bool = False, namespace: str = "", **params: str
    ) -> list[Object]:
        """List the objects of one namespace, or of all. `brief` asks for the metadata alone."""
        listed = self.call(
            "GET", resource.path(namespace), params=params, headers={"Accept": _METADATA} if brief else None
        )
        if "items" not in listed:
            raise Failed(f"{self.name} does not answer as Kubernetes does. Check the kubeconfig's server.")
        return [{**item, "kind": resource.kind} for item in listed["items"] or []]

    def owner(self, reference: Object, namespace: str) -> Object | None:
        """Return the owner that a reference names, which is empty if it is gone.

        None means that we cannot tell, because its kind is not served or may not be read.
        """
        for resource in self.resources():
            if (resource.api_version, resource.kind) == (reference["apiVersion"], reference["kind"]):
                try:
                    found = self.call("GET", resource.path(namespace, reference["name"]))
                except Refused as error:
                    return {} if error.status == 404 else None
                return found if uid(found) == reference["uid"] else {}
        return None

    def is_orphan(self, item: Object) -> bool:
        """Return whether all its owners are known to be gone, so that Kubernetes is about to delete it."""
        references = item["metadata"].get("ownerReferences") or ()
        namespace = item["metadata"].get("namespace", "")
        return bool(references) and all(self.owner(reference, namespace) == {} for reference in references)

    def create(self, resource: Resource, item: Object) -> Object:
        """Return the new object, which is empty when one of that name exists."""
        path = resource.path(item["metadata"].get("namespace", ""))
        return self.call("POST", path, body=item, params={"fieldValidation": "Strict"}, allow=(409,))

    def patch(self, path: str, change: Object, style: str = "merge") -> Object:
        """Return the changed object, which is empty when it is gone."""
        headers = {"Content-Type": f"application/{style}-patch+json"}
        params = {"fieldValidation": "Strict"}
        return self.call("PATCH", path, body=change, headers=headers, params=params, allow=(404, 409))

    def try_apply(self, resource: Resource, item: Object) -> tuple[int, Object]:
        """Apply on the server's side, and store nothing. Return the status, and the object or why not."""
        params = {"dryRun": "All", "fieldValidation": "Strict", "fieldManager": "steadyci", "force": "true"}
        headers = {"Content-Type": "application/apply-patch+yaml"}

        def attempt() -> tuple[int, Object]:
            reply = self._http.send(
                "PATCH", resource.path_of(item), body=kubeyaml.as_json(item), headers=headers, params=params
            )
            if reply.status in (401, 408, 429) or reply.status > 500:  # A 500 is often about the object.
                self._http.check(reply)
            return reply.status, as_mapping(self._http.parse(reply))

        return self._policy().run(attempt)

    def apply(self, path: str, item: Object, manager: str) -> Object:
        """Create or change it by server-side apply, and take over any field that another manager has."""
        headers = {"Content-Type": "application/apply-patch+yaml"}
        params = {"fieldManager": manager, "force": "true", "fieldValidation": "Strict"}
        return self.call("PATCH", path, body=kubeyaml.as_json(item), headers=headers, params=params)

    def delete(self, resource: Resource, item: Object) -> None:
        """Delete with no grace period, as no kubelet would confirm it. A later namesake is spared."""
        options = {
            "gracePeriodSeconds": 0,
            "propagationPolicy": "Background",
            "preconditions": {"uid": uid(item)},
        }
        self.call("DELETE", resource.path_of(item), body=options, allow=(404, 409))
        if item["metadata"].get("finalizers"):
            try:
                self.patch(resource.path_of(item), {"metadata": {"uid": uid(item), "finalizers": None}})
            except Refused as error:
                if error.status != 422:  # The name has passed to another object.
                    raise

    def resources(self) -> list[Resource]:
        """Return what the cluster serves now, with each group's preferred version first."""
        found = []
        for root in ("/api", "/apis"):
            groups = self.call("GET", root, headers={"Accept": _DISCOVERY})
            if groups.get("kind") != "APIGroupDiscoveryList":
                raise Failed(f"{self.name} is not Kubernetes 1.27 or later. Use a newer cluster.")
            for group in groups.get("items") or []:
                for version in group.get("versions") or []:
                    if version.get("freshness") != "Stale":  # An extension whose server does not run.
                        name = "/".join(filter(None, (group["metadata"].get("name"), version["version"])))
                        found += [_resource(name, listed) for listed in version.get("resources") or []]
        return found


def connect(access: Access, retry_delays: Sequence[float], request_timeout: float, runtime: Runtime) -> Api:
    """Return a client that retries by itself. No request is sent yet."""
    runtime.report.mask(access.token)
    seconds = sum(retry_delays) + request_timeout * (len(retry_delays) + 1)
    http = client(access, runtime.env, runtime.clock, request_timeout)
    return Api(http, lambda: Policy.within(seconds, retry_delays, runtime))


def _resource(api_version: str, listed: Object) -> Resource:
    kind = (listed.get("responseKind") or {}).get("kind", "")
    removable = {"list", "delete"} <= set(listed.get("verbs") or ())
    return Resource(api_version, kind, listed["resource"], listed["scope"] == "Namespaced", removable)
