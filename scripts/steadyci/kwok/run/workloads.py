"""Finds the objects of a deploy that stand for pods and have none: CronJobs, custom resources and hooks."""

from collections.abc import Sequence
from typing import NamedTuple

from steadyci.core.errors import Refused
from steadyci.kwok.clusters.cluster import Cluster
from steadyci.kwok.clusters.ownership import has_mark
from steadyci.kwok.kube.objects import AUTOSCALERS, CRON_JOBS, DEFINITIONS, SECRETS, Object, Resource, uid
from steadyci.kwok.model import DeployKind


class Workloads(NamedTuple):
    """`unserved` are CronJobs, and custom resources whose controller does not run. `served` are custom
    resources whose controller may run in the user's cluster. `releases` are Helm's records."""

    unserved: list[Object]
    served: list[Object]
    releases: list[Object]
    autoscalers: list[Object]


def find(cluster: Cluster, kind: DeployKind) -> Workloads:
    """An operator that the deploy itself installed is on a simulated node, so it does not run."""
    found = Workloads(_made(cluster, CRON_JOBS), [], [], _made(cluster, AUTOSCALERS))
    definitions = _listed(cluster, DEFINITIONS)
    new = {uid(each) for each in cluster.inventory.made_since(definitions)}
    new |= {uid(each) for each in definitions if has_mark(each)}  # An earlier case had to keep these.
    for definition in definitions:
        for resource in _resources(definition)[:1]:
            (found.unserved if uid(definition) in new else found.served).extend(_made(cluster, resource))
    if kind != "manifests":
        found.releases.extend(_made(cluster, SECRETS, "owner=helm,status=deployed"))
    return found


def _resources(definition: Object) -> Sequence[Resource]:
    """The stored version comes first, since reading another may call a webhook that never runs."""
    spec, names = definition["spec"], definition["spec"]["names"]
    versions = sorted((each for each in spec["versions"] if each["served"]), key=lambda e: not e["storage"])
    return [Resource(f"{spec['group']}/{each['name']}", names["kind"], names["plural"]) for each in versions]


def _made(cluster: Cluster, resource: Resource, selector: str = "") -> list[Object]:
    new = cluster.inventory.made_since(_listed(cluster, resource, selector))
    return [{**each, "apiVersion": resource.api_version} for each in cluster.made_by_deploy(new)]


def _listed(cluster: Cluster, resource: Resource, selector: str = "") -> list[Object]:
    try:
        return cluster.api.items(resource, labelSelector=selector)
    except Refused as error:  # A kind that is not served, or that this user may not see, was not deployed.
        if error.status not in (403, 404):
            raise
        return []
