"""Finds the objects of a deploy that stand for pods, and whose controllers do not run on our own cluster."""

from typing import NamedTuple

from steadyci.core.errors import Refused
from steadyci.kwok.cluster.cluster import Cluster
from steadyci.kwok.cluster.ownership import has_mark
from steadyci.kwok.kube.objects import AUTOSCALERS, CRON_JOBS, DEFINITIONS, SECRETS, Object, Resource, uid
from steadyci.kwok.model import DeployKind


class DeployObjects(NamedTuple):
    unserved: list[Object]  # CronJobs, and custom resources whose controller does not run.
    served: list[Object]  # Custom resources whose controller may run in the user's cluster.
    autoscalers: list[Object]
    releases: list[Object]  # Helm's records, which hold the hooks that did not run.

    @property
    def all(self) -> list[Object]:
        return [*self.unserved, *self.served, *self.autoscalers, *self.releases]


def find(cluster: Cluster, kind: DeployKind) -> DeployObjects:
    """An operator that the deploy itself installed is on a simulated node, so it does not run."""
    unserved, served = _made(cluster, CRON_JOBS), []
    definitions = _listed(cluster, DEFINITIONS)
    new = {uid(definition) for definition in cluster.inventory.made_since(definitions)}
    for definition in definitions:
        resource = _resource(definition)
        if resource is None:
            continue
        if uid(definition) in new or has_mark(definition):  # An earlier case had to keep one with our mark.
            unserved += _made(cluster, resource)
        else:
            served += _made(cluster, resource)
    releases = [] if kind == "manifests" else _made(cluster, SECRETS, "owner=helm,status=deployed")
    return DeployObjects(unserved, served, _made(cluster, AUTOSCALERS), releases)


def _resource(definition: Object) -> Resource | None:
    """The stored version is preferred, since reading another may call a webhook that never runs."""
    spec, names = definition["spec"], definition["spec"]["names"]
    versions = [version for version in spec["versions"] if version["served"]]
    if not versions:
        return None
    best = max(versions, key=lambda version: version["storage"])
    return Resource(f"{spec['group']}/{best['name']}", names["kind"], names["plural"])


def _made(cluster: Cluster, resource: Resource, selector: str = "") -> list[Object]:
    new = cluster.inventory.made_since(_listed(cluster, resource, selector))
    return [{**item, "apiVersion": resource.api_version} for item in cluster.made_by_deploy(new)]


def _listed(cluster: Cluster, resource: Resource, selector: str = "") -> list[Object]:
    try:
        return cluster.api.items(resource, labelSelector=selector)
    except Refused as error:  # A kind that is not served, or that this user may not see, was not deployed.
        if error.status not in (403, 404):
            raise
        return []
