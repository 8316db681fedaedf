"""A deploy's verdict does not depend on the order in which the real scheduler meets its pods."""

from collections import Counter
from pathlib import Path
from random import Random
from typing import NamedTuple

import pytest

from steadyci.core.clock import Clock
from steadyci.kwok.simulate.move import Move
from tests.support import brute_force
from tests.support.brute_force import Node
from tests.support.cluster import TOLERATION, control_plane_programs, pod, results, thing, workload, write
from tests.support.cluster_files import dump, node, pool, short
from tests.support.scenarios import chart
from tests.support.workloads import asking, claim, device_template, mounting

GROUP = "eks.amazonaws.com/nodegroup"
GPU = "nvidia.com/gpu"
EVERYWHERE = {"tolerations": [{"operator": "Exists"}]}


@pytest.fixture(autouse=True)
def real_time(job):
    control_plane_programs()
    job.clock = Clock()


@pytest.fixture
def moves(monkeypatch):
    """Each move that was begun, so that a test can show that luck did not pass it."""
    begun, begin = [], Move.begin

    def noted(move, *arguments):
        begun.append(move)
        begin(move, *arguments)

    monkeypatch.setattr(Move, "begin", noted)
    return begun


def outcome(name):
    result = results("kwok-results")[f"{name}@helm"]
    return result["verdict"], [doubt["object"] for doubt in result.get("doubts", ())]


class Draw(NamedTuple):
    nodes: list
    pods: list
    grows: bool

    @property
    def sort(self):
        if not brute_force.fits(self.pods, self.nodes):
            return "too much"
        return "order matters" if brute_force.may_wait(self.pods, self.nodes) else "any order"

    def cluster(self):
        if self.grows:
            types = {"gpu": "g6.12xlarge", "small": "g6.4xlarge"}
            sizes = Counter(one.pool for one in self.nodes)
            return short("eks", *(pool(name, types[name], most) for name, most in sizes.items()))
        fixed = []
        for index, one in enumerate(self.nodes):
            fixed.append(node(f"n{index}", {GROUP: one.pool}, cpu=str(one.cpus), **{GPU: str(one.gpus)}))
        return dump(*fixed)


def draws(seed, shares):
    """Yield so many of each sort, on fixed and on growing pools in turn."""
    random, left = Random(seed), Counter(shares)
    while left.total():
        nodes = [Node("gpu", 4, 47)] * random.randint(2, 3) + [Node("small", 1, 15)] * random.randint(0, 1)
        draw = Draw(nodes, brute_force.draw(random, nodes, 8), grows=bool(left.total() % 2))
        if left[draw.sort]:
            left[draw.sort] -= 1
            yield draw


def test_drawn_deploys_get_the_verdict_of_a_brute_force_search(job, subtests):
    """The smallest pods are placed before the others come, if they fit by themselves."""
    drawn = draws(0, {"order matters": 12, "any order": 3, "too much": 3})
    table = {f"draw{number}": draw for number, draw in enumerate(drawn)}
    for name, draw in table.items():
        *rest, first = [
            workload("Deployment", one.app, replicas=replicas, pods=brute_force.spec(one, GROUP))
            for one, replicas in Counter(draw.pods).items()
        ]
        write(f"clusters/{name}.yaml", *draw.cluster())
        write(f"{name}-first.yaml", first)
        write(f"{name}-rest.yaml", *rest)
        if brute_force.fits([one for one in draw.pods if one == draw.pods[-1]], draw.nodes):
            write(f"{name}-wait")
    script = """
        kubectl create -f $RECIPE-first.yaml
        if [ -e $RECIPE-wait ]; then kubectl rollout status -f $RECIPE-first.yaml; fi
        kubectl create -f $RECIPE-rest.yaml
    """

    job("kwok-test", cluster="clusters/*.yaml", run=script, timeout=60, settle=0.5)

    for name, draw in table.items():
        with subtests.test(name):
            verdict, doubts = outcome(name)
            assert verdict == ("failed" if draw.sort == "too much" else "ok")
            doubted = {about.removeprefix("Deployment/") for about in doubts}
            may_wait = brute_force.may_wait(draw.pods, draw.nodes)
            if verdict == "ok" and draw.grows:  # It has fewer nodes to spread over than it could have.
                assert doubted <= may_wait
            elif verdict == "ok":
                assert doubted == may_wait


def small(kind="Deployment", **pods):
    size = {"parallelism": 4} if kind == "Job" else {"replicas": 4}
    return workload(kind, "embed", 1, pods=pods, **size)


def large(**pods):
    return workload("Deployment", "llm", 8, replicas=3, pods=pods)


def test_small_pods_that_came_first_make_way(job, subtests, moves):
    """The script waits until they are spread over the four nodes. Three of those must then be freed."""
    table = {
        "tolerant": [small(**EVERYWHERE), large(**EVERYWHERE)],
        "ordered": [small("StatefulSet"), large()],
        "job": [small("Job", **asking({GPU: 1, "cpu": 8})), large()],
        "bare": [*(pod(f"embed-{index}", 1, **asking({GPU: 1, "cpu": 8})) for index in range(4)), large()],
        "no-gpu": [
            workload("Deployment", "embed", replicas=4, pods=asking({"cpu": 40})),
            large(**asking({GPU: 8, "cpu": 160})),
        ],
    }
    for name, (*first, last) in table.items():
        write(f"clusters/{name}.yaml", *dump(*(node(f"n{i}", {}, cpu="190", **{GPU: "8"}) for i in range(4))))
        write(f"{name}-first.yaml", *first)
        write(f"{name}-last.yaml", last)
    script = """
        kubectl create -f $RECIPE-first.yaml
        until [ "$(kubectl get pods | grep -c Running)" = 4 ]; do sleep 0.05; done
        kubectl create -f $RECIPE-last.yaml
    """
    job("kwok-test", cluster="clusters/*.yaml", run=script, timeout=60)
    for name in table:
        with subtests.test(name):
            assert outcome(name) == ("ok", ["Deployment/llm"])
    assert len(moves) >= len(table)


def test_the_doubt_names_the_pods_and_each_cure_removes_it(job, subtests):
    nodes = [node(f"gpu-{i}", {"for": "llm" if i else "embed"}, **{GPU: "8"}) for i in range(4)]
    gathered = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "embed"}}}
    table = {
        "plain": [small(), large()],
        "priority": [
            thing("PriorityClass", "high", "scheduling.k8s.io/v1", value=10),
            small(),
            large(priorityClassName="high"),
        ],
        "selector": [small(nodeSelector={"for": "embed"}), large(nodeSelector={"for": "llm"})],
        "affinity": [
            small(affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [gathered]}}),
            large(),
        ],
        "too-few-to-matter": [workload("Deployment", "embed", 1), large()],
    }
    for name, objects in table.items():
        write(f"clusters/{name}.yaml", *dump(*nodes))
        write(f"apps/{name}.yaml", *objects)
    run = job("kwok-test", cluster="clusters/*.yaml", manifests="apps/{recipe}.yaml", timeout=60)
    (doubt,) = run.value("doubts")
    assert (run.code, doubt["case"], doubt["object"]) == (0, "plain", "Deployment/llm")
    assert "spreads those of Deployment default/embed, a pod of Deployment default/llm" in doubt["reason"]


def test_a_pool_that_can_still_grow_gives_no_doubt(job):
    write("clusters/roomy.yaml", *short("eks", pool("gpu", "p5.48xlarge", 7)))
    write("clusters/tight.yaml", *short("eks", pool("gpu", "p5.48xlarge", 6)))
    job("kwok-test", cluster="clusters/*.yaml", manifests=write("app.yaml", small(), large()), timeout=60)
    assert (outcome("roomy"), outcome("tight")) == (("ok", []), ("ok", ["Deployment/llm"]))


def test_a_guest_gets_a_node_in_its_other_pool(job):
    """The pod with no GPU lands on the GPU node, and takes the room of the GPU pod that follows."""
    write("cluster.yaml", *short("eks", pool("web", "m6i.2xlarge", 1), pool("gpu", "g5.12xlarge", 1)))
    write("1.yaml", workload("Deployment", "first", 1))
    write("2.yaml", workload("Deployment", "web", pods=asking({"cpu": 7})))
    write("3.yaml", workload("Deployment", "last", pods=asking({GPU: 1, "cpu": 45})))
    script = "for step in 1 2 3; do kubectl create -f $step.yaml; kubectl rollout status -f $step.yaml; done"
    run = job("kwok-test", cluster="cluster.yaml", run=script, timeout=60)
    assert (run.code, [doubt["object"] for doubt in run.value("doubts")]) == (0, ["Deployment/last"]), run.log
    assert "| web | 1 x m6i.2xlarge | Deployment default/web" in run.summary


def test_gpus_that_come_through_resource_claims_are_counted(job, moves):
    def claiming(name, gpus, replicas):
        template = device_template(gpus)
        template["metadata"]["name"] = name
        claims = [{"name": "gpus", "resourceClaimTemplateName": name}]
        return template, workload("Deployment", name, replicas=replicas, pods={"resourceClaims": claims})

    write("small.yaml", *claiming("embed", 1, 4))
    write("large.yaml", *claiming("llm", 8, 3))
    script = "for step in small large; do kubectl create -f $step.yaml; kubectl rollout status deploy; done"
    run = job("kwok-test", hardware="eks/h100", run=script, assume="dra", timeout=60)
    assert (run.code, [doubt["object"] for doubt in run.value("doubts")]) == (0, ["Deployment/llm"]), run.log
    assert moves


def test_pods_that_share_a_disk_get_a_node_to_themselves(job):
    write("before.yaml", small())
    write("app.yaml", claim(), workload("Deployment", "llm", 4, replicas=2, pods=mounting()))
    run = job("kwok-test", hardware="eks/h100", before="before.yaml", manifests="app.yaml", timeout=60)
    assert run.code == 0 and "were held to one node" in run.log, run.log


def test_an_upgrade_finds_room_for_its_extra_pod_and_doubts_it(job):
    for version in ("old", "new"):
        chart(
            version, small(), workload("Deployment", "llm", replicas=2, pods=asking({GPU: 8}, image=version))
        )
    write("cluster.yaml", *dump(*(node(f"n{i}", {}, **{GPU: "8"}) for i in range(4))))
    run = job("kwok-test", cluster="cluster.yaml", chart="new", upgrade_from="old", timeout=60)
    assert (run.code, [doubt["object"] for doubt in run.value("doubts")]) == (0, ["Deployment/llm"]), run.log


def test_in_a_users_cluster_our_own_pods_are_moved_and_nothing_is_left(job, cluster, moves):
    write("before.yaml", small(tolerations=TOLERATION))
    write("app.yaml", large(tolerations=TOLERATION))
    run = job(
        "kwok-test",
        kubeconfig=cluster.config,
        hardware="eks/h100",
        before="before.yaml",
        manifests="app.yaml",
    )
    assert (run.code, [doubt["object"] for doubt in run.value("doubts")]) == (0, ["Deployment/llm"]), run.log
    assert moves and not cluster.get("pods,nodes")


def test_in_a_users_cluster_a_pod_that_may_be_someone_elses_is_not_moved(job, cluster):
    """Nothing proves who made a script's pods."""
    write("small.yaml", small(tolerations=TOLERATION))
    write("large.yaml", large(tolerations=TOLERATION))
    script = """
        kubectl create -f small.yaml
        kubectl rollout status -f small.yaml
        kubectl get pods -o name > first
        kubectl create -f large.yaml
    """
    run = job("kwok-test", kubeconfig=cluster.config, hardware="eks/h100", run=script, settle=0.5, timeout=40)
    first = {line.removeprefix("pod/") for line in Path("first").read_text().split()}
    assert len(first) == 4 and first <= cluster.get("pods").keys()
    assert run.code == 1 and "Insufficient nvidia.com/gpu" in run.reason
