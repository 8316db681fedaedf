"""The search for a fit and the search for an unlucky order, with no cluster."""

from collections import Counter
from random import Random

import pytest

from steadyci.kwok.packing import crowding, search
from steadyci.kwok.packing.groups import Grouper
from steadyci.kwok.packing.layout import Layout
from tests.support import brute_force
from tests.support.brute_force import Node
from tests.support.cluster import pod_spec

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def node(name, gpus=8, cpus=64, **labels):
    room = {"nvidia.com/gpu": gpus, "cpu": cpus, "pods": 110}
    metadata = {"name": name, "labels": {HOST: name, **labels}}
    return {"metadata": metadata, "spec": {}, "status": {"allocatable": room}}


def pod(app, spec, namespace="default"):
    return {"metadata": {"name": app, "namespace": namespace, "labels": {"app": app}}, "spec": spec}


def drawn(seed):
    random = Random(seed)
    machines = [Node("a", 8, 30)] * random.randint(1, 3) + [Node("b", 4, 15)] * random.randint(0, 2)
    pods = brute_force.draw(random, machines, 8)
    nodes = [node(f"n{index}", m.gpus, m.cpus, pool=m.pool) for index, m in enumerate(machines)]
    objects = {one: pod(one.app, brute_force.spec(one, "pool")) for one in pods}
    grouper = Grouper(nodes, objects.values(), {})
    return pods, machines, nodes, {one: grouper.moving(item) for one, item in objects.items()}


def test_a_fit_is_found_exactly_when_there_is_one():
    outcomes = Counter()
    for seed in range(300):
        pods, machines, nodes, groups = drawn(seed)
        found = search.arrange(Layout(nodes), Counter(map(groups.get, pods)))
        assert (found is not None) == brute_force.fits(pods, machines), seed
        outcomes[found is not None] += 1
        if found:
            assert is_sound(found, pods, machines, groups), seed
    assert min(outcomes[True], outcomes[False]) > 50


def is_sound(arrangement, pods, machines, groups):
    held = [[] for _ in machines]
    seats = {group: list(counts.elements()) for group, counts in arrangement.items()}
    for one in pods:
        index = int(seats[groups[one]].pop().removeprefix("n"))
        if not brute_force.has_room(one, machines[index], held[index]):
            return False
        held[index].append(one)
    return True


def test_an_unlucky_order_is_found_only_when_there_is_one_and_nearly_always_then():
    outcomes = Counter()
    for seed in range(300):
        pods, machines, nodes, groups = drawn(seed)
        if not brute_force.fits(pods, machines):
            continue
        waiting = brute_force.may_wait(pods, machines)
        for victim in set(pods):
            others = Counter(groups[one] for one in pods if one != victim)
            layout = Layout(nodes)
            found = bool(
                crowding.crowd_out(layout, groups[victim], pods.count(victim), others, list(layout.free))
            )
            assert not found or victim.app in waiting, seed
            outcomes[found, victim.app in waiting] += 1
    assert min(outcomes[True, True], outcomes[False, False]) > 50
    assert outcomes[False, True] <= outcomes[True, True] // 50


def related(kind, app, key, **fields):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}, **fields}
    return {"affinity": {kind: {REQUIRED: [term]}}}


def spread(app, key, **fields):
    rule = {"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **fields}
    return {"topologySpreadConstraints": [{**rule, "labelSelector": {"matchLabels": {"app": app}}}]}


def with_port(spec):
    spec["containers"][0]["ports"] = [{"hostPort": 80, "protocol": "TCP"}]
    return spec


SHY = related("podAntiAffinity", "b", HOST)
MOUNTS = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
ON_N0 = {"nodeSelectorTerms": [{"matchExpressions": [{"key": HOST, "operator": "In", "values": ["n0"]}]}]}
# Each has the spec of the pods of `a`, the most of them that fit, and the spec of the one pod of `b`.
RULES = {
    "no rule": (pod_spec(1), 16, pod_spec(8)),
    "one in each zone": (pod_spec(1, **related("podAntiAffinity", "a", ZONE)), 2, pod_spec(1)),
    "away from another": (pod_spec(1, **SHY), 16, pod_spec(1)),
    "kept away by another": (pod_spec(1), 16, pod_spec(1, **related("podAntiAffinity", "a", HOST))),
    "away from another namespace": (
        pod_spec(1, **related("podAntiAffinity", "b", HOST, namespaces=["other"])),
        23,
        pod_spec(1),
    ),
    "beside another": (pod_spec(1, **related("podAffinity", "b", HOST)), 5, pod_spec(3)),
    "all in one zone": (pod_spec(4, **related("podAffinity", "a", ZONE)), 4, pod_spec(8)),
    "spread over hosts": (pod_spec(1, **spread("a", HOST)), 2, pod_spec(8)),
    "spread over zones": (pod_spec(4, **spread("a", ZONE)), 4, pod_spec(8)),
    "spread over too few zones": (pod_spec(1, **spread("a", ZONE, minDomains=3)), 2, pod_spec(1)),
    "one host port": (with_port(pod_spec(1)), 2, with_port(pod_spec(1))),
    "a local volume": (pod_spec(1, **MOUNTS), 8, pod_spec(8)),
}


@pytest.mark.parametrize("name", RULES)
def test_the_search_keeps_the_rules_between_pods(name):
    many, most, single = RULES[name]
    nodes = [node("n0", **{ZONE: "x"}), node("n1", **{ZONE: "x"}), node("n2", **{ZONE: "y"})]
    pods = [pod("a", many), pod("b", single)]
    grouper = Grouper(nodes, pods, {("default", "data"): {"spec": {"nodeAffinity": {"required": ON_N0}}}})
    first, second = map(grouper.moving, pods)
    fitting = [
        search.arrange(Layout(nodes), Counter([first] * count + [second])) is not None
        for count in (most, most + 1)
    ]
    assert fitting == [True, False]


def test_a_large_tight_fit_is_found():
    """Each node must hold one pod of 5 GPUs and one of 3, or two of 4, or one of 6 and two of 1."""
    nodes = [node(f"n{index}") for index in range(300)]
    counts = {5: 100, 3: 100, 4: 200, 6: 100, 1: 200}
    grouper = Grouper(nodes, [], {})
    wanted = {grouper.moving(pod("a", pod_spec(gpus))): count for gpus, count in counts.items()}
    found = search.arrange(Layout(nodes), wanted)
    assert {group: seats.total() for group, seats in found.items()} == wanted
