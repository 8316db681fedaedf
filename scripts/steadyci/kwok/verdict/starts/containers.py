"""What keeps any container from starting: its probes' ports, its user, its program and its host's folders."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from steadyci.core.text import join_some
from steadyci.gate.finding import Finding
from steadyci.kwok import facts
from steadyci.kwok.kube.nodes import OS_LABEL
from steadyci.kwok.kube.objects import DAEMONSETS, Object, as_list, as_mapping, lookup, mappings_in
from steadyci.kwok.model import CaseSetup
from steadyci.kwok.verdict.starts import ports, templates
from steadyci.kwok.verdict.starts.templates import PodTemplate
from steadyci.kwok.workloads.workload import Workload

_MUST_EXIST = ("Directory", "File", "Socket", "CharDevice", "BlockDevice")


def unnamed_probe_ports(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """The kubelet throws away the result of such a probe (kubernetes pkg/kubelet/prober/worker.go).

    So a pod that must pass the probe is never ready, but a liveness probe ends nothing.
    """
    for template, container in templates.containers(workloads):
        for probe in ports.probes(container):
            if probe.number is not None or not template.is_whole:
                continue
            said = f"{template.name_container(container)} has no port named {probe.port}"
            cure = f"Use a number, or one of its ports' names: {join_some(ports.names(container))}."
            if probe.field == ports.LIVENESS:
                yield template.doubt("ProbePort", f"{said}, so its {probe.field} never runs. {cure}")
            else:
                yield template.failure("ProbePort", f"{said}, so its {probe.field} never passes. {cure}")


def forbidden_root(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """The API server admits it, and the kubelet then refuses to create the container."""
    for template, container in templates.containers(workloads):
        must_not_be_root = _security(template, container, "runAsNonRoot") is True
        if must_not_be_root and _security(template, container, "runAsUser") == 0:
            said = f"{template.name_container(container)} has both runAsNonRoot and runAsUser 0"
            cure = "Give it another user, or set runAsNonRoot: false on it."
            if not _is_for_windows(template):
                yield template.failure("User", f"{said}, so the kubelet refuses it. {cure}")


def _security(template: PodTemplate, container: Object, field: str) -> object:
    own = lookup(container, f"securityContext.{field}")
    return lookup(template.spec, f"securityContext.{field}") if own is None else own


def _is_for_windows(template: PodTemplate) -> bool:
    selected = as_mapping(template.spec.get("nodeSelector")).get(OS_LABEL)
    return "windows" in (lookup(template.spec, "os.name"), selected)


def one_word_commands(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """No part of the command is quoted, since it may hold a secret."""
    for template, container in templates.containers(workloads):
        command = as_list(container.get("command"))
        words = str(command[0]).split() if command else []
        if len(words) < 2 or not template.keeps_commands or _is_for_windows(template):
            continue
        said = f"{template.name_container(container)} has several words in the first item of its command"
        cure = "Make each word an item, or begin with `sh`, `-c`."
        could_be_one_path = "/" in words[0] and not any(word.startswith(("-", "/")) for word in words[1:])
        if could_be_one_path:
            yield template.doubt("Command", f"{said}, which is taken as one program's path. {cure}")
        else:
            yield template.failure("Command", f"{said}, and no program has such a name. {cure}")


def missing_host_paths(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """The node's image, or a script that runs when it boots, may make the path. So this is a doubt."""
    everyone = list(templates.of([*workloads, *setup.background]))
    for template in templates.of(workloads):
        for path, kind in _host_paths(template):
            if kind not in _MUST_EXIST or _comes_with_node(path):
                continue
            if not any(_may_make(other, path) for other in everyone):
                said = f"{template.title} mounts the hostPath {path} of type {kind}, which a new node lacks."
                cure = "Its pods wait until something makes it."
                if kind in ("Directory", "File"):
                    cure += f" The type {kind}OrCreate makes an empty one."
                yield template.doubt("HostPath", f"{said} {cure}")


def _host_paths(template: PodTemplate) -> Iterator[tuple[str, object]]:
    """Yield each path with its type. The kubelet leaves out a volume that no container mounts."""
    mounted: list[object] = []
    for container in template.containers:
        mounted += [mount.get("name") for mount in mappings_in(container.get("volumeMounts"))]
    for volume in mappings_in(template.spec.get("volumes")):
        path = lookup(volume, "hostPath.path")
        if isinstance(path, str) and path.startswith("/") and volume.get("name") in mounted:
            yield posixpath.normpath(re.sub("/+", "/", path)), lookup(volume, "hostPath.type")


def _comes_with_node(path: str) -> bool:
    usual = facts.load("engines")["node-paths"]
    return path in usual["folders"] or any(_is_within(path, tree) for tree in usual["trees"])


def _may_make(template: PodTemplate, wanted: str) -> bool:
    """A DaemonSet prepares each node: by a mount that makes the path, or by writing in a folder above it."""
    if template.workload.item["kind"] != DAEMONSETS.kind:
        return False
    for path, kind in _host_paths(template):
        is_made = kind not in _MUST_EXIST and _is_within(path, wanted)
        if is_made or (path != wanted and _is_within(wanted, path)):
            return True
    return False


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")
