"""Small mixed deploys drawn from a seed, and what trying every place for every pod says of them.

Nothing here comes from the product.
"""

from typing import NamedTuple


class Pod(NamedTuple):
    """`app` names its workload. It selects `pool`, and `apart` gives each such pod its own node."""

    app: str
    gpus: int
    cpus: int
    pool: str = ""
    apart: bool = False


class Node(NamedTuple):
    pool: str
    gpus: int
    cpus: int


def draw(random, nodes, most_pods):
    """Return pods that ask for about as many GPUs as the nodes have, so that their order often matters."""
    gpus, cpus = max(node.gpus for node in nodes), max(node.cpus for node in nodes)
    left = sum(node.gpus for node in nodes) + random.choice((-3, -1, 0, 0, 1))
    sizes = [gpus, gpus // 2 + 1, gpus // 2, 1]
    pods = []
    for index, size in enumerate(sorted(random.sample(sizes, random.choice((2, 3))), reverse=True)):
        pool = random.choice(["", "", "", *{node.pool: None for node in nodes}])
        pod = Pod(f"app{index}", size, random.choice((1, 1, cpus // 3)), pool, random.random() < 0.15)
        count = max(1, min(random.randint(1, 2 + index), left // size, most_pods - len(pods) - 1))
        pods += [pod] * count
        left -= size * count
    return pods


def has_room(pod, node, held):
    return (
        pod.pool in ("", node.pool)
        and pod.gpus + sum(other.gpus for other in held) <= node.gpus
        and pod.cpus + sum(other.cpus for other in held) <= node.cpus
        and not (pod.apart and pod in held)
    )


def layouts(pods, nodes, may_leave_out=False):
    """Return each way to put the pods on the nodes."""
    found = {((),) * len(nodes)}
    for pod in pods:
        longer = set(found) if may_leave_out else set()
        for layout in found:
            for index, node in enumerate(nodes):
                if has_room(pod, node, layout[index]):
                    longer.add((*layout[:index], (*layout[index], pod), *layout[index + 1 :]))
        found = longer
    return found


def fits(pods, nodes):
    return bool(layouts(pods, nodes))


def may_wait(pods, nodes):
    """Return the workloads of which a pod finds no node, if the others come first and lie badly."""
    found = set()
    for layout in layouts(pods, nodes, may_leave_out=True):
        for pod in set(pods):
            is_due = sum(held.count(pod) for held in layout) < pods.count(pod)
            if is_due and not any(map(has_room, [pod] * len(nodes), nodes, layout)):
                found.add(pod.app)
    return found


def spec(pod, pool_label):
    limits = {"nvidia.com/gpu": pod.gpus, "cpu": pod.cpus}
    written = {"containers": [{"name": "main", "image": "example", "resources": {"limits": limits}}]}
    if pod.pool:
        written["nodeSelector"] = {pool_label: pod.pool}
    if pod.apart:
        term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": pod.app}}}
        written["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    return written
