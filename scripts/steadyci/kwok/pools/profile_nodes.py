"""The node that a profile stands for, and the profile's file for a node."""

import os
from fractions import Fraction
from typing import Any

from steadyci.core import files
from steadyci.kwok.kube import kubeyaml
from steadyci.kwok.kube.nodes import CONTROL_PLANE_LABEL
from steadyci.kwok.pools import catalog, cloud_nodes, clouds, profile_spec
from steadyci.kwok.pools.builtin import BuiltinMachine
from steadyci.kwok.pools.catalog import MachineType
from steadyci.kwok.pools.cloud_nodes import GIBIBYTE, LARGE_DISK, NodeOptions
from steadyci.kwok.pools.node_spec import NodeSpec
from steadyci.kwok.pools.profiles import Profile


def node_spec(profile: Profile, pool: str) -> NodeSpec:
    """Raise every fault in the profile together."""
    if isinstance(profile.source, BuiltinMachine):
        return of_builtin(profile.source, pool)
    machine = profile_spec.parse(profile.source, accelerated=bool(profile.accelerator))
    # A managed cluster shows no control-plane node. aicr's own profiles keep the label that aicr gives.
    is_aicrs = str(profile.source.data.get("apiVersion")).startswith("aicr.")
    if is_aicrs or not clouds.is_managed(profile.service):
        return machine
    return machine._replace(labels={CONTROL_PLANE_LABEL: None, **machine.labels})


def of_builtin(machine: BuiltinMachine, pool: str) -> NodeSpec:
    kind = machine_type(machine)
    # A machine with several GPUs is meant for training across nodes, so it has its EFA devices.
    options = NodeOptions(
        machine.pool or pool, disk=machine.disk * GIBIBYTE or LARGE_DISK, efa=kind.devices > 1
    )
    return cloud_nodes.machine(kind, options).with_labels(machine.labels)


def machine_type(machine: BuiltinMachine) -> MachineType:
    listed = catalog.types(machine.service)[machine.type.lower()]
    if not machine.model:
        return listed
    return listed._replace(model=catalog.models()[machine.model], share=Fraction(machine.gpus))


def document(machine: NodeSpec, service: str, accelerator: str) -> dict[str, Any]:
    """Return what a profile's file holds. `accelerator` is empty for a system profile."""
    labels = {"provider": service, "nodeType": "system"}
    if accelerator:
        labels |= {"nodeType": "accelerated", "accelerator": accelerator}
    return {
        "apiVersion": "steadyci/v1",
        "kind": "KWOKNodeProfile",
        "metadata": {"name": accelerator or "system", "labels": labels},
        "spec": profile_spec.written(machine),
    }


def saved_path(profile: Profile, folder: str) -> str:
    """Return the path of the profile's file. One of ours has none, so it is written below `folder`."""
    if not profile.is_builtin:
        return profile.path
    machine = node_spec(profile, "gpu" if profile.accelerator else "system")
    labels: dict[str, str | None] = {key: value for key, value in machine.labels.items() if value is not None}
    content = document(machine._replace(labels=labels), profile.service, profile.accelerator)
    path = os.path.join(folder, "profiles", profile.name)
    files.write_atomic(path, kubeyaml.dump(content))
    return path
