"""The nodes that we derive from the tables, against dumps of real ones. data/SOURCES.md has their sources."""

import shutil
from pathlib import Path

import pytest

from steadyci.kwok.kube import quantities
from steadyci.kwok.pools import builtin, catalog, cloud_nodes, nvidia
from steadyci.kwok.pools.catalog import MachineType
from steadyci.kwok.pools.cloud_nodes import NodeOptions
from steadyci.kwok.pools.profile_nodes import machine_type, of_builtin

NAMED = {
    f"{service}/{name}": machine
    for service in builtin.services()
    for name, machine in builtin.named(service).items()
}
WITH_GPUS = [name for name in NAMED if not name.endswith("/system")]
MANAGED, WITH_EFA = NodeOptions("pool"), NodeOptions("pool", efa=True)


def listed(service, name):
    return catalog.types(service)[name.lower()]


@pytest.mark.parametrize(
    ("kind", "options", "cpu", "memory", "tolerance"),
    [
        (listed("eks", "p5.48xlarge"), WITH_EFA, "191450m", "2052371068Ki", 0.005),
        # This dump had 21122Mi of huge pages, and we set aside the 10256Mi that AWS documents.
        (listed("eks", "p4de.24xlarge"), WITH_EFA, "95690m", f"{1146004920 + 10866 * 1024}Ki", 0.005),
        (listed("eks", "g5.8xlarge"), MANAGED, "31850m", "127462076Ki", 0.005),
        (listed("gke", "n2-highmem-16"), MANAGED, "15890m", "122210676Ki", 0.005),
        (listed("gke", "n2-highmem-64"), MANAGED, "63770m", "510603916Ki", 0.005),
        (listed("aks", "Standard_E4s_v3"), MANAGED, "3860m", "27591416Ki", 0.005),
        (
            MachineType("oke", "VM.Standard.E5.Flex", 16, 32 * 1024, "amd64"),
            MANAGED,
            "15783m",
            "29508936Ki",
            0.02,
        ),
    ],
)
def test_a_node_has_the_room_that_a_real_one_reported(kind, options, cpu, memory, tolerance):
    room = cloud_nodes.machine(kind, options).allocatable
    assert room["cpu"] == cpu
    assert quantities.parse(room["memory"]) == pytest.approx(quantities.parse(memory), rel=tolerance)


@pytest.mark.parametrize("name", WITH_GPUS)
def test_a_name_says_which_gpu_its_machine_has_unless_it_is_a_type(name):
    kind = machine_type(NAMED[name])
    assert name.partition("/")[2] in (kind.model.name, kind.name)


@pytest.mark.parametrize("name", WITH_GPUS)
def test_the_largest_mig_slice_is_the_whole_gpu(name):
    gpu = of_builtin(NAMED[name], "gpu").gpu
    whole = [size for size, count in nvidia.slices_of_product(gpu.product).items() if count == 1]
    assert bool(whole) == (name.partition("/")[2] not in ("a10", "l4", "l40s", "t4"))
    for size in whole[-1:]:
        gigabytes = int(size.split(".")[1].removesuffix("gb"))
        assert gigabytes == pytest.approx(int(gpu.memory) / 1024, rel=0.04)


def test_a_named_machine_and_another_size_of_it_have_the_same_labels():
    named = of_builtin(NAMED["eks/l4"], "gpu").node("a")["metadata"]["labels"]
    smaller = of_builtin(builtin.BuiltinMachine("eks", "g6.12xlarge"), "gpu").node("a")["metadata"]["labels"]
    assert named.keys() == smaller.keys()
    assert "feature.node.kubernetes.io/pci-0302_10de.present" in named


@pytest.mark.parametrize("name", ["eks/h100", "gke/gb200", "lke/rtx-pro-6000"])
def test_the_path_of_a_builtin_profile_opens_a_file_that_gives_the_same_nodes(job, name):
    service, accelerator = name.split("/")
    hardware = {"service": service, "accelerator": accelerator}
    selected = job("kwok-select", profiles="builtin", **hardware).outputs
    Path("own", service).mkdir(parents=True)
    for output in ("system_profile_path", "gpu_profile_path"):
        shutil.copy(selected[output], Path("own", service))
    ours, copied = (
        job("kwok-nodes", profiles=folder, **hardware).value("nodes") for folder in ("builtin", "own")
    )
    further = [*cloud_nodes.zone_labels(service)[1:], *cloud_nodes.region_labels(service)[1:]]
    if service == "eks":
        further.append(cloud_nodes.ZONE_ID_LABEL)
    for node in ours:  # A profile has no word for a cloud's further names for a place.
        for key in further:
            del node["metadata"]["labels"][key]
    assert copied == ours
