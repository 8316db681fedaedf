"""Our own control plane, which nothing else uses. It starts when the first case needs it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from steadyci.core.clock import Deadline
from steadyci.core.errors import Failed, Unavailable
from steadyci.core.text import join_some
from steadyci.kwok.cluster.cluster import CLEANUP_LIMIT, Cluster, ClusterSettings
from steadyci.kwok.cluster.control_plane import ControlPlane
from steadyci.kwok.cluster.inventory import Inventory
from steadyci.kwok.kube.nodes import Node
from steadyci.kwok.kube.objects import PODS, STORAGE_CLASSES, Object
from steadyci.kwok.model import DeployKind
from steadyci.kwok.pools.clouds import Cloud
from steadyci.kwok.simulate import storage


class PrivateCluster(Cluster):
    private = True

    def __init__(self, plane: ControlPlane, settings: ClusterSettings) -> None:
        super().__init__(settings)
        self._plane = plane
        self._cloud: Cloud | None = None  # It is None until the plane has started.

    @contextmanager
    def use(self, nodes: Sequence[Node], kind: DeployKind, cloud: Cloud) -> Iterator[None]:
        """A case is cleared away only when another follows, because the whole plane goes at the end."""
        if not (self._cloud and self._cloud.admission == cloud.admission and self._clear()):
            self._cloud = None
            self._plane.admission = cloud.admission
            self._plane.start()
            self.access, self.audit_log = self._plane.access, self._plane.audit_log
            self.api = self.settings.connect(self.access)
        if self._cloud != cloud:
            self.api.call("DELETE", STORAGE_CLASSES.path())
            for storage_class in storage.storage_classes(cloud):
                self.api.create(STORAGE_CLASSES, storage_class)
            self.inventory = Inventory(self.api, private=True, etcd_socket=self._plane.etcd_socket)
            self._cloud = cloud
        yield

    def keep_alive(self) -> None:
        self._plane.check()

    def made_by_deploy(self, items: Sequence[Object]) -> list[Object]:
        """A late pod of an earlier case would keep its name and its room, since no kubelet ends it."""
        for straggler in self.inventory.stragglers(items):
            if straggler["kind"] == PODS.kind:
                self.api.delete(PODS, straggler)
        return self.inventory.made_since(items)

    def _clear(self) -> bool:
        """Remove what the last case made, and return whether the plane is as good as new."""
        try:
            left = self.inventory.restore(Deadline(self.settings.clock, CLEANUP_LIMIT), self.pause)
        except (Failed, Unavailable) as error:  # Nothing else uses this plane, so the deploy caused it.
            why = f"could not be removed: {error.message}"
        else:
            if not left:
                return True
            why = f"changed {join_some(left, 3)}."
        self.settings.report.info(f"Starting a new control plane, since the last deploy {why}")
        return False
