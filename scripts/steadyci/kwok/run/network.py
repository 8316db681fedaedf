"""Reads the cluster's Services and Ingresses, for the checks of what leads to a deploy's pods."""

from collections.abc import Callable

from steadyci.core.errors import Refused
from steadyci.kwok.cluster.cluster import Cluster
from steadyci.kwok.kube.objects import SERVICES, Object, Resource, is_being_deleted
from steadyci.kwok.model import Network

_INGRESSES = Resource("networking.k8s.io/v1", "Ingress", "ingresses")


def read(cluster: Cluster, is_judged: Callable[[Object], bool]) -> Network:
    """Of those that the deploy made, `is_judged` leaves out what the input `before` installed."""

    def judged(items: list[Object]) -> list[Object]:
        made = cluster.made_by_deploy(cluster.inventory.made_since(items))
        return [item for item in made if is_judged(item)]

    services = _listed(cluster, SERVICES)
    return Network(services, judged(services), judged(_listed(cluster, _INGRESSES)))


def _listed(cluster: Cluster, resource: Resource) -> list[Object]:
    try:
        items = cluster.api.items(resource)
    except Refused as error:  # A kind that this user may not see was not deployed.
        if error.status != 403:
            raise
        return []
    return [item for item in items if not is_being_deleted(item)]
