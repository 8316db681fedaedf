"""Adds nodes for the pods that the scheduler refuses, as Karpenter or a cluster autoscaler would."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from steadyci.core.clock import Clock, Deadline
from steadyci.core.errors import Failed
from steadyci.kwok.kube import relations, selectors
from steadyci.kwok.kube.api import Api, Create
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.nodes import HOSTNAME_LABEL, NO_NODES, NODE_LIMIT, Node, labelled, name_of
from steadyci.kwok.kube.objects import (
    DAEMONSETS,
    NODES,
    REPLICASETS,
    Object,
    as_name,
    condition,
    is_live,
    node_of,
    owner_of_kind,
    owners,
    uid,
)
from steadyci.kwok.kube.room import asked_by, room_of
from steadyci.kwok.model import CaseSetup
from steadyci.kwok.pools.node_pool import NodePool, NodeType
from steadyci.kwok.simulate import assumed_objects, kubelet
from steadyci.kwok.simulate.node_plan import NodePlan, Slot
from steadyci.kwok.simulate.pod_shapes import Shape, Shapes, is_daemon, refusal
from steadyci.kwok.workloads import controllers
from steadyci.kwok.workloads.workload import Look, pod_sets

# How many seconds the controllers and the scheduler get to act, after the last sign that they were acting.
_PATIENCE = 5.0
_MOST_RESCHEDULED = 25  # Replacing more pods than this takes longer than their wait.
# The scheduler's reasons that our own sums do not foresee, and that another node may cure.
_RELATIONS = re.compile(
    r"pod (anti-)?affinity|anti-affinity rules|topology spread|free ports|ume.* node affinity|all claims"
)
_CORDONED = "were unschedulable"


class Autoscaler:
    """Without a pool that grows, it does nothing."""

    def __init__(self, api: Api, create: Create, setup: CaseSetup, clock: Clock) -> None:
        self._setup = setup
        self._api = api
        self._create = create
        self._clock = clock
        self._growing = [pool for pool in setup.pools if pool.grows]
        self._shapes = Shapes(self._growing, [])
        self._slots = {name_of(node): Slot(pool.name, node) for pool in setup.pools for node in pool.nodes}
        self._reserved: dict[str, set[str]] = {}  # The ids of the DaemonSets that each new node waits for.
        self._progress: object = None
        self._patience = Deadline(clock, _PATIENCE)

    @property
    def pools(self) -> list[NodePool]:
        """Return the case's pools with the nodes that were added so far."""
        found = []
        for pool in self._setup.pools:
            if pool.grows:
                added = [slot.node for slot in self._slots.values() if slot.picked and slot.pool == pool.name]
                pool = pool._replace(nodes=added)
            found.append(pool)
        return found

    @property
    def is_opening_nodes(self) -> bool:
        """Some new nodes are still kept for their DaemonSets."""
        return bool(self._reserved)

    def tend(self, look: Look, *, is_changing: bool) -> bool:
        """Return whether nodes are on their way, or pods are on their way to new ones."""
        if not self._growing:
            return False
        pods = list(filter(is_live, look.pods))
        unbound = [pod for pod in pods if not node_of(pod)]
        has_moved = self._note_progress(pods, unbound)
        if self._reserved:
            self._open_nodes(look)
            return True
        if not any(map(refusal, unbound)):
            return False
        self._note_daemons(look)
        self._refuse_too_many(look)
        if has_moved or is_changing or (self._patience.left and self._more_to_come(look, unbound)):
            return True
        return self._make_room(look, pods, unbound)

    def add_for_daemons(self, look: Look) -> bool:
        """Call it when nothing else waits. It returns whether it added a node."""
        if not self._growing:
            return False
        self._note_daemons(look)
        pods = list(filter(is_live, look.pods))
        plan = NodePlan(self._shapes, self._slots.values(), pods)
        plan.for_daemons(beyond_limits=all(map(node_of, pods)))
        self._add(plan.added, look)
        return bool(plan.added)

    def _note_progress(self, pods: Sequence[Object], unbound: Sequence[Object]) -> bool:
        progress = len(pods), len(self._slots), len(self._reserved), set(map(uid, unbound))
        if progress == self._progress:
            return False
        self._progress = progress
        self._patience = Deadline(self._clock, _PATIENCE)
        return True

    def _make_room(self, look: Look, pods: Sequence[Object], unbound: Sequence[Object]) -> bool:
        refused = [pod for pod in unbound if refusal(pod) and not is_daemon(pod)]
        is_current = not self._patience.left or all(map(self._is_current, refused))
        related = [pod for pod in refused if is_current and _RELATIONS.search(refusal(pod))]
        plan = NodePlan(self._shapes, self._slots.values(), pods)
        if self._enlarge(plan, [*related, *filter(is_daemon, unbound)], pods):
            return True
        kept_apart = Counter(map(self._shapes.of, related))
        plan.for_pods(Counter(map(self._shapes.of, refused)) - kept_apart, kept_apart)
        if not plan.added:
            return not is_current
        self._add(plan.added, look)
        self._skip_scheduler_backoff(refused)
        return True

    def _skip_scheduler_backoff(self, refused: Sequence[Object]) -> None:
        """The scheduler backs off for two seconds from a pod that met no node at all, but not from a new one.

        It counts that as an error: kubernetes/kubernetes pkg/scheduler/schedule_one.go, ErrNoNodesAvailable.
        Only a ReplicaSet's pods are replaced, since Helm may be watching any other by its name.
        """
        early = [pod for pod in refused if NO_NODES in refusal(pod)]
        if len(early) > _MOST_RESCHEDULED:
            return
        for pod in early:
            if owner_of_kind(pod, REPLICASETS.kind):
                kubelet.reschedule(self._api, pod)

    def _enlarge(self, plan: NodePlan, refused: Sequence[Object], pods: Sequence[Object]) -> bool:
        """A pod that can go on only one node must not fail because we picked a small type for that node."""
        joining: dict[str, Counter[Shape]] = {}
        for pod in refused:
            name = selectors.meant_for(pod["spec"]) or relations.partner_node(pod, pods)
            shapes = joining.setdefault(name, Counter())
            if not is_daemon(pod):
                shapes[self._shapes.of(pod)] += 1
        for name, shapes in joining.items():
            if name in self._slots and (larger := plan.larger(name, shapes)):
                self._change_type(name, larger)
                return True
        return False

    def _change_type(self, name: str, node_type: NodeType) -> None:
        old = self._slots[name]
        node = self._record(
            name, Slot(old.pool, labelled(node_type.node, old.variant), node_type, old.variant)
        )
        labels = _replacing(old.node["metadata"]["labels"], node["metadata"]["labels"])
        room = {
            key: _replacing(old.node["status"][key], node["status"][key])
            for key in ("capacity", "allocatable")
        }
        self._api.patch(NODES.path(name=name), {"metadata": {"labels": labels}})
        self._api.patch(f"{NODES.path(name=name)}/status", {"status": room})

    def _is_current(self, pod: Object) -> bool:
        """The scheduler tries a pod again only when a node appears that would hold it."""
        said = refusal(pod)
        counted = re.match(r"0/([0-9]+) nodes", said)
        seen = int(counted[1]) if counted and _CORDONED not in said else 0
        unseen = [slot.node for slot in list(self._slots.values())[seen:] if slot.picked]
        return not any(Fit(pod["spec"], node).holds for node in unseen)

    def _note_daemons(self, look: Look) -> None:
        specs = list(_daemons(look).values())
        if specs != self._shapes.daemons:
            self._shapes = Shapes(self._growing, specs)

    def _more_to_come(self, look: Look, unbound: Sequence[Object]) -> bool:
        """Nodes are picked better for all of a deploy's pods at once, so Karpenter batches them too."""
        made = Counter(key for item in (*look.controllers, *look.pods) for key in owners(item))
        for controller in look.controllers:
            children = {"Deployment": 1, "ReplicaSet": controller["spec"].get("replicas")}
            is_short = made[uid(controller)] < children.get(controller["kind"], 0)
            if is_short and uid(controller) not in look.failed_creates:
                return True
        ours = [pod for pod in unbound if pod["spec"]["schedulerName"] in self._setup.schedulers]
        return not all(condition(pod, "PodScheduled") for pod in ours)

    def _refuse_too_many(self, look: Look) -> None:
        """A workload's first pod shows whether all of them could fit, so the rest need not be made."""
        for pod_set in pod_sets(look.workloads):
            assert pod_set.controller
            wanted = controllers.wanted(pod_set.controller)
            if wanted <= NODE_LIMIT or not (refused := next(filter(refusal, pod_set.pods), None)):
                continue
            most = self._most_on_a_node(self._shapes.of(refused))
            if most and wanted > most * NODE_LIMIT:
                raise _too_many(f"{pod_set} needs at least {math.ceil(wanted / most)} nodes")

    def _most_on_a_node(self, shape: Shape) -> int:
        rooms = [room_of(slot.node) for slot in self._slots.values() if not slot.picked]
        rooms += [new.room for new in shape.candidates]
        return max(map(shape.copies, rooms), default=0)

    def _add(self, added: Sequence[Slot], look: Look) -> None:
        if len(self._slots) + len(added) > NODE_LIMIT:
            raise _too_many("The deploy needs more nodes")
        numbers = Counter(slot.pool for slot in self._slots.values())
        for slot in added:
            while (name := f"{as_name(slot.pool, 50)}-{numbers[slot.pool]}") in self._slots:
                numbers[slot.pool] += 1
            node = self._record(name, slot)
            assumed_objects.publish_devices(self._create, self._setup.expected.assumed, node)
            self._api.create(NODES, self._reserve(node, look))

    def _record(self, name: str, slot: Slot) -> Node:
        node = labelled(slot.node, {HOSTNAME_LABEL: name})
        node["metadata"]["name"] = name
        node["status"] = {**node["status"], "addresses": [{"type": "Hostname", "address": name}]}
        self._slots[name] = Slot(slot.pool, node, slot.picked, slot.variant)
        return node

    def _reserve(self, node: Node, look: Look) -> Node:
        """Return the node as it starts: cordoned, which only DaemonSets ignore, and with just their room.

        The room matters for a pod that tolerates every taint, and so the cordon too.
        """
        suited = {key: spec for key, spec in _daemons(look).items() if Fit(spec, node).is_let_in}
        if not suited:
            return node
        self._reserved[name_of(node)] = set(suited)
        needed = Counter[str]()
        for spec in suited.values():
            needed.update(asked_by(spec))
        room = {name: f"{min(amount, needed[name])}m" for name, amount in room_of(node).items()}
        spec = {**node["spec"], "unschedulable": True}
        return {**node, "spec": spec, "status": {**node["status"], "allocatable": room}}

    def _open_nodes(self, look: Look) -> None:
        """Give all pods the nodes on which the scheduler has dealt with each DaemonSet's pod."""
        dealt_with = set()
        for pod in look.pods:
            if node_of(pod) or refusal(pod):
                dealt_with.add((selectors.meant_for(pod["spec"]), owner_of_kind(pod, DAEMONSETS.kind)))
        active = _daemons(look).keys() - look.failed_creates.keys() if self._patience.left else set()
        for name, awaited in list(self._reserved.items()):
            if all((name, daemon) in dealt_with for daemon in awaited & active):
                room = self._slots[name].node["status"]["allocatable"]
                self._api.patch(f"{NODES.path(name=name)}/status", {"status": {"allocatable": room}})
                self._api.patch(NODES.path(name=name), {"spec": {"unschedulable": None}})
                del self._reserved[name]


def _daemons(look: Look) -> dict[str, Object]:
    """Return the pod spec of each DaemonSet, by its id."""
    daemons = [controller for controller in look.controllers if controller["kind"] == DAEMONSETS.kind]
    return {uid(daemon): daemon["spec"]["template"]["spec"] for daemon in daemons}


def _replacing(old: Object, new: Object) -> Object:
    """Return the merge patch that turns one mapping into the other."""
    return dict.fromkeys(old) | new


def _too_many(need: str) -> Failed:
    return Failed(f"{need}, and steadyci simulates at most {NODE_LIMIT}. Test it with fewer replicas.")
