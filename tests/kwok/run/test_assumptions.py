import pytest

from steadyci.kwok.kube import quantities
from steadyci.kwok.pools import nvidia
from steadyci.kwok.pools.node_pool import NodePool
from steadyci.kwok.run import assumptions


def gpu_node(product, count=8):
    labels = {"aicr.run/node-type": "accelerated", "nvidia.com/gpu.product": product}
    room = {"nvidia.com/gpu": str(count)}
    return {
        "metadata": {"name": "gpu-0", "labels": labels},
        "status": {"capacity": room, "allocatable": room},
    }


@pytest.mark.parametrize(
    "written",
    [
        "Secret/hub-token, dra, mig=1g.5gb, PersistentVolumeClaim/models",
        "secret/hub-token\r\nDRA\r\nmig=nvidia.com/mig-1g.5gb pvc/models\r\n",
        "- Secret/hub-token\n- dra\n- mig=1g.5gb\n- pvc/models",
        '["Secret/hub-token", "dra", "mig=1g.5gb", "pvc/models"]',
    ],
)
def test_the_list_is_read_however_it_is_typed(written):
    assumed = assumptions.parse(written)
    asked = ("Secret/hub-token", "dra", "mig=1g.5gb", "PersistentVolumeClaim/models", "crds", "Secret/other")
    assert [assumed.has(each) for each in asked] == [True, True, True, True, False, False]


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("gpu-operater", "not 'gpu-operater'. Did you mean 'gpu-operator'?"),
        ("hub-token", "expected Kind/name (such as Secret/hub-token)"),
        ("Secret/team/hub-token", "expected Kind/name"),
        ("mig=1g.7gb", "no GPU has the MIG slice '1g.7gb'; there are 1g.10gb"),
    ],
)
def test_an_item_that_means_nothing_is_refused(written, message):
    with pytest.raises(ValueError) as error:
        assumptions.parse(written)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("product", "assume", "offered"),
    [
        ("NVIDIA-A100-SXM4-40GB", "mig=1g.10gb", {"gpu": "0", "mig-1g.10gb": "32"}),
        ("NVIDIA-H100-80GB-HBM3", "mig=1g.10gb", {"gpu": "0", "mig-1g.10gb": "56"}),
        (
            "NVIDIA-H200",
            "mig=1g.18gb,mig=1g.5gb,mig=3g.71gb",
            {"gpu": "0", "mig-1g.18gb": "28", "mig-3g.71gb": "8"},
        ),
        ("NVIDIA-L4", "mig=1g.10gb", {"gpu": "8"}),
    ],
)
def test_gpus_are_split_only_into_slices_that_they_have(product, assume, offered):
    pool = NodePool.fixed("gpu", [gpu_node(product)], "profile", "nvidia.com/gpu")
    (node,) = nvidia.with_assumed(pool, assumptions.parse(assume)).nodes
    assert node["status"]["allocatable"] == {f"nvidia.com/{key}": value for key, value in offered.items()}


def test_a_node_with_many_devices_is_published_in_several_slices_of_one_pool():
    slices = [each["spec"] for each in nvidia.resource_slices(gpu_node("NVIDIA-L4", 130))]
    assert [(len(each["devices"]), each["pool"]["resourceSliceCount"]) for each in slices] == [
        (128, 2),
        (2, 2),
    ]
    assert len({device["name"] for each in slices for device in each["devices"]}) == 130


@pytest.mark.parametrize(
    ("written", "value"),
    [("500m", 0.5), ("1Ki", 1024), ("1k", 1000), (8, 8), ("1e3", 1000), ("1E", 10**18), ("1.5Gi", 3 * 2**29)]
    + [(each, None) for each in ("", "8 GPUs", "${n}", True, None, "-1", "1Gb")],
)
def test_quantities(written, value):
    assert quantities.parse(written) == value
