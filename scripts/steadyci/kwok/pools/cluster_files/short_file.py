"""steadyci's own cluster file, which lists pools by machine type."""

import re
from fractions import Fraction

from steadyci.core.errors import Failed, FaultList
from steadyci.core.fields import Fields
from steadyci.core.text import did_you_mean
from steadyci.kwok.kube.objects import as_name
from steadyci.kwok.pools import catalog, cloud_nodes, values
from steadyci.kwok.pools.catalog import MachineType
from steadyci.kwok.pools.cloud_nodes import LARGE_DISK, MEBIBYTE, Kubelet, NodeOptions
from steadyci.kwok.pools.cluster_files import growing, placeholders
from steadyci.kwok.pools.cluster_files.growing import ClusterPart, PoolFacts
from steadyci.kwok.pools.node_pool import NODES
from steadyci.kwok.pools.node_spec import Taint

VERSION = 1
_POOL_KEYS = (
    *("name", "instance-type", "max", "min", "labels", "taints", "spot", "disk", "zones", "max-pods", "efa"),
    *("cpu", "memory", "arch", "accelerator", "gpus"),
)


def read(document: Fields) -> ClusterPart:
    service = document.text("service").lower()
    if "autopilot" in service or document.data.get("autopilot"):
        raise Failed(catalog.AUTOPILOT, file=document.path, line=document.data.line_of("service"))
    document.version(VERSION)
    document.check_keys(("version", "service", "pools"))
    if not re.fullmatch("[a-z0-9][-a-z0-9]*", service):
        written = f"is {document.text('service')!r}, and " if service else ""
        raise document.fault(
            "service", f"{written}must name the cloud, such as {', '.join(catalog.SERVICES)}."
        )
    if not (listed := document.sections("pools")):
        raise document.fault("pools", "is empty. List each pool with its name, instance-type and max.")
    faults, found = FaultList(), dict[str, PoolFacts]()
    for fields in listed:
        with faults.collect():
            pool = _pool(fields, service)
            if found.setdefault(pool.name, pool) is not pool:
                raise fields.fault(
                    "name", f"repeats {placeholders.stand_in(pool.name)}. Give each pool its own."
                )
    faults.raise_any()
    return growing.part(service, list(found.values()))


def _pool(pool: Fields, service: str) -> PoolFacts:
    pool.check_keys(_POOL_KEYS)
    name, kind = values.open_value(pool, "name", required=True), _machine_type(pool, service)
    if (most := values.whole(pool, "max")) is None:
        raise pool.fault("max", "is missing. Give the most nodes that the pool can have.")
    if (values.whole_if_known(pool, "min") or 0) > most:
        raise pool.fault("min", f"is above max, which is {most}. Correct one of them.")
    disk, kubelet = values.size(pool, "disk"), Kubelet(values.whole(pool, "max-pods") or 0)
    options = NodeOptions(
        name, values.flag(pool, "spot"), disk or LARGE_DISK, values.flag(pool, "efa"), kubelet
    )
    called = placeholders.stand_in(name)
    cure = f"Give `disk` for the pool {called}."
    return PoolFacts(
        service,
        name,
        machines=[(kind, cloud_nodes.machine(kind, options))],
        limits={NODES: most},
        labels=values.labels(pool.section("labels"), values.open_value),
        taints=_taints(pool),
        zones=[] if placeholders.first_in(pool.data.get("zones")) else values.label_values(pool, "zones"),
        caveats=[] if disk else cloud_nodes.large_disk(service, as_name(called, 63), kind.cores, cure),
    )


def _machine_type(pool: Fields, service: str) -> MachineType:
    """A size or an accelerator that the file states replaces the table's."""
    name = values.label_value(pool, "instance-type", required=True)
    cores, memory = values.whole(pool, "cpu"), values.size(pool, "memory")
    if cores and memory and name.lower() not in catalog.types(service):
        kind = MachineType(service, name, cores, 0, "amd64")
    else:
        kind = values.machine_type(pool, "instance-type", service, name)
    if (arch := pool.text("arch") or kind.arch) not in ("amd64", "arm64"):
        raise pool.fault("arch", f"is {arch!r}. Use amd64 or arm64.")
    kind = kind._replace(
        cores=cores or kind.cores, memory=(memory or 0) // MEBIBYTE or kind.memory, arch=arch
    )
    if wanted := pool.text("accelerator").lower():
        known = {model.gke: model for model in catalog.models().values() if model.gke} | catalog.models()
        if wanted not in known:
            hint = did_you_mean(wanted, known)
            raise pool.fault("accelerator", f"is {wanted!r}.{hint} Use one of {', '.join(catalog.models())}.")
        kind = kind._replace(model=known[wanted])
    count = values.whole(pool, "gpus")
    kind = kind if count is None else kind._replace(share=Fraction(count))
    if bool(kind.model) != bool(kind.share):
        raise pool.fault(
            "gpus", "and accelerator go together. Give a count above zero and a model, such as l4."
        )
    return kind


def _taints(pool: Fields) -> list[Taint]:
    listed = pool.data.get("taints")
    if isinstance(listed, list) and any(isinstance(taint, dict) and "key" in taint for taint in listed):
        return values.taints(pool)
    found = []
    for written in pool.texts("taints"):
        if not (parts := re.fullmatch(r"([^=:]+)(?:=([^:]*))?:(.*)", written)):
            raise pool.fault("taints", f"holds {written!r}. Write key=value:NoSchedule.")
        found.append(values.taint(pool, "taints", parts[1], parts[2] or "", parts[3]))
    return found
