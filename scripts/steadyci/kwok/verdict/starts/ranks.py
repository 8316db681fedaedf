"""Whether a model server has a GPU for each of its ranks."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from steadyci.core.text import plural
from steadyci.gate.finding import Finding
from steadyci.kwok.kube.objects import Object, lookup, mappings_in
from steadyci.kwok.model import CaseSetup
from steadyci.kwok.verdict.starts import commands, engines, groups, templates
from steadyci.kwok.verdict.starts.engines import ModelServer
from steadyci.kwok.verdict.starts.groups import ServerGroup
from steadyci.kwok.workloads.workload import Workload

_TOPIC = "Ranks"
_FACTORS = ("tensor", "pipeline", "context")
_RAY, _LOCAL = "ray", "mp"


class RankNeed(NamedTuple):
    """The fewest GPUs that a server needs, and the settings that say so."""

    gpus: int
    settings: Sequence[str]

    def sentence(self, server: ModelServer) -> str:
        given = []
        for setting in self.settings:
            if flag := server.flag(setting):
                given.append(f"{flag.name} {flag.value}")
        return f"{server.title} needs {plural(self.gpus, 'GPU')} for {' and '.join(given)}"


def more_ranks_than_gpus(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    for server in engines.servers(workloads):
        own = _visible_gpus(server)
        need = _need(server)
        if not own or need is None or need.gpus <= own:
            continue
        backend = server.text("backend")
        group = groups.of(server.template.workload.item)
        if backend not in ("", _RAY, _LOCAL):
            continue
        if not _may_use_ray(server, backend, group):
            said = f"{need.sentence(server)}, and its container has {own}."
            yield server.template.failure(_TOPIC, f"{said} Ask for more GPUs, or lower that.")
        elif server.script.variables.values.get("RAY_ADDRESS") is not None:
            continue  # Its Ray cluster may be anywhere.
        elif group:
            yield from _against_group(server, need, group)
        elif need.gpus > (total := max(own, _all_gpus([*workloads, *setup.background]))):
            said = f"{need.sentence(server)}, and the whole deploy has {total}."
            yield server.template.doubt(_TOPIC, f"{said} Ray must find the rest elsewhere.")


def more_nodes_than_pods(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """The ranks that have started wait for the others. With groups of one, the replicas may be the nodes."""
    for server in engines.servers(workloads):
        group = groups.of(server.template.workload.item)
        nodes = server.number("nodes", 1)
        if group and nodes and 1 < group.size < nodes:
            said = f"{server.title} waits for --nnodes {nodes}, and its group has {group.size} pods."
            yield server.template.failure(_TOPIC, f"{said} Make the group's size agree with it.")


def _visible_gpus(server: ModelServer) -> int:
    """Return 0 if the container may see other GPUs than those that it asks for."""
    is_privileged = lookup(server.container, "securityContext.privileged")
    chooses_devices = "NVIDIA_VISIBLE_DEVICES" in server.script.variables.values
    if is_privileged or chooses_devices or lookup(server.container, "resources.claims"):
        return 0
    return groups.container_gpus(server.container)


def _need(server: ModelServer) -> RankNeed | None:
    """A factor that is not certain counts as 1, which it is at least."""
    nodes = server.number("nodes", 1)
    if not nodes or not server.is_readable or server.has_flag(server.engine.other_ranks):
        return None
    factors = {setting: server.number(setting, 1) or 1 for setting in _FACTORS}
    if server.flag("local-copies"):
        factors["local-copies"] = server.number("local-copies", 0) or 0  # With 0, it only serves the API.
    elif not server.has_flag(server.engine.spread_copies):
        factors["copies"] = server.number("copies", 1) or 1
    gpus = math.ceil(math.prod(factors.values()) / nodes)
    settings = [setting for setting, factor in factors.items() if factor > 1]
    if gpus == 1 and server.text("sharded") == "true":
        return RankNeed(2, ["sharded"])
    return RankNeed(gpus, [*settings, "nodes"])


def _may_use_ray(server: ModelServer, backend: str | None, group: ServerGroup | None) -> bool:
    """Some versions turn to Ray by themselves. That helps only if something has joined other pods to it."""
    if not server.engine.ray or backend == _LOCAL or server.number("nodes", 1) != 1:
        return False
    has_peers = len(server.template.workload.sets) > 1 if group is None else group.size > 1
    mentions_ray = any(map(_mentions_ray, server.template.containers))
    return backend == _RAY or mentions_ray or has_peers or not server.runs_alone


def _mentions_ray(container: Object) -> bool:
    words = [*commands.written_words(container), str(container.get("image")), str(container.get("lifecycle"))]
    words += [str(variable.get("name")) for variable in mappings_in(container.get("env"))]
    return any(re.search(r"\bray(project)?\b|^RAY_", word) for word in words)


def _against_group(server: ModelServer, need: RankNeed, group: ServerGroup) -> Iterator[Finding]:
    if not all(map(_counts_all_gpus, templates.of([server.template.workload]))):
        return
    if need.gpus > group.gpus:
        said = f"{need.sentence(server)}, and its group of {plural(group.size, 'pod')} has {group.gpus}."
        yield server.template.failure(_TOPIC, f"{said} Raise the group's size, or lower that.")
    elif server.text("backend") != _RAY:
        said = (
            f"{need.sentence(server)}, which is more than one pod has, and only some versions then use Ray."
        )
        flag = server.engine.flags["backend"][0]
        yield server.template.doubt(_TOPIC, f"{said} Add `{flag} {_RAY}`.")


def _counts_all_gpus(template: templates.PodTemplate) -> bool:
    is_privileged = any(lookup(container, "securityContext.privileged") for container in template.containers)
    return not (is_privileged or template.spec.get("resourceClaims"))


def _all_gpus(workloads: Sequence[Workload]) -> int:
    total = 0
    for workload in workloads:
        for pod_set in workload.sets:
            total += pod_set.replicas * groups.pod_gpus(pod_set.template.get("spec"))
    return total
