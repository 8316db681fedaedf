"""Plays the parts of a cloud that act on a deploy while it goes on: admission, storage and load balancers."""

from steadyci.kwok.kube import claims, fit
from steadyci.kwok.kube.api import Api, Create
from steadyci.kwok.kube.objects import SERVICES, uid
from steadyci.kwok.model import CaseSetup, DeployState, Problem
from steadyci.kwok.simulate import admission, assumed_objects
from steadyci.kwok.simulate.storage import Storage

_ADDRESS = "192.0.2.1"  # Set aside for documentation, so it leads nowhere.


class Simulator:
    """The user's cluster keeps its own storage and load balancers."""

    def __init__(self, api: Api, create: Create, setup: CaseSetup) -> None:
        self._api = api
        self._create = create
        self._setup = setup
        self._on_demand = assumed_objects.OnDemand(api, create, setup.expected.assumed)
        self.storage = Storage(api, setup.cloud, setup.possible_nodes)

    def install(self) -> None:
        """Create what is there before the deploy."""
        if self._setup.private:
            admission.admit_system_pods(self._api, self._setup.cloud)
        assumed_objects.install(self._create, self._setup.expected.assumed, self._setup.nodes)

    def tend(self, deployed: DeployState) -> DeployState:
        """Return the state with what is known to be in its pods' way, and whether it was just changed."""
        items = [*deployed.workloads, *deployed.pods]
        if not self._setup.private:  # Beside a script's objects there may be someone else's.
            items = list(filter(fit.tolerates_simulated_nodes, items))
        changed = admission.admit(self._api, self._setup.cloud, items)
        changed |= self._on_demand.tend(deployed.pods)
        if self._setup.private:
            changed |= self.storage.tend(deployed.pods)
        obstacles = {
            uid(pod): Problem(self.storage.obstacles[key])
            for pod in deployed.pods
            for key in claims.mounted(pod)
            if key in self.storage.obstacles
        }
        return deployed._replace(obstacles=obstacles | self._on_demand.obstacles, changing=changed)

    def address_load_balancers(self) -> None:
        """`helm install --wait` waits for these addresses."""
        for service in self._api.items(SERVICES) if self._setup.private else ():
            if service["spec"]["type"] == "LoadBalancer" and not service["status"]["loadBalancer"]:
                status = {"loadBalancer": {"ingress": [{"ip": _ADDRESS}]}}
                self._api.patch(f"{SERVICES.path_of(service)}/status", {"status": status})
