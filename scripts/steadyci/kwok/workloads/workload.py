"""One thing that makes pods, as one look at the cluster shows it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from steadyci.gate.finding import Finding
from steadyci.kwok.kube.objects import DAEMONSETS, Object, is_hook, short_title, title, uid
from steadyci.kwok.kube.references import Reference

_OBSTACLES_KEPT = 3


class Rollout(NamedTuple):
    """How an operator replaces some pods. `beside` says how many new ones start beside the old ones."""

    unit: str  # The sets that have the same one are replaced together.
    watched: object  # The pods are replaced when this changes.
    beside: str
    groups: int  # The pods are replaced in this many groups, or one by one if it is 0.
    surge: str  # This and the next are a number of groups, or a percentage.
    unavailable: str
    is_sure: bool  # If not, it depends on how the operator is set up.
    cure: str


@dataclass
class PodSet:
    """Identical pods of `owner`. `name` tells the set from the owner's others, if it has any."""

    owner: Object
    name: str
    template: Object
    replicas: int
    labels: Mapping[str, str] = field(default_factory=dict)  # Its operator would add these to each pod.
    # What makes its pods here: the owner itself, or a stand-in ReplicaSet. It is None while nothing does.
    controller: Object | None = None
    pods: list[Object] = field(default_factory=list)  # None of them is being deleted.
    blocked: str = ""  # Why its controller could not create a pod.
    obstacles: list[Finding] = field(
        default_factory=list
    )  # In its way, though the scheduler does not say so.
    rollout: Rollout | None = None
    due: str = ""  # If it is idle and will surely become pods, a sentence on what makes them.

    @property
    def spec(self) -> Object:
        spec: Object = self.template["spec"]
        return spec

    @property
    def reference(self) -> str:
        return short_title(self.owner)

    @property
    def is_daemon(self) -> bool:
        return self.controller is not None and self.controller["kind"] == DAEMONSETS.kind

    @property
    def has_stand_ins(self) -> bool:
        return self.controller is not None and uid(self.controller) != uid(self.owner)

    def obstruct(self, obstacle: Finding) -> None:
        """Each pod may have a claim of its own, so only the first few obstacles are kept."""
        if obstacle not in self.obstacles and len(self.obstacles) < _OBSTACLES_KEPT:
            self.obstacles.append(obstacle)

    def __str__(self) -> str:
        return f"{title(self.owner)} ({self.name})" if self.name else title(self.owner)


class Need(NamedTuple):
    """An object that the pods of `user` need. `stored` is None if it is missing, and empty if promised."""

    user: str
    reference: Reference
    stored: Object | None


class Mount(NamedTuple):
    """A volume claim that some pods mount, with the cluster's classes and the deploy's own volumes."""

    claim: Object
    classes: Mapping[str, Object]
    volumes: Sequence[Object]


class Trial(NamedTuple):
    """One pod of a template that has none now: its spec as it was admitted, or else why it was refused."""

    pod_set: PodSet
    spec: Object
    refusal: str = ""


class Overlap(NamedTuple):
    """Old and new pods that must exist at once during an upgrade."""

    old: Sequence[PodSet]
    new: Sequence[PodSet]
    rollout: Rollout


class Maker(Enum):
    """What makes a workload's pods."""

    KUBERNETES = auto()
    STAND_INS = auto()  # We do, since its controller does not run here.
    OPERATOR = auto()  # One in the user's cluster may. What that makes are workloads of their own.


@dataclass
class Workload:
    """`item` is the outermost object: a Deployment and not its ReplicaSet, a bare Pod, a custom resource."""

    item: Object
    sets: list[PodSet] = field(default_factory=list)
    maker: Maker = Maker.KUBERNETES
    lasts: bool = True  # If not, its pods come and go, and need to fit only beside those that last.
    judged: bool = True  # It is false for what the input `before` installed, and for an upgrade's leftovers.
    raised_by: str = ""  # A sentence on the autoscaler that raised its replicas.

    # What the description of its kind tells.
    idle: list[PodSet] = field(default_factory=list)  # Templates that may become pods some day.
    unjudged: list[str] = field(default_factory=list)  # Sentences on what else in it may make pods.
    is_known_kind: bool = True
    refusals: list[str] = field(default_factory=list)  # Sentences on why its operator would not run it.
    overlaps: list[Overlap] = field(default_factory=list)  # Their specs are as the API server admits them.

    # What it needs. These are read once its pods are placed.
    needs: list[Need] = field(default_factory=list)
    mounts: list[Mount] = field(default_factory=list)
    device_claims: list[Object] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)

    @property
    def id(self) -> str:
        return uid(self.item)

    @property
    def reference(self) -> str:
        """Return `Kind/name`, by which a doubt and the input `assume` know it."""
        return short_title(self.item)

    @property
    def is_hook(self) -> bool:
        return is_hook(self.item)

    @property
    def pods(self) -> list[Object]:
        return [pod for pod_set in self.sets for pod in pod_set.pods]

    def __str__(self) -> str:
        return title(self.item)


class Look(NamedTuple):
    """All that a deploy has made at one moment.

    The verdict reads `workloads`. The simulated cloud also acts on the objects behind them: every
    controller, ReplicaSets included, and every pod, even one that is being deleted.
    """

    workloads: list[Workload]
    controllers: list[Object]
    pods: list[Object]
    failed_creates: Mapping[str, str]  # What each controller that could not create a pod says, by its id.

    @property
    def judged(self) -> list[Workload]:
        return [workload for workload in self.workloads if workload.judged]

    @property
    def background(self) -> list[Workload]:
        return [workload for workload in self.workloads if not workload.judged]


def pod_sets(workloads: Iterable[Workload]) -> list[PodSet]:
    """Return the sets for which something makes pods here."""
    return [pod_set for workload in workloads for pod_set in workload.sets if pod_set.controller]
