"""What the folders beside this file share: a case's cluster, what is expected of it, and its failure."""

from collections.abc import Callable, Sequence, Set
from typing import Literal, NamedTuple

from steadyci.core.errors import Failed
from steadyci.gate.finding import Finding
from steadyci.kwok.assumed import Assumed
from steadyci.kwok.kube.nodes import Node
from steadyci.kwok.kube.objects import Kind, Object
from steadyci.kwok.pools.clouds import Cloud
from steadyci.kwok.pools.cluster_files.versions import StatedVersion
from steadyci.kwok.pools.node_pool import NodePool
from steadyci.kwok.workloads.kinds import Kinds
from steadyci.kwok.workloads.workload import Workload

DEFAULT_SCHEDULER = "default-scheduler"
# This says how a deploy's objects are told from others in a user's cluster. The cluster's lock stores it.
DeployKind = Literal["manifests", "chart", "run"]


class Expected(NamedTuple):
    """What the user says of the real cluster, and of the deploy. `gpu_pod` says that one is required."""

    assumed: Assumed = Assumed()
    allow_idle: Sequence[str] = ()
    min_gpus: int = 0
    strict: bool = False
    gpu_pod: bool = False
    kinds: Kinds = Kinds()


class Network(NamedTuple):
    """`services` are all that the cluster has. The judged objects are the deploy's own."""

    services: Sequence[Object] = ()
    judged_services: Sequence[Object] = ()
    judged_ingresses: Sequence[Object] = ()


class CaseSetup(NamedTuple):
    """The cluster that a deploy is judged on.

    `private` is true on our own control plane, where no other scheduler and no device driver runs.
    `our_choice` takes a pod's spec. If something that we made up keeps it out, it says so and gives the cure.
    `background` are the workloads that are there and are not judged, such as those of the input `before`.
    """

    pools: Sequence[NodePool]
    cloud: Cloud = Cloud()
    expected: Expected = Expected()
    private: bool = True
    our_choice: Callable[[Object], str] = lambda spec: ""
    background: Sequence[Workload] = ()
    network: Network = Network()
    version: StatedVersion | None = None  # That of the real cluster, if its file states one.

    @property
    def nodes(self) -> list[Node]:
        return [node for pool in self.pools for node in pool.nodes]

    @property
    def schedulers(self) -> tuple[str, ...]:
        """Return the names that the scheduler of our own control plane answers to."""
        return (DEFAULT_SCHEDULER, *self.cloud.admission.schedulers)

    def possible_nodes(self, spec: Object) -> list[Node]:
        return [node for pool in self.pools for node in pool.possible_nodes(spec)]


class Activity(NamedTuple):
    """What the simulated cloud is doing, while the verdict must wait for it."""

    changing: bool = False  # It has just changed an object.
    growing: bool = False  # Pods are being moved or nodes added, so no refusal by the scheduler counts yet.


class DeployFailed(Failed):
    """`kinds` are custom kinds that the cluster may lack."""

    def __init__(
        self,
        failure: Finding,
        kinds: Set[Kind] = frozenset(),
        *,
        file: str | None = None,
        line: int | None = None,
    ) -> None:
        super().__init__(failure.sentence, file=file, line=line)
        self.cures = failure.cures
        self.kinds = kinds
