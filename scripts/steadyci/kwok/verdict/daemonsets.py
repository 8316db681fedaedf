"""What it means when a DaemonSet has no pod on some nodes, or on any."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from steadyci.gate.finding import Finding
from steadyci.kwok.assumed import GPU_OPERATOR
from steadyci.kwok.kube import demand, devices, selectors
from steadyci.kwok.kube.fit import Fit, tolerates
from steadyci.kwok.kube.nodes import Node, accelerator
from steadyci.kwok.kube.objects import Object, lookup
from steadyci.kwok.model import CaseSetup
from steadyci.kwok.pools import nvidia
from steadyci.kwok.pools.node_pool import NodePool
from steadyci.kwok.verdict import obstacles
from steadyci.kwok.workloads.workload import PodSet, Workload, pod_sets

_OS_LABELS = ("kubernetes.io/os", "beta.kubernetes.io/os")
_GPU_WORD = re.compile(r"nvidia|dcgm|cuda|rocm|neuron|(?<![a-z])gpu")
# The vendors ship these in the image of their device plugin.
_NOT_THE_PLUGIN = re.compile(r"gpu-feature-discovery|mps-control-daemon|labeller")


class _Tainted(NamedTuple):
    """Nodes that a DaemonSet selects, and those of their taints that it does not tolerate."""

    nodes: Sequence[Node]
    taints: Sequence[Object]


def absent_daemons(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    for pod_set in pod_sets(workloads):
        if not pod_set.is_daemon:
            continue
        if not pod_set.pods:
            yield Finding.note(pod_set.reference, f"{pod_set} is idle: {_why_idle(pod_set, setup)}.")
        elif not any(_is_plugin_of(vendor, pod_set) for vendor in devices.vendors().values()):
            yield from _kept_off_gpu_nodes(pod_set, setup)


def absent_device_plugins(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """Our nodes offer their GPUs from the start. A real one does so only once a device plugin runs on it."""
    for vendor in devices.vendors().values():
        own = [daemon for daemon in pod_sets(workloads) if daemon.pods and _is_plugin_of(vendor, daemon)]
        if not own:
            continue
        plugins = own + [daemon for daemon in pod_sets(setup.background) if _is_plugin_of(vendor, daemon)]
        pools = [pool for pool in setup.pools if pool.accelerator == vendor.resource]
        bare = [pool for pool in pools if not any(_enters(plugin.spec, pool) for plugin in plugins)]
        has_operator = vendor.resource == nvidia.GPU and setup.expected.assumed.has(GPU_OPERATOR)
        for plugin in own:
            missed = bare
            if len(bare) < len(pools):  # It may leave a pool to another plugin, by not selecting it.
                missed = [pool for pool in bare if _selected_gpu_nodes(plugin.spec, [pool])]
            if not missed:
                continue
            why = obstacles.explain(plugin.spec, missed).sentence
            said = f"{plugin} is a device plugin, without which a node offers no {vendor.resource}. {why}"
            is_needed = len(missed) == len(pools) or _has_pod_only_for(missed, workloads, setup)
            if is_needed and not has_operator:
                yield Finding.failure(said, about=plugin.reference, cures=[plugin.reference])
            else:
                yield Finding.doubt(plugin.reference, said)


def matches_no_node(daemon: PodSet, setup: CaseSetup) -> list[Finding]:
    """Return the failure of a DaemonSet that wants no pod, unless it is meant to be idle."""
    if _why_idle(daemon, setup):
        return []
    fix = f"If it may be idle, add `allow-idle: {daemon.owner['metadata']['name']}`."
    why = obstacles.explain(daemon.spec, setup.pools)
    return [Finding.failure("It matches no node.", why, setup.our_choice(daemon.spec), fix)]


def why_on_no_gpu_node(daemon: PodSet, setup: CaseSetup) -> str:
    """Say which taints keep it off all the GPU nodes that it selects, if some do."""
    selected = _selected_gpu_nodes(daemon.spec, setup.pools)
    if not selected or not all(tainted.taints for tainted in selected):
        return ""
    missed = [tainted for tainted in selected if _near_misses(daemon.spec, tainted, setup)]
    nearest = min(missed or selected, key=lambda tainted: len(tainted.taints))
    return f"{daemon} runs on no GPU node. {_explain(daemon.spec, nearest)}"


def sees_gpus_unasked(spec: Object) -> bool:
    """Return whether a container reaches its node's GPUs without a request, as a monitor does."""
    for container in demand.containers(spec):
        if lookup(container, "securityContext.privileged") or _names_visible_gpus(container):
            return True
    return False


def _kept_off_gpu_nodes(daemon: PodSet, setup: CaseSetup) -> Iterator[Finding]:
    """How bad that is depends on how plainly the DaemonSet is meant for them."""
    spec, about = daemon.spec, daemon.reference
    missed = [t for t in _selected_gpu_nodes(spec, setup.pools) if _near_misses(spec, t, setup)]
    said = why_on_no_gpu_node(daemon, setup)
    if not said:
        if missed:
            yield Finding.doubt(about, f"{daemon} misses some GPU nodes. {_explain(spec, missed[0])}")
    elif any(_has_exact_key(spec, tainted, setup) for tainted in missed):
        yield Finding.failure(said, about=about, cures=[about])
    elif missed or _wants_gpus(spec):
        yield Finding.doubt(about, said)
    else:
        yield Finding.note(about, said)


def _selected_gpu_nodes(spec: Object, pools: Sequence[NodePool]) -> list[_Tainted]:
    selected = []
    for pool in pools:
        for node in filter(accelerator, pool.possible_nodes(spec)):
            fit = Fit(spec, node)
            if not fit.unmet_labels:
                selected.append(_Tainted(pool.nodes or [node], fit.untolerated_taints))
    return selected


def _explain(spec: Object, tainted: _Tainted) -> str:
    return " ".join(obstacles.explain_taint(spec, taint, tainted.nodes) for taint in tainted.taints)


def _near_misses(spec: Object, tainted: _Tainted, setup: CaseSetup) -> list[Object]:
    """Return the tolerations that seem meant for these taints. One that fits another node's is for that."""
    near = [obstacles.near_toleration(spec, taint) for taint in tainted.taints]
    return [toleration for toleration in near if toleration and not _is_of_use(toleration, setup)]


def _is_of_use(toleration: Object, setup: CaseSetup) -> bool:
    taints = (taint for node in setup.possible_nodes({}) for taint in node["spec"].get("taints", ()))
    return any(tolerates({"tolerations": [toleration]}, taint) for taint in taints)


def _has_exact_key(spec: Object, tainted: _Tainted, setup: CaseSetup) -> bool:
    keys = {taint["key"] for taint in tainted.taints}
    return any(toleration["key"] in keys for toleration in _near_misses(spec, tainted, setup))


def _wants_gpus(spec: Object) -> bool:
    """Its name tells nothing, since that often starts with the release's."""
    containers = demand.containers(spec)
    signs = [
        spec.get("runtimeClassName", ""),
        *(container.get("image", "").rpartition("/")[2] for container in containers),
        *(toleration.get("key", "") for toleration in spec.get("tolerations") or ()),
        *(lookup(volume, "hostPath.path") or "" for volume in spec.get("volumes") or ()),
    ]
    return any(map(_GPU_WORD.search, signs)) or any(map(_names_visible_gpus, containers))


def _names_visible_gpus(container: Object) -> bool:
    for variable in container.get("env") or ():
        if variable["name"] == "NVIDIA_VISIBLE_DEVICES":
            return variable.get("value", "") not in ("", "none", "void")
    return False


def _is_plugin_of(vendor: devices.Vendor, pod_set: PodSet) -> bool:
    if not (pod_set.is_daemon and vendor.plugin_image):
        return False
    containers = pod_set.spec["containers"]
    if any(_NOT_THE_PLUGIN.search(f"{c.get('image')} {c.get('command')}") for c in containers):
        return False
    return any(re.search(vendor.plugin_image, container.get("image", "")) for container in containers)


def _enters(spec: Object, pool: NodePool) -> bool:
    return any(not tainted.taints for tainted in _selected_gpu_nodes(spec, [pool]))


def _has_pod_only_for(pools: Sequence[NodePool], workloads: Sequence[Workload], setup: CaseSetup) -> bool:
    """Return whether a pod asks for GPUs that no other pool could give it."""
    others = [pool for pool in setup.pools if all(pool is not listed for listed in pools)]
    specs = [pod_set.pods[0]["spec"] for pod_set in pod_sets(workloads) if pod_set.pods]
    for spec in filter(demand.gpus, specs):
        if not any(Fit(spec, node).holds for pool in others for node in pool.possible_nodes(spec)):
            return True
    return False


def _why_idle(daemon: PodSet, setup: CaseSetup) -> str:
    """Return why it is right for this DaemonSet to match no node, or nothing if that is a fault."""
    name, namespace = daemon.owner["metadata"]["name"], daemon.owner["metadata"]["namespace"]
    spellings = (name, f"{namespace}/{name}", f"daemonset/{name}")
    if any(fnmatchcase(spelling, pattern) for spelling in spellings for pattern in setup.expected.allow_idle):
        return "allow-idle names it"
    if _runs_on(daemon.spec, "windows") and not _runs_on(daemon.spec, "linux"):
        return "it is for Windows nodes"
    for node in setup.possible_nodes({}):
        if key := _switched_off(daemon.spec, selectors.labels_of(node)):
            return f'the label {key} is "false" until someone switches it on'
    return ""


def _runs_on(spec: Object, system: str) -> bool:
    return selectors.allows(spec, dict.fromkeys(_OS_LABELS, system))


def _switched_off(spec: Object, labels: dict[str, str]) -> str:
    """Return a label that keeps the pod off, if only labels do that are "false" and would do as "true"."""
    for term in selectors.alternatives(spec):
        unmet = [rule for rule in term if not rule.is_met(labels)]
        if unmet and all(
            labels.get(rule.key) == "false" and rule.is_met({rule.key: "true"}) for rule in unmet
        ):
            return unmet[0].key
    return ""
