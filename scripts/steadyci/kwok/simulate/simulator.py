"""Plays the parts of a cloud that act on a deploy while it goes on."""

from steadyci.core.clock import Clock
from steadyci.kwok.kube import fit
from steadyci.kwok.kube.nodes import name_of
from steadyci.kwok.kube.objects import SERVICES
from steadyci.kwok.model import Activity, CaseSetup
from steadyci.kwok.simulate import admission, assumed_objects, kubelet
from steadyci.kwok.simulate.autoscaler import Autoscaler
from steadyci.kwok.simulate.move import ClusterRights
from steadyci.kwok.simulate.reseater import Reseater
from steadyci.kwok.simulate.storage import Storage
from steadyci.kwok.workloads.workload import Look, pod_sets

_ADDRESS = "192.0.2.1"  # Set aside for documentation, so it leads nowhere.


class Simulator:
    """The user's cluster keeps its own storage and load balancers."""

    def __init__(self, rights: ClusterRights, setup: CaseSetup, clock: Clock) -> None:
        api, create = rights.api, rights.create
        self._api = api
        self._create = create
        self._setup = setup
        self._on_demand = assumed_objects.OnDemand(api, create, setup.expected.assumed)
        self.autoscaler = Autoscaler(api, create, setup, clock)
        self._reseater = Reseater(rights, clock)
        self.storage = Storage(api, setup.cloud, setup.possible_nodes({}))

    @property
    def setup(self) -> CaseSetup:
        """Return the case's setup with the nodes that were added so far."""
        return self._setup._replace(pools=self.autoscaler.pools)

    def install(self) -> None:
        """Create what is there before the deploy."""
        if self._setup.private:
            admission.admit_system_pods(self._api, self._setup.cloud)
        assumed_objects.install(self._create, self._setup.expected.assumed, self._setup.nodes)

    def tend(self, look: Look) -> Activity:
        """Admit pods, supply what they wait for, and make room. The look's pod sets gain their obstacles."""
        items = [*look.controllers, *look.pods]
        if not self._setup.private:  # Beside a script's objects there may be someone else's.
            items = list(filter(fit.tolerates_simulated_nodes, items))
        changed = admission.admit(self._api, self._setup.cloud, items)
        changed |= self._on_demand.tend(pod_sets(look.workloads))
        if self._setup.private:
            changed |= self.storage.tend(look)
        return Activity(changing=changed, growing=self._make_room(look, is_changing=changed))

    def _make_room(self, look: Look, *, is_changing: bool) -> bool:
        """Return whether room is on its way. Nodes are added only for pods that fit in no order."""
        is_calm = not (is_changing or self.autoscaler.is_opening_nodes)
        if self._reseater.tend(look, self.setup, may_start=is_calm):
            return True
        return self.autoscaler.tend(look, is_changing=is_changing)

    def run_kubelets(self, look: Look, *, start_all: bool) -> None:
        kubelet.update_pods(self._api, look, set(map(name_of, self.setup.nodes)), start_all=start_all)

    def address_load_balancers(self) -> None:
        """`helm install --wait` waits for these addresses."""
        if not self._setup.private:
            return
        for service in self._api.items(SERVICES):
            if service["spec"]["type"] == "LoadBalancer" and not service["status"]["loadBalancer"]:
                status = {"loadBalancer": {"ingress": [{"ip": _ADDRESS}]}}
                self._api.patch(f"{SERVICES.path_of(service)}/status", {"status": status})
