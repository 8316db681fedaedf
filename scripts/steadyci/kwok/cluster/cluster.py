"""What a test needs from a cluster, whether it is our own or the user's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from steadyci.core.clock import Clock
from steadyci.core.report import Report
from steadyci.kwok.cluster.control_plane import POLL
from steadyci.kwok.cluster.inventory import Inventory
from steadyci.kwok.kube.api import Api
from steadyci.kwok.kube.kubeconfig import Access
from steadyci.kwok.kube.nodes import Node
from steadyci.kwok.kube.objects import Object, Resource
from steadyci.kwok.model import DeployKind
from steadyci.kwok.pools.clouds import Cloud

CLEANUP_LIMIT = 60


class ClusterSettings(NamedTuple):
    env: Mapping[str, str]
    clock: Clock
    report: Report
    connect: Callable[[Access], Api]
    timeout: float
    settle: float


class Cluster(ABC):
    """Cases take turns on a cluster. `access`, `api` and `inventory` are set while one has it."""

    private: bool
    access: Access
    api: Api
    inventory: Inventory
    audit_log = ""  # The path of the API server's, if we can read it.

    def __init__(self, settings: ClusterSettings) -> None:
        self.settings = settings
        self.labels: dict[str, str] = {}  # Each object that we create ourselves gets these.

    @abstractmethod
    def use(self, nodes: Sequence[Node], kind: DeployKind, cloud: Cloud) -> AbstractContextManager[None]:
        """Ready the cluster for one case, so that the case sees nothing of the one before."""

    @abstractmethod
    def keep_alive(self) -> None:
        """Do what must go on while a case lasts, or raise `Unavailable` if the cluster is no longer ours."""

    @abstractmethod
    def made_by_deploy(self, items: Sequence[Object]) -> list[Object]:
        """Return those of these workloads and pods that the deploy made."""

    def create(self, resource: Resource, item: Object) -> Object:
        """Create an object that goes with the case. The result is empty when one of that name exists."""
        labels = {**item["metadata"].get("labels", {}), **self.labels}
        return self.api.create(resource, {**item, "metadata": {**item["metadata"], "labels": labels}})

    def may_change(self, item: Object) -> bool:
        """Return whether a deploy may overwrite or delete this stored object."""
        return True

    def confirm(self) -> None:
        """Raise `Unavailable` unless the case had the cluster to itself up to now. A pass waits for this."""
        self.keep_alive()

    def pause(self, seconds: float = POLL) -> None:
        self.keep_alive()
        self.settings.clock.sleep(seconds)

    def growing_pause(self) -> Callable[[], None]:
        """Return a pause that is short at first, for a wait that usually ends within milliseconds."""
        short = iter((POLL / 8, POLL / 4, POLL / 2))
        return lambda: self.pause(next(short, POLL))
